//! No real secret is in the repository, and no name of the server's is in what browsers are sent.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use gangway_devnet::key;
use gangway_graphene::{PrivateKey, Role};
use tokio::process::Command;

use crate::support::{gangway, outcome};

pub(crate) const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// How the keys of Stripe, Plunk, AWS, Google, GitHub, GitLab and npm start.
const PREFIXES: [&str; 9] =
    ["sk_", "rk_", "whsec_", "AKIA", "AIza", "ghp_", "github_pat_", "glpat", "npm_"];
/// A real key is no shorter than this, and those of the stand-ins are.
const LEAST_LENGTH: usize = 20;

/// Each file that git holds, or would if it were added, with its text.
pub(crate) async fn files() -> Vec<(String, String)> {
    let list = ["ls-files", "--cached", "--others", "--exclude-standard"];
    let names = outcome(Command::new("git").args(list).current_dir(ROOT)).await.unwrap();
    let read = |name: &str| {
        let bytes = fs::read(Path::new(ROOT).join(name)).ok()?;
        Some((name.to_owned(), String::from_utf8_lossy(&bytes).into_owned()))
    };
    names.lines().filter_map(read).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_')
}

fn secret_in(text: &str) -> Option<&'static str> {
    // A wallet's master password is a `P` before a WIF.
    let is_wif =
        |word: &str| word.len() > 50 && word.trim_start_matches('P').parse::<PrivateKey>().is_ok();
    let is_providers = |word: &str| {
        word.len() >= LEAST_LENGTH
            && PREFIXES.iter().any(|prefix| word.starts_with(prefix))
            && word.contains(|it: char| it.is_ascii_digit())
    };
    let has_pem = text.split("PRIVATE KEY-----").skip(1).any(|rest| {
        let body = rest.trim_start().trim_start_matches("\\n").bytes();
        body.take_while(|it| it.is_ascii_alphanumeric() || b"+/".contains(it)).count() > 40
    });
    [
        (words(text).any(is_wif), "a chain's private key"),
        (words(text).any(is_providers), "a provider's key"),
        (has_pem, "a PEM key"),
    ]
    .into_iter()
    .find_map(|(is_found, kind)| is_found.then_some(kind))
}

#[tokio::test]
async fn no_file_holds_a_secret() {
    let (wif, random) = (key("join", Role::Active).to_wif(), "aB3".repeat(20));
    for leak in [
        format!("ACCOUNT_CREATE_KEY={wif}"),
        format!("password: 'P{wif}'"),
        format!("STRIPE_SECRET_KEY=sk_live_{random}"),
        format!("-----BEGIN PRIVATE KEY-----\n{random}"),
    ] {
        assert!(secret_in(&leak).is_some(), "{leak}");
    }
    let files = files().await;
    assert!(files.len() > 100);
    for (name, text) in files {
        assert!(!name.ends_with(".env") || name == "deploy/example.env", "{name} is an env file");
        assert_eq!(secret_in(&text), None, "{name}");
    }
}

#[tokio::test]
async fn no_script_for_browsers_names_a_setting_or_a_table() {
    let (files, settings) = (files().await, outcome(&mut gangway(&["manual", "settings"])).await);
    let settings = settings.unwrap();
    let settings = settings.lines().filter_map(|line| line.strip_prefix("| `"));
    let migrations = files.iter().filter(|(name, _)| name.ends_with(".sql"));
    let tables = migrations.flat_map(|(_, script)| script.split("CREATE TABLE ").skip(1));
    let names: BTreeSet<_> = settings.chain(tables).filter_map(|it| words(it).next()).collect();
    assert!(names.contains("ACCOUNT_CREATE_KEY") && names.contains("join_orders"));

    let scripts =
        files.iter().filter(|(name, _)| name.contains("/assets/") && name.ends_with(".js"));
    assert!(scripts.clone().any(|(name, _)| name.ends_with("funnel.js")));
    for (name, script) in scripts {
        assert_eq!(words(script).find(|word| names.contains(word)), None, "{name}");
        assert!(!script.contains("process.env"), "{name}");
    }
}
