//! The site's own users, made by the command that an operator would use.

use std::fs;

use anyhow::Result;
use serde_json::json;
use tempfile::NamedTempFile;

use super::service::Setup;

/// The most that `user seed` takes.
const PER_FILE: usize = 100;

pub(crate) fn email(user: u32) -> String {
    format!("user{user}@example.org")
}

/// Makes customers, numbered from 0.
pub(crate) async fn seed(setup: &Setup, count: u32) -> Result<()> {
    let file = NamedTempFile::new()?;
    for users in Vec::from_iter(0..count).chunks(PER_FILE) {
        fs::write(&file, seed_file(users))?;
        setup.run(&format!("user seed {}", file.path().display())).await?;
    }
    Ok(())
}

pub(crate) fn seed_file(users: &[u32]) -> String {
    let account =
        |&user| json!({"email": email(user), "role": "customer", "name": format!("User {user}")});
    json!({"version": 1, "accounts": Vec::from_iter(users.iter().map(account))}).to_string()
}
