//! Starting and stopping a service. Start-up checks the settings, opens the databases, starts each
//! app, and checks the wiring. No socket opens and no worker runs until all of that has succeeded.
//! So a command can wire a service only to inspect it.

use std::collections::HashMap;
use std::io;
use std::mem::take;
use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use futures_util::FutureExt;
use gangway_core::config::Env;
use gangway_core::db::{Access, Database};
use gangway_core::worker::Job;
use gangway_core::{Clock, Random};
use gangway_pay::Checkouts;
use gangway_web::host::{self, Contents, Server};
use gangway_web::{App, Component, Context, Fatal, Manifest, Parts};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::plan::Plan;
use crate::Kernel;
use crate::built_in::operations::Operations;
use crate::built_in::outbox::{self, Outbox};
use crate::built_in::workers::Workers;
use crate::storage::{self, StoreUrl};

const DRAIN_TIMEOUT: Duration = Duration::from_secs(4);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// What [`Kernel::start`] needs. The process's environment variables are not read.
#[derive(Debug)]
#[must_use]
pub struct Launch {
    env: Env,
    clock: Clock,
    random: Random,
    listener: Option<TcpListener>,
}

impl Launch {
    /// These settings, on the system's clock and randomness.
    pub fn new(env: Env) -> Self {
        Self { env, clock: Clock::system(), random: Random::system(), listener: None }
    }

    /// The clock for apps, cookies and leases. Deadlines stay in real time. So do workers' waits,
    /// unless it is a [`SkippingClock`](gangway_core::SkippingClock)'s.
    pub fn clock(self, clock: Clock) -> Self {
        Self { clock, ..self }
    }

    /// The apps' randomness.
    pub fn random(self, random: Random) -> Self {
        Self { random, ..self }
    }

    /// Serves on `listener` in place of `HOST` and `PORT`. `PUBLIC_ORIGIN` then defaults to
    /// `http://localhost:<its port>`.
    pub fn listener(self, listener: TcpListener) -> Self {
        Self { listener: Some(listener), ..self }
    }

    fn settle_env(&self) -> Result<Env, Fatal> {
        let Some(listener) = &self.listener else { return Ok(self.env.clone()) };
        let port = listener.local_addr().map_err(Fatal::startup)?.port();
        let local = format!("http://localhost:{port}");
        let origin = self.env.get("PUBLIC_ORIGIN").unwrap_or(&local);
        Ok(self.env.clone().with("PORT", port).with("PUBLIC_ORIGIN", origin))
    }
}

impl Kernel {
    /// Starts the service in the background, as `serve` does. It installs no logger and no signal
    /// handler.
    ///
    /// # Errors
    /// If a setting is invalid, a database cannot be used, an app fails to start, or the port is
    /// taken. [`Fatal::stage`] says which stage failed. Nothing is left open.
    pub async fn start(self, launch: Launch) -> Result<Running, Fatal> {
        let plan = self.plan(launch.settle_env()?)?;
        let mut databases = Vec::new();
        let started = boot(plan, launch, self.code_prefix, &mut databases).await;
        if started.is_err() {
            storage::close(databases).await;
        }
        started
    }
}

async fn boot(
    mut plan: Plan,
    launch: Launch,
    code_prefix: &str,
    databases: &mut Vec<Database>,
) -> Result<Running, Fatal> {
    let open_files = raise_open_files();
    plan.http = plan.http.within_open_files(open_files.unwrap_or(usize::MAX));
    let (sources, http) = ((launch.clock, launch.random), plan.http.clone());
    let shared = plan.storage.open(&plan.apps, Access::Owner, sources, databases).await?;
    let apps = plan.apps.iter().map(|app| app.name()).collect::<Vec<_>>().join(",");
    let Wired { server, jobs, manifest, stop } = plan.wire(&shared, code_prefix).await?;
    let listener = match launch.listener {
        Some(listener) => listener,
        None => bind(http.listen_on()).await?,
    };
    let address = listener.local_addr().map_err(Fatal::startup)?;
    let origin = http.public_origin();
    tracing::info!(
        %address,
        origin,
        apps,
        environment = %manifest.environment,
        services = manifest.services.iter().map(|it| it.name()).collect::<Vec<_>>().join(","),
        components = manifest.components.len(),
        routes = manifest.routes.len(),
        workers = jobs.len(),
        open_files,
        "Listening"
    );
    let Context { db, alerts, clock, .. } = shared.clone();
    let (mut tasks, guard) = (JoinSet::new(), stop.clone().drop_guard());
    tasks.spawn(server.serve(listener));
    for job in jobs {
        tasks.spawn(job.on_clock(&clock).recovering_with(&db).run(alerts.clone(), stop.clone()));
    }
    tasks.spawn(async move { _ = stop.run_until_cancelled(db.listen()).await });
    let (public_origin, databases) = (origin.to_owned(), databases.clone());
    Ok(Running { address, public_origin, context: shared, databases, tasks, stop: guard })
}

/// Raises the soft limit on open files as far as it goes, and returns the limit if there is one.
/// The usual 1,024 is for programs that call `select`, and each connection takes one.
#[cfg(unix)]
fn raise_open_files() -> Option<usize> {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    /// macOS may refuse more, whatever its hard limit is.
    const OPEN_MAX: u64 = 10_240;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let is_set =
        |current: &_| setrlimit(Resource::Nofile, Rlimit { current: *current, maximum }).is_ok();
    let raised = [maximum, Some(current?.max(OPEN_MAX))].into_iter().find(is_set);
    raised.unwrap_or(current)?.try_into().ok()
}

#[cfg(not(unix))]
fn raise_open_files() -> Option<usize> {
    None
}

async fn bind((host, port): (&str, u16)) -> Result<TcpListener, Fatal> {
    TcpListener::bind((host, port))
        .await
        .map_err(|why| Fatal::startup(format!("cannot listen on HOST {host}, PORT {port}: {why}")))
}

/// A running service. Dropping it stops every task at once, with no graceful shutdown.
///
/// A worker that panics takes the whole service down: what it held in memory cannot be trusted, and
/// a server that takes orders with no worker behind it is worse than one that its supervisor
/// restarts.
#[derive(Debug)]
#[must_use = "dropping it stops the service"]
pub struct Running {
    address: SocketAddr,
    public_origin: String,
    context: Context,
    databases: Vec<Database>,
    tasks: JoinSet<()>,
    stop: DropGuard,
}

impl Running {
    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// `PUBLIC_ORIGIN`, as browsers send it.
    pub fn public_origin(&self) -> &str {
        &self.public_origin
    }

    /// The context of its apps: the shared database, the alerts and the rest.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Its components and routes.
    pub fn manifest(&self) -> &Manifest {
        self.context.manifest().expect("a service is wired before it runs")
    }

    /// Serves until SIGINT or SIGTERM, then shuts down.
    ///
    /// # Errors
    /// If a worker panicked first. The service has been shut down then too.
    pub async fn until_signal(self) -> anyhow::Result<()> {
        self.until(stop_signal()?).await
    }

    /// Serves until `signal` resolves, then shuts down. Use it with a
    /// [`stop_signal`](crate::stop_signal) that was set up before the start.
    ///
    /// # Errors
    /// If a worker panicked first.
    pub async fn until(mut self, signal: impl Future<Output = ()>) -> anyhow::Result<()> {
        let outcome = tokio::select! {
            () = signal => Ok(()),
            Some(ended) = self.tasks.join_next() => ended.context("a worker crashed"),
        };
        self.shutdown().await;
        outcome
    }

    /// Stops accepting, closes streams, lets requests and steps finish, releases leases and closes
    /// the databases. Takes at most 5 s.
    pub async fn shutdown(self) {
        let Self { mut tasks, stop, databases, .. } = self;
        tracing::info!("Shutting down");
        drop(stop);
        let drained = timeout(DRAIN_TIMEOUT, async { while tasks.join_next().await.is_some() {} });
        if drained.await.is_err() {
            tracing::warn!("Cancelling work that did not finish before the shutdown deadline");
        }
        let closed = timeout(CLOSE_TIMEOUT, async {
            tasks.shutdown().await;
            storage::close(databases).await;
        });
        if closed.await.is_err() {
            tracing::warn!("A database did not close before the shutdown deadline");
        }
    }
}

/// Returns a future that resolves at SIGINT or SIGTERM. The handler is installed by the call, not
/// by the first poll.
///
/// # Errors
/// If the signal handler cannot be installed.
#[cfg(unix)]
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Resolves at Ctrl-C.
#[cfg(windows)]
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}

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
            let parts = start(storage::context_for(shared, &**app)).await?;
            let parts = if app.serves_tenants() { host::for_every_tenant(parts) } else { parts };
            all.add(app.name(), parts);
        }
        // Each of these uses what all apps have handed over, and may add to the input of the next.
        let sellers = take(&mut all.contents.sellers);
        all.add(Checkouts::NAME, Checkouts::serve(sellers, shared));
        let handlers = take(&mut all.contents.handlers);
        all.add(Outbox::NAME, outbox::relays(handlers, shared)?);
        let chores = take(&mut all.contents.chores);
        all.add(Workers::NAME, trigger.schedule(chores));
        let probes = take(&mut all.contents.probes);
        let (monitoring, observer) = Operations::monitor(operations, probes, shared)?;
        all.add(Operations::NAME, host::for_every_tenant(monitoring));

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
        let Contents { routes, guards, jobs, sections, layouts, .. } = all.contents;
        host::share_people(shared, &guards);
        let mut routes = host::offer_layout(routes, layouts)?;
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
        server.keep_forms_in(shared.db.clone());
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
