//! `cargo xtask fuzz`: builds the instrumented driver, and runs one target under libFuzzer.

use std::fs;
use std::num::NonZeroU32;

use anyhow::{Context, Result, ensure};

use crate::process::{self, command, root};

/// Longer than the longest path and query, and than the largest Morphit payload.
const MAX_INPUT_BYTES: u32 = 20_000;
/// One input that takes this long counts as a failure.
const MAX_INPUT_SECONDS: u32 = 10;

pub(crate) fn run(target: &str, seconds: &str) -> Result<()> {
    let seconds: NonZeroU32 = seconds.parse().context("--seconds takes a number above zero")?;
    let is_name = !target.is_empty() && target.bytes().all(|byte| byte.is_ascii_lowercase());
    ensure!(is_name, "`{target}` is no target's name: see docs/judge/reliability.md");

    let mut build = command(env!("CARGO"), &["build", "--workspace", "--example", "fuzz"]);
    build.args(["--features", "gangway-fuzz/libfuzzer", "--target-dir", "target"]);
    process::run(build.env("RUSTC_WORKSPACE_WRAPPER", root().join("fuzz/instrument.sh")))?;

    let folder = root().join("target/fuzz").join(target);
    fs::create_dir_all(folder.join("corpus"))?;
    let mut fuzzer = command(root().join("target/debug/examples/fuzz"), &["corpus"]);
    fuzzer.current_dir(&folder).env("GANGWAY_FUZZ_TARGET", target).args([
        format!("-max_total_time={seconds}"),
        format!("-max_len={MAX_INPUT_BYTES}"),
        format!("-timeout={MAX_INPUT_SECONDS}"),
    ]);
    process::run(&mut fuzzer).with_context(|| {
        format!("the run failed; any input that caused it is in {}", folder.display())
    })
}
