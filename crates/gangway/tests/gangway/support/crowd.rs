//! Steady load on a running chain, and the verdict on what became of it.
//!
//! Newcomers call the instances in turn and move on from one that fails, as behind a load balancer.
//! Whoever gets instructions pays. Meanwhile a trader posts one of Market's ops in each block.

use std::collections::BTreeMap;
use std::time::Duration;

use gangway_core::testing::TestDatabase;
use gangway_devnet::Devnet;
use gangway_graphene::Operation;
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::{
    DEADLINE, Port, Process, Site, Visitor, eventually, now, outcome, pay, post_to_market,
};

const BLOCK_INTERVAL: Duration = Duration::from_millis(400);
const QUEUES: usize = 2;
const BETWEEN_NEWCOMERS: Duration = Duration::from_secs(1);

pub(crate) struct Crowd {
    state: watch::Sender<State>,
    queues: JoinSet<()>,
    _chain: JoinSet<()>,
}

#[derive(Default)]
struct State {
    is_leaving: bool,
    paid_for: Vec<String>,
    market_ops: usize,
}

impl Crowd {
    pub(crate) fn gather(devnet: &Devnet, origins: Vec<String>) -> Self {
        let state = watch::Sender::default();
        let line = |number| queue(number, devnet.clone(), origins.clone(), state.clone());
        let queues = (0..QUEUES).map(line).collect();
        let _chain = JoinSet::from_iter([run_chain(devnet.clone(), state.clone())]);
        Self { state, queues, _chain }
    }

    /// Waits for more payments, so that the next fault finds orders under way.
    pub(crate) async fn pays_more(&self) {
        let paid = || self.state.borrow().paid_for.len();
        let before = paid();
        eventually("more payments", async || (paid() >= before + QUEUES).then_some(())).await;
    }

    /// Ends the load, and holds the service that `command` reaches to every payment and op.
    pub(crate) async fn finds_nothing_lost_or_doubled(
        self,
        site: &Site,
        command: impl Fn(&str) -> Command,
    ) {
        self.state.send_modify(|state| state.is_leaving = true);
        timeout(DEADLINE, self.queues.join_all()).await.expect("the last newcomers can pay");
        let (paid_for, market_ops) = {
            let state = self.state.borrow();
            (state.paid_for.clone(), state.market_ops)
        };

        let once = || vec!["created", "funded", "referred"];
        let expected: BTreeMap<_, _> = paid_for.into_iter().map(|name| (name, once())).collect();
        let is_served = |done: &BTreeMap<String, Vec<_>>| {
            expected.keys().all(|name| done.get(name).is_some_and(|it| it.contains(&"referred")))
        };
        eventually("every account", async || is_served(&done_by_join(&site.devnet)).then_some(()))
            .await;
        let last_block = site.devnet.head().number;

        let (fresh, port) = (TestDatabase::sqlite(), Port::reserve());
        let undisturbed = |line: &str| {
            let mut command = site.with_market(line);
            command.env("APPS", "market").env("DATABASE_URL", fresh.url()).envs(port.settings());
            command
        };
        let _reference = Process::listening(&mut undisturbed("serve")).await;
        assert_eq!(digest(&command, last_block).await, digest(undisturbed, last_block).await);
        assert_eq!(outcome(&mut command("market ops")).await.unwrap().lines().count(), market_ops);

        once_it_succeeds(command("orders reconcile"), Some).await;
        outcome(&mut command("ledger verify")).await.unwrap();
        assert_eq!(done_by_join(&site.devnet), expected);
        assert_eq!(site.devnet.pending(), []);
        println!("{} accounts and {market_ops} ops, each once", expected.len());
    }
}

async fn run_chain(devnet: Devnet, state: watch::Sender<State>) {
    loop {
        state.send_modify(|state| {
            if !state.is_leaving {
                state.market_ops += 1;
                let profile = json!({"display_name": format!("Trader {}", state.market_ops)});
                post_to_market(&devnet, "profile", &profile);
            }
        });
        devnet.produce_block(now());
        sleep(BLOCK_INTERVAL).await;
    }
}

async fn queue(number: usize, devnet: Devnet, origins: Vec<String>, state: watch::Sender<State>) {
    for place in (0..).take_while(|_| !state.borrow().is_leaving) {
        let name = format!("guest{number}x{place}");
        let payment = obtain_instructions(&name, &origins, number + place).await;
        pay(&devnet, &payment);
        state.send_modify(|state| state.paid_for.push(name));
        sleep(BETWEEN_NEWCOMERS).await;
    }
}

/// Orders at one instance and asks the next how to pay. Patience grows, for a slow machine's sake.
async fn obtain_instructions(name: &str, origins: &[String], first: usize) -> Value {
    let (mut turns, mut patience) = (origins.iter().cycle().skip(first), Duration::from_secs(1));
    loop {
        let ordered = timeout(patience, Visitor::try_to_order(turns.next().unwrap(), name)).await;
        if let Ok(Ok(visitor)) = ordered {
            for origin in turns.by_ref().take(origins.len()) {
                let visitor = visitor.at(origin);
                if let Ok(Ok(payment)) = timeout(patience, visitor.try_for_instructions()).await {
                    return payment;
                }
            }
        }
        sleep(Duration::from_millis(250)).await;
        patience += Duration::from_millis(250);
    }
}

/// All that the blocks show Join to have done, by the account that it was done for.
fn done_by_join(devnet: &Devnet) -> BTreeMap<String, Vec<&'static str>> {
    let mut done = BTreeMap::<_, Vec<_>>::new();
    for included in devnet.operations() {
        let (name, deed) = match &included.operation {
            Operation::AccountCreate(it) => (&it.new_account_name, "created"),
            Operation::Transfer(it) if it.from == "join" => (&it.to, "funded"),
            Operation::CustomJson(it) if it.id == "referral" => {
                (it.required_posting_auths.first().unwrap(), "referred")
            }
            _ => continue,
        };
        done.entry(name.to_string()).or_default().push(deed);
    }
    done
}

async fn digest(command: impl Fn(&str) -> Command, block: u32) -> Value {
    once_it_succeeds(command("market digest"), |printed| {
        let mut found: Value = serde_json::from_str(&printed).unwrap();
        (found["block"].as_u64() >= Some(block.into())).then(|| found["digest"].take())
    })
    .await
}

/// Runs `command` once a block, since each run costs a process.
async fn once_it_succeeds<T>(mut command: Command, accept: impl Fn(String) -> Option<T>) -> T {
    let line = format!("{:?}", command.as_std().get_args().collect::<Vec<_>>());
    eventually(&line, async || {
        sleep(BLOCK_INTERVAL).await;
        accept(outcome(&mut command).await.ok()?)
    })
    .await
}
