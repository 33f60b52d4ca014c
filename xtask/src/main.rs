//! The repository's chores, run as `cargo xtask <task>`.

mod bench;
mod bundle;
mod dist;
mod firestore;
mod fuzz;
mod process;
mod sim;
mod test;
mod tools;

use std::process::ExitCode;

use anyhow::anyhow;

const USAGE: &str = "usage:
  cargo xtask test              run every check and test, installing what they need
  cargo xtask dist              make a tarball and a .deb in target/dist
  cargo xtask bench [GROUP...]  measure a release build beside its baselines; --help has the groups
  cargo xtask sim [--seed N] [--runs N]
                                simulate the money path through faults; --help has more
  cargo xtask sabotage          break ten safeguards in a scratch copy, for the simulator to catch
  cargo xtask fuzz TARGET [--seconds N]
                                fuzz a parser, for ten minutes unless told otherwise
  cargo xtask bundle [--check]  rebuild the browser's bundles and API types, or check them for drift
  cargo xtask openapi           update the OpenAPI snapshot after a change to the API, then bundle";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["test"] => test::run(),
        ["dist"] => dist::write(),
        ["bench", ref groups @ ..] => bench::run(groups),
        ["fuzz", target] => fuzz::run(target, "600"),
        ["fuzz", target, "--seconds", seconds] => fuzz::run(target, seconds),
        ["sim", ref options @ ..] => sim::run(options),
        ["sabotage"] => sim::sabotage(),
        ["openapi"] => bundle::update_snapshot(),
        ["bundle"] => bundle::write(),
        ["bundle", "--check"] => bundle::check(),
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
