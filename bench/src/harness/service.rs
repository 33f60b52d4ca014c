//! A running `serve`, watched from outside through `/proc`.

use std::collections::BTreeMap;
use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::browser::Browser;
use super::request::Request;
use super::store::Store;
use super::{client, free_address, on_server_core, until};
use crate::options::options;
use crate::report::{Cost, median};

pub(crate) const BROWSER: &str = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 \
                                  (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36";
const SECRETS: [&str; 4] =
    ["COOKIE_INTEGRITY_KEY", "PASSWORD_PEPPER", "ACCOUNTS_SESSION_KEY", "ACCOUNTS_SEAL_KEY"];
/// A rate limit so high that every request is counted and none is refused.
const ALLOWANCE: &str = "100000000/60s";
/// The unit of `/proc`'s times, on every architecture.
const TICK: Duration = Duration::from_millis(10);
/// A process that uses at most one tick in this time is at rest.
const QUIET: Duration = Duration::from_millis(300);

/// A program and its settings.
#[derive(Clone)]
pub(crate) struct Setup {
    program: PathBuf,
    address: SocketAddr,
    settings: BTreeMap<String, String>,
    is_pinned: bool,
}

impl Setup {
    /// The `gangway` that the options name, or else the one that was built beside this program.
    pub(crate) fn new(apps: &str, store: &Store) -> Result<Self> {
        let beside = std::env::current_exe()?.with_file_name("gangway");
        let (program, address) = (options().binary.clone().unwrap_or(beside), free_address()?);
        let setup = Self { program, address, settings: BTreeMap::new(), is_pinned: false };
        let secrets = SECRETS.into_iter().zip(["1", "2", "3", "4"]);
        let setup = secrets.fold(setup, |setup, (key, digit)| setup.with(key, digit.repeat(64)));
        let setup = gangway_testkit::OFFLINE
            .into_iter()
            .fold(setup, |setup, (key, value)| setup.with(key, value));
        Ok(setup
            .with("APPS", apps)
            .with("DATABASE_URL", store.url())
            .with("PORT", address.port())
            .with("PUBLIC_ORIGIN", format!("http://{address}"))
            .with("ACCESS_LOG", "off")
            .with("STREAMS_PER_CLIENT", 20_000)
            .allowing(&["pages", "api"]))
    }

    pub(crate) fn with(mut self, key: &str, value: impl ToString) -> Self {
        self.settings.insert(key.to_owned(), value.to_string());
        self
    }

    pub(crate) fn allowing(self, classes: &[&str]) -> Self {
        let more = classes.iter().map(|class| format!("{class}={ALLOWANCE}"));
        let limits =
            Vec::from_iter(self.settings.get("RATE_LIMITS").cloned().into_iter().chain(more));
        self.with("RATE_LIMITS", limits.join(","))
    }

    /// Market's settings for `nodes`, which it polls without pause.
    pub(crate) fn indexing(self, nodes: &[&str]) -> Self {
        self.with("BLURT_RPC_NODES", nodes.join(","))
            .with("RPC_MAX_REQUESTS_PER_SEC", 0)
            .with("HEAD_POLL_INTERVAL_MS", 10)
            .with("MARKET_START_BLOCK", 1)
            .allowing(&["market_lists", "market_lookups"])
    }

    /// Leaves a key to its default.
    pub(crate) fn without(mut self, key: &str) -> Self {
        self.settings.remove(key);
        self
    }

    pub(crate) fn pinned(self) -> Self {
        Self { is_pinned: true, ..self }
    }

    /// Runs a command, and gives what it printed.
    pub(crate) async fn run(&self, line: &str) -> Result<String> {
        let output = self.command(line).output().await?;
        ensure!(output.status.success(), "`{line}`: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    /// Runs a command, and watches its memory.
    pub(crate) async fn time(&self, line: &str) -> Result<Cost> {
        let (started, mut peak) = (Instant::now(), 0.0);
        let mut process = self.command(line).stdout(Stdio::null()).spawn()?;
        let id = process.id().context("it has ended")?;
        let status = loop {
            match timeout(Duration::from_millis(10), process.wait()).await {
                Ok(status) => break status?,
                Err(_) => peak = megabytes(id, "VmHWM").unwrap_or(peak),
            }
        };
        ensure!(status.success(), "`{line}` failed");
        Ok(Cost { time: started.elapsed(), megabytes: peak })
    }

    /// Starts the service, and returns once `/ready` succeeds.
    pub(crate) async fn serve(&self) -> Result<Service> {
        let (log, client) = (NamedTempFile::new()?, client()?);
        let file = log.reopen()?;
        let mut process = self.command("serve").stdout(file.try_clone()?).stderr(file).spawn()?;
        let origin = format!("http://{}", self.address);
        until("the start", async || {
            ensure!(process.try_wait()?.is_none(), "{}", fs::read_to_string(&log)?);
            let reply = client.get(format!("{origin}/ready")).send().await;
            Ok(reply.is_ok_and(|reply| reply.status().is_success()))
        })
        .await?;
        let id = process.id().context("it has ended")?;
        Ok(Service { address: self.address, origin, client, id, process })
    }

    /// Makes a user, and signs them in at `service`.
    pub(crate) async fn sign_in(&self, service: &Service, role: &str) -> Result<Browser> {
        let link = self.run(&format!("user create {role}@example.org --role {role}")).await?;
        Browser::sign_in(service, &link).await
    }

    fn command(&self, line: &str) -> Command {
        let program = &self.program;
        let mut command =
            if self.is_pinned { on_server_core(program) } else { Command::new(program) };
        command.args(line.split(' ')).env_clear().envs(&self.settings).kill_on_drop(true);
        command
    }
}

/// Dropping it kills the process.
pub(crate) struct Service {
    pub(crate) address: SocketAddr,
    pub(crate) origin: String,
    pub(crate) client: reqwest::Client,
    pub(crate) id: u32,
    process: Child,
}

impl Service {
    /// Returns once the work that follows a start is done, so that no request is charged for it.
    pub(crate) async fn settle(&self) -> Result<()> {
        until("a quiet moment", async || {
            let before = processor_time(self.id)?;
            tokio::time::sleep(QUIET).await;
            Ok(processor_time(self.id)? - before <= TICK)
        })
        .await
    }

    /// Sends a GET with `cookies`, and fails unless the status is 200.
    pub(crate) async fn open(&self, path: &str, cookies: &str) -> Result<reqwest::Response> {
        Request::get(path).header("Cookie", cookies).succeed(&self.client, self.address).await
    }

    /// The median time of a few requests, one after the other, and the last one's body.
    pub(crate) async fn time(&self, path: &str, runs: usize) -> Result<(Duration, String)> {
        let (mut times, mut body) = (Vec::new(), Default::default());
        for _ in 0..runs {
            let asked = Instant::now();
            body = self.open(path, "").await?.bytes().await?;
            times.push(asked.elapsed());
        }
        Ok((median(times), String::from_utf8_lossy(&body).into_owned()))
    }

    /// One of the sizes in `/proc`'s `status`, such as `VmRSS`.
    pub(crate) fn megabytes(&self, label: &str) -> Result<f64> {
        megabytes(self.id, label)
    }

    /// `time`, with the peak of its memory so far.
    pub(crate) fn cost(&self, time: Duration) -> Result<Cost> {
        Ok(Cost { time, megabytes: self.megabytes("VmHWM")? })
    }

    pub(crate) async fn stop(&mut self) -> Result<()> {
        Ok(self.process.kill().await?)
    }
}

pub(crate) fn megabytes(process: u32, label: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(label)?.strip_suffix("kB"));
    let kibibytes = line.context("no such size")?.trim_start_matches(':').trim();
    Ok(kibibytes.parse::<f64>()? * 1_024.0 / 1e6)
}

/// The user and system time of a process, in all its threads.
pub(crate) fn processor_time(process: u32) -> Result<Duration> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
    let ticks = stat.split(' ').skip(13).take(2).map(str::parse::<u32>);
    Ok(TICK * ticks.sum::<Result<u32, _>>()?)
}
