//! A real SMTP server for tests: Python's aiosmtpd, which also parses what arrives.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::timeout;

const PYTHON_KEY: &str = "GANGWAY_TEST_PYTHON";
const PATIENCE: Duration = Duration::from_secs(60);

/// A server on loopback, stopped when this is dropped. It answers 550 to an address that starts
/// with `refused`, and 451 to one that starts with `busy`. Its methods panic on failure.
///
/// A test that uses it has `smtp` in its path.
#[derive(Debug)]
pub struct SmtpServer {
    url: String,
    port: u16,
    cleartext: NamedTempFile,
    lines: Lines<BufReader<ChildStdout>>,
    _process: Child,
}

/// What a server demands, and how it misbehaves. The default takes any mail, unencrypted.
#[derive(Clone, Debug, Default, Serialize)]
#[must_use]
pub struct SmtpOptions {
    tls: Option<Tls>,
    login: Option<[String; 2]>,
    fault: Option<SmtpFault>,
}

#[derive(Clone, Debug, Serialize)]
enum Tls {
    StartTls { certificate: PathBuf, key: PathBuf },
    Implicit { certificate: PathBuf, key: PathBuf },
}

/// A misbehaviour of real servers.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub enum SmtpFault {
    /// It closes the connection once it has taken a mail, without saying so.
    HangsUp,
    /// It never answers `QUIT`.
    IgnoresQuit,
    /// It answers 550 to `EHLO`.
    RefusesGreeting,
}

impl SmtpOptions {
    /// Offers STARTTLS, with these PEM files.
    pub fn starttls(self, certificate: &Path, key: &Path) -> Self {
        Self {
            tls: Some(Tls::StartTls { certificate: certificate.into(), key: key.into() }),
            ..self
        }
    }

    /// Speaks TLS from the first byte, with these PEM files.
    pub fn implicit_tls(self, certificate: &Path, key: &Path) -> Self {
        Self {
            tls: Some(Tls::Implicit { certificate: certificate.into(), key: key.into() }),
            ..self
        }
    }

    /// Takes mail only after a sign-in with this user and password.
    pub fn login(self, user: &str, password: &str) -> Self {
        Self { login: Some([user.into(), password.into()]), ..self }
    }

    /// Makes the server misbehave.
    pub fn fault(self, fault: SmtpFault) -> Self {
        Self { fault: Some(fault), ..self }
    }
}

/// A mail as it arrived, decoded.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct ReceivedMail {
    /// The name that the client gave in `EHLO`.
    pub greeting: String,
    /// The envelope's recipients.
    pub recipients: Vec<String>,
    /// The headers, by their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// The plain part.
    pub text: String,
    /// The HTML part.
    pub html: String,
    /// Each attachment's name, media type and SHA-256 in hex.
    pub attachments: Vec<[String; 3]>,
}

impl SmtpServer {
    /// Starts it with `python3`, or with the interpreter in `GANGWAY_TEST_PYTHON`.
    pub async fn start() -> Self {
        Self::start_with(SmtpOptions::default()).await
    }

    /// As [`start`](Self::start), with demands or a fault.
    pub async fn start_with(options: SmtpOptions) -> Self {
        let (mut options, cleartext) = (json!(options), NamedTempFile::new().expect("a file"));
        options["cleartext"] = json!(cleartext.path());
        let help = format!("install aiosmtpd for python3 or {PYTHON_KEY}, or pass `--skip smtp`");
        let mut python = Command::new(std::env::var_os(PYTHON_KEY).unwrap_or("python3".into()));
        python.args(["-c", include_str!("smtp_server.py"), &options.to_string()]);
        let mut process = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect(&help);
        let mut lines = BufReader::new(process.stdout.take().expect("it is piped")).lines();
        let port = lines.next_line().await.ok().flatten().and_then(|line| line.parse().ok());
        let port = port.expect(&help);
        Self { url: format!("smtp://127.0.0.1:{port}"), port, cleartext, lines, _process: process }
    }

    /// The value for `SMTP_URL`, unless it wants TLS or a sign-in.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// All that clients have sent it unencrypted.
    pub fn cleartext(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.cleartext).expect("it is kept")).into()
    }

    /// Waits for the next mail.
    pub async fn next(&mut self) -> ReceivedMail {
        let line = timeout(PATIENCE, self.lines.next_line()).await.expect("a mail arrives");
        serde_json::from_str(&line.ok().flatten().expect("the server runs")).expect("it is JSON")
    }
}
