//! Market's reads from its tables, for all traders in turn, against nginx serving one such reply.

use anyhow::{Result, ensure};

use crate::harness::market_chain::{MarketChain, RunningMarket, trader, wait_for_book};
use crate::harness::mixed_chain::Partners;
use crate::harness::request::Request;
use crate::harness::store::Store;
use crate::harness::wrk::{AgainstNginx, Rounds};
use crate::options::size;
use crate::report::{self, Target, grouped};

/// They have four orders each.
const TRADERS: u32 = 2_500;
const PROFILES_IN_A_BATCH: u32 = 20;

/// A path, and a text that its reply holds unless it found nothing.
type Read = (&'static str, &'static str);

/// What a visit to a trader reads.
pub(crate) const MAIN: &[Read] = &[
    ("/v1/orders/{trader}", "permlink"),
    ("/v1/accounts/{trader}/feedback", "Quick"),
    ("/v1/profiles?accounts={20 traders}", "Number"),
    ("/v1/chat/{trader}/{partner}", "ciphertext"),
];

/// The other reads about one account.
pub(crate) const BY_ACCOUNT: &[Read] = &[
    ("/v1/accounts/{trader}/feedback-given", "Quick"),
    ("/v1/accounts/{trader}/reputation-receipt", "trader2"),
    ("/v1/attestor-eligibility/{trader}", "true"),
    ("/v1/blocks/{trader}", "stranger"),
    ("/v1/chat-admission/{trader}/{partner}", "true"),
    ("/v1/chat-folders/{trader}", "Number"),
    ("/v1/chat-identity/{trader}", "chat_pub"),
    ("/v1/chat-read-state/{trader}", "2025"),
    ("/v1/conversations/{trader}", "trader2"),
    ("/v1/operator-blocks/by-blocked/{trader}", "blocked"),
    ("/v1/orderbook/featured/bids?account={trader}", "order-1"),
    ("/v1/orders/{trader}/{order}/counterparties", "trader"),
    ("/v1/orders/{trader}/{order}/views", "count"),
    ("/v1/profiles/{trader}", "Number"),
    ("/v1/settings/{trader}", "Number"),
    ("/v1/stranger-fee-quote/{trader}", "price"),
    ("/rss/orderbook/by-account/{trader}.xml", "<item>"),
];

/// The reads that are the same for everyone.
pub(crate) const SHARED: &[Read] = &[
    ("/v1/activity/volume", "trade_count"),
    ("/v1/instance", "morphit-fees"),
    ("/v1/instance/payment-methods", "Voucher"),
    ("/v1/instances", "example.org"),
    ("/v1/listing-fee", "125"),
    ("/v1/operator-blocks/by-operator/morphit", "spammer"),
    ("/v1/operators", "Operator"),
    ("/v1/orderbook/featured", "permlink"),
    ("/v1/orderbook/featured/clearing-price-history", "day"),
    ("/v1/price/morphit-native/receipt", "price"),
    ("/v1/release", "hash_manifest"),
    ("/v1/stats", "BTC"),
    ("/rss/orderbook.xml", "<item>"),
    ("/rss/orderbook/by-asset/xmr.xml", "<item>"),
];

pub(crate) async fn measure(reads: &[Read]) -> Result<()> {
    let traders = size(TRADERS);
    report::table(&format!("Market's reads, with {} traders", grouped(traders)));
    let (chain, store) = (MarketChain::mixed(traders, Partners::Neighbours), Store::sqlite()?);
    let market = RunningMarket::start(&chain, &store).await?;
    let (setup, _node) = market.stop_when_full(&chain).await?;
    let service = &setup.pinned().serve().await?;
    wait_for_book(service, chain.last_review_block).await?;
    for &(path, text) in reads {
        let count = if path.contains('{') { traders } else { 1 };
        let paths = Vec::from_iter((1..=count).map(|number| fill(path, number, traders)));
        let first = service.open(&paths[0], "").await?.text().await?;
        ensure!(first.contains(text), "{} found nothing: {first}", paths[0]);

        let requests = Vec::from_iter(paths.into_iter().map(|it| Request::get(it).compressed()));
        let read = AgainstNginx::measure(service, &requests, Rounds::SHORT).await?;
        let work = format!("`{path}`, {} bytes", grouped(u32::try_from(read.bytes)?));
        report::row(&work, read.ours, read.theirs, read.ratio(), Target::AtLeast(0.25, "×"));
    }
    Ok(())
}

fn fill(path: &str, number: u32, traders: u32) -> String {
    let batch = (0..PROFILES_IN_A_BATCH).map(|nth| trader((number + nth) % traders + 1));
    path.replace("{trader}", &trader(number))
        .replace("{partner}", &trader(Partners::Neighbours.of(number, traders)))
        .replace("{order}", &format!("order-{number}"))
        .replace("{20 traders}", &Vec::from_iter(batch).join(","))
}
