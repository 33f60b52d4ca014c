//! Mail through an SMTP server. Each message gets a connection of its own, so a server that closes
//! an idle or a used one costs no mail.
//!
//! Anywhere but on loopback the connection is encrypted, unless the URL says `?tls=none`. The
//! password is sent only after that, and only to a server whose certificate the system trusts.
//!
//! A server that has been given a whole message may deliver it, whatever it says or fails to say
//! afterwards. Unless it declines the message, only an operator sends that one again.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use async_trait::async_trait;
use jiff::Timestamp;
use lettre::Message;
use lettre::message::{Mailbox, MultiPart};
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{AsyncSmtpConnection, TlsParameters};
use lettre::transport::smtp::commands::{Data, Mail, Rcpt};
use lettre::transport::smtp::extension::{ClientId, Extension, MailBodyParameter, MailParameter};
use lettre::transport::smtp::{Error, SMTP_PORT, SUBMISSION_PORT, SUBMISSIONS_PORT};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use tokio::time::{Instant, timeout, timeout_at};
use url::{Host, Url};

use super::{Address, OutgoingEmail, Provider};
use crate::Clock;
use crate::outbox::Undelivered::{self, Later, Refused, Unavailable};
use crate::urls::is_loopback;

/// For opening a session, and again for the envelope.
const STAGE_TIMEOUT: Duration = Duration::from_secs(20);
/// For a whole attempt, within the relay's limit. Servers are slowest at the end, when they scan
/// the message.
const TIMEOUT: Duration = Duration::from_secs(95);
const QUIT_TIMEOUT: Duration = Duration::from_secs(1);
/// Servers ban a client that keeps trying a wrong password.
const SIGN_IN_PAUSE: Duration = Duration::from_mins(5);
const NO_ANSWER: &str = "no answer within 20 s";

pub(super) struct Smtp {
    server: Server,
    /// Why the server has refused our password, and when to offer it again.
    refused_sign_in: Mutex<Option<(String, Timestamp)>>,
    clock: Clock,
}

/// What an error during the envelope, or a refusal of the message, means for that message.
fn judge(error: Error) -> Undelivered {
    let why = error.to_string();
    match error.status().map(u16::from) {
        // The server is closing, or demands TLS or a sign-in.
        Some(421 | 530..=538) => Unavailable(why),
        Some(500..) => Refused(why),
        _ => Later(why),
    }
}

/// Names the sender and the recipient, and asks to send `body`.
async fn announce(
    session: &mut AsyncSmtpConnection,
    message: &Message,
    body: &[u8],
) -> Result<(), Undelivered> {
    let (from, to) = (message.envelope().from(), message.envelope().to());
    let is_ascii = to.iter().chain(from).all(|address| AsRef::<str>::as_ref(address).is_ascii());
    let eight_bits = MailParameter::Body(MailBodyParameter::EightBitMime);
    let mut parameters = Vec::new();
    for (is_needed, extension, parameter) in [
        (!is_ascii, Extension::SmtpUtfEight, MailParameter::SmtpUtfEight),
        (!body.is_ascii(), Extension::EightBitMime, eight_bits),
    ] {
        if is_needed && !session.server_info().supports_feature(extension) {
            return Err(Later(format!("the server lacks {extension}, which this message needs")));
        }
        parameters.extend(is_needed.then_some(parameter));
    }
    // The server has heard nothing of the recipient yet, so it would defer any other message too.
    let sender = session.command(Mail::new(from.cloned(), parameters)).await;
    sender.map_err(|it| if it.is_permanent() { judge(it) } else { Unavailable(it.to_string()) })?;
    for address in to {
        session.command(Rcpt::new(address.clone(), Vec::new())).await.map_err(judge)?;
    }
    session.command(Data).await.map(drop).map_err(judge)
}

impl Smtp {
    pub(super) fn new(server: Server, clock: Clock) -> Self {
        Self { server, refused_sign_in: Mutex::default(), clock }
    }

    async fn attempt(&self, message: &Message) -> Result<(), Undelivered> {
        let (deadline, body) = (Instant::now() + TIMEOUT, message.formatted());
        let mut session = self.open().await.map_err(Unavailable)?;
        // A server that hangs on one recipient must not pause the mail to all others.
        let announced = timeout(STAGE_TIMEOUT, announce(&mut session, message, &body)).await;
        announced.map_err(|_| Later(NO_ANSWER.to_owned()))??;
        let unconfirmed = |why| {
            Refused(format!("it may have been delivered, so it is not sent again unasked: {why}"))
        };
        let outcome = match timeout_at(deadline, session.message(&body)).await {
            Ok(Ok(_)) => Ok(()),
            Ok(Err(error)) if error.status().is_some() => Err(judge(error)),
            Ok(Err(error)) => Err(unconfirmed(error.to_string())),
            Err(_) => Err(unconfirmed(format!("no confirmation within {TIMEOUT:?}"))),
        };
        let _ = timeout(QUIT_TIMEOUT, session.abort()).await;
        outcome
    }

    async fn open(&self) -> Result<AsyncSmtpConnection, String> {
        let refused = self.refused_sign_in.lock().clone();
        if let Some((why, _)) = refused.filter(|(_, until)| self.clock.now() < *until) {
            return Err(why);
        }
        let opened = timeout(STAGE_TIMEOUT, self.server.open()).await.or(Err(NO_ANSWER))?;
        opened.map_err(|error| {
            if matches!(&error, SessionError::SignIn(cause) if cause.is_permanent()) {
                let until = self.clock.after(SIGN_IN_PAUSE);
                *self.refused_sign_in.lock() = Some((error.to_string(), until));
            }
            error.to_string()
        })
    }

    fn message(&self, outgoing: &OutgoingEmail<'_>) -> Result<Message, String> {
        let mailbox = |address: &Address| Mailbox::new(None, address.for_smtp());
        let from = outgoing.from.for_smtp();
        let mut message = Message::builder()
            .message_id(Some(format!("<{}@{}>", outgoing.key, from.domain())))
            .date(UNIX_EPOCH + self.clock.now().as_duration().unsigned_abs())
            .from(Mailbox::new(Some(outgoing.from_name.to_owned()), from))
            .to(mailbox(&outgoing.to))
            .subject(&outgoing.email.subject);
        if let Some(reply_to) = &outgoing.email.reply_to {
            message = message.reply_to(mailbox(reply_to));
        }
        let (text, html) = (outgoing.body.text.clone(), outgoing.body.html.clone());
        let mut body = MultiPart::alternative_plain_html(text, html);
        if !outgoing.email.attachments.is_empty() {
            body = MultiPart::mixed().multipart(body);
        }
        for attachment in &outgoing.email.attachments {
            body = body.singlepart(attachment.for_smtp()?);
        }
        message.multipart(body).map_err(|why| why.to_string())
    }
}

#[async_trait]
impl Provider for Smtp {
    fn name(&self) -> &'static str {
        "SMTP"
    }

    async fn send(&self, outgoing: &OutgoingEmail<'_>) -> Result<(), Undelivered> {
        let message = self.message(outgoing).map_err(Refused)?;
        self.attempt(&message).await.map_err(|mut failure| {
            let (Later(why) | Unavailable(why) | Refused(why)) = &mut failure;
            *why = format!("SMTP: {}", outgoing.quote(why));
            failure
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
    /// Made for the first session, since that reads all of the system's certificates.
    tls: Arc<OnceLock<TlsParameters>>,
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
            tls: Arc::default(),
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

    fn tls(&self) -> Result<TlsParameters, SessionError> {
        if let Some(known) = self.tls.get() {
            return Ok(known.clone());
        }
        let made = TlsParameters::new(self.host.clone()).map_err(SessionError::Tls)?;
        Ok(self.tls.get_or_init(|| made).clone())
    }

    /// Connects, encrypts and signs in.
    async fn open(&self) -> Result<AsyncSmtpConnection, SessionError> {
        let implicit = (self.encryption == Encryption::Implicit).then(|| self.tls()).transpose()?;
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
            session.starttls(self.tls()?, &greeting).await.map_err(SessionError::Tls)?;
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
