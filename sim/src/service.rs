//! Join as its host runs it: started, killed, replaced, backed up and restored.

use std::pin::pin;
use std::sync::Arc;

use gangway_core::alert::Alerts;
use gangway_core::config::Config;
use gangway_core::db::{Access, Database, DbError, FromRow, Sql};
use gangway_core::testing::TestDatabase;
use gangway_graphene::ChainTime;
use gangway_join::{AdminError, JoinState, OrderError, Rail, Settings, Surroundings};
use gangway_pay::WebhookError;

use crate::backup::Backup;
use crate::faults::{Fault, FaultyTransport, Interrupter, Interruption, is_injected};
use crate::instance::Instance;
use crate::judge::{Rule, Verdict};
use crate::process::Process;
use crate::rng::{Part, Rng};
use crate::world::{HTTP, World};

const BLOCKS_PER_BACKUP: u32 = 50;
const BACKUPS_KEPT: usize = 4;

pub(crate) struct Service {
    world: Arc<World>,
    interrupter: Arc<Interrupter>,
    transport: Arc<FaultyTransport>,
    rng: Rng,
    joins_dice: Rng,
    store: TestDatabase,
    owner: Option<Instance>,
    starts_at: ChainTime,
    /// The manual has a snapshot stay stopped until all that was signed is final or expired.
    awaits_final: ChainTime,
    /// An owner that was paused and replaced. It does not know, and goes on until the time given.
    deposed: Option<(Process, ChainTime)>,
    backups: Vec<Backup>,
}

/// Why a request did not succeed.
pub(crate) enum Failure {
    Refused(String),
    /// The request may still have taken effect.
    Unavailable,
    Database(DbError),
}

impl Service {
    pub(crate) fn new(
        world: Arc<World>,
        interrupter: Arc<Interrupter>,
        transport: Arc<FaultyTransport>,
    ) -> Self {
        Self {
            rng: Rng::new(world.scenario.seed, Part::Service),
            joins_dice: Rng::new(world.scenario.seed, Part::Join),
            store: TestDatabase::sqlite(),
            owner: None,
            starts_at: world.now(),
            awaits_final: ChainTime::default(),
            deposed: None,
            backups: Vec::new(),
            world,
            interrupter,
            transport,
        }
    }

    pub(crate) fn db(&self) -> Option<&Database> {
        self.owner.as_ref().map(|owner| &owner.process.db)
    }

    /// What the console would list. Nothing, while the service is down.
    pub(crate) async fn list<T: FromRow>(&self, query: Sql) -> Verdict<Vec<T>> {
        let Some(db) = self.db() else { return Ok(Vec::new()) };
        Ok(db.read().await?.all(query).await?)
    }

    pub(crate) async fn request<T, E: Into<Failure>>(
        &mut self,
        name: &'static str,
        request: impl AsyncFnOnce(&Arc<JoinState>) -> Result<T, E>,
    ) -> Verdict<Result<T, Failure>> {
        let Some(owner) = &self.owner else { return Ok(Err(Failure::Unavailable)) };
        let outcome = self.interrupter.drive(name, false, pin!(request(&owner.join))).await;
        match outcome.map(|answer| answer.map_err(Into::into)) {
            Ok(Err(Failure::Database(error))) if !is_injected(&error) => {
                Rule::NoSurprise.broken(None, format_args!("{name}: {error}"))
            }
            Ok(answer) => Ok(answer),
            Err(_) => {
                self.crash().await;
                Ok(Err(Failure::Unavailable))
            }
        }
    }

    /// Lets the workers do what is due.
    pub(crate) async fn work(&mut self, final_time: ChainTime) -> Verdict {
        if self.owner.is_none()
            && self.world.now() >= self.starts_at
            && final_time >= self.awaits_final
        {
            self.start().await?;
        }
        if let Some((deposed, until)) = &mut self.deposed {
            let interrupted = deposed.work(&self.world, &self.interrupter).await?;
            if interrupted == Some(Interruption::Crash) || self.world.now() >= *until {
                self.kill_deposed().await;
            }
        }
        let Some(owner) = &mut self.owner else { return Ok(()) };
        match owner.process.work(&self.world, &self.interrupter).await? {
            Some(Interruption::Crash) => self.crash().await,
            Some(_) if self.world.occurs(&self.rng, Fault::Takeover) => self.depose().await,
            _ if self.world.occurs(&self.rng, Fault::Downtime) => {
                let seconds = self.rng.pick(&[20, 60, 240, 900]);
                self.world.suffer(Fault::Downtime, format_args!("Join is down for {seconds} s"));
                self.stop_for(seconds).await;
            }
            _ => {}
        }
        Ok(())
    }

    /// Now and then takes a backup, or restores one. Returns the one that it restored.
    pub(crate) async fn back_up_or_restore(&mut self) -> Verdict<Option<&Backup>> {
        let wants_backups = self.world.scenario.odds_of(Fault::Restore).is_some();
        if let Some(db) = self.db().filter(|_| wants_backups && !self.world.have_faults_stopped())
            && self.rng.one_in(BLOCKS_PER_BACKUP)
        {
            // Only a marked backup asks the providers what they have refunded since, as the manual
            // says.
            let is_snapshot = self.rng.one_in(4) && !self.world.scenario.has_providers();
            let backup = Backup::take(&self.world, db, &self.store, is_snapshot).await?;
            // One from before Blurt was read is an empty database.
            self.backups.extend(Some(backup).filter(|it| !it.unread.contains(&Rail::BLURT)));
            self.backups.drain(..self.backups.len().saturating_sub(BACKUPS_KEPT));
        }
        if self.backups.is_empty() || !self.world.occurs(&self.rng, Fault::Restore) {
            return Ok(None);
        }
        self.kill_deposed().await;
        self.stop_for(self.rng.pick(&[0, 0, 30, 300])).await;
        // The newer backups belong to the history that the restore discards.
        self.backups.truncate(self.rng.index(self.backups.len()) + 1);
        let backup = self.backups.last().expect("one is left");
        if backup.is_snapshot {
            self.awaits_final = self.world.after(self.world.scenario.expiration_seconds + 60);
        }
        backup.restore(&self.world, &self.store);
        Ok(Some(backup))
    }

    pub(crate) async fn shut_down(mut self) {
        self.kill_deposed().await;
        self.stop_for(0).await;
    }

    async fn start(&mut self) -> Verdict {
        // As a guest, like an instance on PostgreSQL: it must win the lease, and may have a rival.
        let migrations = [gangway_join::MIGRATIONS, gangway_pay::MIGRATIONS];
        let db = self.store.open_as(Access::Guest, &migrations).await;
        let (db, clock) =
            (db.intercepted_by(self.interrupter.clone()), self.world.host_clock.clock());
        let World { scenario, chains, providers, .. } = &*self.world;
        let env = if scenario.has_providers() { providers.env(chains.env()) } else { chains.env() };
        let mut config = Config::new(scenario.configure(env));
        let settings = Settings::read(&mut config);
        let surroundings = Surroundings {
            db: db.clone(),
            alerts: Alerts::new(clock.clone()),
            clock,
            random: self.joins_dice.0.clone(),
            transport: self.transport.clone(),
            outbound: HTTP.carried_by(self.transport.clone()),
        };
        let join = JoinState::new(config.finish(settings).expect("valid settings"), surroundings);
        self.owner = Some(Instance::new(db, join, &self.world));
        let preflight =
            async |join: &Arc<JoinState>| join.preflight().await.map_err(|_| Failure::Unavailable);
        match self.request("the preflight", preflight).await? {
            Ok(()) => self.world.note(None, "Join starts"),
            Err(_) => self.stop_for(10).await,
        }
        Ok(())
    }

    async fn crash(&mut self) {
        self.stop_for(self.rng.pick(&[0, 0, 0, 10, 45])).await;
    }

    async fn stop_for(&mut self, seconds: u32) {
        if let Some(owner) = self.owner.take() {
            owner.process.kill().await;
        }
        self.starts_at = self.world.after(seconds);
    }

    async fn depose(&mut self) {
        self.kill_deposed().await;
        let seconds = self.rng.pick(&[15, 60, 300]);
        self.world
            .suffer(Fault::Takeover, format_args!("it stays paused {seconds} s, and is replaced"));
        self.deposed = self.owner.take().map(|Instance { mut process, .. }| {
            process.freeze_until(self.world.after(seconds));
            (process, self.world.after(seconds + 60))
        });
    }

    async fn kill_deposed(&mut self) {
        if let Some((deposed, _)) = self.deposed.take() {
            deposed.kill().await;
        }
    }
}

impl From<OrderError> for Failure {
    fn from(error: OrderError) -> Self {
        match error {
            OrderError::Database(error) => Self::Database(error),
            OrderError::Chain(_) | OrderError::RailClosed(_) | OrderError::Busy => {
                Self::Unavailable
            }
            refusal => Self::Refused(refusal.to_string()),
        }
    }
}

impl From<AdminError> for Failure {
    fn from(error: AdminError) -> Self {
        match error {
            AdminError::Database(error) => Self::Database(error),
            AdminError::Refused(why) => Self::Refused(why),
            _ => Self::Unavailable,
        }
    }
}

impl From<WebhookError> for Failure {
    fn from(error: WebhookError) -> Self {
        match error {
            WebhookError::Later(cause) => cause.into(),
            refusal => Self::Refused(refusal.to_string()),
        }
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        error.downcast().map_or(Self::Unavailable, Self::Database)
    }
}

impl From<DbError> for Failure {
    fn from(error: DbError) -> Self {
        Self::Database(error)
    }
}
