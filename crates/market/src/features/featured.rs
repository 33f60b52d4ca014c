//! Three featured slots, which are sold by the hour.
//!
//! The running bids with the highest rates hold the slots. A bid that holds none is kept, and moves
//! up as others end. Rank ignores the order: a bid keeps its slot after its order has left the
//! book.

mod routes;

use gangway_core::db::{DbError, FromRow, ReadTx};
use gangway_core::{Timestamp, sql};

use super::op::{Handler, Op, OpContext, Outcome, Payment, Sent};
use super::{Batch, Feature};
use crate::log::table;
use crate::protocol::payload::{Checked, Object, Reason, require};
use crate::protocol::text::is_slug;
use crate::protocol::{HOUR, MINUTE};
use crate::settings::Rules;

pub(super) const FEATURE: Feature = Feature {
    tables: &[table!(derived "market_bids"), table!(derived "market_outbids")],
    ops: &[Handler::of::<PlaceBid>()],
    hooks: None,
    serve: routes::serve,
};

const SLOTS: usize = 3;
const MIN_HOURS: u8 = 6;
const MAX_HOURS: u8 = 168;
/// A holder that would end within this time of another bid runs this much longer.
const EXTENSION: i64 = 5 * MINUTE;
const MAX_EXTENSIONS: u8 = 6;
/// No bid runs longer than this.
const LONGEST_RUN: i64 = MAX_HOURS as i64 * HOUR + MAX_EXTENSIONS as i64 * EXTENSION;

/// The BLURT that a bid pays for each hour, in millionths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Rate(i64);

impl Rate {
    /// Rounds half up. `paid` is in thousandths of BLURT.
    fn of(paid: i64, hours: u8) -> Self {
        let hours = i64::from(hours);
        Self(paid.saturating_mul(2_000).saturating_add(hours) / (2 * hours))
    }

    fn blurt(self) -> f64 {
        self.0 as f64 / 1e6
    }
}

#[derive(FromRow)]
struct Bid {
    block: u32,
    trx_in_block: u32,
    account: String,
    order_permlink: String,
    hours: u8,
    paid: i64,
    rate: i64,
    effective_at: Timestamp,
    expires_at: Timestamp,
    extension_count: u8,
    last_extended_at: Option<Timestamp>,
}

impl Bid {
    fn id(&self) -> (u32, u32) {
        (self.block, self.trx_in_block)
    }

    fn order(&self) -> (&str, &str) {
        (&self.account, &self.order_permlink)
    }
}

/// The bids that hold the slots at `time`, best first. It is not for times before the newest bid.
async fn holders(tx: &mut ReadTx, time: i64) -> Result<Vec<Bid>, DbError> {
    // `+ 0` makes both databases use the index by rank, whose first few rows are the answer.
    let best = sql!(
        "SELECT * FROM market_bids
         WHERE has_ended = 0 AND effective_at + 0 <= $1 AND expires_at + 0 > $1
         ORDER BY rate DESC, block, trx_in_block LIMIT $2",
        time,
        SLOTS
    );
    tx.all(best).await
}

/// `morphit_feature_bid_v1`: pays to feature one of the signer's orders. It is never refunded.
struct PlaceBid {
    order_permlink: String,
    hours: u8,
}

struct Facts {
    /// The order's status and fee status, if the signer has it.
    order: Option<(String, String)>,
    payment: Option<Payment>,
    /// The rate of the last holder, if every slot is held.
    clearing_rate: Option<Rate>,
}

impl Op for PlaceBid {
    const ID: &str = "morphit_feature_bid_v1";
    const IS_PAID: bool = true;

    fn read(payload: Object<'_>, _: Sent<'_>) -> Checked<Self> {
        let field = payload.field("order_permlink");
        let permlink = field.string()?;
        field.require(permlink.len() <= 32 && is_slug(permlink), "bad_chars")?;
        let field = payload.field("hours_requested");
        let sent = field.as_number().filter(|hours| hours.fract() == 0.0);
        let sent = sent.ok_or(field.fault("not_integer"))?;
        let hours = (MIN_HOURS..=MAX_HOURS).find(|&hours| f64::from(hours) == sent);
        let hours = hours.ok_or(field.fault("out_of_range"))?;
        Ok(Self { order_permlink: permlink.to_owned(), hours })
    }

    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        let OpContext { signer, time, location, .. } = context;
        let end_expired = sql!(
            "UPDATE market_bids SET has_ended = 1 WHERE has_ended = 0 AND expires_at <= $1",
            time
        );
        batch.tx.execute(end_expired).await?;
        let order = sql!(
            "SELECT status, fee_status FROM market_orders WHERE account = $1 AND permlink = $2",
            signer,
            self.order_permlink
        );
        let memo = format!("morphit-feature:{}", self.order_permlink);
        let last_holder = holders(batch.tx, time).await?.into_iter().nth(SLOTS - 1);
        let facts = Facts {
            order: batch.tx.optional(order).await?,
            payment: Payment::of(context, &memo, batch.rules),
            clearing_rate: last_holder.as_ref().map(|bid| Rate(bid.rate)),
        };
        let paid = self.decide(&facts, batch.rules)?.units;

        let insert = sql!(
            "INSERT INTO market_bids
                 (block, trx_in_block, account, order_permlink, hours, paid, rate, effective_at,
                  expires_at, extension_count, has_ended)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, 0, 0) ON CONFLICT DO NOTHING",
            location.block,
            location.trx,
            signer,
            self.order_permlink,
            self.hours,
            paid,
            Rate::of(paid, self.hours).0,
            time,
            time + i64::from(self.hours) * HOUR,
        );
        // A second bid in one transaction is applied and changes nothing.
        if batch.tx.execute(insert).await? == 0 {
            return Ok(());
        }
        let holders = holders(batch.tx, time).await?;
        // An order that holds a slot through another bid has lost nothing.
        let is_outbid = |bid: &Bid| holders.iter().all(|holder| holder.order() != bid.order());
        if let Some(loser) = last_holder.filter(is_outbid) {
            let note = sql!(
                "INSERT INTO market_outbids
                     (block, trx_in_block, trx_id, account, order_permlink, created_at)
                 VALUES ($1, $2, $3, $4, $5, $6)",
                location.block,
                location.trx,
                context.logged.trx_id,
                loser.account,
                loser.order_permlink,
                time,
            );
            batch.tx.execute(note).await?;
        }
        for holder in holders {
            let is_ending = holder.expires_at.as_millisecond() <= time + EXTENSION;
            if is_ending && holder.extension_count < MAX_EXTENSIONS {
                let extend = sql!(
                    "UPDATE market_bids SET expires_at = expires_at + $3, last_extended_at = $4,
                         extension_count = extension_count + 1
                     WHERE block = $1 AND trx_in_block = $2",
                    holder.block,
                    holder.trx_in_block,
                    EXTENSION,
                    time
                );
                batch.tx.execute(extend).await?;
            }
        }
        Ok(())
    }
}

impl PlaceBid {
    /// Returns the payment of a bid that passes.
    fn decide(&self, facts: &Facts, rules: &Rules) -> Checked<Payment> {
        let (status, fee_status) =
            facts.order.as_ref().ok_or(Reason::of("referenced_order_not_found"))?;
        require(status == "live", "referenced_order_not_live")?;
        let is_paid_for = matches!(fee_status.as_str(), "verified" | "verified_by_attestation");
        require(is_paid_for, "referenced_order_fee_not_verified")?;

        let (payment, hours) =
            (facts.payment.ok_or(Reason::of("fee_missing"))?, f64::from(self.hours));
        let least = rules.feature_fee_blurt_per_hour * hours * (1.0 - rules.fee_tolerance);
        require(payment.covers(least), "fee_underpaid")?;
        // A bid may wait behind the holders. To displace one, it must be clearly higher.
        let rate = payment.blurt / hours;
        let is_fair = |held: f64| rate <= held || rate >= (held + 1.0).max(1.05 * held);
        require(
            facts.clearing_rate.map(Rate::blurt).is_none_or(is_fair),
            "bid_increment_too_small",
        )?;
        Ok(payment)
    }
}
