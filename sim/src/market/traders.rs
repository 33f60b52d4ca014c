//! A few people who trade with each other at random, so that many of their ops hang on earlier
//! ones.

use std::sync::Arc;

use gangway_graphene::operations::{CustomJson, Transfer};
use gangway_graphene::{Asset, Operation};
use serde_json::{Value, json};

use super::explorers::{FEE_SATOSHIS, Fee};
use crate::faults::Fault;
use crate::rng::{Part, Rng};
use crate::world::World;

pub(crate) const TRADERS: [&str; 4] = ["ann", "ben", "cat", "dan"];
pub(crate) const TREASURY: &str = "morphit-fees";
/// How the id of each op of theirs begins.
pub(crate) const OP_PREFIX: &str = "morphit_";

pub(super) struct Traders {
    world: Arc<World>,
    rng: Rng,
    /// The owner of each order that was sent. Its permlink is its place.
    owners: Vec<&'static str>,
}

impl Traders {
    pub(super) fn new(world: Arc<World>) -> Self {
        Self { rng: Rng::new(world.scenario.seed, Part::Traders), owners: Vec::new(), world }
    }

    pub(super) fn act(&mut self) {
        if self.world.have_faults_stopped() {
            return;
        }
        let operations = match self.owners.is_empty() || self.rng.one_in(6) {
            true => self.place_order(),
            false => self.act_on_order(),
        };
        let chain = self.world.blurt();
        // The chain refuses one that a halt has left with too old a time, which does no harm.
        _ = chain.push(chain.sign(operations));
    }

    fn place_order(&mut self) -> Vec<Operation> {
        let (owner, permlink) = (self.rng.pick(&TRADERS), permlink(self.owners.len()));
        self.owners.push(owner);
        let mut order = listing(&permlink, self.rng.within(1..=9));
        match self.rng.within(1..=6) {
            1 => order["fee_method"] = "waived_first_buy".into(),
            2 | 3 => return paid(owner, "order", &order, 100, format!("morphit-fee:{permlink}")),
            _ => {
                order["fee_method"] = "btc".into();
                order["external_tx_id"] = self.pay_in_bitcoin().into();
            }
        }
        posted(owner, "order", &order)
    }

    /// Returns the id of a transaction that pays the fee, or too little, or that does not exist.
    fn pay_in_bitcoin(&self) -> String {
        let (world, rng, tx_id) = (&self.world, &self.rng, format!("{:064x}", self.owners.len()));
        let delay = || match world.strikes(rng, Fault::LateExplorer) {
            true => rng.within(1..=1_200),
            false => 0,
        };
        let seen_at = world.after(delay()).min(world.faults_stop_at());
        let confirmed_at = seen_at.plus_seconds(delay()).min(world.faults_stop_at());
        if !rng.one_in(8) {
            let satoshis = if rng.one_in(6) { FEE_SATOSHIS / 2 } else { FEE_SATOSHIS };
            world.explorers.learn(tx_id.clone(), Fee { satoshis, seen_at, confirmed_at });
        }
        tx_id
    }

    fn act_on_order(&self) -> Vec<Operation> {
        let rng = &self.rng;
        let place = self.owners.len() - 1 - rng.index(self.owners.len().min(8));
        let (owner, permlink, other) = (self.owners[place], permlink(place), rng.pick(&TRADERS));
        let chat = |from, to| {
            let message = json!({"recipient": to, "ciphertext": "aGk=", "header": {}, "order_permlink": permlink});
            posted(from, "chat", &message)
        };
        match rng.within(1..=16) {
            1 => posted(owner, "order_replace", &listing(&permlink, rng.within(1..=9))),
            2 => posted(owner, "order_cancel", &json!({"permlink": permlink})),
            3 => posted(
                owner,
                "order_complete",
                &json!({"permlink": permlink, "counterparty": other}),
            ),
            4 => {
                let bid = json!({"order_permlink": permlink, "hours_requested": 6});
                paid(owner, "feature_bid", &bid, 300, format!("morphit-feature:{permlink}"))
            }
            5 | 6 => posted(
                other,
                "fee_attest",
                &json!({"order_account": owner, "order_permlink": permlink}),
            ),
            7 | 8 => {
                let review = json!({"subject": owner, "rating": rng.within(1..=5), "order_permlink": permlink});
                posted(other, "feedback", &review)
            }
            9 => posted(other, "profile", &json!({"display_name": format!("Trader {place}")})),
            10..=13 => chat(other, owner),
            _ => chat(owner, other),
        }
    }
}

/// An order for a lying node to show.
pub(crate) fn false_order() -> Vec<Operation> {
    paid(TRADERS[0], "order", &listing("false", 1), 100, "morphit-fee:false".to_owned())
}

fn permlink(place: usize) -> String {
    format!("order-{place}")
}

fn listing(permlink: &str, percent: u32) -> Value {
    json!({
        "permlink": permlink, "side": "buy", "asset": "BLURT", "fiat_currency": "EUR",
        "amount_min": 10, "price_model": {"kind": "spread", "percent": percent},
        "payment_methods": ["sepa"],
    })
}

fn op(kind: &str, payload: &Value) -> CustomJson {
    let (id, json) = (format!("{OP_PREFIX}{kind}_v1").into(), payload.to_string().into());
    CustomJson { id, json, ..CustomJson::default() }
}

fn posted(signer: &str, kind: &str, payload: &Value) -> Vec<Operation> {
    vec![CustomJson { required_posting_auths: [signer.into()].into(), ..op(kind, payload) }.into()]
}

/// An op with a fee of `blurt` beside it.
fn paid(signer: &str, kind: &str, payload: &Value, blurt: i64, memo: String) -> Vec<Operation> {
    let op = CustomJson { required_auths: [signer.into()].into(), ..op(kind, payload) };
    let amount = Asset::blurt(blurt * 1_000);
    vec![
        op.into(),
        Transfer { from: signer.into(), to: TREASURY.into(), amount, memo: memo.into() }.into(),
    ]
}
