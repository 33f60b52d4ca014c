//! Text messages, and how Twilio sends them.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::form_urlencoded::Serializer;

use super::{Phone, SLOWEST_RETRY, classify, unreachable};
use crate::Clock;
use crate::brand::TenantBrands;
use crate::config::Secret;
use crate::outbound::Outbound;
use crate::outbox::{Delivery, Handler, Intent, InvalidIntent, Undelivered};

const MAX_CHARS: usize = 1_600;
const MAX_CODE_CHARS: usize = 20;

/// A text message to one number.
#[derive(Clone, Serialize, Deserialize)]
#[must_use]
pub struct Sms {
    pub(super) to: Phone,
    body: Body,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Body {
    Text(String),
    Code(String),
}

impl Sms {
    /// Its channel in the outbox.
    pub const CHANNEL: &str = "sms";

    /// Exactly `text`, of up to 1,600 characters.
    pub fn new(to: Phone, text: impl Into<String>) -> Self {
        Self { to, body: Body::Text(text.into()) }
    }

    /// A verification code of up to 20 characters, in the usual words.
    pub fn code(to: Phone, code: impl Into<String>) -> Self {
        Self { to, body: Body::Code(code.into()) }
    }

    /// What its reader will see, from the site called `name`.
    pub fn render(&self, name: &str) -> String {
        match &self.body {
            Body::Text(text) => text.clone(),
            Body::Code(code) => format!("{code} is your {name} code. Do not share it."),
        }
    }
}

impl Intent {
    /// An intent to send `sms`.
    ///
    /// # Errors
    ///
    /// If its text is empty or too long.
    pub fn sms(sms: &Sms) -> Result<Self, InvalidIntent> {
        let (text, limit) = match &sms.body {
            Body::Text(text) => (text, MAX_CHARS),
            Body::Code(code) => (code, MAX_CODE_CHARS),
        };
        if text.trim().is_empty() || text.chars().count() > limit {
            return Err(InvalidIntent::new(&format!(
                "the text message needs 1 to {limit} characters"
            )));
        }
        Ok(Self::new(Sms::CHANNEL, sms)?.to(&sms.to))
    }
}

const MAX_VALIDITY_SECS: i64 = 36_000;

/// The handler of the SMS channel.
pub struct Twilio {
    pub(super) account: Account,
    pub(super) outbound: Outbound,
    pub(super) site_name: String,
    pub(super) tenants: TenantBrands,
    pub(super) clock: Clock,
}

impl Twilio {
    /// Has each tenant's codes come with that tenant's name.
    #[must_use]
    pub fn for_tenants(self, tenants: TenantBrands) -> Self {
        Self { tenants, ..self }
    }
}

#[derive(Clone)]
pub(super) struct Account {
    pub(super) base_url: String,
    pub(super) sid: String,
    pub(super) token: Secret,
    /// The form field that names the sender, and its value.
    pub(super) sender: (&'static str, String),
}

#[async_trait]
impl Handler for Twilio {
    async fn deliver(&self, delivery: &Delivery) -> Result<(), Undelivered> {
        let (sms, Account { base_url, sid, token, sender }) =
            (delivery.read::<Sms>()?, &self.account);
        let validity = delivery.expires_at.duration_since(self.clock.now()).as_secs();
        let brand = self.tenants.of(&delivery.tenant);
        let form = Serializer::new(String::new())
            .append_pair("To", &sms.to.to_string())
            .append_pair(sender.0, &sender.1)
            .append_pair("Body", &sms.render(brand.as_ref().map_or(&self.site_name, |it| &it.name)))
            .append_pair("ValidityPeriod", &validity.clamp(1, MAX_VALIDITY_SECS).to_string())
            .finish();
        let url = format!("{base_url}/2010-04-01/Accounts/{sid}/Messages.json");
        let request = self.outbound.post(&url, "application/x-www-form-urlencoded", form);
        let reply = match request.basic_auth(sid, token).send().await {
            // Twilio has no idempotency key, and bills each copy.
            Err(error) if error.may_have_been_sent() => {
                return Err(Undelivered::Refused(format!("Twilio may have sent it: {error}")));
            }
            reply => reply.map_err(|error| unreachable("Twilio", &error))?,
        };
        let json: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let code = json["code"].as_u64().map(|code| format!(", code {code}"));
        classify("Twilio", &reply, &code.unwrap_or_default())
    }

    fn slowest_retry(&self) -> Duration {
        SLOWEST_RETRY
    }
}
