//! A visitor gets only a language that they asked for, and a catalogue that is taken leaves no
//! placeholder on a page.

use std::sync::LazyLock;

use crate::page::languages::{Catalogue, Tag, negotiate};

static OFFERED: LazyLock<[Tag; 4]> =
    LazyLock::new(|| ["en", "pt-BR", "pt", "zh-Hant"].map(|tag| tag.parse().unwrap()));

static ENGLISH: LazyLock<Catalogue> = LazyLock::new(|| {
    let messages =
        r#"{"hello": "Hello, {name}", "days": {"=1": "a day", "other": "{count} days"}}"#;
    serde_json::from_str(messages).unwrap()
});

/// Takes the bytes as an `Accept-Language` header, and as the tag in `?lang=`.
pub fn accepted_languages(bytes: &[u8]) {
    let header = String::from_utf8_lossy(bytes);
    if let Ok(tag) = header.parse::<Tag>() {
        assert!(tag.as_str().eq_ignore_ascii_case(&header.trim().replace('_', "-")));
        assert_eq!(tag.as_str().parse(), Ok(tag));
    }
    let choose = |header: &str| negotiate(header, &*OFFERED);
    let chosen = choose(&header);
    assert_eq!(choose(&header.to_ascii_uppercase()), chosen);
    assert_eq!(choose(&format!("xx, {}, *", header.replace(',', " , "))), chosen);
    assert_eq!(choose(&format!("{header},zh;q=0")), chosen);
    if let Some(place) = chosen {
        let language = &OFFERED[place].as_str()[..2];
        let mut ranges = header.split(',').map(|it| it.trim().to_ascii_lowercase());
        assert!(ranges.any(|range| range.starts_with(language)));
    }
}

/// Takes the bytes as a site's file of messages.
pub fn catalogues(bytes: &[u8]) {
    let parse = |text: &str| Catalogue::parse(text, &ENGLISH, &["site"]);
    let Ok(catalogue) = parse(&String::from_utf8_lossy(bytes)) else { return };
    let written = serde_json::to_string(&catalogue).unwrap();
    assert_eq!(serde_json::to_string(&parse(&written).unwrap()).unwrap(), written);
    for (key, own) in [("hello", "{name}"), ("days", "{count}")] {
        if let Ok(text) = catalogue.text(key) {
            let filled = text.replace(own, "x").replace("{site}", "x");
            assert!(!filled.trim().is_empty() && !filled.contains('{'), "{text}");
        }
    }
    assert!(catalogue.iter().all(|(key, _)| ENGLISH.text(key).is_ok()));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const HEADER: &str =
        "( ?(en|PT|zh|de|\\*)([-_](br|Hant|TW|1996)){0,2}(; ?q=(0|0\\.[0-9]|1|NaN))?,?){1,4}";
    const TEXT: &str = r#"null|"([a {}]|\{(name|count|site)\}){0,3}""#;

    proptest! {
        #[test]
        fn only_a_language_that_was_asked_for_is_chosen(header in HEADER) {
            accepted_languages(header.as_bytes());
        }

        #[test]
        fn a_catalogue_leaves_no_placeholder(text in TEXT, form in "one|other|else") {
            catalogues(format!(r#"{{"hello": {text}}}"#).as_bytes());
            catalogues(format!(r#"{{"days": {{"{form}": {text}}}}}"#).as_bytes());
        }
    }
}
