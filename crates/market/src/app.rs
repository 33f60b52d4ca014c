//! Registers Market with the kernel.

use std::sync::Arc;

use gangway_chain::BLURT_KEYS;
use gangway_core::async_trait;
use gangway_core::config::{Config, Env, Key};
use gangway_core::db::Migrations;
use gangway_core::worker::{Job, Worker};
use gangway_graphene::AccountName;
use gangway_web::{App, Check, Command, Context, Fatal, FormerSetting, Parts};

use crate::features::MarketState;
use crate::indexer::ingest::Indexer;
use crate::indexer::updater::{CursorWatch, HeadWatch, ViewUpdater};
use crate::log::Cursor;
use crate::log::feed::Feed;
use crate::reader::{MarketLink, Reader};
use crate::settings::{self, MARKET_RELAY_ACCOUNT, Rules, Settings, branding};
use crate::{MIGRATIONS, cli, web};

/// The marketplace indexer.
#[derive(Default)]
pub struct Market {
    link: MarketLink,
    default_relay_account: Option<fn(&Env) -> Option<AccountName>>,
}

impl Market {
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets another app read this one, once it has started.
    pub fn link(&self) -> MarketLink {
        self.link.clone()
    }

    /// The operator's account in `env`, and the one that takes the fees.
    pub fn own_accounts(env: &Env) -> Vec<AccountName> {
        let rules = Rules::read(&mut Config::new(env.clone()));
        [rules.operator_account, rules.fee_recipient].iter().flat_map(|name| name.parse()).collect()
    }

    /// Takes the default of `MARKET_RELAY_ACCOUNT` from `find`, where that gives one.
    #[must_use]
    pub fn with_default_relay_account(self, find: fn(&Env) -> Option<AccountName>) -> Self {
        Self { default_relay_account: Some(find), ..self }
    }
}

#[async_trait]
impl App for Market {
    const NAME: &'static str = "market";
    const ABOUT: &'static str = "Indexes and serves the Morphit marketplace";
    const OWN_SQLITE_FILE: bool = true;
    type Settings = Settings;

    fn keys(&self) -> Vec<Key> {
        [
            settings::KEYS,
            settings::fees::KEYS,
            settings::prices::KEYS,
            settings::serving::KEYS,
            branding::KEYS,
            branding::CHAT_LINK_KEYS,
            BLURT_KEYS,
        ]
        .concat()
    }

    fn configure(&self, config: &mut Config) -> Option<Settings> {
        let mut settings = Settings::read(config)?;
        let found = self.default_relay_account.and_then(|find| find(config.env()));
        if let Some(account) = found.filter(|_| !MARKET_RELAY_ACCOUNT.is_set(config)) {
            settings.rules.relay_account = account.to_string();
        }
        Some(settings)
    }

    fn former_settings(&self, env: &Env) -> Vec<FormerSetting> {
        settings::morphit::translate(env, &self.keys())
    }

    fn migrations(&self) -> Vec<Migrations> {
        vec![MIGRATIONS]
    }

    async fn start(&self, settings: Settings, context: Context) -> Result<Parts, Fatal> {
        let feed = Feed::default();
        feed.publish(&Cursor::load_checked(&context.db, &settings).await.map_err(Fatal::startup)?);
        let pool = Arc::new(settings.open_pool(&context).map_err(Fatal::startup)?);

        let market = Arc::new(MarketState::new(&settings, &context, pool.clone(), feed.clone()));
        _ = self.link.0.set(Reader(market.clone()));
        let (parts, views) = web::mount(&market, &context)?;
        // Loading the views now lets a restarted process answer its first requests.
        let mut updater = ViewUpdater::new(market.clone(), views);
        updater.step().await.map_err(Fatal::startup)?;

        let indexer = Indexer::new(settings, pool.clone(), feed.clone(), &context);
        let lease = context.lease(Indexer::LEASE);
        Ok(parts
            .job(Job::local("market.mirror", updater).woken_by(&feed.changed))
            .job(Job::leased_if(Indexer::LEASE, lease, indexer, move || pool.has_quorum()))
            .job(Job::local("market.head", HeadWatch::new(market.clone())))
            .job(Job::local("market.cursor", CursorWatch(market))))
    }

    async fn check(&self, settings: Settings, context: Context) -> Vec<Check> {
        cli::checks(&settings, &context).await
    }

    fn commands(&self) -> Vec<Command<Settings>> {
        vec![Command::new(Self::NAME, cli::run).inspecting(cli::NEED_A_DATABASE)]
    }
}
