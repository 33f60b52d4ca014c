//! Starts the apps, combines their parts, and checks the result. Nothing listens or runs yet, so a
//! command can wire a service only to inspect it.

use std::collections::HashMap;
use std::mem::take;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use gangway_core::db::Access;
use gangway_core::worker::Job;
use gangway_core::{Clock, Random};
use gangway_pay::Checkouts;
use gangway_web::host::{self, Contents, Server};
use gangway_web::{App, Component, Context, Fatal, Manifest, Parts};
use tokio_util::sync::CancellationToken;

use super::plan::Plan;
use crate::built_in::operations::Operations;
use crate::built_in::outbox::{self, Outbox};
use crate::built_in::workers::Workers;
use crate::storage::{self, StoreUrl};

pub(crate) const DATABASE: &str = "database";
/// The prefix of the name of each job's component.
pub(crate) const WORKER: &str = "worker:";
/// The detail that only an app's own component has.
pub(crate) const ROUTES: &str = "routes";

/// A service that is ready to listen.
pub(crate) struct Wired {
    pub(crate) server: Server,
    pub(crate) jobs: Vec<Job>,
    pub(crate) manifest: Arc<Manifest>,
    pub(crate) stop: CancellationToken,
}

/// What all apps have handed over.
#[derive(Default)]
struct Gathered {
    contents: Contents,
    summaries: HashMap<&'static str, AppSummary>,
}

/// What the boot manifest says about one app.
#[derive(Default)]
struct AppSummary {
    routes: usize,
    components: Vec<Component>,
}

impl Gathered {
    fn add(&mut self, app: &'static str, parts: Parts) {
        let (contents, summary) = (&mut self.contents, self.summaries.entry(app).or_default());
        let (earlier_routes, earlier_jobs) = (contents.routes.len(), contents.jobs.len());
        contents.add(parts);
        summary.routes += contents.routes.len() - earlier_routes;
        summary.components.extend(contents.jobs[earlier_jobs..].iter().map(|job| {
            Component::new(format!("{WORKER}{}", job.name()), "Background work").uses(app)
        }));
        summary.components.append(&mut contents.components);
    }
}

impl Plan {
    /// `shared` must come from this plan's storage.
    pub(crate) async fn wire(self, shared: &Context, code_prefix: &str) -> Result<Wired, Fatal> {
        let wired = AssertUnwindSafe(self.try_wire(shared, code_prefix)).catch_unwind().await;
        wired.unwrap_or_else(|_| Err(Fatal::startup("an app panicked while starting")))
    }

    /// The manifest of the service that this plan would run. It works beside a running service.
    pub(crate) async fn manifest(self, code_prefix: &str) -> Result<Arc<Manifest>, Fatal> {
        let (sources, mut databases) = ((Clock::system(), Random::system()), Vec::new());
        let wired =
            match self.storage.open(&self.apps, Access::Guest, sources, &mut databases).await {
                Ok(shared) => self.wire(&shared, code_prefix).await.map(|wired| wired.manifest),
                Err(fatal) => Err(fatal),
            };
        storage::close(databases).await;
        wired
    }

    async fn try_wire(self, shared: &Context, code_prefix: &str) -> Result<Wired, Fatal> {
        let Self { storage, http, apps, starts, trigger, operations } = self;
        let mut all = Gathered::default();
        for (app, start) in apps.iter().zip(starts) {
            all.add(app.name(), start(storage::context_for(shared, &**app)).await?);
        }
        // Each of these uses what all apps have handed over, and may add to the input of the next.
        let sellers = take(&mut all.contents.sellers);
        all.add(Checkouts::NAME, Checkouts::serve(sellers));
        let handlers = take(&mut all.contents.handlers);
        all.add(Outbox::NAME, outbox::relays(handlers, shared)?);
        let chores = take(&mut all.contents.chores);
        all.add(Workers::NAME, trigger.schedule(chores));
        let probes = take(&mut all.contents.probes);
        let (monitoring, observer) = Operations::monitor(operations, probes, shared)?;
        all.add(Operations::NAME, monitoring);

        let mut components = vec![database(DATABASE, &StoreUrl::Sql(storage.url.clone()))];
        for app in &apps {
            let mut its_database = DATABASE.to_owned();
            if let Some(url) = storage.store_of(&**app) {
                its_database = format!("{DATABASE}.{}", app.name());
                components.push(database(&its_database, &url));
            }
            let summary = all.summaries.remove(app.name()).unwrap_or_default();
            let itself = Component::new(app.name(), app.about()).uses(its_database);
            components.push(itself.detail(ROUTES, summary.routes));
            components.extend(summary.components);
        }
        let Contents { mut routes, guards, jobs, sections, .. } = all.contents;
        routes.extend(host::console(shared, sections, &guards));

        let (stop, (address, port)) = (CancellationToken::new(), http.listen_on());
        let listener = Component::new("server", "Takes requests through the pipeline")
            .detail("listens on", format!("{address}, port {port}"))
            .detail("origin", http.public_origin())
            .detail("stages", host::STAGES.join(", "));
        components.push(listener);
        let services = http.services().to_vec();
        let (clock, alerts) = (shared.clock.clone(), shared.alerts.clone());
        let server = Server::new(http, routes, guards, clock, alerts, code_prefix, stop.clone())?;
        server.observe(observer);
        let manifest = Manifest::new(storage.environment, &services, components, server.routes());
        let faults = manifest.faults();
        if !faults.is_empty() {
            return Err(Fatal::startup(format!("the wiring is wrong: {}", faults.join("; "))));
        }
        Ok(Wired { server, jobs, manifest: host::publish(shared, manifest), stop })
    }
}

fn database(name: &str, url: &StoreUrl) -> Component {
    Component::new(name, "Stores tables, the ledger and leases").detail("engine", url.engine())
}
