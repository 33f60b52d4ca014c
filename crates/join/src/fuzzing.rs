//! Fuzz targets. Each takes any bytes, and panics if a property of its parsers fails on them.

use gangway_graphene::AccountName;

use crate::domain::invitation::InvitationCode;
use crate::domain::names::{NamePattern, imitates};

/// Takes the bytes as a pasted invitation. Every spelling of a code opens the same invitation.
pub fn invitation_codes(bytes: &[u8]) {
    let hash = |text: &str| text.parse().map(|code: InvitationCode| code.hash());
    let text = String::from_utf8_lossy(bytes);
    assert_eq!(hash(&text.to_ascii_lowercase().replace('0', "O").replace('1', "l")), hash(&text));
    let Ok(code) = text.parse::<InvitationCode>() else { return };
    assert_eq!(hash(&code.link("https://join.example")), Ok(code.hash()));
    assert!(hash(&format!("{code}7")).is_err() && hash(&code.to_string()[1..]).is_err());
}

/// Takes the bytes as a pattern, a space, and a name. A pattern matches as a shell's does, and a
/// name with an official word after it is an imitation.
pub fn name_patterns(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let Some((written, name)) = text.rsplit_once(' ') else { return };
    let Ok(name) = name.parse::<AccountName>() else { return };
    if let Ok(pattern) = written.parse::<NamePattern>() {
        let glob = written.trim().trim_start_matches('@').to_ascii_lowercase();
        assert_eq!(pattern.matches(&name), is_match(&glob, name.as_str()));
    }
    for imitation in [format!("{name}"), format!("{name}2"), format!("{name}.help")] {
        assert!(imitation.parse().ok().is_none_or(|it| imitates(&it, &name)), "{imitation}");
    }
}

/// The reference implementation.
fn is_match(glob: &str, name: &str) -> bool {
    match glob.split_once('*') {
        None => glob == name,
        Some((start, glob)) => name.strip_prefix(start).is_some_and(|rest| {
            (0..=rest.len()).any(|skipped| is_match(glob.trim_start_matches('*'), &rest[skipped..]))
        }),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn every_spelling_of_a_code_is_the_same_code(
            text in "(https://a.example/invite#)?([0-9A-Za-z]{5}[- –\n]?){4}[.a]?"
        ) {
            invitation_codes(text.as_bytes());
        }

        #[test]
        fn a_pattern_matches_as_a_shells_does(
            text in r"@?\*{0,2}[aRn]{1,3}\*{0,2} [arn]{3}([-.]?[arnv1]{3})?"
        ) {
            name_patterns(text.as_bytes());
        }
    }
}
