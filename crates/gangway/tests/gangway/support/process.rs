//! Runs the binary with an empty environment, and keeps what it prints.

use std::fs;
use std::process::ExitStatus;

use tempfile::NamedTempFile;
use tokio::process::{Child, Command};

use super::eventually;

pub(crate) fn gangway(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gangway"));
    command.args(arguments).env_clear().kill_on_drop(true);
    command
}

/// Dropping it kills the process, and shows its output if the test is failing.
pub(crate) struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub(crate) fn spawn(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Self { child: command.spawn().unwrap(), stdout, stderr }
    }

    pub(crate) fn stdout(&self) -> String {
        fs::read_to_string(&self.stdout).unwrap()
    }

    pub(crate) fn stderr(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    /// Waits for a whole line that holds `label`, and returns the rest of it.
    pub(crate) async fn printed(&mut self, label: &str) -> String {
        eventually(label, async || {
            assert_eq!(self.child.try_wait().unwrap(), None, "it ended before printing {label}");
            let stdout = self.stdout();
            Some(stdout.split_once(label)?.1.split_once('\n')?.0.trim().to_owned())
        })
        .await
    }

    /// SIGKILL.
    pub(crate) async fn kill(&mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None, "it had ended by itself");
        self.child.kill().await.unwrap();
    }

    /// SIGTERM.
    pub(crate) async fn terminate(&mut self) -> ExitStatus {
        let kill = format!("kill -TERM {}", self.child.id().unwrap());
        assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
        self.exit().await
    }

    /// Waits for it to fail, and returns the one record that it left.
    pub(crate) async fn fatal_record(&mut self) -> String {
        assert_eq!(self.exit().await.code(), Some(1));
        assert!(!self.stdout().contains("Listening"));
        let stderr = self.stderr();
        assert!(stderr.lines().count() == 1 && stderr.contains(" FATAL "), "{stderr}");
        stderr.trim_end().to_owned()
    }

    pub(crate) async fn exit(&mut self) -> ExitStatus {
        eventually("the process end", async || self.child.try_wait().unwrap()).await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- stdout\n{}--- stderr\n{}", self.stdout(), self.stderr());
        }
    }
}
