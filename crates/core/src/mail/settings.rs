//! Which providers carry mail and text messages. Each is on once its first key is set.

use std::sync::Arc;

use url::Url;

use super::plunk::Plunk;
use super::sms::{Account, Twilio};
use super::smtp::{self, Smtp};
use super::{Address, Mailer, Phone, Provider};
use crate::brand::Brand;
use crate::breaker::Breaker;
use crate::config::{Config, Key, Secret};
use crate::outbound::Outbound;
use crate::{Clock, Random, settings, urls};

settings! {
    const KEYS;
    /// The address that e-mail comes from.
    MAIL_FROM: Address;
    /// Sends e-mail through smtp://user:password@host:587.
    SMTP_URL: smtp::Server [secret], with smtp::Server::parse;
    /// Sends e-mail through Plunk instead.
    PLUNK_API_KEY: Secret [secret];
    /// Where Plunk's API is.
    PLUNK_URL: Url = "https://next-api.useplunk.com", with urls::parse_secure;
    /// Sends text messages through this Twilio account.
    TWILIO_ACCOUNT_SID: String, with account_sid;
    /// The Twilio account's token.
    TWILIO_AUTH_TOKEN: Secret [secret];
    /// The sending number, or a messaging service's SID.
    TWILIO_FROM: (&str, String), with sender;
    /// Where Twilio's API is.
    TWILIO_URL: Url = "https://api.twilio.com", with urls::parse_secure;
}

/// The checked settings of the mail and SMS providers.
pub struct MailSettings {
    email: Option<(Address, Carrier)>,
    sms: Option<Account>,
}

enum Carrier {
    Smtp(smtp::Server),
    Plunk { base_url: String, api_key: Secret },
}

impl MailSettings {
    /// The keys that [`read`](Self::read) reads.
    pub const KEYS: &[Key] = KEYS;

    /// Reads the settings. A provider whose settings have a fault stays off.
    pub fn read(config: &mut Config) -> Self {
        Self { email: read_email(config), sms: read_twilio(config) }
    }

    /// Whether e-mail can be sent.
    pub fn has_email(&self) -> bool {
        self.email.is_some()
    }

    /// Whether text messages can be sent.
    pub fn has_sms(&self) -> bool {
        self.sms.is_some()
    }

    /// The e-mail handler, if a provider is set.
    pub fn mailer(
        &self,
        brand: &Arc<Brand>,
        outbound: &Outbound,
        clock: &Clock,
        random: &Random,
    ) -> Option<Mailer> {
        let (from, carrier) = self.email.as_ref()?;
        let provider: Arc<dyn Provider> = match carrier {
            Carrier::Smtp(server) => Arc::new(Smtp::new(server.clone(), clock.clone())),
            Carrier::Plunk { base_url, api_key } => Arc::new(Plunk {
                outbound: outbound.guarded_by(Breaker::new("Plunk", clock.clone())),
                base_url: base_url.clone(),
                api_key: api_key.clone(),
            }),
        };
        let (from, brand) = (from.clone(), brand.clone());
        Some(Mailer { provider, from, brand, clock: clock.clone(), random: random.clone() })
    }

    /// The SMS handler, if Twilio is set.
    pub fn twilio(&self, brand: &Brand, outbound: &Outbound, clock: &Clock) -> Option<Twilio> {
        Some(Twilio {
            account: self.sms.clone()?,
            outbound: outbound.guarded_by(Breaker::new("Twilio", clock.clone())),
            site_name: brand.name.clone(),
            clock: clock.clone(),
        })
    }
}

fn read_email(config: &mut Config) -> Option<(Address, Carrier)> {
    let carrier = match (SMTP_URL.is_set(config), PLUNK_API_KEY.is_set(config)) {
        (false, false) => return None,
        (true, false) => {
            let site = config.public_origin();
            SMTP_URL.read(config).map(|server| Carrier::Smtp(server.greeting_as(site.as_ref())))
        }
        (false, true) => {
            let base_url = urls::base(&PLUNK_URL.read(config));
            PLUNK_API_KEY.read(config).map(|api_key| Carrier::Plunk { base_url, api_key })
        }
        (true, true) => {
            SMTP_URL.fault(config, format_args!("cannot be set together with {PLUNK_API_KEY}"));
            None
        }
    };
    MAIL_FROM.require(config).zip(carrier)
}

fn read_twilio(config: &mut Config) -> Option<Account> {
    if !config.is_any_set(&[TWILIO_ACCOUNT_SID.key, TWILIO_AUTH_TOKEN.key, TWILIO_FROM.key]) {
        return None;
    }
    let sid = TWILIO_ACCOUNT_SID.require(config);
    let token = TWILIO_AUTH_TOKEN.require(config);
    let sender = TWILIO_FROM.require(config);
    let base_url = urls::base(&TWILIO_URL.read(config));
    Some(Account { base_url, sid: sid?, token: token?, sender: sender? })
}

fn account_sid(text: &str) -> Result<String, &'static str> {
    is_sid("AC", text).then(|| text.to_owned()).ok_or("must be AC and 32 hex digits")
}

fn sender(text: &str) -> Result<(&'static str, String), String> {
    match text.parse::<Phone>() {
        Ok(phone) => Ok(("From", phone.to_string())),
        Err(_) if is_sid("MG", text) => Ok(("MessagingServiceSid", text.to_owned())),
        Err(why) => Err(format!("{why}, or MG and 32 hex digits")),
    }
}

fn is_sid(prefix: &str, text: &str) -> bool {
    text.strip_prefix(prefix).is_some_and(|hex| hex.len() == 32 && const_hex::check_raw(hex))
}
