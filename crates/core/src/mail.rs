//! E-mail and text messages: what they say, how they look, and the providers that carry them.
//! Apps never send one themselves. They enqueue an [`Intent`](crate::outbox::Intent).

mod address;
mod email;
mod plunk;
mod settings;
mod sms;
mod smtp;

use std::sync::Arc;

use async_trait::async_trait;

pub use self::address::{Address, Link, Phone};
pub use self::email::{Email, Rendered};
pub use self::settings::MailSettings;
pub use self::sms::{Sms, Twilio};
use crate::brand::Brand;
use crate::outbound::Reply;
use crate::outbox::{Delivery, Handler, Undelivered};
use crate::{Clock, Id, Random};

const MAX_QUOTE_CHARS: usize = 300;

/// The handler of the e-mail channel: it brands each message, and hands it to SMTP or Plunk.
#[derive(Clone)]
pub struct Mailer {
    provider: Arc<dyn Provider>,
    from: Address,
    brand: Arc<Brand>,
    clock: Clock,
    random: Random,
}

#[async_trait]
trait Provider: Send + Sync {
    fn name(&self) -> &'static str;
    async fn send(&self, outgoing: &OutgoingEmail<'_>) -> Result<(), Undelivered>;
}

/// A message that is ready for a provider.
struct OutgoingEmail<'a> {
    /// The same in each attempt, so that a provider or an inbox can drop a repeat.
    key: String,
    attempt: u32,
    from_name: &'a str,
    from: &'a Address,
    email: &'a Email,
    body: Rendered,
}

impl Mailer {
    /// `SMTP` or `Plunk`.
    pub fn provider(&self) -> &'static str {
        self.provider.name()
    }

    /// Makes one attempt without the outbox. It is for alerts, and for an operator's test message.
    ///
    /// # Errors
    ///
    /// [`Undelivered`] says whether a later attempt may succeed.
    pub async fn send_now(&self, email: &Email) -> Result<(), Undelivered> {
        self.send(email, Id::generate(&self.clock, &self.random).to_string(), 1).await
    }

    async fn send(&self, email: &Email, key: String, attempt: u32) -> Result<(), Undelivered> {
        email.check().map_err(Undelivered::Refused)?;
        let (from_name, body) = (&self.brand.name, email.render(&self.brand));
        self.provider
            .send(&OutgoingEmail { key, attempt, from_name, from: &self.from, email, body })
            .await
    }
}

#[async_trait]
impl Handler for Mailer {
    async fn deliver(&self, delivery: &Delivery) -> Result<(), Undelivered> {
        // An operator's retry changes the expiry, so the provider sees it as a new message.
        let key = format!("{}.{}", delivery.id, delivery.expires_at.as_millisecond());
        self.send(&delivery.read()?, key, delivery.attempt).await
    }
}

impl OutgoingEmail<'_> {
    /// Prepares a provider's message for a log or an alert: one short line, without the recipient.
    fn quote(&self, message: &str) -> String {
        let message = message.replace(&self.email.to.to_string(), "recipient");
        let printable = |c: char| if c.is_control() { ' ' } else { c };
        message.chars().take(MAX_QUOTE_CHARS).map(printable).collect()
    }
}

/// Classifies an HTTP provider's response. Bad credentials or a wrong URL are not the message's
/// fault, so the message is retried until the operator fixes them. `detail` follows the status in
/// the error.
fn classify(provider: &str, reply: &Reply, detail: &str) -> Result<(), Undelivered> {
    let why = format!("{provider} answered {}{detail}", reply.status);
    match reply.status {
        200..300 => Ok(()),
        401..=404 | 408 | 409 | 429 => Err(Undelivered::Later(why)),
        400..500 => Err(Undelivered::Refused(why)),
        _ => Err(Undelivered::Later(why)),
    }
}
