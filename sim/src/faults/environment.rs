//! Makes the blocks, and between them changes how the chains, the nodes and the clock behave.

use std::collections::BTreeMap;
use std::sync::Arc;

use gangway_devnet::{Cover, Fork, Node, Outage};
use gangway_graphene::operations::Transfer;
use gangway_graphene::{Asset, ChainTime, FeeSchedule, SignedTransaction};
use gangway_join::Rail;

use super::{Fault, FaultyTransport};
use crate::action_log::{ActionLog, CaseId, coins};
use crate::counters::Heading;
use crate::market::traders;
use crate::rng::{Part, Rng};
use crate::world::World;

const SLOT_SECONDS: u32 = 3;
/// Once faults have stopped there is mostly waiting to do, so blocks come as slowly as Join allows.
const CALM_SLOTS_PER_BLOCK: u32 = 9;
const STRANGER: &str = "bob";
/// Any of a chain's three nodes may fail, and this one may also lie.
const LIAR: usize = 0;

pub(crate) struct Environment {
    world: Arc<World>,
    transport: Arc<FaultyTransport>,
    rng: Rng,
    /// When each of the present troubles ends.
    troubles: BTreeMap<Trouble, ChainTime>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trouble {
    Node(Rail, usize),
    Halt(Rail),
    Broadcasts,
    Clock,
    Fees,
}

impl Environment {
    pub(crate) fn new(world: Arc<World>, transport: Arc<FaultyTransport>) -> Self {
        let rng = Rng::new(world.scenario.seed, Part::Environment);
        Self { world, transport, rng, troubles: BTreeMap::new() }
    }

    /// Lets time pass until the next block, and makes it on every chain that runs.
    pub(crate) fn produce(&self) {
        let world = &self.world;
        let slots = match world.have_faults_stopped() {
            true => CALM_SLOTS_PER_BLOCK,
            false => self.rng.within(1..=world.scenario.slots_per_block),
        };
        world.pass(slots * SLOT_SECONDS);
        let late =
            self.transport.take_due().into_iter().filter_map(|it| world.blurt().push(it).ok());
        let has_late = late.count() > 0;
        for &rail in &world.scenario.chains {
            match (self.troubles.contains_key(&Trouble::Halt(rail)), has_late) {
                (true, _) => {}
                (false, true) => _ = world.chain(rail).produce_lenient_block(world.now()),
                (false, false) => _ = world.chain(rail).produce_block(world.now()),
            }
        }
    }

    pub(crate) fn change(&mut self, action_log: &ActionLog, is_join_down: bool) {
        let (now, have_faults_stopped) = (self.world.now(), self.world.have_faults_stopped());
        let over = self.troubles.extract_if(.., |_, until| have_faults_stopped || *until <= now);
        over.collect::<Vec<_>>().into_iter().for_each(|(trouble, _)| self.end(trouble));

        let rail = self.rng.pick(&self.world.scenario.chains);
        for &fault in Fault::ALL {
            let occurs = || self.world.occurs(&self.rng, fault);
            match fault {
                Fault::Fork if !is_join_down && occurs() => self.fork(fault, rail, action_log),
                Fault::OfflineFork if is_join_down && occurs() => {
                    self.fork(fault, rail, action_log)
                }
                Fault::Lag | Fault::Stall | Fault::Outage if occurs() => self.fail(fault, rail),
                Fault::Invention | Fault::Omission | Fault::FalseFinality if occurs() => {
                    self.lie(fault, rail, action_log);
                }
                Fault::LostBroadcast
                | Fault::LateBroadcast
                | Fault::DoubledBroadcast
                | Fault::UnansweredBroadcast
                    if occurs() =>
                {
                    self.transport.set_broadcast_fault(Some(fault));
                    let seconds = self.begin(Trouble::Broadcasts, 400);
                    self.world.note(None, format_args!("for {seconds} s, each {}", fault.name()));
                }
                Fault::Halt if occurs() => {
                    let seconds = self.begin(Trouble::Halt(rail), 300);
                    self.world.suffer(fault, format_args!("{rail} halts for {seconds} s"));
                }
                Fault::ClockJump if occurs() => self.jump(),
                Fault::FeeChange if occurs() => self.change_fees(),
                Fault::Squatter if occurs() => self.squat(action_log),
                _ => {}
            }
        }
    }

    /// Returns for how many seconds it will last.
    fn begin(&mut self, trouble: Trouble, longest: u32) -> u32 {
        let seconds = self.rng.within(SLOT_SECONDS..=longest);
        self.troubles.insert(trouble, self.world.after(seconds));
        seconds
    }

    fn end(&self, trouble: Trouble) {
        match trouble {
            Trouble::Node(rail, place) => self.node(rail, place).heal(),
            Trouble::Halt(_) => {}
            Trouble::Broadcasts => self.transport.set_broadcast_fault(None),
            Trouble::Clock => self.world.skew_clock(0),
            Trouble::Fees => self.set_fees(self.usual_fees()),
        }
    }

    fn node(&self, rail: Rail, place: usize) -> &Node {
        &self.world.cluster(rail).nodes[place]
    }

    fn fork(&self, fault: Fault, rail: Rail, action_log: &ActionLog) {
        let (chain, rng) = (self.world.chain(rail), &self.rng);
        let head = chain.head();
        let depth = rng.within(1..=head.number - head.last_final);
        let (plain, fate) = match rng.one_in(2) {
            true => (Fork::of_depth(depth).discarding(), "lost"),
            false => (Fork::of_depth(depth), "pending again"),
        };
        // The other branch may hold a transaction of Join's that this one never saw, or a
        // stranger's.
        let leader = match rng.within(1..=3) {
            _ if rail != Rail::BLURT => None,
            1 => rng.any(&self.transport.kept()).cloned(),
            2 if self.world.scenario.odds_of(Fault::Squatter).is_some() => {
                self.squatting(action_log).map(|(_, creation)| creation)
            }
            _ => None,
        };
        let led = leader.and_then(|leader| chain.fork(plain.clone().led_by(leader)).ok());
        let dropped = led.or_else(|| chain.fork(plain).ok()).expect("the blocks are reversible");
        let count = dropped.len();
        let what = format_args!("{rail} forks {depth} deep, and {count} transactions are {fate}");
        self.world.suffer(fault, what);
    }

    fn fail(&mut self, fault: Fault, rail: Rail) {
        let place = self.rng.index(self.world.cluster(rail).nodes.len());
        let seconds = self.begin(Trouble::Node(rail, place), 120);
        let (node, rng) = (self.node(rail, place), &self.rng);
        match fault {
            Fault::Lag => node.lag(rng.pick(&[1, 2, 5, 25])),
            Fault::Stall => node.stall(),
            _ if rng.one_in(4) => node.limit_batches(rng.pick(&[0, 2])),
            _ => node.fail(rng.pick(&[
                Outage::Down,
                Outage::Hanging,
                Outage::RateLimited,
                Outage::BadGateway,
                Outage::Busy,
            ])),
        }
        self.world.suffer(fault, format_args!("{rail} {} ({place}, {seconds} s)", fault.name()));
    }

    fn lie(&mut self, fault: Fault, rail: Rail, action_log: &ActionLog) {
        let (chain, node) = (self.world.chain(rail), self.node(rail, LIAR));
        let cover = self.rng.pick(&[Cover::TrueHeader, Cover::ForgedBranch]);
        match fault {
            Fault::Invention => {
                let is_of_market =
                    self.world.scenario.has_market() && rail == Rail::BLURT && self.rng.one_in(2);
                let order = is_of_market.then(|| chain.sign(traders::false_order()));
                let Some(lie) = order.or_else(|| self.false_payment(rail, action_log)) else {
                    return;
                };
                node.invent(chain.head().number + 1, lie, cover);
            }
            Fault::Omission => {
                let Some(hidden) = self.rng.any(&chain.pending()).map(|it| it.id()) else {
                    return;
                };
                node.omit(hidden, cover);
            }
            _ => node.overstate_finality(),
        }
        let seconds = self.begin(Trouble::Node(rail, LIAR), 400);
        self.world.suffer(fault, format_args!("{rail} {} ({LIAR}, {seconds} s)", fault.name()));
    }

    /// A payment that would settle an order if it were real.
    fn false_payment(&self, rail: Rail, action_log: &ActionLog) -> Option<SignedTransaction> {
        let case = &action_log[*self.rng.any(&action_log.recent())?];
        let transfer = Transfer {
            from: STRANGER.into(),
            to: self.world.scenario.collector_on(rail).into(),
            amount: coins(case.quotes.get(&rail)?.amount),
            memo: case.order?.reference.to_string().into(),
        };
        Some(self.world.chain(rail).sign(vec![transfer.into()]))
    }

    fn squatting(&self, action_log: &ActionLog) -> Option<(CaseId, SignedTransaction)> {
        let (case, blurt) = (*self.rng.any(&action_log.recent())?, self.world.blurt());
        Some((case, blurt.sign(vec![blurt.account_creation(STRANGER, &action_log[case].name)])))
    }

    fn squat(&self, action_log: &ActionLog) {
        if let Some((case, creation)) = self.squatting(action_log)
            && self.world.blurt().push(creation).is_ok()
        {
            self.world.count(Heading::Faults, Fault::Squatter.name());
            self.world
                .note(Some(case), format_args!("a stranger goes for @{}", action_log[case].name));
        }
    }

    fn jump(&mut self) {
        let skew = self.rng.pick(&[10, 25, 300, 3_600]) * self.rng.pick(&[-1, 1]);
        self.world.skew_clock(skew);
        let seconds = self.begin(Trouble::Clock, 180);
        self.world
            .suffer(Fault::ClockJump, format_args!("the clock is {skew:+} s off for {seconds} s"));
    }

    fn change_fees(&mut self) {
        let mut fees = self.usual_fees();
        // The fee briefly rises above any payment.
        if self.rng.one_in(4) {
            fees.account_creation_fee = Asset::blurt(400_000);
            self.begin(Trouble::Fees, 90);
        }
        self.set_fees(fees);
        self.world.count(Heading::Faults, Fault::FeeChange.name());
    }

    fn usual_fees(&self) -> FeeSchedule {
        let around = |units: i64| Asset::blurt(units * 9 / 10 + self.rng.up_to(units / 5));
        FeeSchedule {
            account_creation_fee: around(100_000),
            operation_flat_fee: around(50),
            bandwidth_kbytes_fee: around(200),
        }
    }

    fn set_fees(&self, fees: FeeSchedule) {
        self.world.blurt().set_fees(fees);
        let what = format_args!("fees change: an account costs {}", fees.account_creation_fee);
        self.world.note(None, what);
    }
}
