//! The repository's chores, run as `cargo xtask <task>`.

mod postgres;
mod process;
mod test;
mod tools;

use std::process::ExitCode;

use anyhow::anyhow;

const USAGE: &str = "usage:
  cargo xtask test              run every check and test, installing what they need";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["test"] => test::run(),
        _ => Err(anyhow!(USAGE)),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}
