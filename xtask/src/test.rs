//! `cargo xtask test`: every check and test, and a summary that accounts for each of them.
//!
//! A Rust test says what it needs through its path: `postgres` for the database server, `smtp` for
//! the mail server, `schemathesis` for that fuzzer, `stripe_sdk` for Stripe's library, `full_disk`
//! for `prlimit`, `firestore` for its emulator, `nginx` for that proxy, `pgbouncer` for that
//! pooler, `oidc_provider` for that npm package, and a module named `recorded` for the recordings
//! in `../shared`.

use std::net::TcpListener;
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use gangway_test_postgres::Postgres;

use crate::firestore::Emulator;
use crate::process::{self, command, root};
use crate::{bundle, tools};

const LEAST_TEST_THREADS: usize = 6;

/// Lets `cargo test` find its binaries built before clippy takes the lock of the build folder.
const HEAD_START: Duration = Duration::from_secs(15);

pub(crate) fn run() -> Result<()> {
    let mut report = Report::default();
    // Installing mostly waits for the network, so the compiler works meanwhile.
    let (needs, built) = together(|| Needs::gather(&mut report), build);
    report.record("build", built);
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let postgres = needs.postgres.clone().map(|it| Postgres::start(it, port)).transpose()?;

    report.run("rustfmt", &mut command("cargo", &["fmt", "--all", "--check"]));
    if let Some(deny) = &needs.deny {
        let check = ["--locked", "check", "--hide-inclusion-graph", "licenses", "sources", "bans"];
        report.run("licences and sources", &mut command(deny, &check));
    }
    let tests = || {
        eprintln!("\n== Rust tests");
        let tests = rust_tests(&needs, postgres.as_ref());
        report.record("Rust tests", tests.and_then(|mut tests| process::run(&mut tests)));
        typescript(&needs, &mut report);
    };
    // Tests mostly wait for blocks, and clippy takes the processor time that they leave.
    let ((), linted) = together(tests, || {
        thread::sleep(HEAD_START);
        clippy()
    });
    report.record("clippy", linted);

    eprintln!("\n{}", report.lines.join("\n"));
    report.verdict(std::env::var_os("CI").is_some())
}

fn together<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), second.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}

/// What the suites need, as far as this machine has it or can get it.
struct Needs {
    npm: bool,
    recordings: bool,
    prlimit: bool,
    pgbouncer: bool,
    chromium: Option<PathBuf>,
    fuzzer: Option<PathBuf>,
    stripe: Option<PathBuf>,
    smtp: Option<PathBuf>,
    nginx: Option<PathBuf>,
    minio: Option<PathBuf>,
    deny: Option<PathBuf>,
    postgres: Option<PathBuf>,
    firestore: Option<Emulator>,
}

impl Needs {
    fn gather(report: &mut Report) -> Self {
        Self {
            npm: report.need("TypeScript and `oidc_provider`", tools::npm_packages()).is_some(),
            recordings: report.need("the modules named `recorded`", recordings()).is_some(),
            prlimit: report.need("the test named `full_disk`", tools::prlimit()).is_some(),
            chromium: report.need("the browser tests", tools::chromium()),
            fuzzer: report.need("the test named `schemathesis`", tools::schemathesis()),
            stripe: report.need("the tests named `stripe_sdk`", tools::python_with_stripe()),
            smtp: report.need("the tests named `smtp`", tools::python_with_smtp()),
            nginx: report.need("the test named `nginx`", tools::nginx()),
            minio: report.need("the tests named `minio`", tools::minio()),
            deny: report.need("the check of licences and sources", tools::cargo_deny()),
            postgres: report.need("the tests named `postgres`", tools::postgres()),
            pgbouncer: report.need("the test named `pgbouncer`", tools::pgbouncer()).is_some(),
            firestore: report.need("the tests named `firestore`", Emulator::start()),
        }
    }
}

fn recordings() -> Result<()> {
    ensure!(root().join("../shared/chain").is_dir(), "there is no ../shared beside the checkout");
    Ok(())
}

/// This builds the binary that the browser tests run too, so nothing is compiled twice. With debug
/// information on, `cargo test` would not reuse all that `cargo build` has made.
fn build() -> Result<()> {
    process::run(&mut command("cargo", &["test", "--workspace", "--locked", "--no-run"]))
}

fn clippy() -> Result<()> {
    let mut clippy = command("nice", &["-n", "19", "cargo", "clippy", "--quiet"]);
    clippy.arg("--features=gangway-fuzz/targets");
    clippy.args(["--workspace", "--locked", "--all-targets", "--", "--deny", "warnings"]);
    process::run(&mut clippy)
}

fn rust_tests(needs: &Needs, postgres: Option<&Postgres>) -> Result<Command> {
    let mut tests = command("cargo", &["test", "--workspace", "--locked", "--no-fail-fast", "--"]);
    // Most tests wait for a disk, a database or a block, so one for each core would leave it idle.
    let cores = thread::available_parallelism().map_or(1, usize::from);
    tests.arg(format!("--test-threads={}", cores.max(LEAST_TEST_THREADS)));
    match postgres {
        Some(postgres) => tests.env("GANGWAY_TEST_POSTGRES_URL", postgres.url()),
        None => tests.args(["--skip", "postgres"]),
    };
    match &needs.firestore {
        Some(emulator) => tests.env("GANGWAY_TEST_FIRESTORE_HOST", emulator.host()),
        None => tests.args(["--skip", "firestore"]),
    };
    for (program, variable, name) in [
        (&needs.smtp, "GANGWAY_TEST_PYTHON", "smtp"),
        (&needs.stripe, "GANGWAY_TEST_STRIPE_PYTHON", "stripe_sdk"),
        (&needs.nginx, "GANGWAY_TEST_NGINX", "nginx"),
        (&needs.minio, "GANGWAY_TEST_MINIO", "minio"),
        (&needs.fuzzer, "GANGWAY_TEST_SCHEMATHESIS", "schemathesis"),
    ] {
        match program {
            Some(program) => tests.env(variable, program),
            None => tests.args(["--skip", name]),
        };
    }
    if !needs.npm {
        tests.args(["--skip", "oidc_provider"]);
    }
    if !needs.prlimit {
        tests.args(["--skip", "full_disk"]);
    }
    if !needs.pgbouncer {
        tests.args(["--skip", "pgbouncer"]);
    }
    if !needs.recordings {
        let list = ["test", "--workspace", "--locked", "--tests", "--", "--list"];
        let listing = process::read(&mut command("cargo", &list))?;
        tests.args(tests_in_module("recorded", &listing).flat_map(|test| ["--skip", test]));
    }
    Ok(tests)
}

/// `--skip` matches any part of a test's name, so a module is skipped by naming each of its tests.
fn tests_in_module<'a>(module: &'a str, listing: &'a str) -> impl Iterator<Item = &'a str> {
    let tests = listing.lines().filter_map(|line| line.strip_suffix(": test"));
    tests.filter(move |test| test.rsplit("::").skip(1).any(|parent| parent == module))
}

fn typescript(needs: &Needs, report: &mut Report) {
    if needs.npm {
        report.run("TypeScript lint", &mut command("npm", &["run", "lint"]));
        report.run("TypeScript types", &mut command("npm", &["run", "typecheck"]));
        report.record("bundle drift", bundle::check());
        report.run("TypeScript tests", &mut typescript_tests(needs));
    }
}

fn typescript_tests(needs: &Needs) -> Command {
    let mut tests = command("npm", &["test", "--", "--project=unit", "--project=devnet"]);
    if needs.recordings {
        tests.arg("--project=recorded");
    }
    if let Some(chromium) = &needs.chromium {
        tests.arg("--project=browser").env("GANGWAY_TEST_CHROMIUM", chromium);
    }
    match &needs.smtp {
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
    fn only_the_tests_inside_a_module_are_skipped_with_it() {
        let listing = "recorded::blocks: test\nserving::recorded::replies::sqlite: test\n\
                       idle::nothing_is_recorded::sqlite: test\nidle::recorded: test\n";
        let skipped: Vec<_> = tests_in_module("recorded", listing).collect();
        assert_eq!(skipped, ["recorded::blocks", "serving::recorded::replies::sqlite"]);
    }

    #[test]
    fn a_later_success_does_not_hide_a_failure() {
        let mut report = Report::default();
        report.record("rustfmt", Err(anyhow!("cargo ended with 1")));
        report.record("clippy", Ok(()));

        assert!(report.verdict(false).is_err());
    }
}
