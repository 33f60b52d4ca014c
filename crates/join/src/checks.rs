//! Join's lines in `doctor`'s table: what the start-up gate proves, one by one, and what it lets
//! pass although an operator should know.

use gangway_chain::{NodeState, PoolSettings};
use gangway_core::config::Environment;
use gangway_core::worker::Worker;
use gangway_graphene::{Asset, ChainId, Role};
use gangway_web::Check;

use crate::context::Context;
use crate::funds::TOP_UP_MEMO;
use crate::preflight::{check_collector, check_key, check_stored_chain};
use crate::settings::{ACTIVE_KEY, POSTING_KEY};
use crate::{Desk, Rail, monitor, restore};

/// Fewer accounts than this leave an operator little time to top up.
const COMFORTABLE_ACCOUNTS: i64 = 10;

pub(crate) async fn run(desk: &Desk, environment: Environment) -> Vec<Check> {
    let context = &**desk.context();
    let Context { pool, settings, clock, .. } = context;
    let mut checks = vec![chain(context, environment).await, redundancy(settings.pool())];
    checks.extend(settings.ignored_rails.iter().map(|rail| {
        let finding = format!("{rail} is unknown or repeated, and is ignored.");
        Check::warn("join: rails", finding, "Take it out of ACTIVATED_PAYMENT_RAILS.")
    }));

    checks.extend(restored(context).await);

    let heads = pool.check().await;
    checks.extend(pool.nodes().into_iter().map(node));
    let heads = match heads {
        Ok(heads) => heads,
        Err(why) => {
            let remedy = "List nodes in BLURT_RPC_NODES that are up and on this chain.";
            checks.push(Check::fail("join: quorum", why, remedy));
            return checks;
        }
    };
    checks.push(if heads.are_current(clock.now()) {
        Check::pass("join: quorum", format!("Current, at block {}.", heads.head_number()))
    } else {
        let finding = "No quorum of heads is within 30 s of this clock, so no payment is taken.";
        Check::fail("join: quorum", finding, "Set this computer's clock, or replace lagging nodes.")
    });

    let account = &settings.provisioner;
    for (name, key, role) in [
        (ACTIVE_KEY, &settings.active_key, Role::Active),
        (POSTING_KEY, &settings.posting_key, Role::Posting),
    ] {
        let subject = format!("join: {role} key");
        checks.push(match check_key(context, name, key, role).await {
            Ok(()) => Check::pass(subject, format!("It is {account}'s, and no stronger.")),
            Err(why) => Check::fail(subject, why, format!("Set {name} to {account}'s {role} key.")),
        });
    }
    checks.push(match check_collector(context).await {
        Ok(()) => Check::pass(
            "join: collector",
            format!("{} exists.", context.chain(Rail::Blurt).collector),
        ),
        Err(why) => Check::fail("join: collector", why, "Name an account that you control."),
    });
    checks.push(funds(desk).await);
    checks.extend(other_rails(desk).await);
    checks
}

/// A database that cannot be read is another check's finding.
async fn restored(context: &Context) -> Option<Check> {
    let is_restored = restore::is_catching_up(&mut context.db.read().await.ok()?).await.ok()?;
    let remedy = "Let `serve` run for about five minutes, then see docs/cases.md.";
    is_restored.then(|| Check::warn("join: restore", restore::CATCHING_UP, remedy))
}

async fn other_rails(desk: &Desk) -> Vec<Check> {
    let context = desk.context();
    let mut checks = Vec::new();
    for (rail, chain) in context.chains.iter().filter(|(rail, _)| **rail != Rail::Blurt) {
        let subject = format!("join: {rail} chain");
        let remedy = format!("Check {rail}_RPC_NODES and {rail}_PAYMENT_ACCOUNT.");
        checks.push(match monitor::check(chain, || context.clock.now()).await {
            Err(why) => Check::fail(subject, why, remedy),
            Ok(()) if context.settings.chains[rail].0.quorum() == 1 => {
                let remedy =
                    format!("List three nodes of different operators in {rail}_RPC_NODES.");
                Check::warn(
                    subject,
                    "One node alone is believed, and could fake a payment.",
                    remedy,
                )
            }
            Ok(()) => Check::pass(subject, format!("Current, and {} exists.", chain.collector)),
        });
    }
    if let Some(mut refresher) =
        context.prices.refresher(context.outbound.clone(), context.clock.clone())
    {
        // A source that fails shows below, as a rail with no price.
        _ = refresher.step().await;
    }
    let offers = desk.offers().await.unwrap_or_default();
    checks.extend(offers.into_iter().filter(|it| it.rail != Rail::Blurt).map(|offer| {
        let subject = format!("join: {} rail", offer.rail);
        match (offer.trouble, offer.price) {
            (None, Some(price)) => Check::pass(
                subject,
                format!("{price} buys an account with {}.", offer.starting_balance),
            ),
            (why, _) => {
                let remedy = "Mend that, or take the rail out of ACTIVATED_PAYMENT_RAILS.";
                Check::fail(subject, format!("Closed: {}.", why.unwrap_or_default()), remedy)
            }
        }
    }));
    checks
}

async fn chain(context: &Context, environment: Environment) -> Check {
    let subject = "join: chain";
    if let Err(why) = check_stored_chain(context).await {
        return Check::fail(subject, why, "Give each chain a database of its own.");
    }
    match (context.pool.chain_id() == ChainId::MAINNET, environment) {
        (true, Environment::Dev) => {
            let remedy = "Point BLURT_RPC_NODES and BLURT_CHAIN_ID at `gangway devnet`.";
            Check::warn(subject, "Mainnet, so this dev service moves real money.", remedy)
        }
        (false, Environment::Prod) => {
            let remedy = "Remove BLURT_CHAIN_ID, or set APP_ENV to dev or stage.";
            Check::warn(subject, "Not mainnet, so the accounts made are not real.", remedy)
        }
        (true, _) => Check::pass(subject, "Mainnet."),
        (false, _) => Check::pass(subject, "Not mainnet: its money is play money."),
    }
}

fn redundancy(pool: &PoolSettings) -> Check {
    let (subject, quorum, spare) = ("join: redundancy", pool.quorum(), pool.spare_nodes());
    let remedy = format!(
        "List {} or more nodes of different operators in BLURT_RPC_NODES{}. With a quorum of \
         two, surviving one node's outage takes three nodes.",
        quorum.max(2) + 1,
        if quorum == 1 { ", and leave RPC_QUORUM unset" } else { "" },
    );
    match (quorum, spare) {
        (1, _) => {
            Check::warn(subject, "One node alone is believed, and could fake a payment.", remedy)
        }
        (_, 0) => {
            let finding =
                format!("All {quorum} nodes must agree, so orders wait while one is down.");
            Check::warn(subject, finding, remedy)
        }
        _ => Check::pass(subject, format!("{quorum} nodes must agree, and {spare} can be down.")),
    }
}

fn node(NodeState { url, trouble, .. }: NodeState) -> Check {
    match trouble {
        None => Check::pass("join: node", format!("{url} answers, on this chain.")),
        Some(why) => {
            let remedy = "Replace it in BLURT_RPC_NODES, unless this passes.";
            Check::warn("join: node", format!("{url}: {why}"), remedy)
        }
    }
}

async fn funds(desk: &Desk) -> Check {
    let (subject, account) = ("join: funds", &desk.context().settings.provisioner);
    let funds = match desk.read_funds().await {
        Ok(funds) => funds,
        Err(why) => return Check::fail(subject, why, "Check BLURT_RPC_NODES, and try again."),
    };
    let (available, accounts) = (Asset::blurt(funds.available), funds.accounts());
    let finding = format!("{available} is available, which covers {accounts} more accounts.");
    let remedy = format!("Send BLURT to {account} with the memo {TOP_UP_MEMO}.");
    match accounts {
        0 => Check::fail(subject, finding, remedy),
        1..COMFORTABLE_ACCOUNTS => Check::warn(subject, finding, remedy),
        _ => Check::pass(subject, finding),
    }
}
