//! Where the SMTP server is, and how to open a session with it.
//!
//! Anywhere but on loopback the connection is encrypted, unless the URL says `?tls=none`. The
//! password is sent only after that, and only to a server whose certificate the system trusts.

use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{AsyncSmtpConnection, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use lettre::transport::smtp::{Error, SMTP_PORT, SUBMISSION_PORT, SUBMISSIONS_PORT};
use percent_encoding::percent_decode_str;
use url::{Host, Url};

use crate::outbound::is_loopback;

const MALFORMED: &str = "must be smtp://user:password@host:port or smtps://…, with any symbols in \
                         the user and password percent-encoded";

/// The checked value of `SMTP_URL`.
#[derive(Clone)]
pub(in crate::mail) struct Server {
    host: String,
    port: u16,
    encryption: Encryption,
    credentials: Option<Credentials>,
    /// What we call ourselves in `EHLO`.
    greeting: ClientId,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Encryption {
    None,
    StartTls,
    Implicit,
}

/// Why no session was opened. None of these is the fault of a message.
#[derive(Debug, thiserror::Error)]
pub(super) enum SessionError {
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
    pub(in crate::mail) fn parse(text: &str, site: Option<&Url>) -> Result<Self, &'static str> {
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
            greeting: greeting(&url, site),
        })
    }

    /// Connects, encrypts and signs in.
    pub(super) async fn open(&self) -> Result<AsyncSmtpConnection, SessionError> {
        let tls = || TlsParameters::new(self.host.clone()).map_err(SessionError::Tls);
        let implicit = (self.encryption == Encryption::Implicit).then(tls).transpose()?;
        let address = (self.host.as_str(), self.port);
        let mut session =
            AsyncSmtpConnection::connect_tokio1(address, None, &self.greeting, implicit, None)
                .await
                .map_err(SessionError::Connect)?;
        if self.encryption == Encryption::StartTls {
            if !session.can_starttls() {
                return Err(SessionError::NoStartTls);
            }
            session.starttls(tls()?, &self.greeting).await.map_err(SessionError::Tls)?;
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

/// The name in the URL's path if it has one, and otherwise the site's host.
fn greeting(url: &Url, site: Option<&Url>) -> ClientId {
    match (url.path().trim_matches('/'), site.and_then(Url::host)) {
        ("", Some(Host::Domain(name))) => ClientId::Domain(name.to_owned()),
        ("", Some(Host::Ipv4(address))) => ClientId::Ipv4(address),
        ("", Some(Host::Ipv6(address))) => ClientId::Ipv6(address),
        ("", None) => ClientId::default(),
        (name, _) => ClientId::Domain(name.to_owned()),
    }
}
