//! The chain of a marketplace whose traders use every op, and none is rejected.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use gangway_graphene::SignedTransaction;
use gangway_kernel::core::db::Database;
use gangway_kernel::core::sql;
use serde_json::json;

use super::blocks::Blocks;
use super::market_chain::{
    BLOCKS_PER_CONVERSATION, MarketChain, OFFICIAL, PER_BLOCK, account, listing, order, paid,
    posted, trader,
};
use super::now;

pub(crate) const KINDS_OF_OP: usize = 21;
const TRADERS_PER_BID: u32 = 10;
const TRADERS_PER_OPERATOR: u32 = 50;
/// An X25519 key.
const CHAT_KEY: &str = "hSDwCYkwp1R0i33ctD73Wg2/Og0mOBr066SpjqqbTmo=";

/// Whom the traders deal with. They are numbered from 1.
#[derive(Clone, Copy)]
pub(crate) enum Partners {
    /// Each with the next one, so that all are equally busy.
    Neighbours,
    /// All with `trader0`, whose order is `order-0`.
    OneHeavyTrader,
}

impl Partners {
    pub(crate) fn of(self, number: u32, traders: u32) -> u32 {
        match self {
            Self::Neighbours => number % traders + 1,
            Self::OneHeavyTrader => 0,
        }
    }
}

impl MarketChain {
    /// Each trader lists three orders, talks to their partner, and exchanges reviews. For each of
    /// them, the partner then changes their own records once more, and lists an unpaid order.
    pub(crate) fn mixed(traders: u32, partners: Partners) -> Self {
        let mut blocks = Blocks::new(traders / 2 + 2 * BLOCKS_PER_CONVERSATION);
        let fill = |blocks: &mut Blocks, step: &dyn Fn(Deal) -> Vec<SignedTransaction>| {
            let deal = |number| Deal { number, partner: partners.of(number, traders), traders };
            let transactions = Vec::from_iter((1..=traders).map(deal).flat_map(step));
            transactions.chunks(PER_BLOCK).for_each(|block| blocks.push(block));
            blocks.head()
        };
        blocks.push(&[order(0, 0)]);
        let last_order_block = fill(&mut blocks, &Deal::arrive);
        for turn in ["aGVsbG8=", "ZGVhbA=="] {
            fill(&mut blocks, &|deal| deal.exchange_messages(turn));
            (0..BLOCKS_PER_CONVERSATION).for_each(|_| blocks.push(&[]));
        }
        fill(&mut blocks, &Deal::review);
        let last_review_block = fill(&mut blocks, &Deal::tidy_up);
        let names = (0..=traders).map(trader).chain([OFFICIAL.to_owned()]);
        let replay = blocks.into_node(&Vec::from_iter(names.map(|name| account(&name))));
        Self { replay, last_order_block, last_review_block, recovery: Duration::ZERO }
    }
}

/// The number of ops in Market's log. It fails if one was rejected, or if a kind is missing.
pub(crate) async fn count_applied(market: &Database) -> Result<u32> {
    let ops = sql!("SELECT event, reason FROM market_log WHERE status IS NOT NULL");
    let ops: Vec<(String, Option<String>)> = market.read().await?.all(ops).await?;
    let mut kinds = BTreeSet::new();
    for (event, reason) in &ops {
        ensure!(reason.is_none(), "{event} was rejected: {reason:?}");
        kinds.extend(event.split('"').find(|text| text.starts_with("morphit_")));
    }
    ensure!(kinds.len() == KINDS_OF_OP, "the log has only these ops: {kinds:?}");
    Ok(ops.len().try_into()?)
}

/// A trader and their partner.
#[derive(Clone, Copy)]
struct Deal {
    number: u32,
    partner: u32,
    traders: u32,
}

impl Deal {
    /// The number of the trader's first, second or third order.
    fn order(self, nth: u32) -> u32 {
        self.number + nth * self.traders
    }

    fn arrive(self) -> Vec<SignedTransaction> {
        let (Self { number, .. }, name) = (self, &trader(self.number));
        let stranger = format!("stranger{number}");
        let fee = json!({"recipient": stranger, "amount_blurt": 5});
        // Only an order with an expiry can be featured.
        let mut edited = listing(number);
        edited["expires_at"] = json!(now().timestamp() + Duration::from_hours(30 * 24));
        let mut sent = Vec::from([0, 1, 2].map(|nth| order(self.order(nth), number)));
        sent.extend([
            posted(name, "order_replace", &edited),
            posted(name, "chat_identity", &json!({"chat_pub": CHAT_KEY})),
            paid(name, "stranger_fee", &fee, 5, &format!("stranger:{stranger}")),
        ]);
        if number % TRADERS_PER_BID == 1 {
            let bid = json!({"order_permlink": format!("order-{number}"), "hours_requested": 168});
            sent.push(paid(
                name,
                "feature_bid",
                &bid,
                168 * 50,
                &format!("feature:order-{number}"),
            ));
        }
        if number % TRADERS_PER_OPERATOR == 1 {
            sent.extend(operate(number));
        }
        sent
    }

    fn exchange_messages(self, ciphertext: &str) -> Vec<SignedTransaction> {
        let Self { number, partner, .. } = self;
        let message = |(from, to)| {
            let message = json!({
                "recipient": trader(to), "ciphertext": ciphertext, "header": {"nonce": ciphertext},
                "order_permlink": format!("order-{partner}"),
            });
            posted(&trader(from), "chat", &message)
        };
        [(number, partner), (partner, number)].map(message).into()
    }

    /// They review each other, and the partner responds.
    fn review(self) -> Vec<SignedTransaction> {
        let Self { number, partner, .. } = self;
        let [received, given] = [(number, partner), (partner, number)].map(|(author, subject)| {
            let review = json!({
                "subject": trader(subject), "rating": 4, "comment": "Quick, and fair.",
                "order_permlink": format!("order-{partner}"),
            });
            posted(&trader(author), "feedback", &review)
        });
        let response = json!({"feedback_trx_id": received.id(), "comment": "Thank you."});
        vec![received, given, posted(&trader(partner), "feedback_response", &response)]
    }

    fn tidy_up(self) -> Vec<SignedTransaction> {
        let (name, partner) = (trader(self.number), trader(self.partner));
        let (text, stranger) =
            (format!("Number{}", self.number), format!("stranger{}", self.number));
        let permlink = |nth| format!("order-{}", self.order(nth));
        let attested = format!("order-{}", self.partner);
        let own = [
            ("order_complete", json!({"permlink": permlink(1), "counterparty": partner})),
            ("order_cancel", json!({"permlink": permlink(2)})),
            ("fee_attest", json!({"order_account": partner, "order_permlink": attested})),
        ];
        let partners = [
            ("chat_read", json!({"peer": name, "last_read_at": "2025-01-01T00:00:00Z"})),
            ("block", json!({"blocked": stranger, "action": "block"})),
            ("profile", json!({"display_name": text, "json_metadata": {"short_bio": "I trade."}})),
            ("settings", json!({"v": 1, "enc": text})),
            ("chat_folders", json!({"v": 1, "enc": text})),
            ("order", listing(self.order(3))),
        ];
        let own = own.iter().map(|(kind, payload)| posted(&name, kind, payload));
        own.chain(partners.iter().map(|(kind, payload)| posted(&partner, kind, payload))).collect()
    }
}

/// A trader registers as an operator, and the official account sends each of its own ops. Nothing
/// calls the addresses in them, since probes are off.
fn operate(number: u32) -> Vec<SignedTransaction> {
    let registration = json!({
        "tag": format!("tag{number}"), "display_name": format!("Operator {number}"),
        "origin": format!("https://market{number}.example.org"),
    });
    let block = json!({
        "v": 1, "blocked": format!("spammer{number}"), "action": "block", "reason": "Spam",
    });
    let method = json!({
        "v": 1, "action": "add", "key": format!("voucher{number}"), "name": "Voucher",
        "description": "A shop's voucher", "category": "online",
    });
    let release = json!({"version": format!("1.0.{number}"), "hash_manifest": {}});
    let nodes = json!({
        "v": 1, "ts": "2025-01-01T00:00:00Z", "nodes": [{"onion": format!("http://node{number}.onion")}],
    });
    vec![
        posted(&trader(number), "operator_register", &registration),
        posted(OFFICIAL, "operator_block", &block),
        posted(OFFICIAL, "payment_method_addition", &method),
        posted(OFFICIAL, "release", &release),
        posted(OFFICIAL, "rpc", &nodes),
    ]
}
