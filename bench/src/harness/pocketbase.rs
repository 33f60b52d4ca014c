//! PocketBase on loopback, with its default settings but for the request log.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use gangway_test_postgres::on_path;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::store::folder_on_disk;
use super::{free_address, on_server_core, wait_for_listener};
use crate::options::options;

pub(crate) struct PocketBase {
    pub(crate) version: String,
    pub(crate) address: SocketAddr,
    pub(crate) id: u32,
    pub(crate) superuser_token: String,
    /// One for each of the first users.
    pub(crate) tokens: Vec<String>,
    _process: Child,
    _folder: TempDir,
}

impl PocketBase {
    /// `None` if it is not installed.
    pub(crate) fn program() -> Option<PathBuf> {
        options().pocketbase.clone().or_else(|| on_path("pocketbase"))
    }

    pub(crate) async fn start(program: &Path, users: u32, sessions: u32) -> Result<Self> {
        let (folder, address) = (folder_on_disk()?, free_address()?);
        let [data, seed] = ["data", "seed"].map(|name| folder.path().join(name));
        fs::create_dir(&seed)?;
        fs::write(seed.join("2000000000_seed.js"), include_str!("pocketbase.js"))?;
        let mut migrate = Command::new(program);
        migrate.args(["migrate", "up", "--dev=false", "--dir"]).arg(&data);
        migrate.arg("--migrationsDir").arg(seed);
        migrate.env("USERS", users.to_string()).env("SESSIONS", sessions.to_string());
        let printed = printed_by(&mut migrate).await?;
        let tokens = printed.split_whitespace().filter_map(|word| word.strip_prefix("token="));
        let mut tokens = Vec::from_iter(tokens.map(str::to_owned));
        ensure!(tokens.len() == 1 + sessions as usize, "PocketBase made no users: {printed}");
        let version = printed_by(Command::new(program).arg("--version")).await?;
        let version = version.split_whitespace().last().context("no version")?.to_owned();

        // It would turn its dev mode on, which logs each query, if it lay in a temporary folder.
        let mut serve = on_server_core(program);
        serve.args(["serve", "--dev=false", "--http", &address.to_string(), "--dir"]).arg(data);
        let mut process = serve.stdout(Stdio::null()).kill_on_drop(true).spawn()?;
        let id = wait_for_listener("PocketBase", &mut process, address).await?;
        let superuser_token = tokens.remove(0);
        Ok(Self {
            version,
            address,
            id,
            superuser_token,
            tokens,
            _process: process,
            _folder: folder,
        })
    }

    /// The path of a user's own record.
    pub(crate) fn record(user: usize) -> String {
        format!("/api/collections/users/records/user{user:011}")
    }
}

async fn printed_by(command: &mut Command) -> Result<String> {
    let output = command.output().await.context("cannot run PocketBase")?;
    let printed = String::from_utf8([output.stdout, output.stderr].concat())?;
    ensure!(output.status.success(), "PocketBase failed: {printed}");
    Ok(printed)
}
