//! The app's settings.

use gangway_core::config::{Config, Key, Secret};
use gangway_core::crypto::{Passwords, Sealer};
use gangway_core::mail::MailSettings;
use gangway_web::{CookieKey, Origins};

use crate::model::location::Locator;
use crate::store;
use crate::theme::screen::Offers;

const REGISTRATION: Key =
    Key::optional("ACCOUNTS_REGISTRATION", "false", "Lets anyone register, as a customer.");
const SESSION_KEY: Key = Key::generated_per_database(
    "ACCOUNTS_SESSION_KEY",
    "Signs sessions. If it changes, everyone is signed out.",
);
const SEAL_KEY: Key = Key::generated_per_database(
    "ACCOUNTS_SEAL_KEY",
    "Encrypts sign-in links and authenticator apps' secrets. Back it up apart from the database: \
     if it changes, those apps' codes stop working.",
);

/// Everything that [`Accounts`](crate::Accounts) is configured with.
pub struct Settings {
    pub(crate) origins: Origins,
    pub(crate) passwords: Passwords,
    pub(crate) session_key: Secret,
    pub(crate) sealer: Sealer,
    pub(crate) offers: Offers,
    pub(crate) places: Locator,
}

impl Settings {
    pub(crate) fn keys() -> Vec<Key> {
        [REGISTRATION, store::URL, store::MIRROR_URL, SESSION_KEY, SEAL_KEY, Passwords::PEPPER]
            .into_iter()
            .chain(Locator::KEYS)
            .collect()
    }

    pub(crate) fn read(config: &mut Config) -> Option<Self> {
        // The gates would ask for these too, but only after the database was opened.
        config.required::<String>("PUBLIC_ORIGIN");
        CookieKey::read(config);
        let mail = MailSettings::read(config);
        let registration = config.flag(REGISTRATION.name, false);
        if registration && !mail.has_email() {
            config
                .fault(REGISTRATION.name, "needs SMTP_URL or PLUNK_API_KEY, to confirm addresses");
        }
        let origins = Origins::read(config);
        let passwords = Passwords::read(config);
        let session_key = config.secret(SESSION_KEY.name, 32);
        let sealer = Sealer::read(config, SEAL_KEY.name);
        Some(Self {
            places: Locator::read(config),
            origins: origins?,
            passwords: passwords?,
            session_key: session_key?,
            sealer: sealer?,
            offers: Offers { registration, email: mail.has_email(), sms: mail.has_sms() },
        })
    }
}
