//! `cargo xtask bundle`: turns `browser/` into the files that the crates embed.
//!
//! Those files are committed, so that building Gangway needs no Node.js.

use std::fs;

use anyhow::{Context, Result, ensure};

use crate::process::{command, read, root};
use crate::tools;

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
    tools::npm_packages()?;
    for (entry, bundle) in BUNDLES {
        fs::write(root().join(bundle), build(entry)?)
            .with_context(|| format!("cannot write {bundle}"))?;
    }
    Ok(())
}

pub(crate) fn check() -> Result<()> {
    tools::npm_packages()?;
    for (entry, bundle) in BUNDLES {
        let committed = fs::read_to_string(root().join(bundle)).unwrap_or_default();
        ensure!(committed == build(entry)?, "{bundle} is out of date: run `cargo xtask bundle`");
    }
    Ok(())
}

fn build(entry: &str) -> Result<String> {
    let banner = format!("/* Generated from {entry} by `cargo xtask bundle`. */");
    let options = [entry, "--bundle", "--minify", "--format=esm", "--charset=utf8"];
    read(command(root().join("node_modules/.bin/esbuild"), &options).args([
        "--target=chrome109,firefox115,safari16",
        &format!("--banner:js={banner}"),
        &format!("--banner:css={banner}"),
    ]))
}
