//! A release build of `gangway serve` on SQLite, watched from outside through `/proc`.

use std::net::SocketAddr;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use gangway_core::db::{Access, Database, DatabaseUrl};
use gangway_core::sql;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

/// The unit of `/proc`'s CPU times, on every architecture.
const TICK: Duration = Duration::from_millis(10);

pub(crate) struct Service {
    /// Market's file, opened as a command would.
    pub db: Database,
    pub address: SocketAddr,
    process: Child,
    settings: Vec<(&'static str, String)>,
    _folder: TempDir,
}

impl Service {
    pub(crate) async fn start(node_url: String) -> Result<Self> {
        let folder = TempDir::new()?;
        let url = format!("sqlite://{}", folder.path().join("bench.db").display());
        let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let settings = vec![
            ("APPS", "market".to_owned()),
            ("DATABASE_URL", url.clone()),
            ("PORT", address.port().to_string()),
            ("PUBLIC_ORIGIN", format!("http://{address}")),
            ("BLURT_RPC_NODES", node_url),
            ("RPC_MAX_REQUESTS_PER_SEC", "0".to_owned()),
            ("HEAD_POLL_INTERVAL_MS", "20".to_owned()),
            ("RATE_LIMITS", "off".to_owned()),
            ("ACCESS_LOG", "off".to_owned()),
            ("MARKET_START_BLOCK", "1".to_owned()),
            ("MARKET_PROBE_INSTANCES", "false".to_owned()),
        ];
        let mut process = gangway(&["serve"], &settings).stdout(Stdio::piped()).spawn()?;
        let mut log = BufReader::new(process.stdout.take().context("no output")?).lines();
        while !log.next_line().await?.context("it did not start")?.contains("Listening") {}
        tokio::spawn(async move { while let Ok(Some(_)) = log.next_line().await {} });

        let url: DatabaseUrl = url.parse().map_err(anyhow::Error::msg)?;
        let db =
            Database::open(&url.file_for("market").context("no file")?, Access::Guest, &[]).await?;
        Ok(Self { db, address, process, settings, _folder: folder })
    }

    pub(crate) async fn reaches(&self, block: u32) -> Result<()> {
        let reached = async {
            while self.db.read().await?.one::<u32>(sql!("SELECT block FROM market_cursor")).await?
                < block
            {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            Ok(())
        };
        tokio::time::timeout(Duration::from_mins(2), reached).await.context("indexing stalled")?
    }

    pub(crate) async fn rebuild(&self) -> Result<()> {
        let status = gangway(&["market", "rebuild"], &self.settings).stdout(Stdio::null()).status();
        ensure!(status.await?.success(), "the rebuild failed");
        Ok(())
    }

    /// User and system time, of all its threads.
    pub(crate) fn cpu(&self) -> Result<Duration> {
        let stat = self.proc("stat")?;
        let ticks = stat.split(' ').skip(13).take(2).map(str::parse::<u32>);
        Ok(TICK * ticks.sum::<Result<u32, _>>()?)
    }

    /// One of the sizes in `/proc`'s `status`.
    pub(crate) fn megabytes(&self, label: &str) -> Result<f64> {
        let status = self.proc("status")?;
        let kibibytes = status.split_whitespace().skip_while(|word| *word != label).nth(1);
        Ok(kibibytes.context("no such size")?.parse::<f64>()? * 1_024.0 / 1e6)
    }

    fn proc(&self, file: &str) -> Result<String> {
        let path = format!("/proc/{}/{file}", self.process.id().context("it has ended")?);
        std::fs::read_to_string(path).context("this benchmark needs Linux")
    }
}

fn gangway(arguments: &[&str], settings: &[(&str, String)]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gangway"));
    command.args(arguments).env_clear().envs(settings.to_vec()).kill_on_drop(true);
    command
}
