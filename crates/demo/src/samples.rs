//! Gives a new chain some history, so that the market has something to show: invented traders who
//! have talked, traded and reviewed each other over the last days, and their open orders.
//!
//! These are ordinary signed ops, and all of the market's rules apply to them. That is why they are
//! dated in the past: a review needs a conversation that has lasted a quarter of an hour.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use gangway_devnet::{Genesis, Producer, SPONSOR};
use gangway_graphene::operations::{CustomJson, Transfer};
use gangway_graphene::{Asset, ChainTime, Network, Operation, TransactionId};
use serde::Deserialize;
use serde_json::{Value, json};

const TREASURY: &str = "morphit-fees";
const LISTING_FEE: Asset = Asset::blurt(125_000);
const POCKET_MONEY: Asset = Asset::blurt(5_000_000);
const MINUTE: u32 = 60;
const DAY: u32 = 24 * 60 * MINUTE;

#[derive(Deserialize)]
struct Samples {
    profiles: BTreeMap<String, Value>,
    trades: Vec<Trade>,
    orders: Vec<(String, Value)>,
}

#[derive(Deserialize)]
struct Trade {
    seller: String,
    buyer: String,
    rating: u8,
    comment: String,
    reply: Option<String>,
}

/// Starts the chain in `folder` some days ago, and brings it to `now` with the samples final.
pub fn post_samples(folder: &Path, block_time: Duration, now: ChainTime) -> Result<()> {
    let Samples { profiles, trades, orders } =
        serde_json::from_str(include_str!("../assets/samples.json"))?;
    let ago = |seconds: u32| ChainTime::from_unix(now.unix().saturating_sub(seconds));
    let days = u32::try_from(trades.len())?;
    let mut history =
        History(Producer::open(Network::Blurt, block_time, Some(folder), ago((days + 1) * DAY))?);
    if history.0.devnet().account(TREASURY).is_some() {
        return Ok(());
    }

    history.0.devnet().create_account(SPONSOR, TREASURY)?;
    for (name, profile) in &profiles {
        history.0.devnet().create_account(SPONSOR, name)?;
        history.0.devnet().transfer(SPONSOR, name, POCKET_MONEY, "")?;
        history.post(name, "morphit_profile_v1", profile)?;
        // One account made them all, so Market would flag those that start within five minutes.
        history.skip_to(history.0.devnet().head().time.plus_seconds(6 * MINUTE))?;
    }
    for (trade, day) in trades.iter().zip((1..=days).rev()) {
        history.trade(trade, &format!("trade-{day}"), ago(day * DAY))?;
    }
    for ((owner, order), turn) in orders.iter().zip((1..=u32::try_from(orders.len())?).rev()) {
        history.skip_to(ago(turn * turn * 4 * MINUTE))?;
        history.list(owner, &format!("offer-{turn}"), order.clone())?;
    }
    history.skip_to(now)?;
    (0..Genesis::default().finality_lag).try_for_each(|_| history.0.step(now))?;
    Ok(())
}

struct History(Producer);

impl History {
    /// Puts what is pending in a block before it can expire, and then lets time pass.
    fn skip_to(&mut self, time: ChainTime) -> Result<()> {
        self.0.step(self.0.devnet().head().time)?;
        Ok(self.0.step(time)?)
    }

    fn trade(&mut self, trade: &Trade, permlink: &str, start: ChainTime) -> Result<()> {
        let Trade { seller, buyer, rating, comment, reply } = trade;
        self.skip_to(start)?;
        let order = json!({
            "side": "sell", "asset": "BLURT", "fiat_currency": "USD",
            "price_model": { "kind": "spread", "percent": 0 }, "payment_methods": ["Wise"],
        });
        self.list(seller, permlink, order)?;
        self.talk(buyer, seller, permlink)?;
        self.skip_to(start.plus_seconds(20 * MINUTE))?;
        self.talk(buyer, seller, permlink)?;

        let completion = json!({ "permlink": permlink, "counterparty": buyer });
        self.post(seller, "morphit_order_complete_v1", &completion)?;
        let review = json!({
            "subject": seller, "rating": rating, "comment": comment, "order_permlink": permlink,
        });
        let review = self.post(buyer, "morphit_feedback_v1", &review)?;
        if let Some(reply) = reply {
            let reply = json!({ "feedback_trx_id": review, "comment": reply });
            self.post(seller, "morphit_feedback_response_v1", &reply)?;
        }
        Ok(())
    }

    /// One message each way. Real ones are encrypted, and an indexer cannot tell.
    fn talk(&self, first: &str, second: &str, permlink: &str) -> Result<()> {
        for (sender, recipient) in [(first, second), (second, first)] {
            let message = json!({
                "recipient": recipient, "ciphertext": "c2FtcGxl", "header": {},
                "order_permlink": permlink,
            });
            self.post(sender, "morphit_chat_v1", &message)?;
        }
        Ok(())
    }

    /// Posts an order together with its fee, which needs the active authority.
    fn list(&self, owner: &str, permlink: &str, mut order: Value) -> Result<()> {
        order["permlink"] = permlink.into();
        let order =
            CustomJson { required_auths: [owner.into()].into(), ..op("morphit_order_v1", &order) };
        let memo = format!("morphit-fee:{permlink}").as_str().into();
        let fee = Transfer { from: owner.into(), to: TREASURY.into(), amount: LISTING_FEE, memo };
        let devnet = self.0.devnet();
        devnet.push(devnet.sign(vec![Operation::from(order), fee.into()]))?;
        Ok(())
    }

    fn post(&self, signer: &str, id: &str, payload: &Value) -> Result<TransactionId> {
        let required_posting_auths = [signer.into()].into();
        Ok(self.0.devnet().send(CustomJson { required_posting_auths, ..op(id, payload) })?)
    }
}

fn op(id: &str, payload: &Value) -> CustomJson {
    CustomJson { id: id.into(), json: payload.to_string().as_str().into(), ..CustomJson::default() }
}
