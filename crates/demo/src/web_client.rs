//! Morphit's web client in the demo: its settings, and how to sign in to it.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use gangway_devnet::{SPONSOR, key};
use gangway_graphene::Role;

use crate::folder::ensure_plain;

/// Cookies ignore ports, so the client needs another name than the funnel's. Browsers keep this one
/// on their own computer.
const HOST: &str = "morphit.localhost";

/// The first two have talked for long enough to review each other. The third has no order yet, so
/// his first one is free.
const TRADERS: [&str; 3] = ["amara-trades", "honey-farm", "bob"];

/// The folder of a built client.
pub struct WebClient(PathBuf);

impl WebClient {
    pub fn find(folder: &Path) -> Result<Self> {
        ensure_plain(folder)?;
        let is_built = folder.join("index.html").is_file();
        ensure!(
            is_built,
            "--morphit-web: {} has no index.html. Name the client's build folder",
            folder.display()
        );
        Ok(Self(std::path::absolute(folder)?))
    }

    pub(crate) fn settings(&self) -> [(&'static str, String); 4] {
        [
            ("MARKET_WEB_DIR", self.0.display().to_string()),
            ("MARKET_WEB_HOSTS", HOST.to_owned()),
            ("MARKET_INSTANCE_NAME", "Gangway demo".to_owned()),
            ("MARKET_FEE_RECIPIENT", SPONSOR.to_owned()),
        ]
    }

    /// Its lines in the demo's greeting.
    pub fn directions(port: u16) -> String {
        let mut lines = format!("  Morphit   http://{HOST}:{port}\n");
        lines +=
            "            Sign up, or use a posting key. A paid order also takes the active key.\n";
        for name in TRADERS {
            for (word, role) in [("posting", Role::Posting), ("active", Role::Active)] {
                lines +=
                    &format!("            {name:<13} {word:<8} {}\n", key(name, role).to_wif());
            }
        }
        lines
    }
}
