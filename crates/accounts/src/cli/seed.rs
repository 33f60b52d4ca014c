//! The file that `user seed` reads. No error quotes a password.

use std::fmt::Display;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, anyhow, bail, ensure};
use gangway_core::config::text_file;
use serde::Deserialize;
use serde_json::Value;

use crate::service::admin::enrol::NewUser;

const VERSION: u64 = 1;
const MAX_ACCOUNTS: usize = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `version` and `accounts`")]
struct Seed {
    #[expect(dead_code, reason = "it is checked before the fields that depend on it")]
    version: u64,
    accounts: Vec<SeededAccount>,
}

/// Each field accepts any JSON value, since serde's error for a wrong type would quote the value.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `email` and `role`")]
struct SeededAccount {
    email: Value,
    role: Value,
    #[serde(default)]
    name: Value,
    #[serde(default)]
    username: Value,
    #[serde(default)]
    password: Value,
}

pub(super) fn read(path: &Path) -> anyhow::Result<Vec<NewUser>> {
    let text = text_file::read(path)?;
    ensure!(!text.trim().is_empty(), "it is empty");
    let outline: Value = serde_json::from_str(&text).context("it is not JSON")?;
    ensure!(
        outline.get("version").is_some_and(|it| *it == VERSION),
        "its `version` must be {VERSION}, with no quotes or point"
    );
    let is_list = outline["accounts"].as_array().is_some_and(|it| it.iter().all(Value::is_object));
    ensure!(is_list, "its `accounts` must be a list of objects");

    let Seed { accounts, .. } = serde_json::from_str(&text)?;
    ensure!(
        (1..=MAX_ACCOUNTS).contains(&accounts.len()),
        "it must list 1 to {MAX_ACCOUNTS} accounts"
    );
    let numbered = accounts.iter().zip(1..);
    numbered.map(|(it, number)| it.parse().with_context(|| format!("account {number}"))).collect()
}

impl SeededAccount {
    fn parse(&self) -> anyhow::Result<NewUser> {
        Ok(NewUser {
            email: field("email", &self.email)?.context("`email` is required")?,
            role: field("role", &self.role)?.context("`role` is required")?,
            name: field("name", &self.name)?,
            username: field("username", &self.username)?,
            password: field("password", &self.password)?,
        })
    }
}

fn field<T: FromStr<Err: Display>>(name: &str, value: &Value) -> anyhow::Result<Option<T>> {
    match value {
        Value::Null => Ok(None),
        Value::String(text) => text.parse().map(Some).map_err(|why| anyhow!("`{name}`: {why}")),
        _ => bail!("`{name}` must be text, in quotes"),
    }
}
