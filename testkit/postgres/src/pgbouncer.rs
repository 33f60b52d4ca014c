//! PgBouncer with its own defaults, session mode among them.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Child;

use anyhow::{Result, ensure};

use crate::{Home, Postgres, becomes_ready, on_path};

/// Stops the pooler when dropped.
pub struct PgBouncer {
    process: Child,
    port: u16,
    _home: Home,
}

impl PgBouncer {
    /// Its executable, if it is installed. Debian leaves `/usr/sbin` off a user's `PATH`.
    pub fn program() -> Option<PathBuf> {
        let debian = || Some(PathBuf::from("/usr/sbin/pgbouncer")).filter(|path| path.is_file());
        on_path("pgbouncer").or_else(debian)
    }

    /// Starts it in front of `postgres`. Only addresses and a password are configured.
    pub fn start(program: &Path, postgres: &Postgres, port: u16) -> Result<Self> {
        let home = Home::create()?;
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_file = users.txt\n",
            postgres.port
        );
        home.write("pgbouncer.ini", settings.as_bytes())?;
        home.write("users.txt", b"\"postgres\" \"password\"\n")?;
        let log = home.path("pgbouncer.log");
        let mut command = home.command(program);
        let process = command.arg("pgbouncer.ini").stderr(File::create(&log)?).spawn()?;
        let mut pooler = Self { process, port, _home: home };
        let listens = || TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok();
        let is_ready = becomes_ready(&mut pooler.process, listens)?;
        ensure!(is_ready, "PgBouncer did not start: {}", fs::read_to_string(log)?);
        Ok(pooler)
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres:password@127.0.0.1:{}/postgres", self.port)
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        if let Err(error) = self.process.kill().and_then(|()| self.process.wait()) {
            eprintln!("cannot stop PgBouncer: {error}");
        }
    }
}
