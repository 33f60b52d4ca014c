//! The `--json` flag of a command that only reads.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use serde::Serialize;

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
