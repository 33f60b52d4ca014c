//! Text messages through Twilio's API.

use async_trait::async_trait;
use serde_json::Value;
use url::form_urlencoded::Serializer;

use super::{Sms, judge};
use crate::Clock;
use crate::config::Secret;
use crate::outbound::Outbound;
use crate::outbox::{Delivery, Handler, Undelivered};

const MAX_VALIDITY_SECS: i64 = 36_000;

/// The handler of the SMS channel.
pub struct Twilio {
    pub(super) account: Account,
    pub(super) outbound: Outbound,
    pub(super) site_name: String,
    pub(super) clock: Clock,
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
        let form = Serializer::new(String::new())
            .append_pair("To", &sms.to.to_string())
            .append_pair(sender.0, &sender.1)
            .append_pair("Body", &sms.render(&self.site_name))
            .append_pair("ValidityPeriod", &validity.clamp(1, MAX_VALIDITY_SECS).to_string())
            .finish();
        let url = format!("{base_url}/2010-04-01/Accounts/{sid}/Messages.json");
        let request = self.outbound.post(&url, "application/x-www-form-urlencoded", form);
        let reply = match request.basic_auth(sid, token).send().await {
            // Twilio has no idempotency key, and bills each copy.
            Err(error) if error.may_have_been_sent() => {
                return Err(Undelivered::Refused(format!("Twilio may have sent it: {error}")));
            }
            reply => reply?,
        };
        let json: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let code = json["code"].as_u64().map(|code| format!(", code {code}"));
        judge("Twilio", &reply, &code.unwrap_or_default())
    }
}
