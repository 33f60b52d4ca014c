//! `cargo xtask bundle`: generates the API's TypeScript types from the OpenAPI snapshot, and turns
//! `browser/` into the files that the crates embed.
//!
//! Those files are committed, so that building Gangway needs no Node.js.

use std::fs;

use anyhow::{Context, Result, ensure};

use crate::process::{command, read, root, run};
use crate::tools;

const SNAPSHOT: &str = "crates/gangway/tests/snapshots/openapi.json";
const API_TYPES: &str = "browser/openapi/types.ts";

/// Each entry point, and the file that it becomes.
const BUNDLES: [(&str, &str); 7] = [
    ("browser/src/passkeys.ts", "crates/accounts/assets/passkeys.js"),
    ("browser/src/funnel.ts", "crates/join/assets/funnel.js"),
    ("browser/styles/funnel.css", "crates/join/assets/funnel.css"),
    ("browser/src/market.ts", "crates/market/assets/market.js"),
    ("browser/styles/market.css", "crates/market/assets/market.css"),
    ("browser/src/demo-pay.ts", "crates/demo/assets/pay.js"),
    ("browser/src/reload.ts", "crates/scaffold/assets/reload.js"),
];

pub(crate) fn write() -> Result<()> {
    for (path, text) in generated_files()? {
        fs::write(root().join(path), text).with_context(|| format!("cannot write {path}"))?;
    }
    Ok(())
}

pub(crate) fn check() -> Result<()> {
    for (path, text) in generated_files()? {
        let committed = fs::read_to_string(root().join(path)).unwrap_or_default();
        ensure!(committed == text, "{path} is out of date: run `cargo xtask bundle`");
    }
    Ok(())
}

/// `cargo xtask openapi`: has the snapshot's test rewrite it, and then generates the types again.
pub(crate) fn update_snapshot() -> Result<()> {
    let test = ["test", "--workspace", "--test", "gangway", "--", "openapi::"];
    run(command(env!("CARGO"), &test).env("GANGWAY_UPDATE_SNAPSHOT", "1"))?;
    write()
}

/// Each generated file's path, and what it should contain.
fn generated_files() -> Result<Vec<(&'static str, String)>> {
    tools::npm_packages()?;
    let types = read(&mut command("node", &["browser/openapi/generate.js", SNAPSHOT]))?;
    let mut files = vec![(API_TYPES, format!("{}\n\n{types}", banner(SNAPSHOT)))];
    for (entry, bundle) in BUNDLES {
        files.push((bundle, build(entry)?));
    }
    Ok(files)
}

fn banner(source: &str) -> String {
    format!("/* Generated from {source} by `cargo xtask bundle`. */")
}

fn build(entry: &str) -> Result<String> {
    let banner = banner(entry);
    let options = [entry, "--bundle", "--minify", "--format=esm", "--charset=utf8"];
    read(command(root().join("node_modules/.bin/esbuild"), &options).args([
        "--target=chrome109,firefox115,safari16",
        &format!("--banner:js={banner}"),
        &format!("--banner:css={banner}"),
    ]))
}
