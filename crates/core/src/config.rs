//! Typed settings. Reading does not stop at a fault. Each fault is recorded under its key, so that
//! one start shows everything that must be fixed.
//!
//! Declare them with [`settings!`](crate::settings), or read one by its name:
//!
//! ```
//! use gangway_core::config::{Config, Env};
//!
//! let mut config = Config::new(Env::new().with("SHOP_SEATS", "many"));
//! let name: Option<String> = config.required("SHOP_NAME");
//! let seats = config.within("SHOP_SEATS", 1..=100, 10);
//!
//! let faults = config.finish(name.map(|name| (name, seats))).unwrap_err();
//! assert_eq!(faults.iter().count(), 2);
//! ```

pub mod brand;
mod env;
mod environment;
#[doc(hidden)]
pub mod setting;
pub mod text_file;

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::ops::RangeInclusive;
use std::path::Path;
use std::str::FromStr;

use parking_lot::Mutex;
use url::Url;

pub use self::env::Secret;
use self::env::Untidy;
pub use self::env::{Draft, Env};
pub use self::environment::{APP_ENV, ENVIRONMENT_KEYS, Environment, Service};
pub use self::setting::{Key, Setting, Source, parse_list};
use self::setting::{Parser, number_within, parse_with, without_secret};

/// Reads settings from an [`Env`], and collects their faults.
///
/// When a method returns `None` for a required key, it has recorded a fault. A method with a
/// default returns that default after a fault, and [`Config::finish`] then fails, so the default is
/// never used.
#[derive(Debug)]
pub struct Config {
    env: Env,
    faults: Faults,
    /// Every key that was asked for or described, and whether it was described.
    known: Mutex<BTreeMap<String, bool>>,
}

impl Config {
    /// A reader whose only faults so far are the keys that a file sets twice.
    pub fn new(env: Env) -> Self {
        Self { faults: env.repeats.clone(), env, known: Mutex::default() }
    }

    /// The settings as text.
    pub fn env(&self) -> &Env {
        &self.env
    }

    /// Whether `key` has a value, valid or not.
    pub fn is_set(&self, key: &str) -> bool {
        self.text(key).is_some()
    }

    /// Whether any of `keys` has a value, as when one setting turns on a provider that needs
    /// several.
    pub fn is_any_set(&self, keys: &[Key]) -> bool {
        keys.iter().any(|key| self.is_set(key.name))
    }

    /// `PUBLIC_ORIGIN`, if it is a URL. The HTTP host declares that setting and reports its faults.
    pub fn public_origin(&self) -> Option<Url> {
        Url::parse(self.env.get("PUBLIC_ORIGIN")?).ok()
    }

    /// A value that must be set.
    pub fn required<T: FromStr<Err: Display>>(&mut self, key: &str) -> Option<T> {
        self.required_with(key, str::parse)
    }

    /// A value that must be set, with a parser of its own.
    pub fn required_with<T, E: Display>(
        &mut self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Option<T> {
        if !self.is_set(key) {
            self.fault(key, "is required");
        }
        self.optional_with(key, parse)
    }

    /// A value that may be left out.
    pub fn optional<T: FromStr<Err: Display>>(&mut self, key: &str) -> Option<T> {
        self.optional_with(key, str::parse)
    }

    /// A value that may be left out, with a parser of its own.
    pub fn optional_with<T, E: Display>(
        &mut self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Option<T> {
        parse(self.text(key)?).map_err(|why| self.fault(key, why)).ok()
    }

    /// A value with a default.
    pub fn or<T: FromStr<Err: Display>>(&mut self, key: &str, default: T) -> T {
        self.optional(key).unwrap_or(default)
    }

    /// A number inside `range`, with a default.
    pub fn within<T>(&mut self, key: &str, range: RangeInclusive<T>, default: T) -> T
    where
        T: FromStr + PartialOrd + Display,
    {
        self.optional_with(key, |text| number_within(text, &range)).unwrap_or(default)
    }

    /// `true`, `on`, `yes` or `1`, or one of their opposites.
    pub fn flag(&mut self, key: &str, default: bool) -> bool {
        self.optional_with(key, Parser::<bool>::parse).unwrap_or(default)
    }

    /// Comma-separated values. `default` is written the same way.
    pub fn list<T: FromStr<Err: Display>>(&mut self, key: &str, default: &str) -> Vec<T> {
        let items = parse_list(self.text(key).unwrap_or(default));
        items.map_err(|why| self.fault(key, why)).unwrap_or_default()
    }

    /// A required secret of at least `min_chars` characters.
    pub fn secret(&mut self, key: &str, min_chars: usize) -> Option<Secret> {
        self.secret_with(key, |text| Secret::of_at_least(min_chars, text))
    }

    /// A required secret with its own parser. If the parser's error quotes the value, the fault has
    /// a general message instead.
    pub fn secret_with<T, E: Display>(
        &mut self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Option<T> {
        self.required_with(key, |text| {
            parse_with(text, parse).map_err(|why| without_secret(why, text))
        })
    }

    /// Records a fault that no parser can see, such as two settings that conflict.
    pub fn fault(&mut self, key: &str, why: impl Display) {
        self.faults.push(key, why);
    }

    /// Marks `keys` as known settings, whether or not they are read.
    pub fn describe(&mut self, keys: &[Key]) {
        self.known.lock().extend(keys.iter().map(|key| (key.name.to_owned(), true)));
    }

    /// Whether some part of this binary has described `key`.
    pub fn is_described(&self, key: &Key) -> bool {
        self.known.lock().get(key.name).is_some_and(|&is_described| is_described)
    }

    /// The keys that were asked for, and never described.
    pub fn undescribed_keys(&self) -> Vec<String> {
        let known = self.known.lock();
        let undescribed = known.iter().filter(|&(_, &is_described)| !is_described);
        undescribed.map(|(key, _)| key.clone()).collect()
    }

    /// The keys in the env files that have not been described or read so far.
    pub fn unknown_keys(&self) -> Vec<UnknownKey> {
        let known = self.known.lock();
        let unknown = self.env.keys_in_files.iter().filter(|key| !known.contains_key(*key));
        unknown.map(|key| UnknownKey::among(key, known.keys().map(String::as_str))).collect()
    }

    /// Returns `settings` if there was no fault.
    ///
    /// # Errors
    ///
    /// Every fault that was recorded. If `settings` is `None` and none was recorded, a general one.
    pub fn finish<T>(mut self, settings: Option<T>) -> Result<T, Faults> {
        for (key, untidy) in &self.env.untidy {
            if let Untidy::Unreadable(why) = untidy
                && self.known.lock().contains_key(key)
            {
                // Any other fault of this key follows from this one.
                self.faults.0.retain(|(other, _)| other != key);
                self.faults.push(key, why);
            }
        }
        match settings {
            Some(settings) if self.faults.0.is_empty() => return Ok(settings),
            None if self.faults.0.is_empty() => self.fault("settings", "refused with no reason"),
            _ => {}
        }
        for UnknownKey { name, meant } in self.unknown_keys() {
            let at_fault = self.faults.0.iter_mut().find(|(key, _)| Some(key) == meant.as_ref());
            if let Some((_, why)) = at_fault {
                *why = format!("{why} (is {name} a misspelling of it?)");
            }
        }
        Err(self.faults)
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.known.lock().entry(key.to_owned()).or_default();
        self.env.get(key)
    }
}

/// Everything that is wrong with a configuration.
#[derive(Clone, Debug, Default, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.iter().map(|(key, why)| format!("{key}: {why}")).collect::<Vec<_>>().join("; "))]
pub struct Faults(Vec<(String, String)>);

impl Faults {
    /// Each fault's key and reason, in the order found.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, why)| (key.as_str(), why.as_str()))
    }

    fn of(key: &str, why: impl Display) -> Self {
        Self(vec![(key.to_owned(), why.to_string())])
    }

    fn in_file(self, path: &Path) -> Self {
        let place = |(key, why)| (format!("{key} in {}", path.display()), why);
        Self(self.0.into_iter().map(place).collect())
    }

    fn push(&mut self, key: &str, why: impl Display) {
        let fault = (key.to_owned(), why.to_string());
        // Two apps may read the same key.
        if !self.0.contains(&fault) {
            self.0.push(fault);
        }
    }
}

/// Two edits cover a swapped pair and a dropped letter, and do not match unrelated keys.
const MAX_EDITS: usize = 2;

/// A key that an env file sets and nothing reads. It does not stop a start, because the file may
/// also serve other programs. It is reported, because it may be a misspelt setting.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UnknownKey {
    /// As written.
    pub name: String,
    /// The real key that it most resembles.
    pub meant: Option<String>,
}

impl UnknownKey {
    fn among<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Self {
        let typed = name.to_ascii_uppercase();
        let edits = |key: &'a str| {
            // This also skips the quadratic comparison for a very long key.
            let is_close = typed.len().abs_diff(key.len()) <= MAX_EDITS;
            let edits = is_close.then(|| strsim::osa_distance(&typed, key))?;
            (edits <= MAX_EDITS.min(key.len() / 4)).then_some((edits, key))
        };
        Self {
            name: name.to_owned(),
            meant: known.filter_map(edits).min().map(|(_, key)| key.into()),
        }
    }
}

impl fmt::Display for UnknownKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Unknown setting {} is ignored", self.name)?;
        self.meant.as_ref().map_or(Ok(()), |meant| write!(f, ". Did you mean {meant}?"))
    }
}
