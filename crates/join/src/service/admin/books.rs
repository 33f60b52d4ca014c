//! Computes and checks the books. The two sides of each equation come from separate records, and
//! the result is compared with the chain, so a mistake in one shows as a difference.

use futures_util::future::join_all;
use gangway_core::db::ReadTx;
use gangway_graphene::{Asset, Network};
use jiff::Timestamp;

use super::{Admin, Result};
use crate::domain::books::imbalance;
use crate::domain::{Balance, Books, Period, Rail};
use crate::service::idle;
use crate::store;
use crate::store::gaps::Gap;

impl Admin {
    /// The books of `period`. They balance only if [`Books::findings`] is empty.
    ///
    /// # Errors
    ///
    /// Only if the database fails. A chain that cannot be read is a finding.
    pub async fn books(&self, period: Period) -> Result<Books> {
        let join = &self.join;
        let (from, to) =
            (period.from.unwrap_or(Timestamp::UNIX_EPOCH), period.to.unwrap_or(Timestamp::MAX));
        let live = join.chains.values().filter(|_| to > join.clock.now());
        let unread = join_all(live.map(|chain| idle::unread_blocks(join, chain))).await;

        let mut tx = join.db.read().await?;
        let takings = store::books::takings(&mut tx, from, to).await?;
        let balance = balance(&mut tx, from, to).await?;
        let mut findings: Vec<_> = takings.iter().filter_map(imbalance).collect();
        if let Some(Balance { expected, on_chain, opening_block, closing_block, .. }) = balance
            && expected != on_chain
        {
            let difference = Asset::blurt(on_chain.units.saturating_sub(expected.units));
            findings.push(format!(
                "The balance on chain differs from the books by {difference}, between the blocks \
                 {opening_block} and {closing_block}."
            ));
        }
        for (transaction, purpose, subject) in store::books::unexplained(&mut tx, from, to).await? {
            findings.push(format!("The transaction {transaction} is a {purpose} for {subject} that matches no order or refund in the database."));
        }
        if store::scans::is_catching_up(&mut tx).await? {
            findings.push(
                "This database is a restored backup, and has not caught up with the chain."
                    .to_owned(),
            );
        }
        for network in Network::ALL {
            for Gap { next, last, .. } in store::gaps::all(&mut tx, network).await? {
                let rail = Rail::Chain(network);
                findings.push(format!("The {rail} blocks {next} to {last} are not scanned yet."));
            }
        }
        for finding in unread {
            findings.extend(finding?);
        }
        let flows = store::books::flows_during(&mut tx, from, to).await?;
        Ok(Books { period, takings, flows, balance, findings })
    }
}

async fn balance(
    tx: &mut ReadTx,
    from: Timestamp,
    to: Timestamp,
) -> store::Result<Option<Balance>> {
    let Some([(opening_block, opening), (closing_block, on_chain)]) =
        store::books::readings_around(tx, from, to).await?
    else {
        return Ok(None);
    };
    let flows = store::books::flows_after(tx, opening_block, closing_block).await?;
    let went_out = flows.went_out();
    Ok(Some(Balance {
        opening_block,
        opening: Asset::blurt(opening),
        came_in: flows.received,
        went_out,
        expected: Asset::blurt(opening + flows.received.units - went_out.units),
        closing_block,
        on_chain: Asset::blurt(on_chain),
    }))
}
