//! The fuzz target for uploaded files. No content gets a type that a browser runs, and a name is
//! short, names no folder, and hides nothing.

use gangway_core::text::is_invisible;

use crate::content::{media_type, tidy_name};

/// Takes the bytes as a file's content, and as its name.
pub fn files(bytes: &[u8]) {
    let media_type = media_type(bytes);
    let can_run = ["text/", "/xml", "+xml", "html", "javascript"];
    assert!(!can_run.iter().any(|it| media_type.contains(it)), "{media_type}");

    let sent = String::from_utf8_lossy(bytes);
    let name = tidy_name(&sent);
    let is_hidden = |c: char| c.is_control() || is_invisible(c);
    assert!(!name.contains(['/', '\\']) && !name.contains(is_hidden), "{name:?}");
    assert!(!["", ".", ".."].contains(&&*name) && name.chars().count() <= 221, "{name:?}");
    assert!(tidy_name(&format!("{sent}a.pdf")).ends_with(".pdf"));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const CONTENT: &str =
        "[ \n]?(<html>|<\\?xml |<svg |#!/bin/sh|%PDF|GIF89a|PK\x03\x04|RIFF)[\0-~]{0,60}";

    proptest! {
        #[test]
        fn no_content_gets_a_type_that_runs(content in CONTENT) {
            files(content.as_bytes());
        }

        #[test]
        fn a_name_hides_nothing(name in r"([a./\\ é\n]|\p{Cf}|x{120}){0,8}") {
            files(name.as_bytes());
        }
    }
}
