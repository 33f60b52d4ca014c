//! The protocol's rules for text. Lengths and white space are as in ECMAScript.

use std::ops::RangeBounds;

use unicode_normalization::UnicodeNormalization;
use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

/// The length in UTF-16 code units.
pub(crate) fn utf16_len(text: &str) -> usize {
    text.chars().map(char::len_utf16).sum()
}

/// The longest start of `text` that has at most `max` UTF-16 code units.
pub(crate) fn first_units(text: &str, max: usize) -> &str {
    let mut units = 0;
    let end = text.find(|c: char| {
        units += c.len_utf16();
        units > max
    });
    &text[..end.unwrap_or(text.len())]
}

/// The length in code points.
pub(crate) fn code_points(text: &str) -> usize {
    text.chars().count()
}

pub(crate) fn nfc(text: &str) -> String {
    if text.is_ascii() { text.to_owned() } else { text.nfc().collect() }
}

pub(crate) fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c == '\u{feff}' || (c.is_whitespace() && c != '\u{85}'))
}

/// Whether `c` is a control character, or an invisible one that can reorder or hide text.
pub(crate) fn is_forbidden(c: char) -> bool {
    let is_invisible = matches!(u32::from(c),
        0x200b | 0x2028..=0x202e | 0x2060..=0x2064 | 0x2066..=0x2069 | 0xfeff);
    c.is_control() || is_invisible
}

/// Whether `text` looks like an account name. This rule is looser than the chain's.
pub(crate) fn is_account(text: &str) -> bool {
    is_made_of(text, 3..=16, |c| is_lower_alphanumeric(c) || c == '.' || c == '-')
        && text.starts_with(|c: char| c.is_ascii_lowercase())
        && text.ends_with(is_lower_alphanumeric)
}

/// Reads an account name as a person types or pastes it, such as ` @Alice`.
pub(crate) fn typed_account(text: &str) -> Result<String, &'static str> {
    let is_padding = |c: char| c.is_whitespace() || c.general_category() == GeneralCategory::Format;
    let name = text.trim_matches(is_padding).trim_start_matches('@').to_ascii_lowercase();
    is_account(&name).then_some(name).ok_or("must be 3 to 16 letters, digits, dots or hyphens")
}

pub(crate) fn is_slug(text: &str) -> bool {
    text.split('-').all(|run| is_made_of(run, 1.., is_lower_alphanumeric))
}

/// Whether `text` is padded base64. The unused bits at its end may have any value.
pub(crate) fn is_base64(text: &str) -> bool {
    text.len().is_multiple_of(4) && is_base64_alphabet(text)
}

/// Base64's letters, then up to two `=`.
pub(crate) fn is_base64_alphabet(text: &str) -> bool {
    let digits = text.trim_end_matches('=');
    text.len() - digits.len() <= 2 && is_made_of(digits, .., is_base64_digit)
}

pub(crate) fn is_base64_digit(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '+' || c == '/'
}

/// Whether the length of `text` is in range and all its characters pass `test`. For ASCII only.
pub(crate) fn is_made_of(
    text: &str,
    length: impl RangeBounds<usize>,
    test: fn(char) -> bool,
) -> bool {
    length.contains(&text.len()) && text.chars().all(test)
}

pub(crate) fn is_lower_alphanumeric(c: char) -> bool {
    matches!(c, 'a'..='z' | '0'..='9')
}

pub(crate) fn is_lower_hex(c: char) -> bool {
    matches!(c, 'a'..='f' | '0'..='9')
}

pub(crate) fn is_base32(c: char) -> bool {
    matches!(c, 'a'..='z' | '2'..='7')
}

pub(crate) fn is_base58(c: char) -> bool {
    c.is_ascii_alphanumeric() && !"0OIl".contains(c)
}
