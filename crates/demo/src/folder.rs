//! The demo's data folder, and the settings file in it.
//!
//! The file is an ordinary env file, so `gangway serve` and the other commands can use it too. It
//! is rewritten at each start, and only its generated secrets carry over.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use gangway_core::config::Env;
use gangway_core::{Random, file};
use gangway_devnet::key;
use gangway_graphene::Role;
use tempfile::TempDir;

use crate::{OPERATOR, Rails, WebClient};

const HEADER: &str = "\
# Rewritten by each `gangway demo`. The nodes are devnets and the providers are stand-ins, which
# stop with it.
";
const SETTINGS_FILE: file::Kind = file::Kind {
    name: "the settings of an earlier demo",
    is_private: true,
    recognizes: |path| file::starts_with(path, "# Rewritten by each `gangway demo`"),
};
const SECRETS: [&str; 5] = [
    "COOKIE_INTEGRITY_KEY",
    "LEDGER_ANCHOR_KEY",
    "PASSWORD_PEPPER",
    "ACCOUNTS_SESSION_KEY",
    "ACCOUNTS_SEAL_KEY",
];
const SLOWEST_POLL: Duration = Duration::from_secs(3);

/// Holds the demo's chain, database and settings.
pub struct Folder {
    path: PathBuf,
    _removed_on_drop: Option<TempDir>,
}

impl Folder {
    /// Makes `path` if need be. Without one, the folder is temporary.
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else {
            let temporary = TempDir::with_prefix("gangway-demo-");
            let temporary = temporary.context("cannot make a temporary folder")?;
            return Ok(Self { path: temporary.path().into(), _removed_on_drop: Some(temporary) });
        };
        let shown = path.display();
        ensure_plain(path)?;
        let made = fs::create_dir_all(path).and_then(|()| std::path::absolute(path));
        let path = made.with_context(|| format!("cannot use the folder {shown}"))?;
        Ok(Self { path, _removed_on_drop: None })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn settings_file(&self) -> PathBuf {
        self.path.join("demo.env")
    }

    /// Writes and returns the settings for the apps on `port`, against `rails`.
    pub fn write_settings(
        &self,
        port: u16,
        rails: &Rails,
        block_time: Duration,
        web_client: Option<&WebClient>,
    ) -> Result<Env> {
        let path = self.settings_file();
        let failed = || format!("cannot write {}", path.display());
        // Its secrets are read first, which a FIFO would hold up for ever.
        file::regular_or_absent(&path).with_context(failed)?;
        let settings = [
            // Not dev, which would serve assets from the source tree, uncompressed.
            ("APP_ENV", "stage".to_owned()),
            ("APPS", "accounts,join,market,relay".to_owned()),
            ("PORT", port.to_string()),
            ("PUBLIC_ORIGIN", format!("http://localhost:{port}")),
            ("ORDER_STORE_FILE", self.path.join("gangway.db").display().to_string()),
            ("BLURT_PROVISIONING_ACCOUNT", OPERATOR.to_owned()),
            ("ACCOUNT_CREATE_KEY", key(OPERATOR, Role::Active).to_wif()),
            ("BLURT_PROVISIONING_ACCOUNT_POSTING_KEY", key(OPERATOR, Role::Posting).to_wif()),
            ("BLURT_MAX_OVERPAYMENT", "100".to_owned()),
            ("HEAD_POLL_INTERVAL_MS", block_time.min(SLOWEST_POLL).as_millis().to_string()),
            // This is the minimum. Refunds and renames wait this long after a start.
            ("PROVISIONING_TX_EXPIRATION_SECS", "60".to_owned()),
            // So that a payment made while no order is open shows up at once.
            ("RPC_NODES_CHECK_INTERVAL_MS", "5000".to_owned()),
            ("RPC_MAX_REQUESTS_PER_SEC", "0".to_owned()),
            ("RATE_LIMITS", "off".to_owned()),
            ("ACCESS_LOG", "off".to_owned()),
            ("SUPPORT_CONTACT", "help@example.org".to_owned()),
            ("MARKET_START_BLOCK", "1".to_owned()),
            // The demo calls no other host.
            ("MARKET_PROBE_INSTANCES", "false".to_owned()),
            ("MARKET_PRICE_FEED_ENABLED", "false".to_owned()),
            ("MARKET_FX_FEED_ENABLED", "false".to_owned()),
            ("MARKET_BTC_EXPLORER_URLS", "none".to_owned()),
            ("MARKET_XMR_EXPLORER_URLS", "none".to_owned()),
        ];
        let own = settings.into_iter().chain(SECRETS.map(|name| (name, self.secret(name))));
        let own = own.chain(web_client.into_iter().flat_map(WebClient::settings));
        let own = own.map(|(name, value)| (name.to_owned(), value));
        let settings: Vec<_> = own.chain(rails.settings()).collect();
        let lines = settings.iter().map(|(name, value)| format!("{name}=\"{value}\"\n"));
        let text = format!("{HEADER}{}", lines.collect::<String>());

        SETTINGS_FILE.write(&path, text).with_context(failed)?;
        Ok(settings.into_iter().collect())
    }

    /// The earlier value of a secret, or else a new one. Cookies, passwords and anchors thus
    /// survive a restart.
    fn secret(&self, name: &str) -> String {
        let earlier = fs::read(self.settings_file()).ok().and_then(|bytes| Env::parse(&bytes).ok());
        let earlier = earlier.as_ref().and_then(|env| env.get(name));
        earlier.map_or_else(|| const_hex::encode(Random::system().bytes::<32>()), str::to_owned)
    }
}

pub(crate) fn ensure_plain(folder: &Path) -> Result<()> {
    let is_plain = folder.to_str().is_some_and(|text| !text.contains(['"', '\n', '\r']));
    ensure!(is_plain, "the folder {} has a name that an env file cannot hold", folder.display());
    Ok(())
}
