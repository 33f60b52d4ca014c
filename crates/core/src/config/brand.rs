//! `customer.json`: the site's name, look and contacts. It holds no secret. Without the file, the
//! brand is only a name. With it, every field is checked, and an unknown or repeated field is an
//! error.

use std::collections::BTreeSet;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::civil::{Time, Weekday};
use parking_lot::RwLock;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use url::{Host, Url};

use super::{Config, Service, text_file};
use crate::{Tenant, TimeZone};

crate::settings! {
    pub const KEYS;
    /// The JSON file with the site's name, logo and contacts, if it is not the customer.json beside
    /// the env file.
    pub CUSTOMER_FILE: PathBuf;
}

const USUAL_NAME: &str = "customer.json";

/// The name, look and contacts that pages and e-mail carry.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Brand {
    /// What visitors call the site.
    #[serde(deserialize_with = "line")]
    pub name: String,
    /// The name for a footer or an invoice.
    #[serde(default, deserialize_with = "optional_line")]
    pub legal_name: Option<String>,
    /// One line on what the site is for.
    #[serde(default, deserialize_with = "optional_line")]
    pub tagline: Option<String>,
    /// The site's domain, in lower case, for a footer. It does not affect which hosts are served.
    #[serde(default, deserialize_with = "optional_host")]
    pub domain: Option<String>,
    /// The accent, as `#rrggbb`.
    #[serde(default, deserialize_with = "color")]
    pub color: Option<String>,
    /// A path on this site, or a `data:image/` URL.
    #[serde(default, deserialize_with = "image")]
    pub logo: Option<String>,
    /// The zone in which forms take times, and pages show them.
    #[serde(default)]
    pub time_zone: TimeZone,
    /// The ISO code of the currency in which forms take amounts. With none, they take US dollars.
    #[serde(default, deserialize_with = "currency")]
    pub currency: Option<String>,
    /// How to reach the site's staff.
    #[serde(default)]
    pub contacts: Vec<Contact>,
    /// The site's places of business.
    #[serde(default)]
    pub locations: Vec<Location>,
    /// Its opening hours.
    #[serde(default)]
    pub hours: Vec<Hours>,
    /// Links to its pages on other sites.
    #[serde(default)]
    pub socials: Vec<Social>,
    /// Hosts that serve one service or site.
    #[serde(default)]
    pub sites: Vec<SiteBinding>,
    /// Where this was read from. `None` for a bare name.
    #[serde(skip)]
    pub file: Option<PathBuf>,
}

/// The brands of the tenants other than the default one, as this process knows them. The app that
/// manages tenants keeps them current. Its clones share them.
#[derive(Clone, Debug, Default)]
pub struct TenantBrands(Arc<RwLock<HashMap<Tenant, Arc<Brand>>>>);

impl TenantBrands {
    /// Gives these tenants these names, and forgets all others.
    pub fn replace(&self, names: impl IntoIterator<Item = (Tenant, String)>) {
        let brands = names.into_iter().map(|(tenant, name)| (tenant, Brand::named(name).into()));
        *self.0.write() = brands.collect();
    }

    /// What `tenant` wears. `None` for the deployment's own tenants, which wear its brand. One that
    /// is not known yet wears its slug, and never the brand of another.
    pub fn of(&self, tenant: &Tenant) -> Option<Arc<Brand>> {
        let known = || self.0.read().get(tenant).cloned();
        let is_own = *tenant == Tenant::default() || tenant.is_of_app();
        (!is_own).then(|| known().unwrap_or_else(|| Brand::named(tenant.as_str()).into()))
    }
}

/// A way to reach a person. It has an address, a number, or both.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Contact {
    /// Such as "Support".
    #[serde(default, deserialize_with = "optional_line")]
    pub label: Option<String>,
    /// An e-mail address.
    #[serde(default, deserialize_with = "email")]
    pub email: Option<String>,
    /// A number, as it is shown.
    #[serde(default, deserialize_with = "phone")]
    pub phone: Option<String>,
    /// Whether this is the main contact. At most one contact is.
    #[serde(default)]
    pub primary: bool,
}

/// A place of business.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Location {
    /// Such as "Head office".
    #[serde(default, deserialize_with = "optional_line")]
    pub label: Option<String>,
    /// The postal address, on one line.
    #[serde(deserialize_with = "line")]
    pub address: String,
    /// Whether this is the main location. At most one location is.
    #[serde(default)]
    pub primary: bool,
}

/// A link to a page elsewhere.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Social {
    /// The link's text.
    #[serde(deserialize_with = "line")]
    pub name: String,
    /// The link's address, which is always https.
    #[serde(deserialize_with = "https_url")]
    pub url: String,
}

/// Assigns a host to a service.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct SiteBinding {
    /// Exactly this name, in lower case.
    #[serde(deserialize_with = "host")]
    pub host: String,
    /// What it serves.
    #[serde(deserialize_with = "service")]
    pub service: Service,
    /// Which of that service's sites. `None` is the main one.
    #[serde(default, deserialize_with = "optional_line")]
    pub site: Option<String>,
}

impl Brand {
    /// A brand that is only a name.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Reads the file that `CUSTOMER_FILE` names, or else a `customer.json` beside the env file.
    /// With neither, the name is the host of `PUBLIC_ORIGIN`.
    pub fn read(config: &mut Config) -> Self {
        let named = CUSTOMER_FILE.read(config);
        let key = if named.is_some() { CUSTOMER_FILE.key.name } else { USUAL_NAME };
        let beside_env = |path: &Path| match config.env().files().first() {
            Some(env_file) => env_file.with_file_name("").join(path),
            None => path.to_owned(),
        };
        let named = named.map(|path| beside_env(&path));
        let usual = config.env().files().first().map(|_| beside_env(USUAL_NAME.as_ref()));
        let origin = config.public_origin();
        let bare = Self::named(origin.as_ref().and_then(url::Url::host_str).unwrap_or("localhost"));

        let Some(path) = named.or(usual.filter(|path| path.exists())) else { return bare };
        let text = text_file::read(&path).map_err(|why| why.to_string());
        match text.and_then(|text| Self::parse(&text)) {
            Ok(brand) => Self { file: Some(path), ..brand },
            Err(why) => {
                config.fault(key, format!("cannot use {}: {why}", path.display()));
                bare
            }
        }
    }

    /// Parses the text of a `customer.json`.
    ///
    /// # Errors
    ///
    /// If a field is invalid, unknown or repeated. The message names the field.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut json = serde_json::Deserializer::from_str(text);
        let brand: Self = serde_path_to_error::deserialize(&mut json).map_err(|e| e.to_string())?;
        json.end().map_err(|error| error.to_string())?;
        brand.check_lists()?;
        Ok(brand)
    }

    /// The contact that is marked primary, or else the first.
    pub fn contact(&self) -> Option<&Contact> {
        self.contacts.iter().find(|contact| contact.primary).or(self.contacts.first())
    }

    fn check_lists(&self) -> Result<(), String> {
        let is_mute = |contact: &Contact| contact.email.is_none() && contact.phone.is_none();
        if let Some(index) = self.contacts.iter().position(is_mute) {
            return Err(format!("contacts[{index}]: needs an email or a phone"));
        }
        if self.contacts.iter().filter(|contact| contact.primary).count() > 1 {
            return Err("contacts: only one can be primary".to_owned());
        }
        if self.locations.iter().filter(|location| location.primary).count() > 1 {
            return Err("locations: only one can be primary".to_owned());
        }
        let mut bound = BTreeSet::new();
        match self.sites.iter().find(|it| !bound.insert((&it.host, it.service))) {
            Some(it) => Err(format!("sites: {} is bound to {} twice", it.host, it.service)),
            None => Ok(()),
        }
    }
}

const DAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// The same hours on some days of the week.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Written")]
#[non_exhaustive]
pub struct Hours {
    /// The days, starting from Monday, with no repeats.
    pub days: Vec<Weekday>,
    /// The opening time, in local time.
    pub opens: Time,
    /// The closing time. If it is not after `opens`, it is on the next day.
    pub closes: Time,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    days: String,
    opens: String,
    closes: String,
}

impl TryFrom<Written> for Hours {
    type Error = &'static str;

    fn try_from(Written { days: spec, opens, closes }: Written) -> Result<Self, Self::Error> {
        Ok(Self {
            days: days(&spec).ok_or("days must look like Mon-Fri or Sat, Sun")?,
            opens: time(&opens).ok_or("opens must look like 09:00 or 9 am")?,
            closes: time(&closes).ok_or("closes must look like 17:30 or 5:30 pm")?,
        })
    }
}

fn days(spec: &str) -> Option<Vec<Weekday>> {
    let mut days = Vec::new();
    for span in spec.split(',') {
        let (first, last) = span.split_once(['-', '–']).unwrap_or((span, span));
        let (first, last) = (day(first)?, day(last)?);
        days.extend(first.cycle_forward().take_while(|&day| day != last).chain([last]));
    }
    days.sort_by_key(|day| day.to_monday_zero_offset());
    days.dedup();
    Some(days)
}

fn day(name: &str) -> Option<Weekday> {
    let name = name.trim().to_ascii_lowercase();
    let mut week = DAYS.into_iter().zip(Weekday::Monday.cycle_forward());
    week.find_map(|(full, day)| (name.len() >= 3 && full.starts_with(&name)).then_some(day))
}

fn time(text: &str) -> Option<Time> {
    let text = text.replace(' ', "");
    ["%H:%M", "%I:%M%p", "%I%p"].into_iter().find_map(|format| Time::strptime(format, &text).ok())
}

// Each field ends up in a page, a link or a mail header, so the parsers below allow no control
// character and no unexpected scheme.

const MAX_LINE_CHARS: usize = 200;

type Parser = fn(&str) -> Result<String, &'static str>;

fn line<'de, D: Deserializer<'de>>(json: D) -> Result<String, D::Error> {
    required(json, short)
}

fn optional_line<'de, D: Deserializer<'de>>(json: D) -> Result<Option<String>, D::Error> {
    optional(json, short)
}

fn host<'de, D: Deserializer<'de>>(json: D) -> Result<String, D::Error> {
    required(json, host_name)
}

fn optional_host<'de, D: Deserializer<'de>>(json: D) -> Result<Option<String>, D::Error> {
    optional(json, host_name)
}

fn https_url<'de, D: Deserializer<'de>>(json: D) -> Result<String, D::Error> {
    required(json, |text| {
        let url = Url::parse(text).ok().filter(|url| url.scheme() == "https");
        url.map(String::from).ok_or("must start with https://")
    })
}

fn color<'de, D: Deserializer<'de>>(json: D) -> Result<Option<String>, D::Error> {
    optional(json, |text| {
        let is_rgb = |hex: &str| hex.len() == 6 && hex.bytes().all(|b| b.is_ascii_hexdigit());
        let is_color = text.strip_prefix('#').is_some_and(is_rgb);
        is_color.then(|| text.to_ascii_lowercase()).ok_or("must look like #1a73e8")
    })
}

fn currency<'de, D: Deserializer<'de>>(json: D) -> Result<Option<String>, D::Error> {
    optional(json, |text| {
        let is_code = text.len() == 3 && text.bytes().all(|byte| byte.is_ascii_alphabetic());
        is_code.then(|| text.to_ascii_uppercase()).ok_or("must be a code such as EUR")
    })
}

fn image<'de, D: Deserializer<'de>>(json: D) -> Result<Option<String>, D::Error> {
    optional(json, |text| {
        let is_path = text.starts_with('/') && !text[1..].starts_with(['/', '\\']);
        let why = "must be a path on this site or a data:image/ URL, since pages load nothing \
                   from elsewhere";
        (is_path || text.starts_with("data:image/")).then(|| text.to_owned()).ok_or(why)
    })
}

fn email<'de, D: Deserializer<'de>>(json: D) -> Result<Option<String>, D::Error> {
    optional(json, |text| {
        let is_plain = |c: char| c.is_alphanumeric() || "._+-'".contains(c);
        let is_address = text.split_once('@').is_some_and(|(user, domain)| {
            !user.is_empty() && user.chars().all(is_plain) && host_name(domain).is_ok()
        });
        if is_address { short(text) } else { Err("must look like help@example.com") }
    })
}

fn phone<'de, D: Deserializer<'de>>(json: D) -> Result<Option<String>, D::Error> {
    optional(json, |text| {
        let digits = text.chars().filter(char::is_ascii_digit).count();
        let is_plain = text.chars().all(|c| c.is_ascii_digit() || "+ ()-./".contains(c));
        if is_plain && digits >= 3 { short(text) } else { Err("must look like +1 555 0100") }
    })
}

fn service<'de, D: Deserializer<'de>>(json: D) -> Result<Service, D::Error> {
    line(json)?.parse().map_err(D::Error::custom)
}

fn required<'de, D: Deserializer<'de>>(json: D, check: Parser) -> Result<String, D::Error> {
    optional(json, check)?.ok_or_else(|| D::Error::custom("must not be empty"))
}

fn optional<'de, D: Deserializer<'de>>(json: D, check: Parser) -> Result<Option<String>, D::Error> {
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
