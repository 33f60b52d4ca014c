//! Mail through an SMTP server. Each message gets a connection of its own, so a server that closes
//! an idle or a used one costs no mail.

mod server;

use std::time::{Duration, UNIX_EPOCH};

use async_trait::async_trait;
use lettre::Message;
use lettre::message::{Mailbox, MultiPart};
use lettre::transport::smtp::Error;
use tokio::time::{Instant, timeout, timeout_at};

pub(super) use self::server::Server;
use super::{Address, Letter, Provider};
use crate::Clock;
use crate::breaker::Breaker;
use crate::outbox::Undelivered;

const TIMEOUT: Duration = Duration::from_secs(20);
const QUIT_TIMEOUT: Duration = Duration::from_secs(1);
const NO_ANSWER: &str = "no answer within 20 s";

pub(super) struct Smtp {
    server: Server,
    breaker: Breaker,
    clock: Clock,
}

/// Why an attempt failed.
enum Failure {
    /// The server takes no mail from us at present. Only this counts toward the breaker.
    Server(String),
    /// It may take this message later.
    Deferred(String),
    /// It will never take this message.
    Refused(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let why = error.to_string();
        match error.status().map(u16::from) {
            // The server lacks an extension that this message needs.
            None if error.is_client() => Self::Deferred(why),
            // It has gone, is closing, or wants TLS or a sign-in.
            None | Some(421 | 530..=538) => Self::Server(why),
            Some(500..) => Self::Refused(why),
            Some(_) => Self::Deferred(why),
        }
    }
}

impl Smtp {
    pub(super) fn new(server: Server, clock: Clock) -> Self {
        Self { server, breaker: Breaker::new("The SMTP server", clock.clone()), clock }
    }

    async fn attempt(&self, message: &Message) -> Result<(), Failure> {
        let deadline = Instant::now() + TIMEOUT;
        let mut session = timeout_at(deadline, self.server.open())
            .await
            .map_err(|_| Failure::Server(NO_ANSWER.to_owned()))?
            .map_err(|error| Failure::Server(error.to_string()))?;
        // A server that hangs on one recipient must not pause the mail to all others.
        timeout_at(deadline, session.send(message.envelope(), &message.formatted()))
            .await
            .map_err(|_| Failure::Deferred(NO_ANSWER.to_owned()))??;
        // The server has the message, whether or not it answers `QUIT`.
        let _ = timeout(QUIT_TIMEOUT, session.abort()).await;
        Ok(())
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
        let outcome = self.attempt(&message).await;
        permit.record(!matches!(outcome, Err(Failure::Server(_))));
        let told = |why: String| format!("SMTP: {}", letter.quote(&why));
        outcome.map_err(|failure| match failure {
            Failure::Server(why) | Failure::Deferred(why) => Undelivered::Later(told(why)),
            Failure::Refused(why) => Undelivered::Refused(told(why)),
        })
    }
}
