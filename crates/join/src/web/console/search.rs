//! Finds orders and payments by whatever a buyer, a wallet or an alert calls them.

use std::time::Duration;

use futures_util::future::join_all;
use gangway_core::db::{DbError, ReadTx};
use gangway_graphene::TransactionId;

use crate::domain::{OrderSummary, OtherTransfer, Rail, shown_memo};
use crate::service::admin::parse;
use crate::service::state::JoinState;
use crate::store::listing::{self, HeldFilter, ListCursor, Received};
use crate::store::transfers;

/// The most results of one kind.
pub(super) const MAX_RESULTS: u32 = 50;
const MAX_NAME_CHARS: usize = 16;
const MAX_PROVIDER_ID_BYTES: usize = 255;
/// A part of a memo is looked for in this many of the newest held payments.
const MEMOS_SEARCHED: u32 = 2_000;
const NODES_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Results {
    pub orders: Vec<OrderSummary>,
    pub payments: Vec<Received>,
    /// Transfers that are no payments.
    pub transfers: Vec<OtherTransfer>,
    pub on_chain: Option<OnChain>,
    /// The chains that could not be asked about a transaction.
    pub unasked: Vec<Rail>,
}

/// A transaction that the nodes know, and the database does not.
pub(super) struct OnChain {
    pub rail: Rail,
    pub block: u32,
    pub transfers: Vec<OtherTransfer>,
    /// Whether it sends anything to the collector.
    pub is_for_us: bool,
}

pub(super) async fn find(join: &JoinState, query: &str) -> Result<Results, DbError> {
    // A sentence in an alert or a mail may have put these around an id.
    let word = query.trim_matches(|it: char| it.is_whitespace() || "\"'`()<>.,;".contains(it));
    let name = word.trim_start_matches('@').to_ascii_lowercase();
    let mut tx = join.db.read().await?;
    let mut found = by_id(join, &mut tx, word).await?;
    if let Ok(reference) = name.parse() {
        found.orders.extend(listing::order(&mut tx, reference).await?);
    } else if let Ok(id) = name.parse::<TransactionId>() {
        found.orders = listing::orders_in(&mut tx, id).await?;
        found.payments = listing::payments_in(&mut tx, &name, MAX_RESULTS).await?;
        found.transfers = transfers::in_transaction(&mut tx, id).await?;
        if found.is_empty() {
            drop(tx);
            return Ok(ask_nodes(join, id).await);
        }
    } else if is_start_of_a_name(&name) {
        found.orders.extend(listing::orders_named(&mut tx, &name, MAX_RESULTS).await?);
        found.payments.extend(listing::payments_from(&mut tx, &name, false, MAX_RESULTS).await?);
        if found.payments.is_empty() {
            found.payments = listing::payments_from(&mut tx, &name, true, MAX_RESULTS).await?;
        }
        found.transfers.extend(transfers::named(&mut tx, &name, MAX_RESULTS).await?);
    }
    for received in by_memo(&mut tx, query).await? {
        let is_new = found.payments.iter().all(|it| it.payment.id != received.payment.id);
        // An order's own page lists the payments that name it.
        let is_shown =
            found.orders.iter().any(|it| Some(it.order.reference) == received.payment.order);
        found.payments.extend((is_new && !is_shown).then_some(received));
    }
    Ok(found)
}

impl Results {
    pub(super) fn is_empty(&self) -> bool {
        self.orders.is_empty() && self.payments.is_empty() && self.transfers.is_empty()
    }
}

fn is_start_of_a_name(text: &str) -> bool {
    (1..=MAX_NAME_CHARS).contains(&text.len())
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-'))
}

/// By our id for a payment or a checkout, or by a provider's id, which keeps its case.
async fn by_id(join: &JoinState, tx: &mut ReadTx, id: &str) -> Result<Results, DbError> {
    let mut found = Results::default();
    if id.len() > MAX_PROVIDER_ID_BYTES || !id.bytes().all(|it| it.is_ascii_graphic()) {
        return Ok(found);
    }
    if let Some(ours) = parse::payment_id(id).filter(|it| it.contains(':')) {
        found.payments.extend(listing::payment(tx, &ours).await?);
        found.transfers = transfers::named(tx, &ours, 1).await?;
        return Ok(found);
    }
    found.payments = listing::payments_in(tx, id, MAX_RESULTS).await?;
    if found.payments.is_empty()
        && let Some(checkout) = join.pay.find(tx, id).await?
        && let Ok(reference) = checkout.reference.parse()
    {
        found.orders.extend(listing::order(tx, reference).await?);
    }
    Ok(found)
}

/// Any payment with exactly this memo, and the held ones whose memo holds it in any case.
async fn by_memo(tx: &mut ReadTx, text: &str) -> Result<Vec<Received>, DbError> {
    let (start, part) = (ListCursor::default(), text.to_lowercase());
    let mut held = listing::held(tx, HeldFilter::default(), &start, MEMOS_SEARCHED).await?;
    held.retain(|Received { payment, .. }| {
        payment.order.is_none() && shown_memo(payment.memo()).to_lowercase().contains(&part)
    });
    held.truncate(MAX_RESULTS as usize);
    held.extend(listing::payments_with_memo(tx, text, MAX_RESULTS).await?);
    Ok(held)
}

async fn ask_nodes(join: &JoinState, id: TransactionId) -> Results {
    let questions = join.chains.values().map(async |chain| {
        (chain, tokio::time::timeout(NODES_PATIENCE, chain.pool.find_transaction(id)).await)
    });
    let mut results = Results::default();
    for (chain, answer) in join_all(questions).await {
        match answer {
            Ok(Ok(None)) => {}
            Ok(Ok(Some(found))) => {
                let (rail, block) = (chain.rail(), found.block);
                let transfers = OtherTransfer::unplaced((rail, block, id), &found.actions);
                let is_for_us = transfers.iter().any(|it| it.recipient == chain.collector.as_str());
                results.on_chain = Some(OnChain { rail, block, transfers, is_for_us });
            }
            Ok(Err(_)) | Err(_) => results.unasked.push(chain.rail()),
        }
    }
    results
}
