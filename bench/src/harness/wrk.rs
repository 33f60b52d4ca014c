//! Load from `wrk`: each of 16 connections asks again as soon as it has read its answer.

use std::fmt;
use std::fs;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::Response;
use tempfile::TempDir;
use tokio::process::Command;

use super::nginx::Nginx;
use super::request::Request;
use super::service::{Service, processor_time};
use super::{CLIENT_CORE, client};
use crate::options::options;
use crate::report::{median, micros, per_second, rate};

/// About as many requests as a reverse proxy would pass on at once.
pub(crate) const CONNECTIONS: usize = 16;
/// About how many of a load's requests are sent once beforehand.
const SAMPLE: usize = 100;

#[derive(Clone, Copy)]
pub(crate) struct Rounds {
    count: usize,
    seconds: u32,
}

impl Rounds {
    pub(crate) const LONG: Self = Self { count: 5, seconds: 2 };
    /// For a group with many loads.
    pub(crate) const SHORT: Self = Self { count: 3, seconds: 1 };
    const TRIAL: Self = Self { count: 1, seconds: 1 };
}

/// A server, and the requests to send to it in turn.
pub(crate) struct Load<'a> {
    pub(crate) address: SocketAddr,
    pub(crate) process: u32,
    pub(crate) requests: &'a [Request],
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) struct LoadResult {
    pub(crate) per_second: f64,
    pub(crate) p99: Duration,
    /// The server's CPU time for each request. It shows whether the server or `wrk` was the limit.
    pub(crate) each: Duration,
}

/// Returns each load's median round, with the worst 99th percentile of its rounds. The loads take
/// turns, so that a slow period of the machine affects them all.
pub(crate) async fn compare(loads: &[Load<'_>], rounds: Rounds) -> Result<Vec<LoadResult>> {
    let Rounds { count, seconds } = if options().trial { Rounds::TRIAL } else { rounds };
    let mut results = vec![Vec::new(); loads.len()];
    for _ in 0..count {
        for (load, results) in loads.iter().zip(&mut results) {
            results.push(load.apply(seconds).await?);
        }
    }
    let summary = |rounds: Vec<LoadResult>| {
        let p99 = rounds.iter().map(|round| round.p99).max().unwrap_or_default();
        LoadResult { p99, ..median(rounds) }
    };
    Ok(results.into_iter().map(summary).collect())
}

/// How `service` answers `requests`, and how nginx serves one reply of their mean size.
#[derive(Clone, Copy)]
pub(crate) struct AgainstNginx {
    pub(crate) bytes: usize,
    pub(crate) ours: LoadResult,
    pub(crate) theirs: LoadResult,
}

impl AgainstNginx {
    pub(crate) async fn measure(
        service: &Service,
        requests: &[Request],
        rounds: Rounds,
    ) -> Result<Self> {
        let ours = Load { address: service.address, process: service.id, requests };
        let (mut headers, mut bodies) = (None, Vec::new());
        ours.sample(async |reply| {
            headers.get_or_insert_with(|| reply.headers().clone());
            bodies.push(reply.bytes().await?);
            Ok(())
        })
        .await?;
        let mut body = bodies.concat();
        body.truncate(body.len() / bodies.len());
        let path = requests[0].path.split('?').next().unwrap_or_default();
        let nginx = Nginx::start(path, &headers.unwrap_or_default(), &body).await?;

        let theirs = Load { address: nginx.address, process: nginx.id, requests: &requests[..1] };
        let results = compare(&[ours, theirs], rounds).await?;
        Ok(Self { bytes: body.len(), ours: results[0], theirs: results[1] })
    }

    pub(crate) fn ratio(&self) -> f64 {
        self.ours.per_second / self.theirs.per_second
    }
}

impl Load<'_> {
    /// Sends some of the requests, and gives each reply to `read`. Each must have the status 200,
    /// whereas `wrk` reports only statuses from 400 up.
    pub(crate) async fn sample(
        &self,
        mut read: impl AsyncFnMut(Response) -> Result<()>,
    ) -> Result<()> {
        let client = client()?;
        // An odd step does not fall in with the pattern of a list of combinations.
        for request in self.requests.iter().step_by((self.requests.len() / SAMPLE) | 1) {
            read(request.succeed(&client, self.address).await?).await?;
        }
        Ok(())
    }

    async fn apply(&self, seconds: u32) -> Result<LoadResult> {
        let folder = TempDir::new()?;
        let requests = self.requests.iter().map(|it| it.on_the_wire(self.address) + "\0");
        fs::write(folder.path().join("requests"), String::from_iter(requests))?;
        fs::write(folder.path().join("script.lua"), include_str!("wrk.lua"))?;
        let mut wrk = Command::new("taskset");
        wrk.args(["--cpu-list", CLIENT_CORE, "wrk", "-t1", "-s", "script.lua"]);
        wrk.args([format!("-c{CONNECTIONS}"), format!("-d{seconds}s")]);
        wrk.arg(format!("http://{}", self.address)).args(["--", "requests"]).current_dir(&folder);

        let before = processor_time(self.process)?;
        let printed = String::from_utf8(wrk.output().await.context("cannot run wrk")?.stdout)?;
        let spent = processor_time(self.process)? - before;
        let totals = printed.split_once("totals ").context("wrk printed no totals")?.1;
        let totals = totals.split_whitespace().map(str::parse).collect::<Result<Vec<u32>, _>>()?;
        let &[requests, length, failed, p99] = &totals[..] else { bail!("wrk printed {printed}") };
        let path = &self.requests[0].path;
        ensure!(failed == 0, "{failed} requests like {path} failed");
        ensure!(requests > 0, "no request like {path} was answered in {seconds} s");
        let [length, p99] = [length, p99].map(|micros| Duration::from_micros(micros.into()));
        Ok(LoadResult { per_second: rate(requests, length), p99, each: spent / requests })
    }
}

impl fmt::Display for LoadResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {} each", per_second(self.per_second), micros(self.each))
    }
}
