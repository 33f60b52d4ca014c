//! One run: a storm of faults while people come and pay, and then calm until all has ended.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use gangway_graphene::Digest;

use crate::diary::{CaseId, Diary};
use crate::faults::{Hazards, Weather, Wire};
use crate::judge::{self, Judge, Rule, Verdict};
use crate::operator::{self, Operator, Scene};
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
    wire: Arc<Wire>,
    weather: Weather,
    service: Service,
    people: People,
    operator: Operator,
    diary: Diary,
    judge: Judge,
}

pub(crate) fn simulate(seed: u32) -> Outcome {
    // With no driver for sockets, nothing can leave the process.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    runtime.expect("a runtime").block_on(set_up_and_play(seed))
}

async fn set_up_and_play(seed: u32) -> Outcome {
    let world = World::new(Scenario::of(seed));
    let hazards = Hazards::new(world.clone());
    let wire = Wire::new(world.clone(), hazards.clone());
    let mut run = Run {
        weather: Weather::new(world.clone(), wire.clone()),
        service: Service::new(world.clone(), hazards, wire.clone()),
        people: People::new(world.clone()),
        operator: Operator::new(world.clone()),
        diary: Diary::default(),
        judge: Judge::default(),
        world: world.clone(),
        wire,
    };
    let played = AssertUnwindSafe(run.play()).catch_unwind().await;
    run.service.shut_down().await;
    let panicked = |_| Rule::NoSurprise.broken(None, "a panic, whose message is on standard error");
    Outcome { world, fingerprint: played.unwrap_or_else(panicked) }
}

impl Run {
    async fn play(&mut self) -> Verdict<String> {
        while !self.world.is_calm() {
            self.tick().await?;
        }
        self.world.note(None, "faults stop");
        self.wait_for_quiet().await?;
        self.judge.conclude(&mut self.service, &self.world, &self.diary).await?;
        let tip = judge::ledger_verifies(&self.service, self.world.host_clock.clock()).await?;
        let digest = Digest::of([&tip[..], &self.world.blurt().head().id.0].concat());
        Ok(digest.to_string()[..12].to_owned())
    }

    /// One block, and all that happens before the next.
    async fn tick(&mut self) -> Verdict {
        let Self { world, service, diary, judge, .. } = self;
        self.weather.produce();
        self.weather.change(diary, service.db().is_none());
        judge.read_chains(world, diary)?;

        if let Some(backup) = service.tend_backups().await? {
            diary.rewind_to(backup.taken_at);
            judge.allow_for_restore();
            self.operator.learn_of_restore(backup, diary, &judge.history);
        }
        self.people.act(service, diary, judge).await?;
        self.operator.act(&mut Scene { service, diary, history: &judge.history }).await?;
        service.work(judge.history.final_time()).await?;
        self.wire.take_sent().iter().try_for_each(|signed| judge.overhear(signed, world, diary))
    }

    /// Goes on until nothing is left to do, and Join has read no block for longer than it takes to
    /// notice a change in its balances.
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
        if self.service.db().is_none() || !self.people.are_done() {
            return Ok(Some((None, "Join is down, or people are still at it".to_owned())));
        }
        let mut held = operator::held(&self.service).await?.into_iter().map(|(id, _)| id);
        let stuck = held.find(|id| !self.operator.has_left(id));
        let stuck = stuck.map(|id| ("operators cannot clear".to_owned(), id));
        let unfinished = judge::loose_end(&self.service).await?.or(stuck);
        Ok(unfinished.map(|(what, subject)| (self.case_of(&subject), format!("{what} {subject}"))))
    }

    /// `subject` is an order's reference or a payment's id.
    fn case_of(&self, subject: &str) -> Option<CaseId> {
        let is_theirs =
            |&id: &CaseId| self.diary[id].order.map(|it| it.reference) == subject.parse().ok();
        let payment = self.judge.history.payments.get(subject);
        payment.map(|it| it.sender.case).or_else(|| self.diary.ids().find(is_theirs))
    }

    fn blocks_read(&self) -> usize {
        let nodes = self.world.chains.0.iter().flat_map(|cluster| &cluster.nodes);
        nodes.map(|it| it.calls("block_api.get_block") + it.calls("condenser_api.get_block")).sum()
    }
}
