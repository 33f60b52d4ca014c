//! `cargo xtask bench`: builds the release binary and the benchmarks, and runs those on that.
//! With `--binary`, it builds only the benchmarks, and without optimisation.

use anyhow::Result;

use crate::process::{self, command, root};
use crate::tools;

pub(crate) fn run(arguments: &[&str]) -> Result<()> {
    let nginx = tools::nginx()?;
    tools::wrk()?;
    tools::postgres()?;
    let has_binary = arguments.iter().any(|it| it.starts_with("--binary"));
    let (profile, choice): (_, &[_]) = if has_binary {
        ("debug", &["--workspace", "--bin=bench"])
    } else {
        ("release", &["--release", "--package=gangway", "--package=gangway-bench"])
    };
    let mut build = command(env!("CARGO"), &["build", "--locked", "--target-dir=target"]);
    process::run(build.args(choice))?;

    // Ten thousand streams are more files than a shell allows by default.
    let script = r#"ulimit -n "$(ulimit -H -n)" && exec "$@""#;
    let mut bench = command("sh", &["-c", script, "sh"]);
    bench.arg(root().join("target").join(profile).join("bench")).arg("--nginx").arg(nginx);
    process::run(bench.args(arguments))
}
