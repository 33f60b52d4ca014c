//! Google's Firestore emulator, on loopback, for one run of the tests.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::process::command;
use crate::tools::on_path;

const LAUNCHER: &str = "platform/cloud-firestore-emulator/cloud_firestore_emulator";
/// The launcher runs `$JAVA`. With `exec`, our child is the emulator itself, and can be stopped.
/// Java's second compiler would cost a short run more processor time than it saves.
const JAVA: &str = "exec java -XX:TieredStopAtLevel=1";

/// Stops the emulator, which keeps its data in memory, when dropped.
pub(crate) struct Emulator {
    process: Child,
    address: SocketAddr,
}

impl Emulator {
    pub(crate) fn start() -> Result<Self> {
        let launcher = launcher().context(
            "install Google's package google-cloud-cli-firestore-emulator, or run \
             `gcloud components install cloud-firestore-emulator`",
        )?;
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let port = address.port().to_string();
        let mut launch = command(launcher, &["--host", "127.0.0.1", "--port", &port]);
        let process = launch.env("JAVA", JAVA).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let mut emulator = Self { process: process.context("cannot run the emulator")?, address };
        for _ in 0..1200 {
            if TcpStream::connect(address).is_ok() {
                return Ok(emulator);
            }
            if let Some(status) = emulator.process.try_wait()? {
                bail!("the emulator, which needs Java, ended with {status}");
            }
            sleep(Duration::from_millis(100));
        }
        bail!("the emulator did not start within two minutes")
    }

    /// The value for `GANGWAY_TEST_FIRESTORE_HOST`.
    pub(crate) fn host(&self) -> String {
        self.address.to_string()
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        if let Err(error) = self.process.kill().and_then(|()| self.process.wait()) {
            eprintln!("cannot stop the Firestore emulator: {error}");
        }
    }
}

/// In the SDK that `gcloud` belongs to, or where Google's Debian package puts it.
fn launcher() -> Option<PathBuf> {
    let gcloud = on_path("gcloud").and_then(|path| path.canonicalize().ok());
    let sdk = gcloud.and_then(|path| path.ancestors().nth(2).map(PathBuf::from));
    let sdks = sdk.into_iter().chain([PathBuf::from("/usr/lib/google-cloud-sdk")]);
    sdks.map(|sdk| sdk.join(LAUNCHER)).find(|path| path.is_file())
}
