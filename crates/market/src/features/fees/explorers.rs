//! Asks block explorers what a transaction paid to an address: Esplora for BTC, and the Onion
//! Monero Blockchain Explorer for XMR.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use gangway_core::outbound::{Outbound, OutboundError};
use gangway_core::urls;
use parking_lot::Mutex;
use serde_json::{Value, json};
use url::Url;

use crate::features::MarketState;
use crate::log::ExplorerAnswer;
use crate::settings::fees::{Explorers, ExternalCoin};

/// A Bitcoin transaction with thousands of outputs fits.
const MAX_REPLY_BYTES: usize = 4 * 1024 * 1024;

/// All of these are letters and digits, so none needs escaping in a URL.
#[derive(Clone, Copy)]
pub(crate) struct Question<'a> {
    pub tx_id: &'a str,
    pub address: &'a str,
    pub proof: &'a str,
}

/// What one explorer says: the amount, and whether the transaction is confirmed.
type Sighting = (i64, bool);

/// How each explorer did when this process asked it.
#[derive(Default)]
pub(crate) struct ExplorerHealth(Mutex<HashMap<Url, Record>>);

#[derive(Clone, Copy, Default)]
struct Record {
    failures_in_a_row: u32,
    /// A moving average. A failure clears it.
    latency: Option<Duration>,
}

impl ExplorerHealth {
    /// `took` is `None` if the explorer gave no answer.
    fn note(&self, url: &Url, took: Option<Duration>) {
        let mut records = self.0.lock();
        let record = records.entry(url.clone()).or_default();
        record.latency = took.map(|took| record.latency.map_or(took, |mean| (mean * 3 + took) / 4));
        record.failures_in_a_row =
            if took.is_some() { 0 } else { record.failures_in_a_row.saturating_add(1) };
    }

    /// For health's diagnostics. An explorer is never paused, so its state is never `open`.
    pub(crate) fn report(&self, explorers: &[Explorers]) -> Value {
        let records = self.0.lock();
        let describe = |url| {
            let record = records.get(url).copied().unwrap_or_default();
            json!({
                "url": urls::origin(url),
                "state": if record.failures_in_a_row == 0 { "closed" } else { "half_open" },
                "consecutive_failures": record.failures_in_a_row,
                "cooldown_remaining_ms": 0,
                "ewma_latency_ms": record.latency.map(|latency| latency.as_millis()),
            })
        };
        explorers.iter().flat_map(|coin| &coin.urls).map(describe).collect()
    }
}

pub(super) struct ExplorerClient {
    market: Arc<MarketState>,
    outbound: Outbound,
}

impl ExplorerClient {
    pub(super) fn new(
        market: Arc<MarketState>,
        outbound: &Outbound,
    ) -> Result<Self, OutboundError> {
        Ok(Self { outbound: outbound.through(market.settings.http.proxy.as_ref())?, market })
    }

    /// Asks all of a coin's explorers at once, and takes the first amount that a quorum agrees on.
    pub(super) async fn ask(
        &self,
        explorers: &Explorers,
        question: Question<'_>,
    ) -> Option<ExplorerAnswer> {
        let asking = explorers.urls.iter().map(|url| self.ask_one(explorers.coin, url, question));
        let mut sightings = FuturesUnordered::from_iter(asking);
        let mut by_amount = HashMap::<i64, Vec<bool>>::new();
        while let Some(sighting) = sightings.next().await {
            let Some((paid, is_confirmed)) = sighting else { continue };
            let agreeing = by_amount.entry(paid).or_default();
            agreeing.push(is_confirmed);
            if agreeing.len() >= explorers.quorum {
                let (address, is_confirmed) =
                    (question.address.to_owned(), !agreeing.contains(&false));
                return Some(ExplorerAnswer { address, paid, is_confirmed });
            }
        }
        None
    }

    async fn ask_one(
        &self,
        coin: ExternalCoin,
        url: &Url,
        question: Question<'_>,
    ) -> Option<Sighting> {
        let (Question { tx_id, address, proof }, base) = (question, urls::base(url));
        let (target, seconds) = match coin {
            ExternalCoin::Btc => (format!("{base}/tx/{tx_id}"), 5),
            ExternalCoin::Xmr => {
                let query = format!("txhash={tx_id}&address={address}&viewkey={proof}&txprove=1");
                (format!("{base}/api/outputs?{query}"), 10)
            }
        };
        let mut request = self.outbound.get(&target).max_reply_bytes(MAX_REPLY_BYTES);
        // A proxy needs longer, and has a time limit of its own.
        let MarketState { settings, clock, explorer_health, .. } = &*self.market;
        if settings.http.proxy.is_none() {
            request = request.timeout(Duration::from_secs(seconds));
        }
        let asked_at = clock.now();
        let cause = match request.send().await {
            // The two errors say that it does not know the transaction, perhaps not yet.
            Ok(reply) if reply.is_success() || matches!(reply.status, 400 | 404) => {
                explorer_health
                    .note(url, Some(clock.now().duration_since(asked_at).unsigned_abs()));
                let body =
                    serde_json::from_slice(&reply.body).ok().filter(|_| reply.is_success())?;
                return match coin {
                    ExternalCoin::Btc => read_bitcoin(&body, question),
                    ExternalCoin::Xmr => read_monero(&body, question),
                };
            }
            Ok(reply) => format!("it answered with HTTP status {}", reply.status),
            Err(error) => error.to_string(),
        };
        explorer_health.note(url, None);
        tracing::warn!(explorer = url.host_str(), cause, "An explorer gave no answer");
        None
    }
}

pub(crate) fn read_bitcoin(body: &Value, question: Question<'_>) -> Option<Sighting> {
    body["txid"].as_str().filter(|id| id.eq_ignore_ascii_case(question.tx_id))?;
    let outputs = body["vout"].as_array()?.iter();
    let ours = outputs.filter(|output| output["scriptpubkey_address"] == question.address);
    let paid = total(ours.filter_map(|output| output["value"].as_u64()));
    Some((paid, body["status"]["confirmed"].as_bool()?))
}

pub(crate) fn read_monero(body: &Value, question: Question<'_>) -> Option<Sighting> {
    let data = body.get("data").filter(|_| body["status"] == "success")?;
    if data["tx_hash"].as_str().is_some_and(|id| !id.eq_ignore_ascii_case(question.tx_id)) {
        return None;
    }
    let outputs = match data.get("outputs") {
        Some(outputs) => outputs.as_array()?.as_slice(),
        None => &[],
    };
    let amounts = outputs.iter().filter(|output| output["match"] == true).filter_map(|output| {
        output["amount"].as_u64().or_else(|| output["amount"].as_str()?.parse().ok())
    });
    Some((total(amounts), data["tx_confirmations"].as_f64().is_some_and(|count| count >= 1.0)))
}

fn total(amounts: impl Iterator<Item = u64>) -> i64 {
    amounts.fold(0, i64::saturating_add_unsigned)
}
