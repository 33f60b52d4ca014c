//! An app's words in each language: its own messages, a site's changes to them, and which language
//! a visitor gets.
//!
//! A language is a stack of JSON files. For `es-MX` it is English, then `es`, then `es-MX`, and
//! each of the app's lies under the site's files of the same name. So a message that a file lacks
//! comes from the one below. Plural forms are left to the browser, whose `Intl` has CLDR's rules.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;
use std::{fmt, fs};

use axum::http::header::ACCEPT_LANGUAGE;
use axum::http::request::Parts;
use gangway_core::Clock;
use gangway_core::config::{Config, Setting, text_file};
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::request::extract::from_pipeline;
use crate::{Cookies, Error};

const ENGLISH: &str = "en";
const CHOICE_LIFETIME: Duration = Duration::from_hours(365 * 24);

/// The message with which a language names itself in the switch.
const OWN_NAME: &str = "language.name";
/// CLDR's categories, after the form for a count of exactly one.
const PLURAL_FORMS: [&str; 7] = ["=1", "zero", "one", "two", "few", "many", "other"];
const RIGHT_TO_LEFT: [&str; 9] = ["ar", "ckb", "dv", "fa", "he", "ps", "sd", "ur", "yi"];
const MAX_FILES: usize = 100;
/// The longest language tag that programs are expected to take (RFC 5646).
const MAX_RANGE_BYTES: usize = 35;

/// A language, with an optional script and region, in the usual case: `pt`, `pt-BR` or `zh-Hant`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tag(String);

impl FromStr for Tag {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let has = |part: &str, length, is_kind: fn(&u8) -> bool| {
            part.len() == length && part.as_bytes().iter().all(is_kind)
        };
        let letters = |part: &str, length| has(part, length, u8::is_ascii_alphabetic);
        let text = text.trim().to_ascii_lowercase();
        let mut parts = text.split(['-', '_']).peekable();
        let language = parts.next_if(|it| letters(it, 2) || letters(it, 3)).map(str::to_owned);
        let script = parts.next_if(|it| letters(it, 4));
        let script = script.map(|it| it[..1].to_ascii_uppercase() + &it[1..]);
        let region = parts.next_if(|it| letters(it, 2) || has(it, 3, u8::is_ascii_digit));
        if language.is_none() || parts.next().is_some() {
            return Err("its name must be a language's code, as in es.json or pt-BR.json");
        }
        let parts = [language, script, region.map(str::to_ascii_uppercase)];
        Ok(Self(parts.into_iter().flatten().collect::<Vec<_>>().join("-")))
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl Tag {
    /// For the attribute `lang`.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// For the attribute `dir`.
    pub fn direction(&self) -> &'static str {
        if RIGHT_TO_LEFT.contains(&self.primary()) { "rtl" } else { "ltr" }
    }

    fn primary(&self) -> &str {
        self.0.split('-').next().unwrap_or_default()
    }

    /// Itself, and then each shorter tag: `zh-Hant-TW`, `zh-Hant`, `zh`.
    fn lineage(&self) -> impl Iterator<Item = &str> {
        std::iter::successors(Some(self.as_str()), |tag| Some(tag.rsplit_once('-')?.0))
    }

    /// The place of the tag in `offered` that suits this one best, if any is of its language.
    fn best_in(&self, offered: &[Tag]) -> Option<usize> {
        let related = self.lineage().find_map(|tag| offered.iter().position(|it| it.0 == tag));
        related.or_else(|| offered.iter().position(|it| it.primary() == self.primary()))
    }
}

/// The place in `offered` of a visitor's language. That is the one which `?lang=` names, or named
/// earlier, or else the one which their browser asks for, or else the first. A choice by `?lang=`
/// is kept for a year in the cookie called `cookie`.
///
/// # Errors
/// If the route's gate allows no cookies.
pub fn choose(
    request: &Parts,
    offered: &[Tag],
    cookie: &'static str,
    clock: &Clock,
) -> Result<usize, Error> {
    let cookies: Cookies = from_pipeline(request)?;
    let find = |tag: &str| tag.parse::<Tag>().ok()?.best_in(offered);
    let query = url::form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
    let chosen = query.filter(|(name, _)| name == "lang").find_map(|(_, tag)| find(&tag));
    if let Some(place) = chosen {
        cookies.set(cookie, offered[place].as_str(), clock.after(CHOICE_LIFETIME))?;
    }
    let accepted = request.headers.get(ACCEPT_LANGUAGE).and_then(|it| it.to_str().ok());
    let place =
        chosen.or_else(|| find(cookies.get(cookie)?)).or_else(|| negotiate(accepted?, offered));
    Ok(place.unwrap_or(0))
}

/// The place in `offered` of the language that an `Accept-Language` header likes best.
pub(crate) fn negotiate(header: &str, offered: &[Tag]) -> Option<usize> {
    let choices = header.split(',').filter_map(|item| {
        let (range, weight) = item.split_once(';').unwrap_or((item, "q=1"));
        let weight: f32 = weight.split_once('=')?.1.trim().parse().ok()?;
        // A variant, as in `de-CH-1996`, is dropped.
        let range = Some(range.trim()).filter(|it| it.len() <= MAX_RANGE_BYTES)?;
        let mut shorter = std::iter::successors(Some(range), |it| Some(it.rsplit_once('-')?.0));
        let tag: Tag = shorter.find_map(|it| it.parse().ok())?;
        (weight > 0.0).then_some((tag.best_in(offered)?, weight))
    });
    choices.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(place, _)| place)
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(untagged, expecting = "a text in quotes, or its plural forms in braces")]
enum Message {
    Text(String),
    /// A text for each of some [`PLURAL_FORMS`].
    Plural(BTreeMap<String, String>),
}

impl Message {
    fn texts(&self) -> Vec<&String> {
        match self {
            Self::Text(text) => vec![text],
            Self::Plural(forms) => forms.values().collect(),
        }
    }

    /// Whatever stands in braces.
    fn placeholders(&self) -> BTreeSet<&str> {
        let rests = self.texts().into_iter().flat_map(|text| text.split('{').skip(1));
        rests.filter_map(|rest| Some(rest.split_once('}')?.0)).collect()
    }

    /// Why it cannot stand in for the message `english`, if it cannot.
    fn check(&self, english: &Self, always_filled: &[&str]) -> Result<(), String> {
        if self.texts().iter().any(|text| text.split('{').skip(1).any(|it| !it.contains('}'))) {
            return Err("has a { that is not closed".into());
        }
        let allowed = english.placeholders();
        let is_filled = |name: &&str| always_filled.contains(name) || allowed.contains(name);
        if let Some(name) = self.placeholders().into_iter().find(|name| !is_filled(name)) {
            let allowed: String = allowed.iter().map(|name| format!(" {{{name}}}")).collect();
            let allowed = if allowed.is_empty() { " none" } else { &allowed };
            return Err(format!("has the unknown placeholder {{{name}}}, and can have{allowed}"));
        }
        let Self::Plural(forms) = self else { return Ok(()) };
        if !allowed.contains("count") {
            Err("has no {count}, so it cannot have plural forms".into())
        } else if let Some(form) = forms.keys().find(|it| !PLURAL_FORMS.contains(&it.as_str())) {
            Err(format!("has the form \"{form}\", which is none of {}", PLURAL_FORMS.join(", ")))
        } else if !forms.contains_key("other") {
            Err("needs the form \"other\"".into())
        } else {
            Ok(())
        }
    }
}

/// Messages by their keys.
#[derive(Clone, Default, Serialize)]
pub struct Catalogue(BTreeMap<String, Message>);

/// A template has asked for a key that the English file lacks.
#[derive(Debug, thiserror::Error)]
#[error("the catalogue has no message `{0}`")]
pub struct MissingMessage(String);

impl Catalogue {
    /// A message as plain text, with its `{placeholders}` unfilled.
    ///
    /// # Errors
    /// If no message has this key.
    pub fn text(&self, key: &str) -> Result<&str, MissingMessage> {
        let text = self.0.get(key).and_then(|message| match message {
            Message::Text(text) => Some(text),
            Message::Plural(forms) => forms.get("other"),
        });
        text.map(String::as_str).ok_or_else(|| MissingMessage(key.to_owned()))
    }

    /// Each key, with its [text](Self::text).
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.keys().filter_map(|key| Some((key.as_str(), self.text(key).ok()?)))
    }

    /// Its messages, but for those whose keys start with one of `groups` and a dot.
    #[must_use]
    pub fn without(&self, groups: &[&str]) -> Self {
        let mut rest = self.clone();
        rest.0.retain(|key, _| key.split_once('.').is_none_or(|(it, _)| !groups.contains(&it)));
        rest
    }

    /// Fills `placeholder` in every message.
    pub fn fill(&mut self, placeholder: &str, value: &str) {
        let fill = |text: &mut String| *text = text.replace(placeholder, value);
        for message in self.0.values_mut() {
            match message {
                Message::Text(text) => fill(text),
                Message::Plural(forms) => forms.values_mut().for_each(fill),
            }
        }
    }

    /// Reads a site's file. A blank message has not been translated yet, and is left out.
    pub(crate) fn parse(
        text: &str,
        english: &Self,
        always_filled: &[&str],
    ) -> Result<Self, String> {
        let mut catalogue: Self = serde_json::from_str(text).map_err(|why| {
            if why.is_data() { why.to_string() } else { format!("it is not valid JSON: {why}") }
        })?;
        let faults = catalogue.0.iter().filter_map(|(key, message)| {
            let checked = english.0.get(key).map(|english| message.check(english, always_filled));
            let fault = checked.unwrap_or(Err("is not the key of a message".into())).err()?;
            Some(format!("\"{key}\" {fault}"))
        });
        let faults: Vec<_> = faults.collect();
        catalogue.0.retain(|_, message| message.texts().iter().all(|it| !it.trim().is_empty()));
        if faults.is_empty() { Ok(catalogue) } else { Err(faults.join("; ")) }
    }
}

/// A derived reader would let the second of two equal keys win, and say nothing.
impl<'de> Deserialize<'de> for Catalogue {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Catalogue {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object of messages")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, message)) = map.next_entry::<String, Option<Message>>()? {
            // Translation tools write null for a blank message.
            let message = message.unwrap_or(Message::Text(String::new()));
            if self.0.insert(key.clone(), message).is_some() {
                return Err(de::Error::custom(format_args!("\"{key}\" is there twice")));
            }
        }
        Ok(self)
    }
}

/// An app's words in one language.
#[derive(Clone)]
pub struct Language {
    /// Which language it is.
    pub tag: Tag,
    /// What it calls itself.
    pub name: String,
    /// Every message, some of which may be in English.
    pub catalogue: Catalogue,
}

/// Where an app's words come from. Each source lies over those before it.
pub struct Sources<'a> {
    /// The app's own files, each as a tag and its JSON. The first is English, and has every key.
    pub built_in: &'a [(&'a str, &'a str)],
    /// The files that the site has compiled in.
    pub of_site: &'a [(&'a str, &'a str)],
    /// The setting that names a folder of the operator's files.
    pub folder: Setting<PathBuf>,
    /// The placeholders that any message may use.
    pub always_filled: &'a [&'a str],
}

impl Sources<'_> {
    /// Every language, with English first. A file that is not valid is a fault in `config`.
    ///
    /// # Panics
    /// If one of the app's own files is not valid.
    pub fn read(&self, config: &mut Config) -> Vec<Language> {
        let built_in = self.built_in.iter().map(|(tag, text)| {
            let catalogue = serde_json::from_str(text).expect("an app's own catalogues are valid");
            (Tag((*tag).to_owned()), catalogue)
        });
        let mut files: Vec<(Tag, Catalogue)> = built_in.collect();
        let english = files[0].1.clone();
        for (name, text) in self.of_site {
            match self.parse(name, text, &english) {
                Ok(file) => files.push(file),
                Err(why) => config.fault("words", format!("cannot use those for {name}: {why}")),
            }
        }
        files.extend(self.read_folder(config, &english));
        stack(&files)
    }

    fn read_folder(&self, config: &mut Config, english: &Catalogue) -> BTreeMap<Tag, Catalogue> {
        let mut files = BTreeMap::new();
        let Some(folder) = self.folder.read(config) else { return files };
        let beside_env = config.env().files().first().map(|it| it.with_file_name("").join(&folder));
        let folder = beside_env.unwrap_or(folder);
        let mut fault = |path: &Path, why: String| {
            self.folder.fault(config, format_args!("cannot use {}: {why}", path.display()));
        };
        for path in json_files(&folder).map_err(|why| fault(&folder, why)).unwrap_or_default() {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            let text = text_file::read(&path).map_err(|why| why.to_string());
            match text.and_then(|text| self.parse(&name, &text, english)) {
                Ok((tag, _)) if files.contains_key(&tag) => {
                    fault(&path, format!("another file is for {tag} too"));
                }
                Ok((tag, catalogue)) => _ = files.insert(tag, catalogue),
                Err(why) => fault(&path, why),
            }
        }
        files
    }

    fn parse(
        &self,
        name: &str,
        text: &str,
        english: &Catalogue,
    ) -> Result<(Tag, Catalogue), String> {
        // `include_str!` keeps the mark that some editors put before the first character.
        let text = text.trim_start_matches('\u{feff}');
        Ok((name.parse()?, Catalogue::parse(text, english, self.always_filled)?))
    }
}

/// Lays `files` over each other, the later over the earlier.
fn stack(files: &[(Tag, Catalogue)]) -> Vec<Language> {
    let layers = |tag: &str| {
        let named = files.iter().filter(|(it, _)| it.0 == tag);
        named.map(|(_, catalogue)| catalogue).collect::<Vec<_>>()
    };
    let language = |tag: &Tag| {
        let mut lineage: Vec<_> = tag.lineage().chain([ENGLISH]).collect();
        lineage.dedup();
        let messages = lineage.into_iter().rev().flat_map(layers).flat_map(|it| it.0.clone());
        let name = layers(tag.as_str()).into_iter().rev().find_map(|it| it.text(OWN_NAME).ok());
        let name = name.unwrap_or(tag.as_str()).to_owned();
        let mut catalogue = Catalogue::default();
        catalogue.0.extend(messages);
        Language { tag: tag.clone(), name, catalogue }
    };
    let tags: BTreeSet<_> = files.iter().map(|(tag, _)| (tag.0 != ENGLISH, tag)).collect();
    tags.into_iter().map(|(_, tag)| language(tag)).collect()
}

/// Hidden files are left out, since editors and archives add them.
fn json_files(folder: &Path) -> Result<BTreeSet<PathBuf>, String> {
    let mut paths = BTreeSet::new();
    for entry in fs::read_dir(folder).map_err(|why| why.to_string())? {
        let entry = entry.map_err(|why| why.to_string())?;
        let name = entry.file_name().to_string_lossy().to_ascii_lowercase();
        if name.ends_with(".json") && !name.starts_with('.') {
            paths.insert(entry.path());
        }
    }
    match paths.len() {
        0 => Err("it has no file whose name ends in .json".into()),
        1..=MAX_FILES => Ok(paths),
        _ => Err(format!("it has more than {MAX_FILES} languages")),
    }
}
