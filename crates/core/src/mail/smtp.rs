//! Mail through an SMTP server. Anywhere but on loopback the connection is encrypted, unless the
//! URL says `?tls=none`.

use std::time::{Duration, UNIX_EPOCH};

use async_trait::async_trait;
use lettre::message::{Mailbox, MultiPart};
use lettre::transport::smtp::Error;
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use tokio::time::timeout;
use url::Url;

use super::{Address, Letter, Provider};
use crate::Clock;
use crate::breaker::Breaker;
use crate::outbound::is_loopback;
use crate::outbox::Undelivered;

const TIMEOUT: Duration = Duration::from_secs(20);
const GREETING_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) type Transport = AsyncSmtpTransport<Tokio1Executor>;

pub(super) struct Smtp {
    transport: Transport,
    breaker: Breaker,
    clock: Clock,
}

/// Reads `SMTP_URL`. No error quotes it, since it holds the password.
pub(super) fn transport(text: &str) -> Result<Transport, &'static str> {
    let why = "must be smtp://user:password@host:port or smtps://…, with any symbols in the user \
               and password percent-encoded";
    let mut url = Url::parse(text).map_err(|_| why)?;
    let query = match (url.scheme(), url.query()) {
        ("smtps", None) | ("smtp", Some("tls=none")) => None,
        ("smtp", None) if is_loopback(&url) => None,
        ("smtp", None | Some("tls=required")) => Some("tls=required"),
        ("smtp" | "smtps", _) => return Err("takes only ?tls=required or ?tls=none, with smtp://"),
        _ => return Err(why),
    };
    url.set_query(query);
    Ok(Transport::from_url(url.as_str()).map_err(|_| why)?.build())
}

impl Smtp {
    pub(super) fn new(transport: Transport, clock: Clock) -> Self {
        Self { transport, breaker: Breaker::new("The SMTP server", clock.clone()), clock }
    }

    /// Tells a server that is away from one that hangs on a recipient, which must pause no one else.
    async fn answers(&self) -> bool {
        matches!(timeout(GREETING_TIMEOUT, self.transport.test_connection()).await, Ok(Ok(true)))
    }

    fn message(&self, letter: &Letter<'_>) -> Result<Message, lettre::error::Error> {
        let mailbox = |address: &Address| Mailbox::new(None, address.for_smtp());
        let from = letter.from.for_smtp();
        let mut message = Message::builder()
            .message_id(Some(format!("<{}@{}>", letter.key, from.domain())))
            .date(UNIX_EPOCH + self.clock.now().as_duration().unsigned_abs())
            .from(Mailbox::new(Some(letter.from_name.to_owned()), from))
            .to(mailbox(&letter.email.to))
            .subject(&letter.email.subject);
        if let Some(reply_to) = &letter.email.reply_to {
            message = message.reply_to(mailbox(reply_to));
        }
        let (text, html) = (letter.body.text.clone(), letter.body.html.clone());
        message.multipart(MultiPart::alternative_plain_html(text, html))
    }
}

#[async_trait]
impl Provider for Smtp {
    fn name(&self) -> &'static str {
        "SMTP"
    }

    async fn send(&self, letter: &Letter<'_>) -> Result<(), Undelivered> {
        let message = self.message(letter).map_err(|why| Undelivered::Refused(why.to_string()))?;
        let permit = self.breaker.allow().map_err(|why| Undelivered::Later(why.to_string()))?;
        let (server_worked, result) = match timeout(TIMEOUT, self.transport.send(message)).await {
            Ok(Ok(_)) => (true, Ok(())),
            Ok(Err(error)) => judge(&error, letter),
            Err(_) => (
                self.answers().await,
                Err(Undelivered::Later("SMTP: no answer within 20 s".into())),
            ),
        };
        permit.record(server_worked);
        result
    }
}

fn judge(error: &Error, letter: &Letter<'_>) -> (bool, Result<(), Undelivered>) {
    // Servers quote the recipient, who does not belong in a log.
    let why = format!("SMTP: {error}").replace(&letter.email.to.to_string(), "recipient");
    match error.status().map(u16::from) {
        // The server lacks something that this message needs, or our way to sign in.
        None if error.is_client() => (true, Err(Undelivered::Later(why))),
        // It is away, closing, or refuses our credentials.
        None | Some(421 | 530..=538) => (false, Err(Undelivered::Later(why))),
        Some(500..) => (true, Err(Undelivered::Refused(why))),
        Some(_) => (true, Err(Undelivered::Later(why))),
    }
}
