//! A PostgreSQL server on loopback that lasts for one test run.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, bail};
use tempfile::TempDir;

use crate::process::{command, is_root, read};

const SETTINGS: [&str; 6] = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    // Tests run side by side, each with a database and a pool of its own.
    "max_connections=500",
    "fsync=off",
    "synchronous_commit=off",
    "full_page_writes=off",
];

/// Stops the server and deletes its data when dropped.
pub(crate) struct Postgres {
    cluster: Cluster,
    server: Child,
    port: String,
}

impl Postgres {
    pub(crate) fn start(programs: PathBuf) -> Result<Self> {
        let cluster = Cluster::create(programs)?;
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
        let log = cluster.folder.path().join("server.log");
        // `pg_ctl start` would detach the server, and Ctrl-C would then leave it running.
        let server = cluster
            .command("postgres", &["-p", &port])
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
            .stderr(File::create(&log)?)
            .spawn()?;
        let mut postgres = Self { cluster, server, port };
        postgres.wait_until_ready(&log)?;
        Ok(postgres)
    }

    pub(crate) fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    fn wait_until_ready(&mut self, log: &Path) -> Result<()> {
        let mut probe = self.cluster.command("pg_isready", &["--dbname", &self.url()]);
        for _ in 0..600 {
            if read(&mut probe).is_ok() {
                return Ok(());
            }
            if self.server.try_wait()?.is_some() {
                break;
            }
            sleep(Duration::from_millis(100));
        }
        bail!("PostgreSQL did not start: {}", fs::read_to_string(log)?)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let stopped = read(&mut self.cluster.command("pg_ctl", &["stop", "--mode=immediate"]));
        if let Err(error) = stopped.and_then(|_| Ok(self.server.wait()?)) {
            eprintln!("cannot stop PostgreSQL: {error:#}");
        }
    }
}

/// A data folder, and the way to run PostgreSQL's programs on it.
struct Cluster {
    programs: PathBuf,
    folder: TempDir,
    /// PostgreSQL refuses to run as root, so root lends it these user and group ids.
    owner: Option<(u32, u32)>,
}

impl Cluster {
    fn create(programs: PathBuf) -> Result<Self> {
        let folder = TempDir::with_prefix("gangway-postgres-")?;
        let owner = if is_root()? { Some((nobody("-u")?, nobody("-g")?)) } else { None };
        if let Some((user, group)) = owner {
            std::os::unix::fs::chown(&folder, Some(user), Some(group))?;
        }
        let cluster = Self { programs, folder, owner };
        let options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C"];
        read(cluster.command("initdb", &options).arg("--no-sync"))?;
        Ok(cluster)
    }

    fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = command(self.programs.join(program), arguments);
        command.current_dir(&self.folder).env("PGDATA", self.folder.path().join("data"));
        if let Some((user, group)) = self.owner {
            command.uid(user).gid(group);
        }
        command
    }
}

fn nobody(id_flag: &str) -> Result<u32> {
    Ok(read(&mut command("id", &[id_flag, "nobody"]))?.trim().parse()?)
}
