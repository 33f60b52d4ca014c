//! The words of the pages and e-mails, in English and in each language that a site adds.
//!
//! A template or an e-mail asks for a message by its key. A flow writes its refusals in English,
//! since the API sends them as they are. So a page finds their translations by their English text.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, LazyLock};

use gangway_core::Timestamp;
use gangway_web::languages::{Catalogue, Language, MissingMessage, Tag};

pub(crate) const ENGLISH_FILE: &str = include_str!("../../templates/words.json");

static ENGLISH: LazyLock<Catalogue> =
    LazyLock::new(|| serde_json::from_str(ENGLISH_FILE).expect("our own catalogue is valid"));

/// The messages that the passkeys' script may show.
const OF_SCRIPT: &str = "script.";
/// The groups of messages that are found by their English text.
const BY_TEXT: [&str; 4] = ["change.", "done.", "error.", OF_SCRIPT];

/// The message `key` as it is built in, whatever the site has replaced it with.
pub(crate) fn english(key: &str) -> Option<&'static str> {
    ENGLISH.text(key).ok()
}

/// Every message, in one language. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Words(Arc<Language>);

impl Words {
    pub(crate) fn new(language: Language) -> Self {
        Self(Arc::new(language))
    }

    pub(crate) fn tag(&self) -> &Tag {
        &self.0.tag
    }

    pub(crate) fn name(&self) -> &str {
        &self.0.name
    }

    pub(crate) fn say(&self, key: &str) -> Result<&str, MissingMessage> {
        self.0.catalogue.text(key)
    }

    /// The message `key`, with `value` in place of `{name}`.
    pub(crate) fn fill(
        &self,
        key: &str,
        name: &str,
        value: impl Display,
    ) -> Result<String, MissingMessage> {
        Ok(self.say(key)?.replace(&format!("{{{name}}}"), &value.to_string()))
    }

    /// What stands for the English `sentence`. One that the catalogue lacks stays as it is.
    pub(crate) fn translate(&self, sentence: &str) -> String {
        let mut known =
            ENGLISH.iter().filter(|(key, _)| BY_TEXT.iter().any(|it| key.starts_with(it)));
        let translated = known.find_map(|(key, english)| {
            if english == sentence {
                return self.say(key).ok().map(str::to_owned);
            }
            let (before, rest) = english.split_once('{')?;
            let (name, after) = rest.split_once('}')?;
            self.fill(key, name, sentence.strip_prefix(before)?.strip_suffix(after)?).ok()
        });
        translated.unwrap_or_else(|| sentence.to_owned())
    }

    /// A JSON object from each English sentence of the script to its translation, if that differs.
    pub(crate) fn for_script(&self) -> String {
        let sentences = ENGLISH.iter().filter(|(key, _)| key.starts_with(OF_SCRIPT));
        let pairs = sentences.filter_map(|(key, english)| Some((english, self.say(key).ok()?)));
        let changed: BTreeMap<_, _> = pairs.filter(|(english, ours)| english != ours).collect();
        serde_json::json!(changed).to_string()
    }

    /// The day of `at`, in UTC. A month with no name is written as its number.
    pub(crate) fn day(&self, at: Timestamp) -> Result<String, MissingMessage> {
        let [day, month, year] = ["%-d", "%-m", "%Y"].map(|part| at.strftime(part).to_string());
        let mut names = self.say("date.months")?.split(',').zip(1u8..);
        let name = names.find(|(_, number)| month.parse() == Ok(*number));
        let month = name.map_or(month.as_str(), |(name, _)| name.trim());
        Ok(self.fill("date.day", "day", day)?.replace("{month}", month).replace("{year}", &year))
    }
}
