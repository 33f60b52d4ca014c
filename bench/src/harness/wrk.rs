//! Load from `wrk`: each of 16 connections asks again as soon as it has read its answer.

use std::fmt;
use std::fs;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;
use tokio::process::Command;

use super::CLIENT_CORE;
use super::service::{BROWSER, processor_time};
use crate::report::{median, per_second, rate, rounded};

pub(crate) const ENCODINGS: &str = "gzip, deflate, br, zstd";
const ROUNDS: usize = 5;

/// A server, and the requests to send to it.
pub(crate) struct Load<'a> {
    pub(crate) address: SocketAddr,
    pub(crate) process: u32,
    pub(crate) paths: &'a [String],
    pub(crate) cookies: &'a str,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) struct LoadResult {
    pub(crate) per_second: f64,
    pub(crate) p99: Duration,
    /// The server's CPU time for each request. It shows whether the server or `wrk` was the limit.
    each: Duration,
}

/// Returns each load's median round, with the worst 99th percentile of its rounds. The loads take
/// turns, so that a slow period of the machine affects both.
pub(crate) async fn compare(one: Load<'_>, other: Load<'_>) -> Result<[LoadResult; 2]> {
    let mut rounds = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        rounds[0].push(one.apply().await?);
        rounds[1].push(other.apply().await?);
    }
    Ok(rounds.map(|rounds| {
        let p99 = rounds.iter().map(|round| round.p99).max().unwrap_or_default();
        LoadResult { p99, ..median(rounds) }
    }))
}

impl Load<'_> {
    async fn apply(&self) -> Result<LoadResult> {
        let folder = TempDir::new()?;
        fs::write(folder.path().join("script.lua"), include_str!("wrk.lua"))?;
        fs::write(folder.path().join("paths"), self.paths.join("\n"))?;
        let mut wrk = Command::new("taskset");
        wrk.args(["--cpu-list", CLIENT_CORE, "wrk", "-t1", "-c16", "-d2s", "-s", "script.lua"]);
        let headers =
            [("User-Agent", BROWSER), ("Accept-Encoding", ENCODINGS), ("Cookie", self.cookies)];
        for (name, value) in headers.into_iter().filter(|(_, value)| !value.is_empty()) {
            wrk.arg("-H").arg(format!("{name}: {value}"));
        }
        wrk.arg(format!("http://{}", self.address)).args(["--", "paths"]).current_dir(&folder);

        let before = processor_time(self.process)?;
        let printed = String::from_utf8(wrk.output().await.context("cannot run wrk")?.stdout)?;
        let spent = processor_time(self.process)? - before;
        let totals = printed.split_once("totals ").context("wrk printed no totals")?.1;
        let totals = totals.split_whitespace().map(str::parse).collect::<Result<Vec<u32>, _>>()?;
        let &[requests, length, failed, p99] = &totals[..] else { bail!("wrk printed {printed}") };
        ensure!(failed == 0, "{failed} requests for {} failed", self.paths[0]);
        let [length, p99] = [length, p99].map(|micros| Duration::from_micros(micros.into()));
        Ok(LoadResult { per_second: rate(requests, length), p99, each: spent / requests })
    }
}

impl fmt::Display for LoadResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let micros = rounded(self.each.as_secs_f64() * 1e6);
        write!(f, "{}, {micros} µs each", per_second(self.per_second))
    }
}
