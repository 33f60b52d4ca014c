//! The name of a project or of a piece. It goes into paths, Rust, HTML and SQL, so it is kept to
//! what is plain text in all of them.

use std::str::FromStr;

const MAX_LENGTH: usize = 48;

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else \
    enum extern false final fn for gen if impl in let loop macro match mod move mut override priv \
    pub ref return self static struct super trait true try type typeof unsafe unsized use virtual \
    where while yield";

/// Words in lower case, however they were joined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Name(Vec<String>);

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let words: Vec<_> = text.split(['-', '_']).map(str::to_owned).collect();
        let is_word = |word: &String| {
            !word.is_empty() && word.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9'))
        };
        let starts_well = text.starts_with(|it: char| it.is_ascii_lowercase());
        if !starts_well || text.len() > MAX_LENGTH || !words.iter().all(is_word) {
            return Err(format!(
                "a name starts with a letter, and is up to {MAX_LENGTH} lowercase letters and \
                 digits, with `-` or `_` between words"
            ));
        }
        if KEYWORDS.split_whitespace().any(|keyword| keyword == text) {
            return Err(format!("`{text}` is a keyword in Rust"));
        }
        Ok(Self(words))
    }
}

impl Name {
    /// `price-list`
    pub(crate) fn dashed(&self) -> String {
        self.0.join("-")
    }

    /// `price_list`
    pub(crate) fn module(&self) -> String {
        self.0.join("_")
    }

    /// `price list`
    pub(crate) fn words(&self) -> String {
        self.0.join(" ")
    }

    /// `Price list`
    pub(crate) fn title(&self) -> String {
        capitalized(&self.words())
    }

    /// `PriceList`
    pub(crate) fn camel_case(&self) -> String {
        self.0.iter().map(|word| capitalized(word)).collect()
    }

    /// `form`, with each spelling in place of its `%name%`, `%module%` or `%title%`.
    pub(crate) fn fill(&self, form: &str) -> String {
        let form = form.replace("%name%", &self.dashed()).replace("%module%", &self.module());
        form.replace("%title%", &self.title())
    }
}

fn capitalized(text: &str) -> String {
    text[..1].to_ascii_uppercase() + &text[1..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_spelt_for_each_place() {
        for typed in ["price-list2", "price_list2"] {
            let filled = typed.parse::<Name>().unwrap().fill("%name% %module% %title%");
            assert_eq!(filled, "price-list2 price_list2 Price list2");
        }
    }

    #[test]
    fn what_is_not_plain_everywhere_is_no_name() {
        let long = "a".repeat(MAX_LENGTH + 1);
        for typed in ["", "About", "2fa", "a--b", "a-", "../a", "a b", "é", "a\"", "mod", &long] {
            assert!(typed.parse::<Name>().is_err(), "{typed}");
        }
        assert!(long[1..].parse::<Name>().is_ok());
    }
}
