//! The books of a period. Each side of an equation comes from records of its own, and the last word
//! is the chain's, so a mistake in one shows as a difference.

use anyhow::ensure;
use futures_util::future::join_all;
use gangway_core::db::ReadTx;
use gangway_graphene::Asset;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;

use super::{Admin, Result};
use crate::domain::amount::Amount;
use crate::service::chain::{Chain, MAX_SCAN_LAG_BLOCKS};
use crate::service::restore;
use crate::store;
use crate::store::books::{Flows, Takings};

/// From `from` up to, but not including, `to`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Period {
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
}

impl Period {
    /// From the start of the day `first` to the end of the day `last`, in UTC.
    pub(crate) fn of_days(first: Option<Date>, last: Option<Date>) -> anyhow::Result<Self> {
        ensure!(
            first.zip(last).is_none_or(|(first, last)| first <= last),
            "The first day is after the last."
        );
        let start = |day: Date| {
            let beyond_time = if day.year() > 0 { Timestamp::MAX } else { Timestamp::MIN };
            jiff::tz::Offset::UTC.to_timestamp(day.into()).unwrap_or(beyond_time)
        };
        Ok(Self {
            from: first.map(start),
            to: last.map(|day| start(day.tomorrow().unwrap_or(day))),
        })
    }
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Books {
    pub period: Period,
    /// What came in during the period, and what has become of it since.
    pub takings: Vec<Takings>,
    /// What moved the provisioning account during the period.
    pub flows: Flows,
    /// `None` until its balance has been read.
    pub balance: Option<Balance>,
    /// What does not add up, or has not been read.
    pub findings: Vec<String>,
}

impl Books {
    pub(crate) fn has_markup(&self) -> bool {
        self.takings.iter().any(Takings::has_markup)
    }
}

/// The provisioning account between the two readings of its balance that enclose the period.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Balance {
    pub opening_block: u32,
    pub opening: Asset,
    pub came_in: Asset,
    pub went_out: Asset,
    pub expected: Asset,
    pub closing_block: u32,
    pub on_chain: Asset,
}

impl Admin {
    pub async fn books(&self, period: Period) -> Result<Books> {
        let context = self.context();
        let (from, to) =
            (period.from.unwrap_or(Timestamp::UNIX_EPOCH), period.to.unwrap_or(Timestamp::MAX));
        let live = context.chains.values().filter(|_| to > context.clock.now());
        let unread = join_all(live.map(|chain| self.unread_change(chain))).await;

        let mut tx = context.db.read().await?;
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
            findings.push(format!("The transaction {transaction} is a {purpose} for {subject} that the records do not call for."));
        }
        if restore::is_catching_up(&mut tx).await? {
            findings.push(
                "This database is a restored backup, and has not caught up with the chain."
                    .to_owned(),
            );
        }
        for gap in store::gaps::all(&mut tx).await? {
            findings.push(format!(
                "The {} blocks {} to {} are not scanned yet.",
                gap.rail, gap.next, gap.last
            ));
        }
        for finding in unread {
            findings.extend(finding?);
        }
        let flows = store::books::flows_during(&mut tx, from, to).await?;
        Ok(Books { period, takings, flows, balance, findings })
    }

    /// A resting chain has blocks to read if its balances are not what they were.
    async fn unread_change(&self, chain: &Chain) -> store::Result<Option<String>> {
        let rail = chain.rail;
        let rest = store::checkpoints::get(&mut self.context().db.read().await?, rail).await?;
        let Some(rest) = rest else { return self.stalled_scan(chain).await };
        let unscanned =
            format!("The {rail} blocks after {} are not scanned yet", rest.clean_through);
        Ok(match chain.read_balances().await {
            Ok(reading) if reading.balances == rest.balances => None,
            Ok(_) => Some(format!("{unscanned}, and a balance has changed in them.")),
            Err(why) => Some(format!("{unscanned}, and the balances cannot be read: {why}.")),
        })
    }

    /// A running scan always trails the chain by a few blocks, which is no finding.
    async fn stalled_scan(&self, chain: &Chain) -> store::Result<Option<String>> {
        let scan = store::scans::get(&mut self.context().db.read().await?, chain.rail).await?;
        let Some(cursor) = scan.map(|it| it.cursor.number()) else { return Ok(None) };
        let unscanned = format!("The {} blocks after {cursor} are not scanned yet", chain.rail);
        Ok(match chain.pool.heads().await.map(|heads| heads.last_final().saturating_sub(cursor)) {
            Ok(lag) if lag <= MAX_SCAN_LAG_BLOCKS => None,
            Ok(lag) => Some(format!("{unscanned}, and {lag} of them are final.")),
            Err(why) => Some(format!("{unscanned}, and the chain cannot be read: {why}.")),
        })
    }
}

fn imbalance(takings: &Takings) -> Option<String> {
    let Takings { rail, received, consumed, refunded, held, .. } = *takings;
    let units = [consumed, refunded, held]
        .iter()
        .fold(received.units, |rest, it| rest.saturating_sub(it.units));
    let difference = Amount { units, ..received };
    (units != 0).then(|| {
        format!(
            "What {rail} received differs by {difference} from what is consumed, refunded and held."
        )
    })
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
