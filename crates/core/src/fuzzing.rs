//! The fuzz target for env files. A file means the same however an editor saved it, and a value
//! that is written to one is read back as it was.

use crate::config::{Draft, Env};

/// Takes the bytes as an env file, and as a value to write to one.
pub fn env_files(bytes: &[u8]) {
    let settings = settings_in(bytes);
    let Ok(text) = str::from_utf8(bytes) else { return };
    let on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let on_windows: Vec<_> = on_windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(settings_in(&on_windows), settings);

    for (_, value) in settings.iter().flatten() {
        assert!(comes_back(value), "a file holds {value:?}, but it cannot be written");
    }
    comes_back(text);
}

fn settings_in(file: &[u8]) -> Option<Vec<(String, String)>> {
    Some(Env::parse(file).ok()?.iter().map(|(key, value)| (key.into(), value.into())).collect())
}

/// Writes `value` to a new line, and to one that has a comment. Returns false if it is refused.
fn comes_back(value: &str) -> bool {
    let (mut draft, keys) = (Draft::default(), ["NEW", "OLD"]);
    draft.push("OLD='old' # a comment");
    let is_written = keys.iter().all(|key| draft.set(key, value).is_ok());
    if is_written {
        let expected = keys.map(|key| (key.to_owned(), value.to_owned()));
        assert_eq!(settings_in(draft.text().as_bytes()), Some(expected.into()));
    }
    is_written
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_file_means_the_same_in_any_encoding(
            file in "((export )?[A-F] ?=(\"[a #']{0,3}\"|[a é#=\"']{0,4})( # a)?\r?\n){0,3}"
        ) {
            env_files(file.as_bytes());
        }

        #[test]
        fn a_value_is_read_as_it_was_written(value in "[a #=\"'“\t\n\r\u{a0}]{0,5}") {
            env_files(value.as_bytes());
        }
    }
}
