//! The app's settings.

pub(crate) mod oidc;

use std::path::PathBuf;
use std::sync::Arc;

use gangway_core::config::{Config, Key, Secret};
use gangway_core::crypto::{Passwords, ROTATED_SECRETS, Sealer, fingerprint};
use gangway_core::mail::MailSettings;
use gangway_core::settings;
use gangway_web::axum::http::HeaderName;
use gangway_web::languages::Sources;
use gangway_web::{CookieKey, Origins};

use self::oidc::OidcSettings;
use crate::model::location::{GeoIpFile, Locator};
use crate::theme::{ENGLISH_FILE, Offers, Words};

settings! {
    const KEYS;
    /// Lets anyone register, as a customer.
    ACCOUNTS_REGISTRATION: bool = false;
    /// Keeps accounts and tenants, with their ledger and outbox, apart from DATABASE_URL: in
    /// firestore://PROJECT, postgres://… or sqlite://….
    pub(crate) ACCOUNTS_STORE_URL: Secret [secret];
    /// A second store that gets every change to accounts, to move them with no downtime.
    pub(crate) ACCOUNTS_MIRROR_URL: Secret [secret];
    /// Signs sessions. If it changes, everyone is signed out.
    ACCOUNTS_SESSION_KEY: Secret [generated_per_database], with |text| Secret::of_at_least(32, text);
    /// Encrypts sign-in links and authenticator apps' secrets. Back it up apart from the database:
    /// if it changes, those apps' codes stop working.
    ACCOUNTS_SEAL_KEY: Secret [generated_per_database];
    /// The headers in which a trusted proxy names a visitor's country, and then optionally their
    /// region, city, latitude and longitude.
    ACCOUNTS_PLACE_HEADERS: Vec<HeaderName>;
    /// A MaxMind DB file of countries or cities, to tell where users sign in from.
    ACCOUNTS_GEOIP_FILE: GeoIpFile;
    /// A folder of files such as en.json or pt-BR.json, which change the wording of the sign-in
    /// pages and their mail, or add a language.
    ACCOUNTS_LANGUAGES_DIR: PathBuf;
}

/// Everything that [`Accounts`](crate::Accounts) is configured with.
pub struct Settings {
    pub(crate) origins: Origins,
    pub(crate) passwords: Passwords,
    pub(crate) session_key: Secret,
    pub(crate) sealer: Sealer,
    pub(crate) offers: Offers,
    pub(crate) places: Locator,
    pub(crate) oidc: Option<Arc<OidcSettings>>,
    pub(crate) given_keys: [GivenKey; 2],
    pub(crate) languages: Vec<Words>,
}

/// What may be stored and shown of a secret that stored data depends on.
pub(crate) struct GivenKey {
    pub(crate) setting: &'static str,
    pub(crate) fingerprint: String,
    /// Whether the operator has said that it replaces another.
    pub(crate) is_rotation: bool,
    /// Whether white space or quotes were taken off it, which release 0.1.0 would have kept.
    pub(crate) was_tidied: bool,
}

impl GivenKey {
    fn read_both(config: &mut Config) -> [Self; 2] {
        let (rotated, env) = (ROTATED_SECRETS.read(config).unwrap_or_default(), config.env());
        let given = |setting, value: &str, was_tidied| {
            let fingerprint = fingerprint(value);
            Self { setting, is_rotation: rotated.contains(&fingerprint), fingerprint, was_tidied }
        };
        let (pepper, seal) = (Passwords::PEPPER.name, ACCOUNTS_SEAL_KEY.key.name);
        // The seal key is hex, which has several spellings, and was never taken with anything more.
        let bytes = env.get(seal).and_then(|text| const_hex::decode(text).ok());
        [
            given(
                pepper,
                env.get(pepper).unwrap_or_default(),
                env.before_tidying(pepper).is_some(),
            ),
            given(seal, &const_hex::encode(bytes.unwrap_or_default()), false),
        ]
    }
}

impl Settings {
    pub(crate) fn keys() -> Vec<Key> {
        [KEYS, oidc::KEYS, &[Passwords::PEPPER]].concat()
    }

    /// `of_site` has the files of [`Accounts::words`](crate::Accounts::words).
    pub(crate) fn read(config: &mut Config, of_site: &[(&str, &str)]) -> Option<Self> {
        // The routes' gates need these too. Reading them here reports a fault before the database
        // opens.
        config.required::<String>("PUBLIC_ORIGIN");
        CookieKey::read(config);
        let mail = MailSettings::read(config);
        let registration = ACCOUNTS_REGISTRATION.read(config);
        if registration && !mail.has_email() {
            let why = "needs SMTP_URL or PLUNK_API_KEY, to confirm addresses";
            ACCOUNTS_REGISTRATION.fault(config, why);
        }
        let origins = Origins::read(config);
        let passwords = Passwords::read(config);
        let session_key = ACCOUNTS_SESSION_KEY.require(config);
        let sealer = Sealer::read(config, ACCOUNTS_SEAL_KEY.key.name);
        let (built_in, folder) = (&[("en", ENGLISH_FILE)], ACCOUNTS_LANGUAGES_DIR);
        let languages = Sources { built_in, of_site, folder, always_filled: &[] }.read(config);
        Some(Self {
            languages: languages.into_iter().map(Words::new).collect(),
            places: read_locator(config),
            oidc: OidcSettings::read(config).map(Arc::new),
            given_keys: GivenKey::read_both(config),
            origins: origins?,
            passwords: passwords?,
            session_key: session_key?,
            sealer: sealer?,
            offers: Offers { registration, email: mail.has_email(), sms: mail.has_sms() },
        })
    }
}

fn read_locator(config: &mut Config) -> Locator {
    let headers = ACCOUNTS_PLACE_HEADERS.read(config).unwrap_or_default();
    if headers.len() > 5 {
        let why = "takes at most five: country, region, city, latitude, longitude";
        ACCOUNTS_PLACE_HEADERS.fault(config, why);
    }
    if !headers.is_empty() && !config.is_set("TRUST_PROXY_HEADERS") {
        let why = "needs TRUST_PROXY_HEADERS, since anyone can send a header";
        ACCOUNTS_PLACE_HEADERS.fault(config, why);
    }
    Locator { headers, file: ACCOUNTS_GEOIP_FILE.read(config) }
}
