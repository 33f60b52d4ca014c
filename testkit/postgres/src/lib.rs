//! A PostgreSQL server on loopback that lasts for one test, or one run of them, and a PgBouncer to
//! put in front of it.

#![cfg(unix)]

mod pgbouncer;

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
pub use pgbouncer::PgBouncer;
use tempfile::TempDir;

/// A commit reaches the operating system before it is confirmed, so it survives a crash of the
/// server. Nothing here has to survive a crash of the machine.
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
    on_path("initdb").or_else(debian_initdb)?.canonicalize().ok()?.parent().map(Path::to_owned)
}

/// Where `PATH` finds a program.
pub fn on_path(program: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH")?;
    std::env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.is_file())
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

    /// Restarts the server, so that it offers TLS with these PEM files.
    pub fn offer_tls(&mut self, certificate: &Path, key: &Path) -> Result<()> {
        let home = &self.cluster.home;
        home.write("data/server.crt", &fs::read(certificate)?)?;
        home.write("data/server.key", &fs::read(key)?)?;
        home.write("data/postgresql.auto.conf", b"ssl = on\n")?;
        self.crash()?;
        self.resume()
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
        let is_ready = becomes_ready(server, || read(&mut probe).is_ok())?;
        ensure!(is_ready, "PostgreSQL did not start: {}", self.log()?);
        Ok(())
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
    home: Home,
}

impl Cluster {
    fn create(programs: PathBuf) -> Result<Self> {
        let cluster = Self { programs, home: Home::create()? };
        let options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C"];
        read(cluster.command("initdb", &options).arg("--no-sync"))?;
        Ok(cluster)
    }

    fn log(&self) -> PathBuf {
        self.home.path("server.log")
    }

    fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = self.home.command(&self.programs.join(program));
        command.args(arguments).env("PGDATA", self.home.path("data"));
        command
    }
}

/// A temporary folder in which a server runs.
struct Home {
    folder: TempDir,
    /// PostgreSQL and PgBouncer refuse to run as root. Under root, they run with these user and
    /// group ids.
    owner: Option<(u32, u32)>,
}

impl Home {
    fn create() -> Result<Self> {
        let folder = TempDir::with_prefix("gangway-postgres-")?;
        let is_root = folder.path().metadata()?.uid() == 0;
        let owner = if is_root { Some((nobody("-u")?, nobody("-g")?)) } else { None };
        let home = Self { folder, owner };
        home.hand_over(home.folder.path())?;
        Ok(home)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file that only the server can read.
    fn write(&self, name: &str, content: &[u8]) -> Result<()> {
        let path = self.path(name);
        fs::write(&path, content)?;
        fs::set_permissions(&path, Permissions::from_mode(0o600))?;
        self.hand_over(&path)
    }

    fn hand_over(&self, path: &Path) -> Result<()> {
        let (user, group) = self.owner.unzip();
        Ok(chown(path, user, group)?)
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.stdin(Stdio::null()).current_dir(&self.folder);
        if let Some((user, group)) = self.owner {
            command.uid(user).gid(group);
        }
        command
    }
}

/// Waits up to a minute for `probe` to pass. `false` if it does not, or if `server` ends first.
fn becomes_ready(server: &mut Child, mut probe: impl FnMut() -> bool) -> Result<bool> {
    for _ in 0..600 {
        if probe() {
            return Ok(true);
        }
        if server.try_wait()?.is_some() {
            break;
        }
        sleep(Duration::from_millis(100));
    }
    Ok(false)
}

fn nobody(id_flag: &str) -> Result<u32> {
    Ok(read(Command::new("id").args([id_flag, "nobody"]))?.trim().parse()?)
}

fn read(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {output:?}");
    Ok(String::from_utf8(output.stdout)?)
}
