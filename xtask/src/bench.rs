//! `cargo xtask bench`: builds the release binary and the benchmarks, and runs those on that.

use anyhow::Result;

use crate::process::{self, command, root};
use crate::tools;

pub(crate) fn run(groups: &[&str]) -> Result<()> {
    let nginx = tools::nginx()?;
    tools::wrk()?;
    tools::postgres()?;
    let mut build = command(env!("CARGO"), &["build", "--locked", "--release"]);
    process::run(build.args([
        "--package=gangway",
        "--package=gangway-bench",
        "--target-dir=target",
    ]))?;

    // Ten thousand streams are more files than a shell allows by default.
    let script = r#"ulimit -n "$(ulimit -H -n)" && exec "$@""#;
    let mut bench = command("sh", &["-c", script, "sh"]);
    bench.arg(root().join("target/release/bench")).arg("--nginx").arg(nginx);
    process::run(bench.args(groups))
}
