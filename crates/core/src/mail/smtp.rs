//! Mail through an SMTP server. Each message gets a connection of its own, so a server that closes
//! an idle or a used one costs no mail.
//!
//! Anywhere but on loopback the connection is encrypted, unless the URL says `?tls=none`. The
//! password is sent only after that, and only to a server whose certificate the system trusts.

use std::time::{Duration, UNIX_EPOCH};

use async_trait::async_trait;
use lettre::Message;
use lettre::message::{Mailbox, MultiPart};
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{AsyncSmtpConnection, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use lettre::transport::smtp::{Error, SMTP_PORT, SUBMISSION_PORT, SUBMISSIONS_PORT};
use percent_encoding::percent_decode_str;
use tokio::time::{Instant, timeout, timeout_at};
use url::{Host, Url};

use super::{Address, OutgoingEmail, Provider};
use crate::Clock;
use crate::breaker::Breaker;
use crate::outbox::Undelivered;
use crate::urls::is_loopback;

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
            // The server is unreachable, is closing, or demands TLS or a sign-in.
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

    fn message(&self, outgoing: &OutgoingEmail<'_>) -> Result<Message, lettre::error::Error> {
        let mailbox = |address: &Address| Mailbox::new(None, address.for_smtp());
        let from = outgoing.from.for_smtp();
        let mut message = Message::builder()
            .message_id(Some(format!("<{}@{}>", outgoing.key, from.domain())))
            .date(UNIX_EPOCH + self.clock.now().as_duration().unsigned_abs())
            .from(Mailbox::new(Some(outgoing.from_name.to_owned()), from))
            .to(mailbox(&outgoing.email.to))
            .subject(&outgoing.email.subject);
        if let Some(reply_to) = &outgoing.email.reply_to {
            message = message.reply_to(mailbox(reply_to));
        }
        let (text, html) = (outgoing.body.text.clone(), outgoing.body.html.clone());
        message.multipart(MultiPart::alternative_plain_html(text, html))
    }
}

#[async_trait]
impl Provider for Smtp {
    fn name(&self) -> &'static str {
        "SMTP"
    }

    async fn send(&self, outgoing: &OutgoingEmail<'_>) -> Result<(), Undelivered> {
        let message =
            self.message(outgoing).map_err(|why| Undelivered::Refused(why.to_string()))?;
        let permit = self.breaker.allow().map_err(|why| Undelivered::Later(why.to_string()))?;
        let outcome = self.attempt(&message).await;
        permit.record(!matches!(outcome, Err(Failure::Server(_))));
        let told = |why: String| format!("SMTP: {}", outgoing.quote(&why));
        outcome.map_err(|failure| match failure {
            Failure::Server(why) | Failure::Deferred(why) => Undelivered::Later(told(why)),
            Failure::Refused(why) => Undelivered::Refused(told(why)),
        })
    }
}

const MALFORMED: &str = "must be smtp://user:password@host:port or smtps://…, with any symbols in \
                         the user and password percent-encoded";

/// The checked value of `SMTP_URL`.
#[derive(Clone)]
pub(super) struct Server {
    host: String,
    port: u16,
    encryption: Encryption,
    credentials: Option<Credentials>,
    /// Our name in `EHLO`.
    greeting: Option<ClientId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Encryption {
    None,
    StartTls,
    Implicit,
}

/// Why no session was opened. None of these is the fault of a message.
#[derive(Debug, thiserror::Error)]
enum SessionError {
    #[error("cannot connect to the server: {0}")]
    Connect(Error),
    #[error("the server does not offer STARTTLS, so neither the password nor the mail was sent")]
    NoStartTls,
    #[error("cannot start TLS: {0}")]
    Tls(Error),
    #[error("cannot sign in with the user and password in SMTP_URL: {0}")]
    SignIn(Error),
}

impl Server {
    /// Reads `SMTP_URL`. No error quotes it, since it holds the password.
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        let url = Url::parse(text).map_err(|_| MALFORMED)?;
        let (encryption, usual_port) = match (url.scheme(), url.query()) {
            ("smtps", None) => (Encryption::Implicit, SUBMISSIONS_PORT),
            ("smtp", Some("tls=none")) => (Encryption::None, SMTP_PORT),
            ("smtp", None) if is_loopback(&url) => (Encryption::None, SMTP_PORT),
            ("smtp", None | Some("tls=required")) => (Encryption::StartTls, SUBMISSION_PORT),
            ("smtp" | "smtps", _) => {
                return Err("takes only ?tls=required or ?tls=none, with smtp://");
            }
            _ => return Err(MALFORMED),
        };
        let credentials = match url.password() {
            Some(password) => Some(Credentials::new(decode(url.username())?, decode(password)?)),
            None => None,
        };
        Ok(Self {
            host: url.host_str().ok_or(MALFORMED)?.trim_matches(['[', ']']).to_owned(),
            port: url.port().unwrap_or(usual_port),
            encryption,
            credentials,
            greeting: Some(url.path().trim_matches('/'))
                .filter(|name| !name.is_empty())
                .map(|name| ClientId::Domain(name.to_owned())),
        })
    }

    /// Uses the host of `site` as our name in `EHLO`, unless the URL's path gave a name.
    pub(super) fn greeting_as(self, site: Option<&Url>) -> Self {
        let host = site.and_then(Url::host).map(|host| match host {
            Host::Domain(name) => ClientId::Domain(name.to_owned()),
            Host::Ipv4(address) => ClientId::Ipv4(address),
            Host::Ipv6(address) => ClientId::Ipv6(address),
        });
        Self { greeting: self.greeting.or(host), ..self }
    }

    /// Connects, encrypts and signs in.
    async fn open(&self) -> Result<AsyncSmtpConnection, SessionError> {
        let tls = || TlsParameters::new(self.host.clone()).map_err(SessionError::Tls);
        let implicit = (self.encryption == Encryption::Implicit).then(tls).transpose()?;
        let address = (self.host.as_str(), self.port);
        let greeting = self.greeting.clone().unwrap_or_default();
        let mut session =
            AsyncSmtpConnection::connect_tokio1(address, None, &greeting, implicit, None)
                .await
                .map_err(SessionError::Connect)?;
        if self.encryption == Encryption::StartTls {
            if !session.can_starttls() {
                return Err(SessionError::NoStartTls);
            }
            session.starttls(tls()?, &greeting).await.map_err(SessionError::Tls)?;
        }
        if let Some(credentials) = &self.credentials {
            session.auth(DEFAULT_MECHANISMS, credentials).await.map_err(SessionError::SignIn)?;
        }
        Ok(session)
    }
}

fn decode(text: &str) -> Result<String, &'static str> {
    percent_decode_str(text).decode_utf8().map(String::from).map_err(|_| MALFORMED)
}
