//! Takes in transfers to the collector. Final ones settle; reversible ones are only shown.
//!
//! Memos stay out of the log and the ledger, since people paste keys there.

use std::collections::BTreeMap;

use gangway_chain::{Block, PlacedTransfer};
use gangway_core::ledger::Event;
use gangway_graphene::Name;

use crate::context::Change;
use crate::dossier::Found;
use crate::funds::TOP_UP_MEMO;
use crate::order::OrderState;
use crate::outbox::Horizon;
use crate::settlement::{self, Before, Standing};
use crate::store::payments::Payment;
use crate::store::{self, Result};
use crate::{Rail, Reference, Settings, alerts};

const RAIL: Rail = Rail::Blurt;

pub(super) struct Till<'a> {
    settings: &'a Settings,
    collectors: Vec<Name>,
}

impl<'a> Till<'a> {
    pub(super) async fn open(change: &mut Change<'_>, settings: &'a Settings) -> Result<Self> {
        let promised = store::obligations::collectors(&mut change.tx, RAIL).await?;
        let collectors = promised.into_iter().map(Name::from).chain([(&settings.collector).into()]);
        Ok(Self { settings, collectors: collectors.collect() })
    }

    pub(super) async fn take_final(&self, change: &mut Change<'_>, blocks: &[Block]) -> Result<()> {
        let Some(last) = blocks.last() else { return Ok(()) };
        let last_time = last.time.timestamp();
        for mut obligation in store::obligations::due(&mut change.tx, RAIL, last_time).await? {
            obligation.closure_block = obligation.closure_within(blocks);
            store::obligations::set_closure(&mut change.tx, &obligation).await?;
        }
        for block in blocks {
            for placed in self.payments_in(block) {
                self.take(change, block, placed).await?;
            }
        }
        // Read again, since those payments may have closed some.
        for obligation in store::obligations::due(&mut change.tx, RAIL, last_time).await? {
            if let Some(closure) = obligation.closure_block.filter(|&it| it <= last.number()) {
                let reference = obligation.reference;
                let receipts = store::payments::receipts(&mut change.tx, reference).await?;
                change
                    .journal(reference, "join.window.drained", |it| it.with("block", closure))
                    .await?;
                decide(change, reference, settlement::drain(receipts.received)).await?;
            }
        }
        Ok(())
    }

    /// Makes the stored sightings match the reversible blocks.
    pub(super) async fn show_reversible(
        &self,
        change: &mut Change<'_>,
        blocks: &[Block],
        horizon: Horizon,
    ) -> Result<()> {
        let mut seen = BTreeMap::new();
        for block in blocks {
            for PlacedTransfer { transfer, transaction_id, .. } in self.payments_in(block) {
                let found = Found { block: block.number(), transaction_id };
                seen.extend(Reference::from_memo(&transfer.memo).map(|order| (order, found)));
            }
        }
        let mut stored = store::sightings::all(&mut change.tx, RAIL).await?;
        for (reference, found) in seen {
            let is_news = stored.remove(&reference) != Some(found);
            if is_news && store::sightings::put(&mut change.tx, RAIL, reference, found).await? {
                change
                    .journal(reference, "join.payment.observed", |it| it.with("block", found.block))
                    .await?;
            }
        }
        // The rest became final or were forked out, unless the scan has not come back up to them.
        for (reference, _) in stored.into_iter().filter(|(_, it)| it.block <= horizon.tip_block) {
            store::sightings::remove(&mut change.tx, RAIL, reference).await?;
            change.touch(reference);
        }
        Ok(())
    }

    fn payments_in<'b>(&self, block: &'b Block) -> impl Iterator<Item = PlacedTransfer<'b>> {
        block.transfers().filter(|PlacedTransfer { transfer, .. }| {
            let is_ours =
                |name| self.collectors.contains(name) || *name == self.settings.provisioner;
            let is_top_up = || {
                transfer.memo.as_bytes().trim_ascii().eq_ignore_ascii_case(TOP_UP_MEMO.as_bytes())
            };
            self.collectors.contains(&transfer.to) && !is_ours(&transfer.from) && !is_top_up()
        })
    }

    async fn take(
        &self,
        change: &mut Change<'_>,
        block: &Block,
        placed: PlacedTransfer<'_>,
    ) -> Result<()> {
        let transfer = placed.transfer;
        let order = match Reference::from_memo(&transfer.memo) {
            Some(reference) => store::orders::by_reference(&mut change.tx, reference).await?,
            None => None,
        };
        let mut payment = Payment {
            rail: RAIL,
            block: block.number(),
            placed,
            order: None,
            standing: Standing::Unmatched,
        };
        let Some(order) = order else { return record(change, &payment).await };

        let obligation = store::obligations::of_order(&mut change.tx, order.reference).await?;
        let received = store::payments::receipts(&mut change.tx, order.reference).await?.received;
        let before = Before { state: order.state, obligation: obligation.as_ref(), received };
        let (standing, state) =
            settlement::settle(&before, transfer, block.position(), self.settings.max_overpayment);
        (payment.order, payment.standing) = (Some(order.reference), standing);
        record(change, &payment).await?;
        if state != order.state {
            decide(change, order.reference, state).await?;
        }
        Ok(())
    }
}

async fn record(change: &mut Change<'_>, payment: &Payment<'_>) -> Result<()> {
    store::payments::insert(&mut change.tx, payment, change.now).await?;
    let (transfer, standing) = (payment.placed.transfer, payment.standing);
    let subject = payment.order.map_or_else(|| payment.id(), |order| order.to_string());
    let event = Event::new("join.payment.recorded", &subject)
        .with("payment", payment.id())
        .with("amount", transfer.amount.to_string())
        .with("standing", standing.as_str());
    change.record(event).await?;
    if let Some(order) = payment.order {
        change.touch(order);
    }
    if matches!(
        standing,
        Standing::Late | Standing::Again | Standing::Uninvited | Standing::Unmatched
    ) {
        // Advertisers send dust to any account, so unmatched transfers share one quiet period.
        let subject = if payment.order.is_some() { subject } else { standing.as_str().to_owned() };
        let message = format!(
            "The payment {} of {} is held: {}",
            payment.id(),
            transfer.amount,
            standing.as_str()
        );
        change.alert(alerts::PAYMENT_HELD, subject, message);
    }
    Ok(())
}

/// Closes the order's window with `state` as its outcome.
async fn decide(change: &mut Change<'_>, order: Reference, state: OrderState) -> Result<()> {
    store::obligations::close(&mut change.tx, order, change.now).await?;
    store::orders::decide(&mut change.tx, order, state, change.now).await?;
    match state {
        OrderState::Open => Ok(()),
        OrderState::Review(review) => {
            let reason = review.as_str();
            change.alert(
                alerts::PAYMENT_HELD,
                order,
                format_args!("An order needs review: {reason}"),
            );
            change.journal(order, "join.order.in_review", |it| it.with("reason", reason)).await
        }
        OrderState::Settled(paid) => {
            store::payments::consume(&mut change.tx, order).await?;
            store::outbox::open(&mut change.tx, order).await?;
            change
                .journal(order, "join.order.settled", |it| it.with("paid", paid.to_string()))
                .await
        }
    }
}
