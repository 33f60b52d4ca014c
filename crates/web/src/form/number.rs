//! Numbers as people in different countries type them.

use gangway_core::text::is_invisible;

/// The zero of each set of digits that keyboards type: ASCII, Arabic, Persian, Devanagari, Bengali
/// and full-width.
const ZEROS: [char; 6] = ['0', '\u{660}', '\u{6f0}', '\u{966}', '\u{9e6}', '\u{ff10}'];

/// Rewrites a typed number in the form `-1250.5`. `decimals` is how many the value can have.
///
/// The decimal mark is a point or a comma. Thousands may be set apart by the other of those, by
/// spaces or by apostrophes. One mark before three digits can be either, so it is read only where
/// the English meaning is the likely one:
///
/// | Typed | Up to 2 `decimals` | More |
/// | --- | --- | --- |
/// | `1,250` | 1250 | Refused |
/// | `1.250` | Refused | 1.25 |
///
/// ```
/// use gangway_web::form::decimal;
///
/// assert_eq!(decimal("1 250,5", 2).unwrap(), "1250.5");
/// assert_eq!(decimal("12 apples", 2), Err(None));
/// ```
///
/// # Errors
/// `None` if it is not a number, and a sentence for the sender if it could be either of two.
pub fn decimal(typed: &str, decimals: u32) -> Result<String, Option<String>> {
    let text: String = typed.chars().filter(|&c| !is_invisible(c)).map(plain).collect();
    let text = text.trim();
    let (sign, size) = match text.strip_prefix('-') {
        Some(size) => ("-", size.trim_start()),
        None => ("", text.strip_prefix('+').unwrap_or(text).trim_start()),
    };
    let only_mark = size.rfind(['.', ',']).map(|at| (&size[..at], &size[at..=at], &size[at + 1..]));
    let (whole, fraction) = match only_mark.filter(|(before, mark, _)| !before.contains(mark)) {
        None => (size, ""),
        Some((before, mark, after)) if is_first_group(before) && is_group(after, 3..=3) => {
            match (mark, decimals > 2) {
                (",", false) => (size, ""),
                (".", true) => (before, after),
                _ => return Err(Some(either(sign, before, after, decimals))),
            }
        }
        Some((before, _, after)) => (before, after),
    };
    if !is_group(fraction, 0..=usize::MAX) || whole.is_empty() && fraction.is_empty() {
        return Err(None);
    }
    let whole = ungrouped(whole).ok_or(None)?;
    let point = if fraction.is_empty() { "" } else { "." };
    Ok(format!("{sign}{whole:0>1}{point}{fraction}"))
}

fn plain(character: char) -> char {
    let digit = |zero: char| u32::from(character).checked_sub(zero.into());
    match character {
        '\u{2212}' | '\u{2013}' | '\u{ff0d}' => '-',
        '\u{66b}' | '\u{ff0e}' => '.',
        '\u{ff0c}' => ',',
        '\'' | '\u{2019}' | '\u{66c}' => ' ',
        _ if character.is_whitespace() => ' ',
        _ => ZEROS.into_iter().find_map(|it| char::from_digit(digit(it)?, 10)).unwrap_or(character),
    }
}

/// The digits of a whole number. In India, the groups before the last have two.
fn ungrouped(whole: &str) -> Option<String> {
    let Some(mark) = whole.chars().find(|c| matches!(c, ' ' | ',' | '.')) else {
        return is_group(whole, 0..=usize::MAX).then(|| whole.to_owned());
    };
    let groups: Vec<_> = whole.split(mark).collect();
    let [first, between @ .., last] = &groups[..] else { return None };
    let is_regular = is_first_group(first)
        && between.iter().all(|group| is_group(group, 2..=3))
        && is_group(last, 3..=3);
    is_regular.then(|| groups.concat())
}

fn is_first_group(text: &str) -> bool {
    is_group(text, 1..=3) && !text.starts_with('0')
}

fn is_group(text: &str, digits: std::ops::RangeInclusive<usize>) -> bool {
    digits.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn either(sign: &str, before: &str, after: &str, decimals: u32) -> String {
    let small = format!("{sign}{before}.{after}");
    let small = small.trim_end_matches('0').trim_end_matches('.');
    match after.trim_end_matches('0').len() <= decimals as usize {
        true => format!("This can be read in two ways. Enter {sign}{before}{after} or {small}."),
        false => format!("This has too many decimals. For thousands, enter {sign}{before}{after}."),
    }
}
