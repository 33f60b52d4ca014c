//! Start-up checks the settings, opens the databases, starts each app, and checks the wiring. No
//! socket opens and no worker runs until all of that has succeeded.

use gangway_core::config::Env;
use gangway_core::db::{Access, Database};
use gangway_core::{Clock, Random};
use gangway_web::{Context, Fatal};
use tokio::net::TcpListener;

use super::plan::Plan;
use super::wiring::Wired;
use crate::{Kernel, Running, storage};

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

    /// The clock for apps, cookies and leases. Waits and deadlines stay in real time.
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
    plan: Plan,
    launch: Launch,
    code_prefix: &str,
    databases: &mut Vec<Database>,
) -> Result<Running, Fatal> {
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
        "Listening"
    );
    let mut running = Running::new(address, origin, shared, databases.clone(), stop.clone());
    running.spawn(server.serve(listener));
    let Context { db, alerts, .. } = running.context().clone();
    for job in jobs {
        running.spawn(job.recovering_with(&db).run(alerts.clone(), stop.clone()));
    }
    running.spawn(async move { _ = stop.run_until_cancelled(db.listen()).await });
    Ok(running)
}

async fn bind((host, port): (&str, u16)) -> Result<TcpListener, Fatal> {
    TcpListener::bind((host, port))
        .await
        .map_err(|why| Fatal::startup(format!("cannot listen on HOST {host}, PORT {port}: {why}")))
}
