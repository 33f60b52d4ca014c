//! A real SMTP server for tests: Python's aiosmtpd, which also parses what arrives.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

use serde::Deserialize;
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
    lines: Lines<BufReader<ChildStdout>>,
    _process: Child,
}

/// A mail as it arrived, decoded.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct ReceivedMail {
    /// The envelope's recipients.
    pub recipients: Vec<String>,
    /// The headers, by their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// The plain part.
    pub text: String,
    /// The HTML part.
    pub html: String,
}

impl SmtpServer {
    /// Starts it with `python3`, or with the interpreter in `GANGWAY_TEST_PYTHON`.
    pub async fn start() -> Self {
        let help = format!("install aiosmtpd for python3 or {PYTHON_KEY}, or pass `--skip smtp`");
        let mut python = Command::new(std::env::var_os(PYTHON_KEY).unwrap_or("python3".into()));
        python.args(["-c", include_str!("smtp_server.py")]);
        let mut process = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect(&help);
        let mut lines = BufReader::new(process.stdout.take().expect("it is piped")).lines();
        let port = lines.next_line().await.ok().flatten().expect(&help);
        Self { url: format!("smtp://127.0.0.1:{port}"), lines, _process: process }
    }

    /// The value for `SMTP_URL`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Waits for the next mail.
    pub async fn next(&mut self) -> ReceivedMail {
        let line = timeout(PATIENCE, self.lines.next_line()).await.expect("a mail arrives");
        serde_json::from_str(&line.ok().flatten().expect("the server runs")).expect("it is JSON")
    }
}
