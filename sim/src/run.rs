//! One run. Faults happen while people come and pay, and then stop until all work has ended.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use gangway_graphene::Digest;
use tokio::task::coop::unconstrained;

use crate::action_log::{ActionLog, CaseId};
use crate::faults::{Environment, FaultyTransport, Interrupter, Providers};
use crate::guests::Guests;
use crate::judge::{self, Judge, Rule, Verdict};
use crate::market::Market;
use crate::operator::{self, Operator, OperatorContext};
use crate::people::People;
use crate::scenario::Scenario;
use crate::service::Service;
use crate::world::World;

/// A clock that was an hour ahead makes a deadline that far off, and each case takes some rounds.
const PATIENCE_SECONDS: u32 = 5 * 3_600;

/// Longer than a transfer takes to become final.
const SETTLING_SECONDS: u32 = 600;

pub(crate) struct Outcome {
    pub world: Arc<World>,
    /// Covers every block, and every decision of Join's.
    pub fingerprint: Verdict<String>,
}

struct Run {
    world: Arc<World>,
    transport: Arc<FaultyTransport>,
    environment: Environment,
    providers: Providers,
    service: Service,
    market: Market,
    people: People,
    guests: Guests,
    operator: Operator,
    action_log: ActionLog,
    judge: Judge,
}

pub(crate) fn simulate(seed: u32) -> Outcome {
    // With no driver for sockets, nothing can leave the process.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    // Tokio would make a task yield at points that depend on how long its queries took.
    runtime.expect("a runtime").block_on(unconstrained(set_up_and_play(seed)))
}

async fn set_up_and_play(seed: u32) -> Outcome {
    let world = World::new(Scenario::of(seed));
    let interrupter = Interrupter::new(world.clone());
    let transport = FaultyTransport::new(world.clone(), interrupter.clone());
    let mut run = Run {
        environment: Environment::new(world.clone(), transport.clone()),
        providers: Providers::new(world.clone()),
        market: Market::new(world.clone(), interrupter.clone(), transport.clone()),
        service: Service::new(world.clone(), interrupter, transport.clone()),
        people: People::new(world.clone()),
        guests: Guests::new(world.clone()),
        operator: Operator::new(world.clone()),
        action_log: ActionLog::default(),
        judge: Judge::default(),
        world: world.clone(),
        transport,
    };
    let played = AssertUnwindSafe(run.play()).catch_unwind().await;
    run.service.shut_down().await;
    run.market.shut_down().await;
    let panicked = |_| Rule::NoSurprise.broken(None, "a panic, whose message is on standard error");
    Outcome { world, fingerprint: played.unwrap_or_else(panicked) }
}

impl Run {
    async fn play(&mut self) -> Verdict<String> {
        while !self.world.have_faults_stopped() {
            self.tick().await?;
        }
        self.world.note(None, "faults stop");
        self.wait_for_quiet().await?;
        self.people.look_at_the_end(&mut self.service, &self.action_log, &self.judge).await?;
        self.judge.conclude(&mut self.service, &self.world, &self.action_log).await?;
        let tip = judge::ledger_verifies(&self.service, self.world.host_clock.clock()).await?;
        let digest = Digest::of([&tip[..], &self.world.blurt().head().id.0].concat());
        Ok(digest.to_string()[..12].to_owned())
    }

    /// One block, and all that happens before the next.
    async fn tick(&mut self) -> Verdict {
        let Self { world, service, action_log, judge, .. } = self;
        self.environment.produce();
        self.environment.change(action_log, service.db().is_none());
        judge.read_on(world, action_log)?;

        if let Some(backup) = service.back_up_or_restore().await? {
            action_log.rewind_to(backup.taken_at);
            judge.allow_for_restore(backup.taken_at);
            self.operator.learn_of_restore(backup, action_log, &judge.history);
        }
        self.people.act(service, action_log, judge).await?;
        self.guests.act(service).await?;
        self.providers.act(service, action_log, &judge.history).await?;
        judge.read_on(world, action_log)?;
        self.operator
            .act(&mut OperatorContext { service, action_log, history: &judge.history })
            .await?;
        self.market.work(&judge.history).await?;
        service.work(judge.history.final_time()).await?;
        self.transport
            .take_sent()
            .iter()
            .try_for_each(|signed| judge.check_sent(signed, world, action_log))
    }

    /// Continues until nothing is left to do, and Join has read no block for longer than its idle
    /// check takes to notice a change.
    async fn wait_for_quiet(&mut self) -> Verdict {
        let give_up_at = self.world.after(PATIENCE_SECONDS);
        let quiet_seconds = SETTLING_SECONDS + self.world.scenario.check_seconds;
        let (mut quiet_at, mut blocks_read) = (self.world.after(quiet_seconds), 0);
        while self.world.now() < quiet_at {
            self.tick().await?;
            let is_reading = std::mem::replace(&mut blocks_read, self.blocks_read()) < blocks_read;
            let activity = match self.unfinished().await? {
                None => is_reading.then(|| (None, "blocks are being read".to_owned())),
                unfinished => unfinished,
            };
            if let Some((case, what)) = activity {
                Rule::AllEnds.require(self.world.now() < give_up_at, case, what)?;
                quiet_at = self.world.after(quiet_seconds);
            }
        }
        Ok(())
    }

    async fn unfinished(&self) -> Verdict<Option<(Option<CaseId>, String)>> {
        if self.service.db().is_none()
            || !self.people.are_done()
            || !self.providers.are_done()
            || !self.market.is_done()
        {
            return Ok(Some((None, "Join is down, or others are still at it".to_owned())));
        }
        let mut held = operator::held(&self.service).await?.into_iter().map(|(id, _)| id);
        let stuck = held.find(|id| !self.operator.has_left(id));
        let stuck = stuck.map(|id| ("operators cannot clear".to_owned(), id));
        let mut unfinished = judge::unfinished_work(&self.service).await?.or(stuck);
        if unfinished.is_none() {
            let unrecorded = self.judge.unrecorded(&self.service, &self.action_log).await?;
            unfinished = unrecorded.map(|id| ("Join has not recorded".to_owned(), id));
        }
        Ok(unfinished.map(|(what, subject)| (self.case_of(&subject), format!("{what} {subject}"))))
    }

    /// `subject` is an order's reference or a payment's id.
    fn case_of(&self, subject: &str) -> Option<CaseId> {
        let payment = self.judge.history.payments.get(subject);
        payment.map(|it| it.sender.case).or_else(|| self.action_log.case_of(subject.parse().ok()?))
    }

    fn blocks_read(&self) -> usize {
        let nodes = self.world.chains.0.iter().flat_map(|cluster| &cluster.nodes);
        nodes.map(|it| it.calls("block_api.get_block") + it.calls("condenser_api.get_block")).sum()
    }
}
