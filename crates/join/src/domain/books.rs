//! The books of a period: what came in, what became of it, and what went out.

use std::fmt;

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
    /// Its start and its end, with the earliest and the latest time in place of none.
    pub(crate) fn bounds(self) -> (Timestamp, Timestamp) {
        (self.from.unwrap_or(Timestamp::UNIX_EPOCH), self.to.unwrap_or(Timestamp::MAX))
    }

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
    /// As they stand now. Their payments are among those that are held.
    pub unused_gifts: UnusedGifts,
    /// What moved the provisioning account during the period.
    pub flows: Flows,
    /// The moves of that account that an operator has booked. They are part of `flows`.
    pub adjustments: Vec<Adjustment>,
    /// `None` until its balance has been read.
    pub balance: Option<Balance>,
    pub status: BooksStatus,
    /// The block up to which the balance was compared with the chain, if it was.
    pub through_block: Option<u32>,
    /// Each difference that was found, and each range of blocks that is still unread.
    pub findings: Vec<String>,
}

impl Books {
    pub(crate) fn has_markup(&self) -> bool {
        self.takings.iter().any(Takings::has_markup)
    }
}

/// The gifts that are paid for and not redeemed, and the BLURT that is reserved for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct UnusedGifts {
    pub count: i64,
    pub worth: Asset,
}

/// What the checks of the books came to.
#[gangway_core::word_enum]
#[non_exhaustive]
pub enum BooksStatus {
    Balanced,
    /// Nothing is wrong, but the balance has not been read twice, so there is nothing to compare.
    NotCompared,
    /// Blocks are unread, or a restore is not resolved.
    Incomplete,
    Different,
}

impl BooksStatus {
    pub(crate) fn of(differences: &[String], waits: &[String], through_block: Option<u32>) -> Self {
        match (differences, waits, through_block) {
            ([], [], Some(_)) => Self::Balanced,
            ([], [], None) => Self::NotCompared,
            ([], ..) => Self::Incomplete,
            _ => Self::Different,
        }
    }
}

/// A change of the provisioning account's balance between two readings that no record explains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Difference {
    pub after_block: u32,
    pub through_block: u32,
    pub found_at: Timestamp,
    /// Negative if the chain shows less than the books.
    pub amount: Asset,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { after_block, through_block, amount, .. } = self;
        write!(
            f,
            "The balance on chain differs from the books by {amount}, between the blocks \
             {after_block} and {through_block}. If you know why, book it with that reason."
        )
    }
}

/// The `differences`, unless they add up to zero. One wrong reading of the balance gives two that
/// cancel out. The first reading, for example, may include a transaction that is in no block yet.
pub(crate) fn lasting(differences: Vec<Difference>) -> Vec<Difference> {
    let total: i128 = differences.iter().map(|it| i128::from(it.amount.units)).sum();
    if total == 0 { Vec::new() } else { differences }
}

/// The difference that an operator means by a move of `amount` in `block`.
///
/// # Errors
///
/// A message for the operator, if there is none or there are several.
pub(crate) fn pick_difference(
    differences: &[Difference],
    amount: Option<Asset>,
    block: Option<u32>,
) -> Result<Difference, &'static str> {
    let mut all = differences.iter().copied();
    match (differences, amount, block) {
        ([], ..) => Err("The balance on chain agrees with the books, so there is nothing to book."),
        (_, _, Some(block)) => all
            .find(|it| it.after_block < block && block <= it.through_block)
            .ok_or("The books do not differ from the chain around that block."),
        ([only], ..) | ([only, ..], None, _) => Ok(*only),
        (_, Some(amount), _) => all
            .find(|it| it.amount == amount)
            .ok_or("There are several differences, and none has that amount. Name the block."),
    }
}

/// A change of the provisioning account's balance that Join did not make and cannot see, as an
/// operator booked it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Adjustment {
    pub block: u32,
    pub time: Timestamp,
    /// Negative for what went out.
    pub amount: Asset,
    pub reason: String,
}

/// The provisioning account from the period's start to its end, or to the last reading of its
/// balance.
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
    /// Of what is refunded: what was kept back, because a buyer's own refund is less its cost.
    pub refund_fees: Amount,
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
    /// Of what was received: the transfers that are no payments.
    pub top_ups: Asset,
    pub creation_fees: Asset,
    pub network_fees: Asset,
    pub funding: Asset,
    /// Of the creation fees and the funding: what an operator's invitations gave away.
    pub invitations: Asset,
    /// And what the relay's sign-ups did.
    pub sign_ups: Asset,
    pub refunds: Asset,
    /// Transfers and power-ups. A delegation moves no BLURT.
    pub rewards: Asset,
    /// Transfers that Join did not make, such as an operator's withdrawals.
    pub other: Asset,
    /// The [adjustments](Adjustment) that added to the balance.
    pub booked_in: Asset,
    /// Those that took from it.
    pub booked_out: Asset,
}

impl Takings {
    pub(crate) fn has_markup(&self) -> bool {
        [self.surcharge, self.margin, self.refund_fees].iter().any(|it| it.units > 0)
    }
}

impl Flows {
    /// What buyers paid into the provisioning account.
    pub fn payments(&self) -> Asset {
        Asset::blurt(self.received.units - self.top_ups.units)
    }

    pub fn came_in(&self) -> Asset {
        Asset::blurt(self.received.units + self.booked_in.units)
    }

    pub fn went_out(&self) -> Asset {
        let Self {
            creation_fees, network_fees, funding, refunds, rewards, other, booked_out, ..
        } = self;
        let all = [creation_fees, network_fees, funding, refunds, rewards, other, booked_out];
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
