//! Three Bitcoin explorers, two of which must agree. They learn of a fee late, and one may lie.

use std::collections::BTreeMap;

use gangway_core::config::Env;
use gangway_core::outbound::{Message, Reply};
use gangway_graphene::ChainTime;
use parking_lot::Mutex;
use serde_json::json;

pub(crate) const HOST: &str = "explorers.invalid";
pub(super) const FEE_SATOSHIS: u32 = 1_000;
const ADDRESS: &str = "bc1qours";
const LIAR: &str = "a";

pub(super) fn configure(env: Env) -> Env {
    let urls = [LIAR, "b", "c"].map(|name| format!("https://{HOST}/{name}"));
    env.with("MARKET_BTC_EXPLORER_URLS", urls.join(","))
        .with("MARKET_BTC_MIN_SUCCESSFUL_RESPONSES", 2)
        .with("MARKET_BTC_FEE_ADDRESS", ADDRESS)
        .with("MARKET_BTC_FEE_SATOSHIS", FEE_SATOSHIS)
        .with("MARKET_XMR_EXPLORER_URLS", "none")
}

pub(crate) fn is_for_the_liar(message: &Message) -> bool {
    message.url.path().split('/').nth(1) == Some(LIAR)
}

/// The fees that were paid, by their transactions' ids.
#[derive(Default)]
pub(crate) struct Explorers(Mutex<BTreeMap<String, Fee>>);

#[derive(Clone, Copy)]
pub(super) struct Fee {
    pub satoshis: u32,
    pub seen_at: ChainTime,
    pub confirmed_at: ChainTime,
}

impl Explorers {
    pub(super) fn learn(&self, tx_id: String, fee: Fee) {
        self.0.lock().insert(tx_id, fee);
    }

    /// Answers `GET /{explorer}/tx/{id}`. A lie says that the fee is paid twice over.
    pub(crate) fn answer(&self, message: &Message, now: ChainTime, is_lying: bool) -> Reply {
        let (_, tx_id) = message.url.path().split_once("/tx/").expect("Esplora's path");
        let (satoshis, is_confirmed) = match self.0.lock().get(tx_id) {
            _ if is_lying => (2 * FEE_SATOSHIS, true),
            Some(fee) if fee.seen_at <= now => (fee.satoshis, fee.confirmed_at <= now),
            _ => return Reply::new(404, "Transaction not found"),
        };
        let output = json!({"scriptpubkey_address": ADDRESS, "value": satoshis});
        let body = json!({"txid": tx_id, "vout": [output], "status": {"confirmed": is_confirmed}});
        Reply::new(200, body.to_string())
    }
}
