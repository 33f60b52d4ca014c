//! A PostgreSQL server on loopback that lasts for one test, or one run of them.

#![cfg(unix)]

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

/// A commit reaches the operating system before it is confirmed, so it outlives a crash of the
/// server. Nothing here need outlive one of the machine.
const SETTINGS: [&str; 5] = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    // Tests run side by side, each with a database and a pool of its own.
    "max_connections=500",
    "fsync=off",
    "full_page_writes=off",
];

/// The folder that holds the server's programs, if they are installed.
pub fn programs() -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&path).map(|it| it.join("initdb")).find(|it| it.is_file());
    on_path.or_else(debian_initdb)?.canonicalize().ok()?.parent().map(Path::to_owned)
}

/// Debian keeps the server's programs off `PATH`, in one folder per version.
fn debian_initdb() -> Option<PathBuf> {
    let versions = fs::read_dir("/usr/lib/postgresql").ok()?.flatten();
    versions.map(|version| version.path().join("bin/initdb")).filter(|path| path.is_file()).max()
}

/// Stops the server and deletes its data when dropped.
pub struct Postgres {
    cluster: Cluster,
    server: Option<Child>,
    port: u16,
}

impl Postgres {
    pub fn start(programs: PathBuf, port: u16) -> Result<Self> {
        let mut postgres = Self { cluster: Cluster::create(programs)?, server: None, port };
        postgres.resume()?;
        Ok(postgres)
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    /// What the server has logged since it last started.
    pub fn log(&self) -> Result<String> {
        Ok(fs::read_to_string(self.cluster.log())?)
    }

    /// Ends every connection at once and writes no checkpoint, so the next start is a recovery.
    pub fn crash(&mut self) -> Result<()> {
        let Some(mut server) = self.server.take() else { return Ok(()) };
        read(&mut self.cluster.command("pg_ctl", &["stop", "--mode=immediate"]))?;
        Ok(server.wait().map(drop)?)
    }

    /// Starts the server on the data that it has, and waits until it takes connections.
    pub fn resume(&mut self) -> Result<()> {
        let mut probe = self.cluster.command("pg_isready", &["--dbname", &self.url()]);
        // `pg_ctl start` would detach the server, and Ctrl-C would then leave it running.
        let mut command = self.cluster.command("postgres", &["-p", &self.port.to_string()]);
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        let server = self.server.insert(command.stderr(File::create(self.cluster.log())?).spawn()?);
        for _ in 0..600 {
            if read(&mut probe).is_ok() {
                return Ok(());
            }
            if server.try_wait()?.is_some() {
                break;
            }
            sleep(Duration::from_millis(100));
        }
        bail!("PostgreSQL did not start: {}", self.log()?)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if let Err(error) = self.crash() {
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
        let is_root = folder.path().metadata()?.uid() == 0;
        let owner = if is_root { Some((nobody("-u")?, nobody("-g")?)) } else { None };
        if let Some((user, group)) = owner {
            std::os::unix::fs::chown(&folder, Some(user), Some(group))?;
        }
        let cluster = Self { programs, folder, owner };
        let options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C"];
        read(cluster.command("initdb", &options).arg("--no-sync"))?;
        Ok(cluster)
    }

    fn log(&self) -> PathBuf {
        self.folder.path().join("server.log")
    }

    fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.args(arguments).stdin(Stdio::null());
        command.current_dir(&self.folder).env("PGDATA", self.folder.path().join("data"));
        if let Some((user, group)) = self.owner {
            command.uid(user).gid(group);
        }
        command
    }
}

fn nobody(id_flag: &str) -> Result<u32> {
    Ok(read(Command::new("id").args([id_flag, "nobody"]))?.trim().parse()?)
}

fn read(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {output:?}");
    Ok(String::from_utf8(output.stdout)?)
}
