//! A thousand orders through random crashes, forks and faults. One seed gives one run.

use std::collections::BTreeMap;

use gangway_core::testing::TestDatabase;
use gangway_core::{Random, sql};
use gangway_devnet::{Fork, Outage};
use gangway_graphene::{BlockId, Operation};
use gangway_join::{DeskError, Ending, ProvisioningStatus, Rail, Status};
use gangway_testkit::Cut;

use crate::world::{Newcomer, World, blurt, records};

const ORDERS: usize = 1_000;

/// Enough to tell two runs apart: the ledger's tip covers every decision, and the head every block.
#[derive(Debug, PartialEq, Eq)]
struct Outcome {
    tally: BTreeMap<String, usize>,
    ledger_tip: Vec<u8>,
    head: BlockId,
}

struct Run {
    world: World,
    dice: Random,
    newcomers: Vec<Newcomer>,
    /// Transfers that people will make: the second from which, the order and the whole BLURT.
    plans: Vec<(u32, usize, i64)>,
    tally: BTreeMap<String, usize>,
}

impl Run {
    fn roll(&self, bound: u32) -> u32 {
        self.dice.below(bound.into()).try_into().unwrap()
    }

    fn note(&mut self, what: &str) {
        *self.tally.entry(what.to_owned()).or_default() += 1;
    }

    async fn arrive(&mut self) {
        let place = self.newcomers.len();
        let newcomer = match self.world.open(&format!("newcomer-{place}")).await {
            Ok(newcomer) => newcomer,
            Err(DeskError::Chain(_)) => return self.note("turned away"),
            Err(error) => panic!("{error}"),
        };
        let view = match self.world.desk().choose_rail(&newcomer.token, Rail::Blurt).await {
            Ok(view) => view,
            Err(DeskError::Chain(_) | DeskError::RailClosed(_)) => return self.note("turned away"),
            Err(error) => panic!("{error}"),
        };
        let quote = view.payment.unwrap().amount.units / 1_000;
        let transfers: &[(u32, i64)] = match self.roll(20) {
            0 => &[],
            1 => &[(0, quote - 1)],
            2 => &[(0, 100), (75, quote - 100)],
            3 => &[(0, quote), (6, quote)],
            4 => &[(0, quote + 51)],
            5 => &[(1_790 + self.roll(30), quote)],
            _ => &[(self.roll(30), quote)],
        };
        let now = self.world.cluster.time().unix();
        self.plans.extend(transfers.iter().map(|&(wait, whole)| (now + wait, place, whole)));
        self.newcomers.push(newcomer);
    }

    fn pay(&mut self) {
        let now = self.world.cluster.time().unix();
        for (_, place, whole) in self.plans.extract_if(.., |plan| plan.0 <= now) {
            self.world.pay(&self.newcomers[place], blurt(whole));
        }
    }

    fn fork(&mut self) {
        let chain = &self.world.chain;
        let mut fork = Fork::of_depth(1 + self.roll(17));
        if self.roll(3) == 0 {
            fork = fork.discarding();
        }
        chain.fork(fork).unwrap();
        // A stranger goes for a name that is paid for, or was until now.
        let recent = self.newcomers.iter().rev().nth(self.roll(80).try_into().unwrap());
        if recent.is_some_and(|it| chain.create_account("bob", &it.name).is_ok()) {
            self.note("stranger");
        }
        self.note("fork");
    }

    fn disturb(&mut self) {
        let node = self.world.cluster.nodes[usize::try_from(self.roll(3)).unwrap()].clone();
        match self.roll(100) {
            0..8 => self.fork(),
            8 => self.world.set_creation_fee(blurt(90 + i64::from(self.roll(20)))),
            9 => node.fail(Outage::Down),
            10 => node.lag(1 + self.roll(5)),
            11 => node.refuse_batches(),
            12..14 => node.drop_broadcast_replies(10),
            14 => _ = self.world.chain.discard_pending(),
            15..30 => self.world.cluster.nodes.iter().for_each(|node| node.heal()),
            _ => {}
        }
    }

    async fn step(&mut self) {
        match self.roll(40) {
            0..5 => {
                let cut =
                    Cut { after_requests: self.dice.below(40), is_delivered: self.roll(2) == 0 };
                if self.world.step_until(cut).await {
                    self.note("crash");
                }
            }
            // Down for a few blocks, and through a fork.
            5 => {
                (0..self.roll(20)).for_each(|_| _ = self.world.cluster.produce());
                self.fork();
                self.world.crash().await;
                self.note("crash");
            }
            _ => self.world.step().await,
        }
    }

    /// Holds what each order shows, and the books, against the chain.
    async fn judge(&mut self) {
        let mut records = records(&self.world.chain);
        let (mut paid, mut spent) =
            (BTreeMap::<String, i64>::new(), BTreeMap::<String, i64>::new());
        for included in self.world.chain.operations() {
            let (sums, key, amount) = match included.operation {
                Operation::Transfer(op) if op.to == "join" => {
                    (&mut paid, op.memo.to_string(), op.amount)
                }
                Operation::Transfer(op) => (&mut spent, op.to.to_string(), op.amount),
                Operation::AccountCreate(op) if op.creator == "join" => {
                    (&mut spent, op.new_account_name.to_string(), op.fee)
                }
                _ => continue,
            };
            *sums.entry(key).or_default() += amount.units;
        }

        for newcomer in std::mem::take(&mut self.newcomers) {
            let (name, record) =
                (&newcomer.name, records.remove(&newcomer.name).unwrap_or_default());
            let (held, consumed) = self.books(&newcomer).await;
            assert_eq!(
                held + consumed,
                paid.remove(&newcomer.reference.to_string()).unwrap_or(0),
                "{name}"
            );
            assert_eq!(consumed, spent.remove(name).unwrap_or(0), "{name}");

            let view = self.world.desk().current(&newcomer.token).await.unwrap();
            let provisioning = view.as_ref().and_then(|view| view.provisioning.as_ref());
            let is_made = provisioning.is_some_and(|it| it.status == ProvisioningStatus::Complete);
            let made = [
                record.creators == ["join"],
                record.fundings.len() == 1,
                record.referrals.len() == 1,
            ];
            assert_eq!(made, [is_made; 3], "{name}: {record:?}, {view:?}");
            assert!(
                is_made || (record.fundings.is_empty() && record.referrals.is_empty()),
                "{name}"
            );
            let ending = match (&view, provisioning) {
                (_, Some(_)) if is_made => "complete",
                (_, Some(provisioning)) => {
                    assert_eq!(
                        provisioning.operations[0].incident,
                        Some(Ending::NameTaken),
                        "{name}"
                    );
                    assert_eq!(record.creators, ["bob"]);
                    "name_taken"
                }
                (Some(view), None) => {
                    assert!(matches!(view.status, Status::ManualReview | Status::PaymentRecorded));
                    view.review.map_or("late", |review| review.as_str())
                }
                (None, None) => {
                    assert_eq!(held, 0, "{name} paid, and is shown nothing");
                    "unpaid"
                }
            };
            self.note(ending);
        }
    }

    /// What the order has held and consumed, in units.
    async fn books(&self, newcomer: &Newcomer) -> (i64, i64) {
        let query = sql!(
            "SELECT disposition, amount FROM join_payments WHERE reference = $1",
            newcomer.reference
        );
        let rows: Vec<(String, i64)> =
            self.world.process.db.read().await.unwrap().all(query).await.unwrap();
        let sum = |wanted| rows.iter().filter(|(it, _)| it == wanted).map(|(_, units)| units).sum();
        (sum("held"), sum("consumed"))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn run(seed: u64) -> Outcome {
    let world = World::new(TestDatabase::sqlite()).await;
    let dice = Random::seeded(seed);
    let mut run = Run { world, dice, newcomers: vec![], plans: vec![], tally: BTreeMap::new() };
    while run.newcomers.len() < ORDERS || !run.plans.is_empty() {
        for _ in 0..run.roll(8) {
            if run.newcomers.len() < ORDERS {
                run.arrive().await;
            }
        }
        run.pay();
        run.world.cluster.produce();
        run.disturb();
        run.step().await;
    }

    run.world.cluster.nodes.iter().for_each(|node| node.heal());
    // Keeps the scan running past the last late payment, since an idle Join would not see it.
    run.world.cluster.finalize();
    run.world.order("last-visitor").await;
    run.world.run_until_idle().await;
    run.judge().await;
    let mut tx = run.world.process.db.read().await.unwrap();
    let ledger_tip = tx.one(sql!("SELECT hash FROM core_ledger_tips")).await.unwrap();
    Outcome { tally: run.tally, ledger_tip, head: run.world.chain.head().id }
}

#[test]
fn a_thousand_orders_end_well_and_the_same_way_twice() {
    let seed = std::env::var("GANGWAY_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let runs = [seed; 2].map(|seed| std::thread::spawn(move || run(seed)));
    let [first, second] = runs.map(|run| run.join().unwrap());
    println!("seed {seed}: {:?}", first.tally);
    for case in
        ["complete", "name_taken", "underpaid", "overpaid", "late", "unpaid", "crash", "fork"]
    {
        assert!(first.tally.contains_key(case), "the run never reached `{case}`");
    }
    assert_eq!(second, first);
}
