//! `cargo xtask test`: every check and test, and a summary that accounts for each of them.
//!
//! A Rust test says what it needs through its path: `postgres` for the database server, `smtp` for
//! the mail server, `schemathesis` for that fuzzer, `stripe_sdk` for Stripe's library, and
//! `recorded` for the recordings in `../shared`.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::postgres::Postgres;
use crate::process::{self, command, root};
use crate::{bundle, tools};

pub(crate) fn run() -> Result<()> {
    let mut report = Report::default();
    let npm = report.need("the TypeScript checks and tests", tools::npm_packages()).is_some();
    let recordings = report.need("the tests named `recorded`", recordings()).is_some();
    let chromium = report.need("the browser tests", tools::chromium());
    let fuzzer = report.need("the test named `schemathesis`", tools::schemathesis());
    let stripe = report.need("the tests named `stripe_sdk`", tools::python_with_stripe());
    let python = report.need("the tests named `smtp`", tools::python_with_smtp());
    let postgres = report.need("the tests named `postgres`", tools::postgres());
    let postgres = postgres.map(Postgres::start).transpose()?;

    report.run("rustfmt", &mut command("cargo", &["fmt", "--all", "--check"]));
    report.run("clippy", cargo("clippy").args(["--all-targets", "--", "--deny", "warnings"]));
    report.run(
        "Rust tests",
        &mut rust_tests(postgres.as_ref(), fuzzer, stripe, python.clone(), recordings),
    );
    if npm {
        report.run("TypeScript lint", &mut command("npm", &["run", "lint"]));
        report.run("TypeScript types", &mut command("npm", &["run", "typecheck"]));
        report.record("bundle drift", bundle::check());
        // With the tests' own targets, so that nothing is compiled again with other features.
        report.run("build", cargo("build").arg("--all-targets"));
        report.run("TypeScript tests", &mut typescript_tests(chromium, python, recordings));
    }

    eprintln!("\n{}", report.lines.join("\n"));
    report.verdict(std::env::var_os("CI").is_some())
}

fn recordings() -> Result<()> {
    ensure!(root().join("../shared/chain").is_dir(), "there is no ../shared beside the checkout");
    Ok(())
}

fn cargo(subcommand: &str) -> Command {
    command("cargo", &[subcommand, "--workspace", "--locked"])
}

fn rust_tests(
    postgres: Option<&Postgres>,
    fuzzer: Option<PathBuf>,
    stripe: Option<PathBuf>,
    python: Option<PathBuf>,
    recordings: bool,
) -> Command {
    let mut tests = cargo("test");
    tests.args(["--no-fail-fast", "--"]);
    match postgres {
        Some(postgres) => tests.env("GANGWAY_TEST_POSTGRES_URL", postgres.url()),
        None => tests.args(["--skip", "postgres"]),
    };
    match python {
        Some(python) => tests.env("GANGWAY_TEST_PYTHON", python),
        None => tests.args(["--skip", "smtp"]),
    };
    match stripe {
        Some(python) => tests.env("GANGWAY_TEST_STRIPE_PYTHON", python),
        None => tests.args(["--skip", "stripe_sdk"]),
    };
    match fuzzer {
        Some(program) => tests.env("GANGWAY_TEST_SCHEMATHESIS", program),
        None => tests.args(["--skip", "schemathesis"]),
    };
    if !recordings {
        tests.args(["--skip", "recorded"]);
    }
    tests
}

fn typescript_tests(
    chromium: Option<PathBuf>,
    python: Option<PathBuf>,
    recordings: bool,
) -> Command {
    let mut tests = command("npm", &["test", "--", "--project=unit", "--project=devnet"]);
    if recordings {
        tests.arg("--project=recorded");
    }
    if let Some(chromium) = chromium {
        tests.arg("--project=browser").env("GANGWAY_TEST_CHROMIUM", chromium);
    }
    match python {
        Some(python) => tests.env("GANGWAY_TEST_PYTHON", python),
        None => tests.arg("--grep-invert=@smtp"),
    };
    tests
}

#[derive(Default)]
struct Report {
    lines: Vec<String>,
    failed: bool,
    incomplete: bool,
}

impl Report {
    /// Passes on what `suites` need, or notes that they cannot run.
    fn need<T>(&mut self, suites: &str, needed: Result<T>) -> Option<T> {
        if let Err(error) = &needed {
            self.lines.push(format!("NOT RUN  {suites}: {error:#}"));
            self.incomplete = true;
        }
        needed.ok()
    }

    fn run(&mut self, name: &str, command: &mut Command) {
        eprintln!("\n== {name}");
        self.record(name, process::run(command));
    }

    fn record(&mut self, name: &str, outcome: Result<()>) {
        self.failed |= outcome.is_err();
        self.lines.push(match outcome {
            Ok(()) => format!("ok       {name}"),
            Err(error) => format!("FAILED   {name}: {error:#}"),
        });
    }

    fn verdict(&self, in_ci: bool) -> Result<()> {
        ensure!(!self.failed, "some checks failed");
        ensure!(!(in_ci && self.incomplete), "CI must run every suite");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    #[test]
    fn a_suite_that_cannot_run_is_named_and_fails_only_ci() {
        let mut report = Report::default();
        report.need::<()>("the browser tests", Err(anyhow!("install Chromium")));
        report.record("clippy", Ok(()));

        assert_eq!(report.lines[0], "NOT RUN  the browser tests: install Chromium");
        assert!(report.verdict(false).is_ok());
        assert!(report.verdict(true).is_err());
    }

    #[test]
    fn a_later_success_does_not_hide_a_failure() {
        let mut report = Report::default();
        report.record("rustfmt", Err(anyhow!("cargo ended with 1")));
        report.record("clippy", Ok(()));

        assert!(report.verdict(false).is_err());
    }
}
