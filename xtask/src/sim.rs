//! `cargo xtask sim` runs the simulator. `cargo xtask sabotage` shows that it can fail, by breaking
//! one safeguard after another in a scratch copy of the source.

mod safeguards;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use self::safeguards::{SAFEGUARDS, Safeguard};
use crate::process::{self, command, root};

/// A broken safeguard that this many runs do not catch counts as missed.
const MAX_RUNS: &str = "500";

pub(crate) fn run(options: &[&str]) -> Result<()> {
    process::run(&mut simulator(root(), options)?)
}

pub(crate) fn sabotage() -> Result<()> {
    let scratch = root().join("target/sabotage");
    let (mut missed, mut most_runs) = (0, 1);
    for safeguard in SAFEGUARDS {
        copy_source(&scratch)?;
        break_in(&scratch, safeguard)?;
        let output = simulator(&scratch, &["--runs", MAX_RUNS])?.output()?;
        let report = String::from_utf8_lossy(&output.stdout);
        let runs = report.lines().filter(|line| line.starts_with("seed ")).count();
        match report.split_once("Broken: ") {
            Some((_, verdict)) => {
                let verdict = verdict.lines().take(2).collect::<Vec<_>>().join("\n  ");
                most_runs = most_runs.max(runs);
                println!("{}: caught in run {runs}\n  {verdict}", safeguard.name);
            }
            None => {
                missed += 1;
                println!("{}: MISSED in {runs} runs", safeguard.name);
            }
        }
    }
    ensure!(missed == 0, "the simulator missed {missed} of the broken safeguards");
    process::read(&mut simulator(root(), &["--runs", &most_runs.to_string()])?)
        .context("the same runs fail with nothing broken")?;
    println!("With nothing broken, the same {most_runs} runs pass.");
    Ok(())
}

/// Builds the simulator of the checkout at `source`.
fn simulator(source: &Path, options: &[&str]) -> Result<Command> {
    let mut build = command(env!("CARGO"), &["build", "--locked", "--profile=sim"]);
    process::run(build.args(["--package=gangway-sim", "--target-dir=target"]).current_dir(source))?;
    Ok(command(source.join("target/sim/sim"), options))
}

/// Leaves alone the files that are there already, so that only what differs is compiled again.
fn copy_source(scratch: &Path) -> Result<()> {
    let list = ["ls-files", "--cached", "--others", "--exclude-standard"];
    for file in process::read(&mut command("git", &list))?.lines() {
        let (from, to) = (root().join(file), scratch.join(file));
        if from.is_file() && fs::read(&from).ok() != fs::read(&to).ok() {
            fs::create_dir_all(to.parent().context("a file is in a folder")?)?;
            fs::write(to, fs::read(from)?)?;
        }
    }
    Ok(())
}

fn break_in(scratch: &Path, safeguard: &Safeguard) -> Result<()> {
    for (file, intact, broken) in safeguard.edits {
        let (path, name) = (scratch.join(file), safeguard.name);
        let source = fs::read_to_string(&path)?;
        ensure!(source.matches(intact).count() == 1, "{name}: {file} must hold `{intact}` once");
        fs::write(path, source.replace(intact, broken))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_safeguard_is_still_where_the_sabotage_looks_for_it() {
        for (file, intact, _) in SAFEGUARDS.iter().flat_map(|it| it.edits) {
            let source = fs::read_to_string(root().join(file)).unwrap();
            assert_eq!(source.matches(intact).count(), 1, "`{intact}` in {file}");
        }
    }
}
