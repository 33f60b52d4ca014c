//! Join's checks for `doctor`: each check of the start-up, and warnings that do not stop a start.

use gangway_core::config::Environment;
use gangway_core::worker::Worker;
use gangway_graphene::{Asset, ChainId, Network};
use gangway_web::Check;

use crate::domain::{Rail, TOP_UP_MEMO};
use crate::service::preflight::{check_collector, check_key, check_stored_chain};
use crate::service::restore;
use crate::service::state::JoinState;
use crate::settings::key_setting;
use crate::store;

/// Fewer accounts than this leave an operator little time to top up.
const COMFORTABLE_ACCOUNTS: i64 = 10;

pub(crate) async fn run(join: &JoinState, environment: Environment) -> Vec<Check> {
    let JoinState { pool, settings, clock, .. } = join;
    let mut checks = vec![chain(join, environment).await];
    checks.extend(settings.ignored_rails.iter().map(|rail| {
        let finding = format!("{rail} is unknown or repeated, and is ignored.");
        Check::warn("join: rails", finding, "Take it out of ACTIVATED_PAYMENT_RAILS.")
    }));

    checks.extend(restored(join).await);

    checks.extend(pool.checks("join:", settings.http.proxy.is_some()).await);
    let remedy = "List nodes in BLURT_RPC_NODES that are up and on this chain.";
    let heads = match pool.heads_with_blocks().await {
        Ok(heads) => heads,
        Err(why) => {
            checks.push(Check::fail("join: quorum", why, remedy));
            return checks;
        }
    };
    checks.push(match heads.check(clock.now()) {
        Ok(()) => {
            Check::pass("join: quorum", format!("Current, at block {}.", heads.head_number()))
        }
        Err(why) => {
            let remedy = "Check this computer's clock, and replace nodes that lag.";
            Check::fail("join: quorum", format!("No payment is taken: {why}."), remedy)
        }
    });

    let account = &settings.provisioner;
    for (role, key) in settings.keys() {
        let (subject, name) = (format!("join: {role} key"), key_setting(role));
        checks.push(match check_key(join, role, key).await {
            Ok(()) => Check::pass(
                subject,
                format!("It is {account}'s {role} key, and is in no stronger authority."),
            ),
            Err(why) => Check::fail(subject, why, format!("Set {name} to {account}'s {role} key.")),
        });
    }
    checks.push(match check_collector(join).await {
        Ok(()) => Check::pass(
            "join: collector",
            format!("{} exists.", join.chain(Network::Blurt).collector),
        ),
        Err(why) => Check::fail("join: collector", why, "Name an account that you control."),
    });
    checks.push(funds(join).await);
    checks.extend(other_rails(join).await);
    checks
}

/// Warns while a restored backup is catching up. Another check reports a database that cannot be
/// read.
async fn restored(join: &JoinState) -> Option<Check> {
    let is_restored = store::scans::is_catching_up(&mut join.db.read().await.ok()?).await.ok()?;
    let remedy = "Let `serve` run for about five minutes, then see docs/operate/cases.md.";
    is_restored.then(|| Check::warn("join: restore", restore::CATCHING_UP, remedy))
}

async fn other_rails(join: &JoinState) -> Vec<Check> {
    let mut checks = Vec::new();
    for chain in join.chains.values().filter(|chain| chain.network != Network::Blurt) {
        let rail = chain.rail();
        let is_proxied = join.settings.http.proxy.is_some();
        checks.extend(chain.pool.checks(&format!("join: {rail}"), is_proxied).await);
        // For Hive and Steem it does not read the database, and so cannot fail.
        _ = join.look_for_trouble(chain.network).await;
        let subject = format!("join: {rail} chain");
        checks.push(match chain.local_trouble() {
            None => Check::pass(subject, format!("Current, and {} exists.", chain.collector)),
            Some(why) => Check::fail(
                subject,
                why,
                format!("Check {rail}_RPC_NODES and {rail}_PAYMENT_ACCOUNT."),
            ),
        });
    }
    if let Ok(Some(mut refresher)) = join.price_refresher() {
        // If a price source fails, its rails are reported as closed below.
        _ = refresher.step().await;
    }
    let offers = join.offers().await.unwrap_or_default();
    checks.extend(offers.into_iter().filter(|it| it.rail != Rail::BLURT).map(|offer| {
        let subject = format!("join: {} rail", offer.rail);
        match (offer.trouble, offer.price) {
            (None, Some(price)) => Check::pass(
                subject,
                format!("{price} buys an account with {}.", offer.starting_balance),
            ),
            (why, _) => {
                let remedy = "Fix that, or take the rail out of ACTIVATED_PAYMENT_RAILS.";
                Check::fail(subject, format!("Closed: {}.", why.unwrap_or_default()), remedy)
            }
        }
    }));
    checks
}

async fn chain(join: &JoinState, environment: Environment) -> Check {
    let subject = "join: chain";
    if let Err(why) = check_stored_chain(join).await {
        return Check::fail(subject, why, "Give each chain a database of its own.");
    }
    match (join.pool.chain_id() == ChainId::MAINNET, environment) {
        (true, Environment::Dev) => {
            let remedy = "Point BLURT_RPC_NODES and BLURT_CHAIN_ID at `gangway devnet`.";
            Check::warn(subject, "Mainnet, so this dev service moves real money.", remedy)
        }
        (false, Environment::Prod) => {
            let remedy = "Remove BLURT_CHAIN_ID, or set APP_ENV to dev or stage.";
            Check::warn(subject, "Not mainnet, so the accounts made are not real.", remedy)
        }
        (true, _) => Check::pass(subject, "Mainnet."),
        (false, _) => Check::pass(subject, "Not mainnet, so no real money is moved."),
    }
}

async fn funds(join: &JoinState) -> Check {
    let (subject, account) = ("join: funds", &join.settings.provisioner);
    let funds = match join.read_funds().await {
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
