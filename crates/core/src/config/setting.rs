//! Declares each setting once: its name, type, default, range and text.

use std::fmt::{self, Display, Formatter};
use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::str::FromStr;

use super::{Config, Secret};

/// Declares settings, and a list of their [`Key`]s for an app's `keys`. Each constant's name is the
/// setting's, and its doc comment is what `init` and the manual say about it.
///
/// ```
/// use gangway_core::config::{Config, Env, Secret};
///
/// gangway_core::settings! {
///     const KEYS;
///     /// How many people fit in one class.
///     SHOP_SEATS: u32 = 12, in 1..=100;
///     /// The rooms, comma-separated.
///     SHOP_ROOMS: Vec<String> = "hall,studio";
///     /// The shop's colour, in hex.
///     SHOP_COLOUR: u32, with |text| u32::from_str_radix(text, 16);
///     /// The key of the booking service.
///     SHOP_TOKEN: Secret [required, secret];
/// }
///
/// let mut config = Config::new(Env::new().with("SHOP_SEATS", "many"));
/// let seats: u32 = SHOP_SEATS.read(&mut config);
/// let token: Option<Secret> = SHOP_TOKEN.read(&mut config);
/// assert_eq!(SHOP_ROOMS.read(&mut config), ["hall", "studio"]);
/// assert_eq!(config.finish(token).unwrap_err().iter().count(), 2);
/// ```
///
/// A value is parsed with `FromStr`, unless `with` gives a parser. A `bool` also takes `on`, `yes`
/// and `1` and their opposites, and a `Vec` takes a comma-separated list. The default goes through
/// the same parser. The marks in brackets are `secret`, `for_review`, `required`,
/// `generated` and `generated_per_database`.
#[macro_export]
macro_rules! settings {
    (
        $list_visibility:vis const $list:ident;
        $(
            $(#[doc = $about:literal])+
            $visibility:vis $name:ident: $type:ty $([$($mark:ident),+])? $(= $default:literal)?
                $(, in $min:literal..=$max:literal)? $(, with $parser:expr)?;
        )+
    ) => {
        /// The settings that are declared with this list.
        $list_visibility const $list: &[$crate::config::Key] = &[$($name.key),+];
        $(
            $(#[doc = $about])+
            $visibility const $name: $crate::config::Setting<$type, { !stringify!($($default)?).is_empty() }> =
                $crate::config::Setting::new(
                    {
                        let key = $crate::config::Key::optional(
                            stringify!($name),
                            concat!($($default)?),
                            concat!($($about),+).trim_ascii(),
                        );
                        $(let key = $crate::config::setting::marks::within(key, concat!($min, " to ", $max));)?
                        $($(let key = $crate::config::setting::marks::$mark(key);)+)?
                        key
                    },
                    |text| $crate::settings!(@parse text, $type $(, in $min..=$max)? $(, with $parser)?),
                );
        )+
    };
    (@parse $text:ident, $type:ty) => {{
        use $crate::config::setting::ViaFromStr;
        // This keeps the import used for a type that has its own parser.
        let _ = <$crate::config::setting::Parser<u8> as ViaFromStr<u8>>::parse;
        $crate::config::setting::Parser::<$type>::parse($text)
    }};
    (@parse $text:ident, $type:ty, in $range:expr) => {
        $crate::config::setting::number_within($text, &$range)
    };
    (@parse $text:ident, $type:ty, with $parser:expr) => {
        $crate::config::setting::parse_with($text, $parser)
    };
}

/// One setting, as [`settings!`](crate::settings) declares it. It prints as its name.
#[derive(Debug)]
pub struct Setting<T, const HAS_DEFAULT: bool = false> {
    /// Its name and description.
    pub key: Key,
    parse: fn(&str) -> Result<T, String>,
}

impl<T, const HAS_DEFAULT: bool> Setting<T, HAS_DEFAULT> {
    #[doc(hidden)]
    pub const fn new(key: Key, parse: fn(&str) -> Result<T, String>) -> Self {
        Self { key, parse }
    }

    /// Whether it has a value, valid or not.
    pub fn is_set(&self, config: &Config) -> bool {
        config.is_set(self.key.name)
    }

    /// Records a fault that its parser cannot see, such as a clash with another setting.
    pub fn fault(&self, config: &mut Config, why: impl Display) {
        config.fault(self.key.name, why);
    }

    fn given(&self, config: &mut Config) -> Option<T> {
        let parse = |text: &str| {
            (self.parse)(text).map_err(|why| match self.key.is_secret {
                true => without_secret(why, text),
                false => why,
            })
        };
        config.optional_with(self.key.name, parse)
    }
}

impl<T> Setting<T, true> {
    /// Its value. After a fault this is the default, and [`Config::finish`] then fails.
    ///
    /// # Panics
    ///
    /// If the declared default does not parse.
    pub fn read(&self, config: &mut Config) -> T {
        self.given(config).unwrap_or_else(|| {
            let Source::Optional(default) = self.key.source else {
                panic!("{self} has no default")
            };
            (self.parse)(default).unwrap_or_else(|why| panic!("the default of {self} {why}"))
        })
    }
}

impl<T> Setting<T> {
    /// Its value, or `None` if it is unset or invalid. If it is `required` and unset, that is a
    /// fault.
    pub fn read(&self, config: &mut Config) -> Option<T> {
        if self.key.source == Source::Required { self.require(config) } else { self.given(config) }
    }

    /// As [`Self::read`], but it is a fault if the setting is unset. Use it when other settings
    /// make this one necessary.
    pub fn require(&self, config: &mut Config) -> Option<T> {
        if !self.is_set(config) {
            self.fault(config, "is required");
        }
        self.given(config)
    }
}

impl<T, const HAS_DEFAULT: bool> Display for Setting<T, HAS_DEFAULT> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(self.key.name)
    }
}

/// Selects the parser for a type. An inherent `parse` takes priority over that of [`ViaFromStr`].
pub struct Parser<T>(PhantomData<T>);

pub trait ViaFromStr<T> {
    fn parse(text: &str) -> Result<T, String>;
}

impl<T: FromStr<Err: Display>> ViaFromStr<T> for Parser<T> {
    fn parse(text: &str) -> Result<T, String> {
        parse_with(text, str::parse)
    }
}

impl Parser<bool> {
    pub fn parse(text: &str) -> Result<bool, String> {
        match text.to_ascii_lowercase().as_str() {
            "true" | "on" | "yes" | "1" => Ok(true),
            "false" | "off" | "no" | "0" => Ok(false),
            _ => Err("must be true or false".to_owned()),
        }
    }
}

impl Parser<Secret> {
    pub fn parse(text: &str) -> Result<Secret, String> {
        Ok(Secret::new(text))
    }
}

impl<T: FromStr<Err: Display>> Parser<Vec<T>> {
    pub fn parse(text: &str) -> Result<Vec<T>, String> {
        parse_list(text)
    }
}

/// Parses comma-separated values.
///
/// # Errors
///
/// If an item is invalid. The message gives the position of each such item.
pub fn parse_list<T: FromStr<Err: Display>>(text: &str) -> Result<Vec<T>, String> {
    let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
    let (mut values, mut faults) = (Vec::new(), Vec::new());
    for (item, position) in items.zip(1..) {
        match item.parse() {
            Ok(value) => values.push(value),
            Err(why) => faults.push(format!("item {position}: {why}")),
        }
    }
    if faults.is_empty() { Ok(values) } else { Err(faults.join(", and ")) }
}

pub fn number_within<T>(text: &str, range: &RangeInclusive<T>) -> Result<T, String>
where
    T: FromStr + PartialOrd + Display,
{
    let number = text.parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| format!("must be a number from {} to {}", range.start(), range.end()))
}

pub fn parse_with<T, E: Display>(
    text: &str,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Result<T, String> {
    parse(text).map_err(|why| why.to_string())
}

/// Replaces a parser's error if it quotes the secret, or one item of a secret list.
pub(super) fn without_secret(why: String, secret: &str) -> String {
    let mut parts = secret.split(',').map(str::trim).filter(|part| !part.is_empty());
    if why.contains(secret) || parts.any(|part| why.contains(part)) {
        "is not valid".to_owned()
    } else {
        why
    }
}

pub mod marks {
    use super::*;

    pub const fn within(key: Key, range: &'static str) -> Key {
        Key { range: Some(range), ..key }
    }

    pub const fn required(key: Key) -> Key {
        Key { source: Source::Required, ..key }
    }

    pub const fn secret(key: Key) -> Key {
        key.secret()
    }

    pub const fn for_review(key: Key) -> Key {
        Key { needs_review: true, ..key }
    }

    pub const fn generated(key: Key) -> Key {
        Key { source: Source::GeneratedPerFile, ..key.secret() }
    }

    pub const fn generated_per_database(key: Key) -> Key {
        Key { source: Source::GeneratedPerDatabase, ..key.secret() }
    }
}

/// The description of one setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Key {
    /// As written in an env file.
    pub name: &'static str,
    /// A sentence or two for the operator.
    pub about: &'static str,
    /// Where its value comes from.
    pub source: Source,
    /// The smallest and the largest number that it accepts, as text.
    pub range: Option<&'static str>,
    /// Whether its value must never be shown, and must differ between environments.
    pub is_secret: bool,
    /// Whether `init` asks the operator to look at its default.
    pub needs_review: bool,
}

/// Where a setting's value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// The operator must give it.
    Required,
    /// The operator may give it. The text is its default, or empty if it has none.
    Optional(&'static str),
    /// `init` makes it for each env file: 32 random bytes, in hex.
    GeneratedPerFile,
    /// The same, but stored data depends on it, so files that share a database share it too.
    GeneratedPerDatabase,
}

impl Key {
    /// A setting that the operator must give.
    pub const fn required(name: &'static str, about: &'static str) -> Self {
        Self { source: Source::Required, ..Self::optional(name, "", about) }
    }

    /// A setting that may be left out. `default` is empty if there is none.
    pub const fn optional(name: &'static str, default: &'static str, about: &'static str) -> Self {
        Self {
            name,
            about,
            source: Source::Optional(default),
            range: None,
            is_secret: false,
            needs_review: false,
        }
    }

    /// Marks a value that the operator gives as a secret.
    pub const fn secret(self) -> Self {
        Self { is_secret: true, ..self }
    }
}
