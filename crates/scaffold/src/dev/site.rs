//! The project's own process, on a port that only the proxy knows.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context as _, Result};
use gangway_kernel::project::{DEV_ENV_FILE, Index, Piece};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::{Child, Command};
use tokio::task::JoinHandle;

use super::{Failure, Problem, echo_stderr};

const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// Killed when dropped.
pub(super) struct SiteProcess {
    pub(super) address: SocketAddr,
    root: PathBuf,
    process: Child,
    stderr: JoinHandle<String>,
}

impl SiteProcess {
    /// Runs `serve`, until it listens or has ended.
    pub(super) async fn start(
        root: &Path,
        program: &Path,
        origin: &str,
        stand_ins: Vec<(&str, String)>,
    ) -> Result<Result<Self, Failure>> {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?.local_addr()?;
        let mut process = Command::new(program)
            .args(["serve", "--env-file", DEV_ENV_FILE])
            .envs(stand_ins)
            .env("HOST", address.ip().to_string())
            .env("PORT", address.port().to_string())
            .env("PUBLIC_ORIGIN", origin)
            .env("TRUST_PROXY_HEADERS", "true")
            .current_dir(root)
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("cannot run {}", program.display()))?;
        let stderr = tokio::spawn(echo_stderr(process.stderr.take()));
        let mut site = Self { address, root: root.to_owned(), process, stderr };
        let listening = async {
            while TcpStream::connect(address).await.is_err() {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        };
        tokio::select! {
            () = listening => Ok(Ok(site)),
            failure = site.ended() => Ok(Err(failure?)),
        }
    }

    /// Waits for it to end by itself.
    pub(super) async fn ended(&mut self) -> Result<Failure> {
        let status = self.process.wait().await?;
        let mut text = format!("{}\n\nIt ended with {status}.", (&mut self.stderr).await?);
        if text.contains("was edited after it was applied") {
            text += " Undo the edit and add a migration, or delete env/dev.db and save again.";
        }
        Ok(Failure {
            heading: "The site has stopped",
            problems: vec![Problem { place: self.migration_in(&text), text }],
        })
    }

    /// The file of the project's migration that `message` names by its number.
    fn migration_in(&self, message: &str) -> Option<String> {
        let names = Index::new(&self.root, Piece::Migration).pieces().ok()?;
        let is_named = |number| message.contains(&format!("migration {number} of `site`"));
        let (name, _) = names.iter().zip(1..).find(|(_, number)| is_named(*number))?;
        Some(Piece::Migration.file(name))
    }

    /// Kills the process. The kernel is safe against that, and the next start needs the database.
    pub(super) async fn stop(mut self) -> Result<()> {
        Ok(self.process.kill().await?)
    }
}
