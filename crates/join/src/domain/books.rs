//! The books of a period: what came in, what became of it, and what went out.

use anyhow::ensure;
use gangway_graphene::Asset;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;

use super::{Amount, Rail};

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
    /// Each difference that was found, and each range of blocks that is still unread.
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

/// What one rail received in one asset.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Takings {
    pub rail: Rail,
    pub received: Amount,
    /// By orders whose account is made or being made.
    pub consumed: Amount,
    /// By refunds that are done or on their way.
    pub refunded: Amount,
    pub held: Amount,
    /// Of what is consumed or held: what is disputed, or was refunded at the provider.
    pub taken_back: Amount,
    /// Of what is consumed: what covered providers' fees, and bought no BLURT.
    pub surcharge: Amount,
    /// Of what is consumed: what the operator kept.
    pub margin: Amount,
}

/// What moved the provisioning account.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Flows {
    /// Payments and top-ups.
    pub received: Asset,
    pub creation_fees: Asset,
    pub network_fees: Asset,
    pub funding: Asset,
    pub refunds: Asset,
    /// Transfers that Join did not make, such as an operator's withdrawals.
    pub other: Asset,
}

impl Takings {
    pub(crate) fn has_markup(&self) -> bool {
        self.surcharge.units > 0 || self.margin.units > 0
    }
}

impl Flows {
    pub fn went_out(&self) -> Asset {
        let all = [self.creation_fees, self.network_fees, self.funding, self.refunds, self.other];
        Asset::blurt(all.iter().map(|it| it.units).sum())
    }
}

pub(crate) fn imbalance(takings: &Takings) -> Option<String> {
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
