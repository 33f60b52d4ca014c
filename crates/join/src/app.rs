//! Hands Join to the kernel.

use std::sync::Arc;

use gangway_chain::HttpTransport;
use gangway_core::async_trait;
use gangway_core::config::Config;
use gangway_core::db::Migrations;
use gangway_core::worker::Job;
use gangway_web::{App, Context, CookieKey, Fatal, Parts};

use crate::http::{self, Site};
use crate::monitor::Monitor;
use crate::{Desk, Engine, MIGRATIONS, Settings, Surroundings, funnel};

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
    type Settings = JoinSettings;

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
        let Context { db, clock, random, alerts, outbound, .. } = context;
        let transport = HttpTransport::new(settings.orders.http.clone(), outbound, clock.clone());
        let surroundings =
            Surroundings { db, clock, random, alerts, transport: Arc::new(transport) };
        let desk = Desk::new(settings.orders, surroundings);
        desk.preflight().await.map_err(Fatal::preflight)?;

        let engine = Job::leased(Engine::LEASE, lease, Engine::new(&desk));
        let parts = Parts::new()
            .job(engine.woken_by(&desk.context().wake))
            .job(Job::local("join.monitor", Monitor::new(desk.clone())));
        let site = Site { desk, cookie_key: settings.cookie_key };
        let parts = parts.routes(site.clone(), http::routes());
        Ok(funnel::mount(parts, site, settings.funnel, self.scripts.clone()))
    }
}
