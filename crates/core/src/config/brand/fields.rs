//! The kinds of text in `customer.json`. Each ends up in a page, a link or a mail header, so none
//! may hold a control character or another scheme.

use std::fmt::Display;
use std::str::FromStr;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use url::{Host, Url};

const MAX_LINE_CHARS: usize = 200;

type Check = fn(&str) -> Result<String, &'static str>;

pub(super) fn line<'de, D: Deserializer<'de>>(json: D) -> Result<String, D::Error> {
    required(json, short)
}

pub(super) fn optional_line<'de, D: Deserializer<'de>>(
    json: D,
) -> Result<Option<String>, D::Error> {
    optional(json, short)
}

pub(super) fn host<'de, D: Deserializer<'de>>(json: D) -> Result<String, D::Error> {
    required(json, host_name)
}

pub(super) fn optional_host<'de, D: Deserializer<'de>>(
    json: D,
) -> Result<Option<String>, D::Error> {
    optional(json, host_name)
}

pub(super) fn https_url<'de, D: Deserializer<'de>>(json: D) -> Result<String, D::Error> {
    required(json, |text| {
        let url = Url::parse(text).ok().filter(|url| url.scheme() == "https");
        url.map(String::from).ok_or("must start with https://")
    })
}

pub(super) fn color<'de, D: Deserializer<'de>>(json: D) -> Result<Option<String>, D::Error> {
    optional(json, |text| {
        let is_rgb = |hex: &str| hex.len() == 6 && hex.bytes().all(|b| b.is_ascii_hexdigit());
        let is_color = text.strip_prefix('#').is_some_and(is_rgb);
        is_color.then(|| text.to_ascii_lowercase()).ok_or("must look like #1a73e8")
    })
}

pub(super) fn image<'de, D: Deserializer<'de>>(json: D) -> Result<Option<String>, D::Error> {
    optional(json, |text| {
        let is_path = text.starts_with('/') && !text[1..].starts_with(['/', '\\']);
        let why = "must be a path on this site or a data:image/ URL, since pages load nothing \
                   from elsewhere";
        (is_path || text.starts_with("data:image/")).then(|| text.to_owned()).ok_or(why)
    })
}

pub(super) fn email<'de, D: Deserializer<'de>>(json: D) -> Result<Option<String>, D::Error> {
    optional(json, |text| {
        let is_plain = |c: char| c.is_alphanumeric() || "._+-'".contains(c);
        let is_address = text.split_once('@').is_some_and(|(user, domain)| {
            !user.is_empty() && user.chars().all(is_plain) && host_name(domain).is_ok()
        });
        if is_address { short(text) } else { Err("must look like help@example.com") }
    })
}

pub(super) fn phone<'de, D: Deserializer<'de>>(json: D) -> Result<Option<String>, D::Error> {
    optional(json, |text| {
        let digits = text.chars().filter(char::is_ascii_digit).count();
        let is_plain = text.chars().all(|c| c.is_ascii_digit() || "+ ()-./".contains(c));
        if is_plain && digits >= 3 { short(text) } else { Err("must look like +1 555 0100") }
    })
}

pub(super) fn parsed<'de, D, T>(json: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: Display>,
{
    line(json)?.parse().map_err(D::Error::custom)
}

fn required<'de, D: Deserializer<'de>>(json: D, check: Check) -> Result<String, D::Error> {
    optional(json, check)?.ok_or_else(|| D::Error::custom("must not be empty"))
}

fn optional<'de, D: Deserializer<'de>>(json: D, check: Check) -> Result<Option<String>, D::Error> {
    match Option::<String>::deserialize(json)?.as_deref().map(str::trim) {
        None | Some("") => Ok(None),
        Some(text) if text.contains(char::is_control) => Err(D::Error::custom("must be one line")),
        Some(text) => check(text).map(Some).map_err(D::Error::custom),
    }
}

fn short(text: &str) -> Result<String, &'static str> {
    let fits = text.chars().count() <= MAX_LINE_CHARS;
    fits.then(|| text.to_owned()).ok_or("must be at most 200 characters long")
}

fn host_name(text: &str) -> Result<String, &'static str> {
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    match Host::parse(&short(text)?) {
        Ok(Host::Domain(name)) if name.split('.').all(is_label) => Ok(name),
        _ => Err("must be a host name such as example.com, with no scheme, port or *"),
    }
}
