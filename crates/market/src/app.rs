//! Hands Market to the kernel.

use gangway_core::async_trait;
use gangway_core::config::{Config, Key};
use gangway_core::db::Migrations;
use gangway_web::{App, Context, Fatal, Parts};

use crate::{MIGRATIONS, Settings, settings};

/// The marketplace indexer.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Market;

impl Market {
    pub fn new() -> Self {
        Self
    }
}

#[async_trait]
impl App for Market {
    const NAME: &'static str = "market";
    const ABOUT: &'static str = "Indexes and serves the Morphit marketplace";
    const OWN_SQLITE_FILE: bool = true;
    type Settings = Settings;

    fn keys(&self) -> Vec<Key> {
        settings::KEYS.into()
    }

    fn configure(&self, config: &mut Config) -> Option<Settings> {
        Settings::read(config)
    }

    fn migrations(&self) -> Vec<Migrations> {
        vec![MIGRATIONS]
    }

    async fn start(&self, _: Settings, _: Context) -> Result<Parts, Fatal> {
        Ok(Parts::new())
    }
}
