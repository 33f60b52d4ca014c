//! Where a message goes, and where its links lead. None of these can carry markup or a line break.

use std::fmt;
use std::str::FromStr;

use url::Url;

use crate::urls;

const MAX_ADDRESS_BYTES: usize = 254;
const MAX_LINK_BYTES: usize = 2_000;

macro_rules! checked_text {
    ($(#[$doc:meta])* $name:ident, $check:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct $name(String);

        impl FromStr for $name {
            type Err = crate::outbox::InvalidIntent;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                $check(text.trim()).map(Self).map_err(|why| Self::Err::new(why))
            }
        }

        crate::serde_as_text!($name);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

checked_text!(
    /// One bare e-mail address, such as `bo@example.com`.
    Address, address
);
checked_text!(
    /// A telephone number with its country code. It displays as E.164: `+15005550006`.
    Phone, phone
);
checked_text!(
    /// An absolute `http` or `https` URL with no user name.
    Link, link
);

impl Address {
    pub(super) fn for_smtp(&self) -> lettre::Address {
        self.0.parse().expect("it was parsed once already")
    }
}

fn address(text: &str) -> Result<String, &'static str> {
    let is_valid = text.len() <= MAX_ADDRESS_BYTES
        && !text.contains(is_foreign)
        && text.parse::<lettre::Address>().is_ok();
    is_valid.then(|| text.to_owned()).ok_or("must be one e-mail address, such as bo@example.com")
}

fn phone(text: &str) -> Result<String, &'static str> {
    // "+44 (0)20 …" is how people write a digit that must not be dialled from abroad.
    let number = text.replace("(0)", "").replace([' ', '\u{a0}', '-', '.', '(', ')'], "");
    let is_valid = number.strip_prefix('+').is_some_and(|digits| {
        (7..=15).contains(&digits.len())
            && !digits.starts_with('0')
            && digits.bytes().all(|byte| byte.is_ascii_digit())
    });
    is_valid.then_some(number).ok_or("must be a number with its country code, such as +15005550006")
}

fn link(text: &str) -> Result<String, &'static str> {
    let is_plain = |url: &Url| {
        !urls::has_credentials(url)
            && url.as_str().len() <= MAX_LINK_BYTES
            && !text.contains(is_foreign)
    };
    let url = urls::parse_http(text).ok().filter(is_plain).map(String::from);
    url.ok_or("must be an http or https URL of up to 2,000 bytes, with no user name")
}

fn is_foreign(c: char) -> bool {
    c.is_control() || c.is_whitespace() || matches!(c, '<' | '>' | '"')
}
