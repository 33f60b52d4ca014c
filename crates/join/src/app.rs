//! Hands Join to the kernel.

use std::sync::Arc;

use gangway_chain::{BLURT_KEYS, HttpTransport};
use gangway_core::async_trait;
use gangway_core::config::{Config, Key};
use gangway_core::db::Migrations;
use gangway_core::worker::Job;
use gangway_web::{App, Check, Component, Context, CookieKey, Fatal, Parts};

use crate::http::{self, Site};
use crate::monitor::Monitor;
use crate::{
    Desk, Engine, MIGRATIONS, Settings, Surroundings, checks, console, funnel, keys, probe,
};

/// The onboarding app.
#[derive(Default)]
pub struct Join {
    scripts: Vec<String>,
}

/// Everything that [`Join`] is configured with.
pub struct JoinSettings {
    orders: Settings,
    funnel: funnel::Settings,
    cookie_key: CookieKey,
}

impl Join {
    pub fn new() -> Self {
        Self::default()
    }

    /// Loads a script of this site on the payment page, such as one that adds a wallet's button.
    #[must_use]
    pub fn with_script(mut self, url: impl Into<String>) -> Self {
        self.scripts.push(url.into());
        self
    }
}

#[async_trait]
impl App for Join {
    const NAME: &'static str = "join";
    const ABOUT: &'static str = "Turns a newcomer's payment into a funded account";
    type Settings = JoinSettings;

    fn keys(&self) -> Vec<Key> {
        [keys::OF_ORDERS, BLURT_KEYS].concat()
    }

    fn configure(&self, config: &mut Config) -> Option<JoinSettings> {
        // Its gates would ask for it too, but only after the database and the chain were opened.
        config.required::<String>("PUBLIC_ORIGIN");
        let cookie_key = CookieKey::read(config);
        let orders = Settings::read(config);
        let funnel = funnel::Settings::read(config);
        Some(JoinSettings { orders: orders?, funnel, cookie_key: cookie_key? })
    }

    fn migrations(&self) -> Vec<Migrations> {
        vec![MIGRATIONS]
    }

    async fn start(&self, settings: JoinSettings, context: Context) -> Result<Parts, Fatal> {
        let lease = context.lease(Engine::LEASE);
        let brand = context.brand.clone();
        let desk = open_desk(settings.orders, context);
        desk.preflight().await.map_err(Fatal::preflight)?;

        let engine = Job::leased(Engine::LEASE, lease, Engine::new(&desk));
        let parts = Parts::new()
            .job(engine.woken_by(&desk.context().wake))
            .job(Job::local("join.monitor", Monitor::new(desk.clone())))
            .component(pool_component(&desk))
            .console(console::section(desk.clone()));
        let watched = desk.clone();
        let parts = parts.probe(Self::NAME, move || probe::read(watched.clone()));
        let site = Site { desk, cookie_key: settings.cookie_key };
        let parts = parts.routes(site.clone(), http::routes());
        funnel::mount(parts, site, settings.funnel, &brand, self.scripts.clone())
    }

    async fn check(&self, settings: JoinSettings, context: Context) -> Vec<Check> {
        let environment = context.environment;
        checks::run(&open_desk(settings.orders, context), environment).await
    }
}

fn open_desk(settings: Settings, context: Context) -> Desk {
    let Context { db, clock, random, alerts, outbound, .. } = context;
    let transport = HttpTransport::new(settings.http.clone(), outbound, clock.clone());
    let surroundings = Surroundings { db, clock, random, alerts, transport: Arc::new(transport) };
    Desk::new(settings, surroundings)
}

fn pool_component(desk: &Desk) -> Component {
    let crate::context::Context { pool, settings, .. } = &**desk.context();
    let nodes: Vec<_> = pool.nodes().iter().map(|node| node.url.to_string()).collect();
    Component::new("join.pool", "Reads the chain through nodes that check each other")
        .detail("nodes", nodes.join(", "))
        .detail("quorum", settings.pool.quorum())
        .detail("chain", pool.chain_id())
}
