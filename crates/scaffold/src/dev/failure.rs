//! The page that shows a failed build or start.

use std::collections::VecDeque;

use askama::Template;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::ChildStderr;

const KEPT_LINES: usize = 40;

#[derive(Template)]
#[template(path = "failure.html")]
pub(super) struct Failure {
    pub(super) heading: &'static str,
    pub(super) problems: Vec<Problem>,
}

pub(super) struct Problem {
    /// `file:line`
    pub(super) place: Option<String>,
    pub(super) text: String,
}

/// Copies a program's standard error to the terminal, and returns its last lines when it ends.
pub(super) async fn echo_stderr(stderr: Option<ChildStderr>) -> String {
    let mut lines = BufReader::new(stderr.expect("it is piped")).split(b'\n');
    let mut last = VecDeque::new();
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line).into_owned();
        eprintln!("{line}");
        if last.len() == KEPT_LINES {
            last.pop_front();
        }
        last.push_back(line);
    }
    Vec::from(last).join("\n")
}
