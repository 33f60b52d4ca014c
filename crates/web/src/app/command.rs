//! An app's subcommands, and the `--json` flag of those that only read.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;

use crate::Context;

type Run<S> =
    Box<dyn FnOnce(clap::ArgMatches, S, Context) -> BoxFuture<'static, anyhow::Result<()>> + Send>;

/// A subcommand that gets its app's settings `S` and an open database. It takes `--env-file`.
pub struct Command<S> {
    pub(crate) definition: clap::Command,
    pub(crate) run: Run<S>,
    pub(crate) inspecting: &'static [&'static str],
}

impl<S: Send + 'static> Command<S> {
    /// `binary <name> …`, with the arguments and help text of `A`.
    pub fn new<A, F>(
        name: &'static str,
        run: impl FnOnce(A, S, Context) -> F + Send + 'static,
    ) -> Self
    where
        A: clap::Parser + Send,
        F: Future<Output = anyhow::Result<()>> + Send,
    {
        let run: Run<S> = Box::new(|matches, settings, context| {
            async move { run(A::from_arg_matches(&matches)?, settings, context).await }.boxed()
        });
        Self { definition: A::command().name(name), run, inspecting: &[] }
    }

    /// Names the subcommands that only inspect stored data. They fail if the database does not
    /// exist, while the others create it. Otherwise a mistyped path would report a healthy, empty
    /// database.
    #[must_use]
    pub fn inspecting(self, subcommands: &'static [&'static str]) -> Self {
        Self { inspecting: subcommands, ..self }
    }
}

/// A command's standard output. Put it among the arguments with `#[command(flatten)]`, and give it
/// the result in both forms: it prints the one that was asked for. With `--json`, the kernel keeps
/// log records off standard output.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Output {
    /// Print JSON, and nothing else, on standard output
    #[arg(long)]
    json: bool,
}

impl Output {
    /// Prints `text` and a line break, unless `--json` was given.
    ///
    /// # Errors
    /// If standard output cannot be written. A closed pipe is not an error.
    pub fn text(self, text: impl Display) -> io::Result<()> {
        if self.json { Ok(()) } else { print(text) }
    }

    /// Prints `data` on one line, if `--json` was given. It must hold no secret or personal data
    /// that the text withholds.
    ///
    /// # Errors
    /// As for [`text`](Self::text), or if `data` cannot be serialized.
    pub fn json(self, data: &impl Serialize) -> io::Result<()> {
        if self.json { print(serde_json::to_string(data)?) } else { Ok(()) }
    }

    /// Whether the innermost subcommand of `arguments` was given `--json`.
    pub fn is_json_in(arguments: &clap::ArgMatches) -> bool {
        match arguments.subcommand() {
            Some((_, inner)) => Self::is_json_in(inner),
            None => matches!(arguments.try_get_one::<bool>("json"), Ok(Some(true))),
        }
    }
}

/// Ignores a closed pipe, so that `command | head` does not make the command fail.
fn print(line: impl Display) -> io::Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        printed => printed,
    }
}
