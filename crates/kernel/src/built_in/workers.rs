//! Where chores run: in the background, or inside `/worker/*` calls from a scheduler, on hosts that
//! give a process no time between requests.

use std::sync::Arc;
use std::time::Duration;

use gangway_core::config::{Config, Key, Secret};
use gangway_core::worker::{Drained, Job};
use gangway_core::{async_trait, settings};
use gangway_web::{App, Context, Error, Fatal, Gate, Json, Parts, Route, State, StatusCode};
use tokio::sync::Mutex;

settings! {
    const KEYS;
    /// `http` runs chores only in POST /worker/* calls.
    WORKERS: Mode = "background", with |text: &str| text.parse().or(Err("must be background or http"));
    /// The bearer token of /worker/* calls.
    WORKER_TOKEN: Secret [generated], with |text| Secret::of_at_least(32, text);
}

/// No step begins after this, and the last one may take 100 s.
const BUDGET: Duration = Duration::from_secs(20);
const DEADLINE: Duration = Duration::from_secs(130);

pub(crate) struct Workers;

#[derive(strum::EnumString)]
#[strum(ascii_case_insensitive)]
enum Mode {
    Background,
    Http,
}

/// How chores are started.
pub(crate) enum Trigger {
    Background,
    Http(Secret),
}

impl Trigger {
    pub(crate) fn read(config: &mut Config) -> Option<Self> {
        match WORKERS.read(config) {
            Mode::Background => Some(Self::Background),
            Mode::Http => WORKER_TOKEN.require(config).map(Self::Http),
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
        KEYS.to_vec()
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
