//! Runs the binary with an empty environment, and keeps what it prints.

use std::fs;
use std::process::ExitStatus;

use tempfile::NamedTempFile;
use tokio::process::{Child, Command};

use super::eventually;

pub(crate) fn gangway(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gangway"));
    command.args(arguments).env_clear().envs(gangway_testkit::OFFLINE).kill_on_drop(true);
    command
}

/// Runs a command to its end. Gives what it printed, and after a failure its complaint too.
pub(crate) async fn outcome(command: &mut Command) -> Result<String, String> {
    let output = command.output().await.unwrap();
    let [printed, complaint] =
        [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    if output.status.success() { Ok(printed) } else { Err(printed + &complaint) }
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

    /// Spawns a `serve`, and waits until it has passed the gate.
    pub(crate) async fn listening(command: &mut Command) -> Self {
        let mut process = Self::spawn(command);
        process.printed("Listening").await;
        process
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
        self.signal("TERM").await;
        self.exit().await
    }

    pub(crate) async fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.id());
        outcome(Command::new("sh").args(["-c", &kill])).await.unwrap();
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id().unwrap()
    }

    /// Waits for `serve` to fail, and returns the one record that it left.
    pub(crate) async fn fatal_record(&mut self) -> String {
        let record = self.only_error_line().await;
        assert!(record.contains(" FATAL "), "{record}");
        record
    }

    /// Waits for another command to fail, and returns its plain message.
    pub(crate) async fn refusal(&mut self) -> String {
        let message = self.only_error_line().await;
        assert!(message.starts_with("error: ") && !message.contains("code="), "{message}");
        message
    }

    pub(crate) async fn only_error_line(&mut self) -> String {
        assert_eq!(self.exit().await.code(), Some(1));
        assert!(!self.stdout().contains("Listening"));
        let stderr = self.stderr();
        assert_eq!(stderr.lines().count(), 1, "{stderr}");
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
