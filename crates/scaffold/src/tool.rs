//! Running Cargo, git and rustfmt. Their standard error goes straight to the terminal.

use std::path::Path;
use std::process::Stdio;

use anyhow::{Context as _, Result, ensure};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

pub(crate) fn cargo(folder: &Path, arguments: &[&str]) -> Command {
    command("cargo", folder, arguments)
}

pub(crate) fn git(folder: &Path, arguments: &[&str]) -> Command {
    command("git", folder, arguments)
}

fn command(program: &str, folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder).kill_on_drop(true);
    command
}

pub(crate) async fn run(command: &mut Command) -> Result<()> {
    finish(command.stdout(Stdio::inherit())).await.map(drop)
}

/// Returns its standard output, without the final line break.
pub(crate) async fn read(command: &mut Command) -> Result<String> {
    let printed = finish(command.stdout(Stdio::piped())).await?;
    Ok(String::from_utf8_lossy(&printed).trim_end().to_owned())
}

/// `code` in the style of the project in `folder`, or as it is if rustfmt is not installed.
pub(crate) async fn formatted(folder: &Path, code: String) -> String {
    let mut rustfmt = command("rustfmt", folder, &["--edition", "2024"]);
    let formatted = async {
        let mut child = rustfmt.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().ok()?;
        child.stdin.take()?.write_all(code.as_bytes()).await.ok()?;
        let output = child.wait_with_output().await.ok().filter(|it| it.status.success())?;
        String::from_utf8(output.stdout).ok()
    };
    formatted.await.unwrap_or(code)
}

async fn finish(command: &mut Command) -> Result<Vec<u8>> {
    let program = command.as_std().get_program().display().to_string();
    let verb = command.as_std().get_args().next().unwrap_or_default().display().to_string();
    let child = command.spawn().with_context(|| format!("cannot run {program}"))?;
    let output = child.wait_with_output().await?;
    ensure!(output.status.success(), "`{program} {verb}` failed");
    Ok(output.stdout)
}
