//! The chain of a marketplace with one heavy trader, whom every light trader deals with.

use std::time::Duration;

use gangway_graphene::operations::{CustomJson, Transfer};
use gangway_graphene::{Asset, SignedTransaction};
use serde_json::{Value, json};

use super::blocks::Blocks;
use super::market_chain::{
    BLOCKS_PER_CONVERSATION, MarketChain, PER_BLOCK, account, op, order, posted, signed, trader,
};

/// The heavy trader is `trader0`, and has the order `order-0`.
const HEAVY: u32 = 0;

impl MarketChain {
    /// Each light trader lists an order, bids for a slot, talks to the heavy trader, and exchanges
    /// reviews. The heavy trader also keeps changing the same few rows.
    pub(crate) fn around_one_trader(lights: u32) -> Self {
        let mut blocks = Blocks::new(lights / 3 + 2 * BLOCKS_PER_CONVERSATION);
        let fill = |blocks: &mut Blocks, of_each: &dyn Fn(u32) -> Vec<SignedTransaction>| {
            let transactions = Vec::from_iter((1..=lights).flat_map(of_each));
            transactions.chunks(PER_BLOCK).for_each(|block| blocks.push(block));
            blocks.head()
        };
        blocks.push(&[order(HEAVY, HEAVY)]);
        let last_order_block = fill(&mut blocks, &|light| vec![order(light, light), bid(light)]);
        for turn in ["aGVsbG8=", "ZGVhbA=="] {
            fill(&mut blocks, &|light| exchange_messages(light, turn).into());
            (0..BLOCKS_PER_CONVERSATION).for_each(|_| blocks.push(&[]));
        }
        let first_review = review(1, HEAVY).id().to_string();
        fill(&mut blocks, &|light| vec![review(light, HEAVY), review(HEAVY, light)]);
        let last_review_block = fill(&mut blocks, &|light| upkeep(light, &first_review));
        let replay = blocks.into_node(&Vec::from_iter((0..=lights).map(|it| account(&trader(it)))));
        Self { replay, last_order_block, last_review_block, recovery: Duration::ZERO }
    }
}

fn bid(light: u32) -> SignedTransaction {
    let (name, permlink) = (trader(light), format!("order-{light}"));
    let bid = op("feature_bid", &json!({"order_permlink": permlink, "hours_requested": 168}));
    let fee = Transfer {
        from: name.as_str().into(),
        to: "morphit-fees".into(),
        amount: Asset::blurt(168 * 50_000),
        memo: format!("morphit-feature:{permlink}").into(),
    };
    let bid = CustomJson { required_auths: [name.as_str().into()].into(), ..bid };
    signed(&name, vec![bid.into(), fee.into()])
}

fn exchange_messages(light: u32, ciphertext: &str) -> [SignedTransaction; 2] {
    [(light, HEAVY), (HEAVY, light)].map(|(from, to)| {
        let message = json!({
            "recipient": trader(to), "ciphertext": ciphertext, "header": {}, "order_permlink": "order-0",
        });
        posted(&trader(from), "chat", &message)
    })
}

fn review(author: u32, subject: u32) -> SignedTransaction {
    let review = json!({"subject": trader(subject), "rating": 4, "order_permlink": "order-0"});
    posted(&trader(author), "feedback", &review)
}

/// What the heavy trader sends for each light one.
fn upkeep(light: u32, review: &str) -> Vec<SignedTransaction> {
    let text = format!("Number{light}");
    let unpaid_order = json!({
        "permlink": format!("unpaid-{light}"), "side": "sell", "asset": "BTC", "fiat_currency": "EUR",
        "price_model": {}, "payment_methods": ["cash"],
    });
    let ops: [(_, Value); 6] = [
        ("feedback_response", json!({"feedback_trx_id": review, "comment": text})),
        ("chat_read", json!({"peer": trader(light), "last_read_at": "2025-01-01T00:00:00Z"})),
        ("block", json!({"blocked": format!("stranger{light}"), "action": "block"})),
        ("profile", json!({"display_name": text})),
        ("settings", json!({"v": 1, "enc": text})),
        ("order", unpaid_order),
    ];
    ops.iter().map(|(kind, payload)| posted(&trader(HEAVY), kind, payload)).collect()
}
