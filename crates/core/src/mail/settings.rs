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
use crate::outbound::{Outbound, is_secure};
use crate::{Clock, Random};

const PLUNK_URL: &str = "https://next-api.useplunk.com";
const TWILIO_URL: &str = "https://api.twilio.com";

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
    pub const KEYS: [Key; 8] = [
        Key::optional("MAIL_FROM", "", "The address that e-mail comes from."),
        Key::optional("SMTP_URL", "", "Sends e-mail through smtp://user:password@host:587.")
            .secret(),
        Key::optional("PLUNK_API_KEY", "", "Sends e-mail through Plunk instead.").secret(),
        Key::optional("PLUNK_URL", PLUNK_URL, "Where Plunk's API is."),
        Key::optional("TWILIO_ACCOUNT_SID", "", "Sends text messages through this Twilio account."),
        Key::optional("TWILIO_AUTH_TOKEN", "", "The Twilio account's token.").secret(),
        Key::optional("TWILIO_FROM", "", "The sending number, or a messaging service's SID."),
        Key::optional("TWILIO_URL", TWILIO_URL, "Where Twilio's API is."),
    ];

    /// Reads them. A provider with a fault is left off.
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
    let carrier = match (config.is_set("SMTP_URL"), config.is_set("PLUNK_API_KEY")) {
        (false, false) => return None,
        (true, false) => {
            let site = config.env().get("PUBLIC_ORIGIN").and_then(|text| Url::parse(text).ok());
            let parse = |text: &str| smtp::Server::parse(text, site.as_ref());
            config.secret_with("SMTP_URL", parse).map(Carrier::Smtp)
        }
        (false, true) => {
            let base_url = base_url(config, "PLUNK_URL", PLUNK_URL);
            config.secret("PLUNK_API_KEY", 1).map(|api_key| Carrier::Plunk { base_url, api_key })
        }
        (true, true) => {
            config.fault("SMTP_URL", "cannot be set together with PLUNK_API_KEY");
            None
        }
    };
    config.required("MAIL_FROM").zip(carrier)
}

fn read_twilio(config: &mut Config) -> Option<Account> {
    let keys = ["TWILIO_ACCOUNT_SID", "TWILIO_AUTH_TOKEN", "TWILIO_FROM"];
    if !keys.iter().any(|key| config.is_set(key)) {
        return None;
    }
    let sid = config.required_with("TWILIO_ACCOUNT_SID", |text| {
        is_sid("AC", text).then(|| text.to_owned()).ok_or("must be AC and 32 hex digits")
    });
    let token = config.secret("TWILIO_AUTH_TOKEN", 1);
    let sender = config.required_with("TWILIO_FROM", |text| match text.parse::<Phone>() {
        Ok(phone) => Ok(("From", phone.to_string())),
        Err(_) if is_sid("MG", text) => Ok(("MessagingServiceSid", text.to_owned())),
        Err(why) => Err(format!("{why}, or MG and 32 hex digits")),
    });
    let base_url = base_url(config, "TWILIO_URL", TWILIO_URL);
    Some(Account { base_url, sid: sid?, token: token?, sender: sender? })
}

fn is_sid(prefix: &str, text: &str) -> bool {
    text.strip_prefix(prefix).is_some_and(|hex| hex.len() == 32 && hex::decode(hex).is_ok())
}

/// The provider's key travels to this URL.
fn base_url(config: &mut Config, key: &str, default: &str) -> String {
    let url = config.optional_with(key, |text| {
        Url::parse(text).ok().filter(is_secure).ok_or("must be an https URL, or http on localhost")
    });
    url.as_ref().map_or(default, Url::as_str).trim_end_matches('/').to_owned()
}
