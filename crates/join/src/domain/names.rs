//! The names that are never sold: those that imitate the operator's accounts, and those on the
//! operator's list. People are told to send money to our accounts, so an imitation could steal it.

use std::str::FromStr;

use gangway_graphene::AccountName;

/// Words that make a name look official when they are joined to one of ours.
const OFFICIAL_WORDS: [&str; 20] = [
    "account", "admin", "app", "blurt", "bot", "help", "helpdesk", "info", "official", "pay",
    "payment", "payments", "real", "refund", "security", "service", "staff", "support", "team",
    "wallet",
];

/// One wrong letter in a shorter name gives ordinary names, such as `john` beside `join`.
const SHORTEST_WITH_TYPOS: usize = 6;

/// Whether `name` could be taken for the account `own`. Beside `join`, that is so for `j0in`,
/// `joiin`, `jion`, `join2`, `join.support` and `joinhelp`, and not for `john` or `joiner`.
pub(crate) fn imitates(name: &AccountName, own: &AccountName) -> bool {
    let own = own.as_str();
    let official = OFFICIAL_WORDS.iter().flat_map(|word| [[own, word], [word, own]]);
    let ours = Vec::from_iter(official.chain([[own, ""]]).map(|it| outline(&it.concat())));
    let is_like_ours = |text: &str| ours.contains(&outline(text));
    let parts: Vec<_> = name.as_str().split(['.', '-']).collect();
    let has_ours_within = (0..parts.len()).any(|first| {
        (first..parts.len()).map(|last| parts[first..=last].concat()).any(|run| {
            let numbered = run.trim_end_matches(|it: char| it.is_ascii_digit()).len()..=run.len();
            numbered.into_iter().any(|end| is_like_ours(&run[..end]))
        })
    });
    has_ours_within || is_typo(&outline(name.as_str()), &outline(own))
}

/// How `text` looks at a glance: with no separators or doubled letters, and with one letter for all
/// that resemble it.
fn outline(text: &str) -> Vec<u8> {
    let text = text.replace(['.', '-'], "").replace("rn", "m").replace("vv", "w");
    let letter = |byte| match byte {
        b'0' => b'o',
        b'1' | b'l' => b'i',
        b'3' => b'e',
        b'4' => b'a',
        b'5' => b's',
        b'7' => b't',
        other => other,
    };
    let mut letters: Vec<_> = text.bytes().map(letter).collect();
    letters.dedup();
    letters
}

/// Whether two neighbours are swapped or, in a long name, one letter is added, dropped or changed.
fn is_typo(name: &[u8], own: &[u8]) -> bool {
    let start = name.iter().zip(own).take_while(|(one, other)| one == other).count();
    let (name_rest, own_rest) = (&name[start..], &own[start..]);
    let ends = name_rest.iter().rev().zip(own_rest.iter().rev());
    let end = ends.take_while(|(one, other)| one == other).count();
    match (&name_rest[..name_rest.len() - end], &own_rest[..own_rest.len() - end]) {
        ([a, b], [c, d]) => (a, b) == (d, c),
        ([] | [_], [] | [_]) => own.len() >= SHORTEST_WITH_TYPOS,
        _ => false,
    }
}

/// An item of the operator's list: a name, which may begin or end with `*` for any text.
#[derive(Clone, Debug)]
pub(crate) struct NamePattern(String);

impl NamePattern {
    pub(crate) fn matches(&self, name: &AccountName) -> bool {
        let (text, name) = (self.0.trim_matches('*'), name.as_str());
        match (self.0.starts_with('*'), self.0.ends_with('*')) {
            (true, true) => name.contains(text),
            (true, false) => name.ends_with(text),
            (false, true) => name.starts_with(text),
            (false, false) => name == text,
        }
    }
}

impl FromStr for NamePattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let pattern = text.trim().trim_start_matches('@').to_ascii_lowercase();
        let fixed = pattern.trim_matches('*');
        let fits = |it: char| it.is_ascii_alphanumeric() || ".-".contains(it);
        match !fixed.is_empty() && fixed.chars().all(fits) {
            true => Ok(Self(pattern)),
            false => Err("must be names with commas between them. A name may begin or end with *"),
        }
    }
}
