//! Where chores run: in the background, or inside `/worker/*` calls from a scheduler, on hosts that
//! give a process no time between requests.

use std::sync::Arc;
use std::time::Duration;

use gangway_core::async_trait;
use gangway_core::config::{Config, Key, Secret};
use gangway_core::worker::{Drained, Job};
use gangway_web::{App, Context, Error, Fatal, Gate, Json, Parts, Route, State, StatusCode};
use tokio::sync::Mutex;

const MODE: &str = "WORKERS";
const TOKEN: &str = "WORKER_TOKEN";
/// No step begins after this, and the last one may take 30 s.
const BUDGET: Duration = Duration::from_secs(20);
const DEADLINE: Duration = Duration::from_secs(60);

pub(crate) struct Workers;

/// How chores are started.
pub(crate) enum Trigger {
    Background,
    Http(Secret),
}

impl Trigger {
    pub(crate) fn read(config: &mut Config) -> Option<Self> {
        let is_http = config.optional_with(MODE, |text| match &*text.to_ascii_lowercase() {
            "background" => Ok(false),
            "http" => Ok(true),
            _ => Err("must be background or http"),
        });
        match is_http {
            Some(true) => config.secret(TOKEN, 32).map(Self::Http),
            _ => Some(Self::Background),
        }
    }

    /// Gives each chore a background job, or else a route that runs it.
    pub(crate) fn schedule(&self, chores: Vec<Job>) -> Parts {
        let add = |parts: Parts, job: Job| match self {
            Self::Background => parts.job(job),
            Self::Http(token) => {
                let path = format!("/worker/{}", job.name());
                let route = Route::post(&path, Gate::Bearer(token.clone()), drain);
                parts.routes(Arc::new(Mutex::new(job)), [route.deadline(DEADLINE).every_service()])
            }
        };
        chores.into_iter().fold(Parts::new(), add)
    }
}

#[async_trait]
impl App for Workers {
    const NAME: &'static str = "workers";
    const ABOUT: &'static str = "Runs the relay, the verifier and projections";
    type Settings = Trigger;

    fn keys(&self) -> Vec<Key> {
        vec![
            Key::optional(MODE, "background", "`http` runs chores only in POST /worker/* calls."),
            Key::generated(TOKEN, "The bearer token of /worker/* calls."),
        ]
    }

    fn configure(&self, config: &mut Config) -> Option<Trigger> {
        Trigger::read(config)
    }

    /// Its parts depend on the other apps, so they come from [`Trigger::schedule`].
    async fn start(&self, _: Trigger, _: Context) -> Result<Parts, Fatal> {
        Ok(Parts::new())
    }
}

async fn drain(State(job): State<Arc<Mutex<Job>>>) -> Result<Json<Drained>, Error> {
    let mut job =
        job.try_lock().map_err(|_| Error::new(StatusCode::CONFLICT, "already_running"))?;
    Ok(Json(job.drain(BUDGET).await?))
}

/// The name of the job that does `work` for the database called `database`.
pub(crate) fn job_name(work: &'static str, database: &str) -> &'static str {
    match database {
        "shared" => work,
        // Once for each app with a file of its own, for the life of the process.
        app => format!("{work}.{app}").leak(),
    }
}
