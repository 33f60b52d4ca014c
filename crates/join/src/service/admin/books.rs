//! Computes and checks the books. The two sides of each equation come from separate records, and
//! the result is compared with the chain, so a mistake in one shows as a difference.
//!
//! The balance is read only now and then, so the balance at a period's edge is carried there from a
//! reading. Each movement thus counts in one period, and a period opens where the last one closed.
//!
//! ```text
//!      reading ──▶ from ═══════ the period ═══════ to ◀── reading
//! ```

use futures_util::future::join_all;
use gangway_core::db::ReadTx;
use gangway_graphene::{AccountName, Asset, Network};
use jiff::Timestamp;

use super::{Admin, Result, parse, refuse};
use crate::domain::books::{imbalance, lasting, pick_difference};
use crate::domain::{
    Adjustment, Balance, Books, BooksStatus, Difference, Period, Rail, UnusedGifts,
};
use crate::service::{dating, idle};
use crate::store;
use crate::store::balances::{self, Reading};
use crate::store::gaps::Gap;

impl Admin {
    /// The books of `period`. They balance only if [`Books::findings`] is empty.
    ///
    /// # Errors
    ///
    /// Only if the database fails. A chain that cannot be read is a finding.
    pub async fn books(&self, period: Period) -> Result<Books> {
        let (join, (from, to)) = (&self.join, period.bounds());
        let has_edges = period != Period::default();
        if has_edges {
            dating::advance(join, None).await?;
        }
        let end = period.to.filter(|&to| to <= join.clock.now());
        let unread = join.chains.values().map(|chain| idle::unread_blocks(join, chain, end));
        let unread = join_all(unread).await;

        let mut tx = join.db.read().await?;
        let provisioner = &join.settings.provisioner;
        let takings = store::books::takings(&mut tx, from, to).await?;
        let readings = balances::reading_before(&mut tx, from).await?;
        let readings = readings.zip(balances::reading_after(&mut tx, to).await?);

        let mut waits = unfinished_reading(&mut tx).await?;
        for finding in unread {
            waits.extend(finding?);
        }
        if has_edges && dating::is_unfinished_since(join, &mut tx, from).await? {
            waits.push("Payments from before the upgrade are still being dated.".to_owned());
        }
        let mut findings = Vec::new();
        if are_records_whole(&mut tx).await? {
            findings.extend(takings.iter().filter_map(imbalance));
            if let Some((first, last)) = readings {
                let differences = balances::differences(&mut tx, first.block, last.block).await?;
                findings.extend(lasting(differences).iter().map(Difference::to_string));
            }
            unexplained(&mut tx, from, to, &mut findings, &mut waits).await?;
        }

        let (mut balance, mut through_block) = (None, None);
        if let Some((first, last)) = readings {
            let last_moved = balances::block_before(&mut tx, to).await?;
            if end.is_some() && last.block < last_moved {
                waits.push(format!("The balance has not been read since block {}.", last.block));
            }
            let compared = compare(&mut tx, provisioner, period, first, last).await?;
            through_block = (first.block < last.block).then_some(compared.closing_block);
            balance = Some(compared);
        }
        let status = BooksStatus::of(&findings, &waits, through_block);
        findings.append(&mut waits);
        let gifts = store::funds::claims(&mut tx, provisioner).await?.gifts;
        Ok(Books {
            unused_gifts: UnusedGifts { count: gifts.count, worth: Asset::blurt(gifts.worth) },
            flows: store::books::flows(&mut tx, provisioner, from, to, u32::MAX).await?,
            adjustments: balances::adjustments(&mut tx, from, to).await?,
            period,
            takings,
            balance,
            status,
            through_block,
            findings,
        })
    }

    /// Books a change of the provisioning account's balance that Join did not make and cannot see,
    /// such as a move to savings. `amount` is negative for what went out, and is by default the
    /// whole of the oldest difference. `block` says when it happened.
    ///
    /// # Errors
    ///
    /// [`AdminError::Refused`](super::AdminError::Refused) if there is no reason, or no difference
    /// that it could explain.
    pub async fn book(
        &self,
        amount: Option<Asset>,
        block: Option<u32>,
        reason: &str,
    ) -> Result<Adjustment> {
        let reason = parse::reason(reason)?;
        if reason.is_empty() {
            refuse!("Give a reason, such as \"moved to savings\".");
        }
        if amount.is_some_and(|it| it.units == 0) {
            refuse!("The amount cannot be zero.");
        }
        let mut tx = self.join.db.read().await?;
        if !are_records_whole(&mut tx).await? {
            refuse!(
                "Blocks are still being read, which may explain the difference. Try again later."
            );
        }
        let difference = match pick_difference(&differences(&mut tx).await?, amount, block) {
            Ok(difference) => difference,
            Err(why) => refuse!("{why}"),
        };
        let bare_fee = balances::bare_fee_within(&mut tx, &difference).await?;
        drop(tx);
        let (block, time) = match block {
            Some(block) => (block, self.join.pool.block_time(block).await?.timestamp()),
            None => bare_fee.unwrap_or((difference.through_block, difference.found_at)),
        };

        let mut change = self.join.change(None).await?;
        let Difference { after_block, through_block, .. } = difference;
        if balances::differences(&mut change.tx, after_block, through_block).await? != [difference]
        {
            refuse!("Someone has just booked that difference.");
        }
        let amount = amount.unwrap_or(difference.amount);
        let event = self.event("join.books.adjusted").with("amount", amount.to_string());
        let event = event.with("block", block).with("note", &*reason);
        let entry = self.join.ledger.append(&mut change.tx, event).await?;
        let adjustment = Adjustment { block, time, amount, reason };
        balances::adjust(&mut change.tx, entry, &adjustment).await?;
        change.commit().await?;
        Ok(adjustment)
    }
}

/// Every difference since the books began. There is none while blocks may still explain it.
pub(crate) async fn differences(tx: &mut ReadTx) -> store::Result<Vec<Difference>> {
    match are_records_whole(tx).await? {
        true => Ok(lasting(balances::differences(tx, 0, u32::MAX).await?)),
        false => Ok(Vec::new()),
    }
}

/// Whether the records can be compared. Until Blurt's blocks are read, they differ for good reason.
async fn are_records_whole(tx: &mut ReadTx) -> store::Result<bool> {
    Ok(!store::scans::is_catching_up(tx).await?
        && store::gaps::all(tx, Network::Blurt).await?.is_empty())
}

/// The findings for a restore that has not caught up, and for each gap.
async fn unfinished_reading(tx: &mut ReadTx) -> store::Result<Vec<String>> {
    let mut findings = Vec::new();
    if store::scans::is_catching_up(tx).await? {
        findings.push(
            "This database is a restored backup, and has not caught up with the chain.".into(),
        );
    }
    for network in Network::ALL {
        for Gap { next, last, .. } in store::gaps::all(tx, network).await? {
            let rail = Rail::Chain(network);
            findings.push(format!("The {rail} blocks {next} to {last} are not scanned yet."));
        }
    }
    Ok(findings)
}

/// Adds a finding for each transfer of ours that the records do not explain. One that a restore
/// accounts for goes into `waits`.
async fn unexplained(
    tx: &mut ReadTx,
    from: Timestamp,
    to: Timestamp,
    findings: &mut Vec<String>,
    waits: &mut Vec<String>,
) -> store::Result<()> {
    for (transaction, purpose, subject) in store::books::unexplained(tx, from, to).await? {
        if store::restores::has_order(tx, &subject).await? {
            waits.push(format!(
                "The restored backup does not know which payment bought the account of the order \
                 {subject}. Accept that payment, or retry the order."
            ));
        } else if store::books::is_refund_of_lost_payment(tx, &transaction).await? {
            waits.push(format!(
                "The restored backup does not have the payment {subject}, which was refunded. Scan \
                 its block."
            ));
        } else {
            findings.push(format!(
                "The transaction {transaction} is a {purpose} for {subject} that matches no order \
                 or refund in the database."
            ));
        }
    }
    Ok(())
}

/// The balance over `period`, as far as the reading `last` reaches.
async fn compare(
    tx: &mut ReadTx,
    provisioner: &AccountName,
    period: Period,
    first: Reading,
    last: Reading,
) -> store::Result<Balance> {
    let (from, to) = period.bounds();
    let flows = store::books::flows(tx, provisioner, from, to, last.block).await?;
    let (came_in, went_out) = (flows.came_in(), flows.went_out());
    let opening = balances::carried(tx, first, from, from).await?;
    let opening_block = balances::block_before(tx, from).await?;
    Ok(Balance {
        opening_block,
        opening,
        came_in,
        went_out,
        expected: Asset::blurt(opening.units + came_in.units - went_out.units),
        closing_block: balances::block_before(tx, to).await?.min(last.block).max(opening_block),
        on_chain: balances::carried(tx, last, from, to).await?,
    })
}
