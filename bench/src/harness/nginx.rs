//! nginx with one worker, set up for speed, giving one reply to every request.

use std::fs;
use std::net::SocketAddr;

use anyhow::Result;
use reqwest::header::HeaderMap;
use tempfile::TempDir;
use tokio::process::Child;

use super::{free_address, on_server_core, wait_for_listener};
use crate::options::options;

/// nginx writes these itself.
const ITS_OWN: [&str; 4] = ["content-length", "content-type", "date", "etag"];

pub(crate) struct Nginx {
    pub(crate) address: SocketAddr,
    pub(crate) id: u32,
    _process: Child,
    _folder: TempDir,
}

impl Nginx {
    /// Serves `body` from a file, at `path`, with the same `headers` as Gangway sent.
    pub(crate) async fn start(path: &str, headers: &HeaderMap, body: &[u8]) -> Result<Self> {
        let (folder, address) = (TempDir::new()?, free_address()?);
        let mut added = String::new();
        for (name, value) in headers.iter().filter(|(name, _)| !ITS_OWN.contains(&name.as_str())) {
            added += &format!("add_header {name} {:?};\n", value.to_str()?);
        }
        let spools = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let spools = spools.map(|it| format!("{it}_temp_path spool;")).concat();
        let config = format!(
            "daemon off; master_process off; pid pid; events {{}}
             http {{
                 access_log off; open_file_cache max=10; keepalive_requests 1000000000; {spools}
                 # Sending a small file from the kernel would take a second system call.
                 sendfile {sendfile}; tcp_nopush on;
                 server {{ listen {address}; location = {path} {{ alias body; {added} }} }}
             }}",
            sendfile = if body.len() > 16_000 { "on" } else { "off" },
        );
        fs::write(folder.path().join("nginx.conf"), config)?;
        fs::write(folder.path().join("body"), body)?;

        let mut command = on_server_core(&options().nginx);
        command.arg("-p").arg(folder.path());
        let mut process =
            command.args(["-c", "nginx.conf", "-e", "stderr"]).kill_on_drop(true).spawn()?;
        let id = wait_for_listener("nginx", &mut process, address).await?;
        Ok(Self { address, id, _process: process, _folder: folder })
    }
}
