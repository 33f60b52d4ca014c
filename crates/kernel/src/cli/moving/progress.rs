//! Reports the progress of a move. A terminal gets a bar, and other output gets a line now and
//! then. Both get a line for each table or tenant that changed.

use std::io::{self, Write};

use gangway_core::moving::Progress;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const ROWS_PER_LINE: u64 = 100_000;

#[derive(Clone)]
pub(super) struct Bar(ProgressBar);

impl Bar {
    pub(super) fn new() -> Self {
        Self(ProgressBar::no_length().with_finish(ProgressFinish::AndClear))
    }

    /// Hides the bar while `print` runs. Its error is ignored, so a closed pipe does not stop a
    /// copy.
    pub(super) fn above(&self, print: impl FnOnce() -> io::Result<()>) {
        let _ = self.0.suspend(print);
    }
}

impl Progress for Bar {
    fn begin(&self, what: &str, total: Option<u64>) {
        let template = match total {
            Some(_) => "{msg} {wide_bar} {human_pos}/{human_len} rows, {eta} left",
            None => "{msg} {spinner} {human_pos} rows",
        };
        self.0.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
        self.0.reset();
        self.0.set_length(total.unwrap_or(u64::MAX));
        self.0.set_message(what.to_owned());
    }

    fn advance(&self, rows: u64) {
        self.0.inc(rows);
        let done = self.0.position();
        if done % ROWS_PER_LINE < rows && self.0.is_hidden() {
            eprintln!("{}: {done} rows so far", self.0.message());
        }
    }

    fn end(&self, changes: u64) {
        if changes > 0 {
            // Read this first, since the bar is locked while it is hidden.
            let what = self.0.message();
            self.above(|| writeln!(io::stdout(), "{what}: {changes} written or deleted"));
        }
    }
}
