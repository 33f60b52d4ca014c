//! Registers Join's settings, routes, workers and commands with the kernel.

use std::sync::{Arc, Weak};

use gangway_chain::{BLURT_KEYS, HIVE_KEYS, HttpTransport, STEEM_KEYS};
use gangway_core::async_trait;
use gangway_core::config::{Config, Env, Key};
use gangway_core::db::Migrations;
use gangway_core::outbound::OutboundError;
use gangway_core::worker::Job;
use gangway_graphene::AccountName;
use gangway_web::{App, Check, Command, Component, Context, CookieKey, Fatal, Parts};

use crate::service::admin::Admin;
use crate::service::events::{WEBHOOK_CHANNEL, Webhook};
use crate::service::health;
use crate::service::state::{JoinState, Surroundings};
use crate::settings::{self, Settings};
use crate::store::MIGRATIONS;
use crate::web::visitor::WebState;
use crate::web::{api, console, funnel};
use crate::workers::bookkeeper::Bookkeeper;
use crate::workers::delegations::DelegationWatch;
use crate::workers::engine::{BlockAligned, Engine};
use crate::workers::idle::Sweeper;
use crate::workers::monitor::Monitor;
use crate::{cli, prices};

/// The onboarding app.
#[derive(Default)]
pub struct Join {
    scripts: Vec<String>,
    handle: JoinHandle,
    protected_accounts: Option<fn(&Env) -> Vec<AccountName>>,
}

/// How another app reaches Join, to sponsor accounts or pay rewards.
#[derive(Clone, Default)]
pub struct JoinHandle(Arc<parking_lot::Mutex<Weak<JoinState>>>);

impl JoinHandle {
    /// `None` unless Join is running. Apps start in the order in which they were registered.
    pub fn state(&self) -> Option<Arc<JoinState>> {
        self.0.lock().upgrade()
    }
}

/// Everything that [`Join`] is configured with.
pub struct JoinSettings {
    orders: Settings,
    funnel: funnel::FunnelSettings,
    cookie_key: CookieKey,
}

impl Join {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn handle(&self) -> JoinHandle {
        self.handle.clone()
    }

    /// Loads a script of this site on the payment page, such as one that adds a wallet's button.
    #[must_use]
    pub fn with_script(mut self, url: impl Into<String>) -> Self {
        self.scripts.push(url.into());
        self
    }

    /// Adds the accounts that `find` gives to `PROTECTED_ACCOUNTS`.
    #[must_use]
    pub fn with_protected_accounts(self, find: fn(&Env) -> Vec<AccountName>) -> Self {
        Self { protected_accounts: Some(find), ..self }
    }
}

#[async_trait]
impl App for Join {
    const NAME: &'static str = "join";
    const ABOUT: &'static str = "Turns a newcomer's payment into a funded account";
    type Settings = JoinSettings;

    fn keys(&self) -> Vec<Key> {
        let own = [settings::KEYS, funnel::languages::KEYS, funnel::links::KEYS].concat();
        let chains = [BLURT_KEYS, HIVE_KEYS, STEEM_KEYS, funnel::wallet_nodes::KEYS].concat();
        [&own, &chains, prices::KEYS, settings::markup::KEYS, gangway_pay::KEYS].concat()
    }

    fn configure(&self, config: &mut Config) -> Option<JoinSettings> {
        // The routes' gates also require it, but they are checked only after the database and the
        // chain have been opened.
        config.required::<String>("PUBLIC_ORIGIN");
        let cookie_key = CookieKey::read(config);
        let mut orders = Settings::read(config);
        if let Some((orders, find)) = orders.as_mut().zip(self.protected_accounts) {
            orders.protected_accounts.extend(find(config.env()));
        }
        let funnel = funnel::FunnelSettings::read(config);
        Some(JoinSettings { orders: orders?, funnel, cookie_key: cookie_key? })
    }

    fn migrations(&self) -> Vec<Migrations> {
        vec![MIGRATIONS, gangway_pay::MIGRATIONS]
    }

    async fn start(&self, settings: JoinSettings, context: Context) -> Result<Parts, Fatal> {
        let join = open_state(settings.orders, context.clone()).map_err(Fatal::startup)?;
        join.preflight().await.map_err(Fatal::preflight)?;
        join.feed.listen_to(&join.db);
        *self.handle.0.lock() = Arc::downgrade(&join);

        let jobs = jobs(&join, &context).map_err(Fatal::startup)?;
        let mut parts = jobs.into_iter().fold(Parts::new(), Parts::job);
        parts = parts.component(pool_component(&join)).console(console::section(join.clone()));
        // This includes a rail that has been turned off, because its payments can still be disputed
        // or refunded.
        if join.pay.providers().next().is_some() {
            parts = join.cashier().mount(parts);
        }
        if let Some(webhook) = Webhook::of(&join).map_err(Fatal::startup)? {
            parts = parts.outbox_handler(WEBHOOK_CHANNEL, webhook);
        }
        let watched = join.clone();
        let parts = parts.probe(Self::NAME, move || health::read(watched.clone()));
        let web = WebState { join, cookie_key: settings.cookie_key };
        let parts = parts.routes(web.clone(), api::routes());
        funnel::mount(parts, web, settings.funnel, &context.brand, self.scripts.clone())
    }

    async fn check(&self, settings: JoinSettings, context: Context) -> Vec<Check> {
        let environment = context.environment;
        match open_state(settings.orders, context) {
            Ok(join) => cli::doctor::run(&join, environment).await,
            Err(error) => vec![Check::fail("join: nodes", error, "Check SOCKS_PROXY.")],
        }
    }

    fn commands(&self) -> Vec<Command<JoinSettings>> {
        let run = |action, settings: JoinSettings, context| async move {
            let join = open_state(settings.orders, context)?;
            cli::run(action, Admin::new(join, "command line")).await
        };
        let invite = |action, settings: JoinSettings, context| async move {
            let join = open_state(settings.orders, context)?;
            cli::invitations::run(action, Admin::new(join, "command line")).await
        };
        vec![
            Command::new("orders", run).inspecting(cli::SUBCOMMANDS),
            Command::new("invitations", invite).inspecting(cli::invitations::SUBCOMMANDS),
        ]
    }
}

fn jobs(join: &Arc<JoinState>, context: &Context) -> Result<Vec<Job>, OutboundError> {
    let is_workable = |network| {
        let join = join.clone();
        move || join.chain(network).is_workable(join.clock.now())
    };
    let engines = Engine::all(join).into_iter().map(|it| {
        let (name, network) = (it.lease(), it.network);
        Job::leased_if(name, context.lease(name), BlockAligned(it), is_workable(network))
            .woken_by(&join.chain(network).wake)
    });
    let sweepers = Sweeper::all(join).into_iter().map(|it| {
        let (name, network) = (it.lease(), it.network);
        Job::leased_if(name, context.lease(name), it, is_workable(network))
            .woken_by(&join.chain(network).wake_sweeper)
    });
    let monitors = Monitor::all(join).into_iter().map(|it| Job::local(it.name(), it));
    let prices = join.price_refresher()?.map(|it| Job::local("join.prices", it));
    let bookkeeper =
        Job::leased(Bookkeeper::LEASE, context.lease(Bookkeeper::LEASE), Bookkeeper::new(join));
    let lease = DelegationWatch::LEASE;
    let delegations = Job::leased(lease, context.lease(lease), DelegationWatch::new(join));
    let single = prices.into_iter().chain([bookkeeper, delegations]);
    Ok(engines.chain(sweepers).chain(monitors).chain(single).collect())
}

fn open_state(settings: Settings, context: Context) -> Result<Arc<JoinState>, OutboundError> {
    let Context { db, clock, random, alerts, outbound, .. } = context;
    let transport = Arc::new(HttpTransport::new(settings.http.clone(), &outbound, clock.clone())?);
    Ok(JoinState::new(settings, Surroundings { db, clock, random, alerts, transport, outbound }))
}

fn pool_component(join: &JoinState) -> Component {
    let JoinState { pool, settings, .. } = join;
    let nodes: Vec<_> = pool.nodes().iter().map(|node| node.url.to_string()).collect();
    Component::new("join.pool", "Reads the chain through nodes that check each other")
        .detail("nodes", nodes.join(", "))
        .detail("quorum", settings.pool().quorum())
        .detail("chain", pool.chain_id())
        .detail("rails", settings.rails.iter().map(|it| it.as_str()).collect::<Vec<_>>().join(", "))
}
