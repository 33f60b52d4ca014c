//! The ops that change an order after it is placed.

use gangway_core::db::{FromRow, Json, ReadTx};
use gangway_core::sql;

use super::listing::{self, Goods, Listing};
use crate::features::Batch;
use crate::features::chat::conversation::have_talked;
use crate::features::fees::attestors::{self, Attestor};
use crate::features::op::{Op, OpContext, Outcome, Sent};
use crate::protocol::MINUTE;
use crate::protocol::json::number;
use crate::protocol::payload::{Checked, Object, Reason, require};
use crate::protocol::text::{is_slug, utf16_len};
use crate::settings::Rules;

const WINDOW: i64 = 15 * MINUTE;

/// `morphit_order_replace_v1`: edits an order during its first 15 minutes.
pub(crate) struct Replace(pub Listing);

/// The signer's order with the same permlink.
#[derive(FromRow)]
struct Target {
    is_live: bool,
    is_waived: bool,
    created_at: i64,
    #[row(flatten)]
    goods: Goods,
}

impl Op for Replace {
    const ID: &str = "morphit_order_replace_v1";

    fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Self> {
        listing::read(payload, sent.time, || Ok(())).map(|(listing, ())| Self(listing))
    }

    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        let Self(listing) = self;
        let target = sql!(
            "SELECT *, status = 'live' AS is_live, fee_method = 'waived_first_buy' AS is_waived
             FROM market_orders WHERE account = $1 AND permlink = $2",
            context.signer,
            listing.permlink
        );
        let target = batch.tx.optional(target).await?;
        check_replacement(listing, target.as_ref(), context.time, batch.rules)?;
        let update = sql!(
            "UPDATE market_orders SET amount_min = $3, amount_max = $4, price_model = $5,
                 location_region = $6, payment_methods = $7, terms = $8, expires_at = $9,
                 specific_barter_title = $10, updated_at = $11, changed_block = $12
             WHERE account = $1 AND permlink = $2",
            context.signer,
            listing.permlink,
            listing.amount_min.map(number),
            listing.amount_max.map(number),
            listing.price_model,
            listing.location_region,
            Json(&listing.payment_methods),
            listing.terms,
            listing.expires_at,
            listing.specific_barter_title,
            context.time,
            context.location.block,
        );
        batch.tx.execute(update).await?;
        Ok(())
    }
}

fn check_replacement(
    listing: &Listing,
    target: Option<&Target>,
    time: i64,
    rules: &Rules,
) -> Checked<()> {
    let target = target.ok_or(Reason::of("target_not_found"))?;
    require(target.is_live, "target_not_live")?;
    require(time - target.created_at <= WINDOW, "replace_window_expired")?;
    let (old, new) = (&target.goods, &listing.goods);
    require(old.side == new.side, "replace_side_change_forbidden")?;
    require(old.asset == new.asset, "replace_asset_change_forbidden")?;
    require(old.fiat_currency == new.fiat_currency, "replace_fiat_change_forbidden")?;
    require(old.asset_network == new.asset_network, "replace_asset_network_change_forbidden")?;
    require(
        old.accepted_assets == new.accepted_assets,
        "replace_accepted_assets_change_forbidden",
    )?;
    require(!target.is_waived || listing.meets_waiver_floor(rules), "replace_below_waiver_floor")
}

/// `morphit_order_cancel_v1`: withdraws an order.
pub(crate) struct Cancel {
    pub permlink: String,
}

impl Op for Cancel {
    const ID: &str = "morphit_order_cancel_v1";

    fn read(payload: Object<'_>, _: Sent<'_>) -> Checked<Self> {
        Ok(Self { permlink: payload.field("permlink").permlink()? })
    }

    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        ensure_live(batch.tx, context.signer, &self.permlink).await?;
        close_order(batch, &self.permlink, "cancelled", None, context).await
    }
}

/// `morphit_order_complete_v1`: closes an order as traded, and may name the counterparty.
pub(crate) struct Complete {
    pub permlink: String,
    pub counterparty: Option<String>,
}

impl Op for Complete {
    const ID: &str = "morphit_order_complete_v1";

    fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Self> {
        let permlink = payload.field("permlink").permlink()?;
        let counterparty = payload.field("counterparty").optional(|it| it.account())?;
        require(counterparty.as_deref() != Some(sent.signer), "counterparty_is_self")?;
        Ok(Self { permlink, counterparty })
    }

    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        ensure_live(batch.tx, context.signer, &self.permlink).await?;
        let mut counterparty = self.counterparty.as_deref();
        // A counterparty that the signer has not talked to is not stored.
        if let Some(name) = counterparty
            && !have_talked(batch.tx, context.signer, name).await?
        {
            counterparty = None;
        }
        close_order(batch, &self.permlink, "completed", counterparty, context).await
    }
}

/// Only a live order can be closed. Its fee status and its expiry do not matter.
async fn ensure_live(tx: &mut ReadTx, owner: &str, permlink: &str) -> Outcome {
    let status = sql!(
        "SELECT status FROM market_orders WHERE account = $1 AND permlink = $2",
        owner,
        permlink
    );
    let status: String = tx.optional(status).await?.ok_or(Reason::of("target_not_found"))?;
    require(status != "cancelled", "target_already_cancelled")?;
    Ok(require(status != "completed", "target_already_completed")?)
}

async fn close_order(
    batch: &mut Batch<'_>,
    permlink: &str,
    status: &str,
    counterparty: Option<&str>,
    context: OpContext<'_>,
) -> Outcome {
    let update = sql!(
        "UPDATE market_orders
         SET status = $3, completed_counterparty = $4, updated_at = $5, changed_block = $6
         WHERE account = $1 AND permlink = $2 RETURNING created_at",
        context.signer,
        permlink,
        status,
        counterparty,
        context.time,
        context.location.block,
    );
    for created_at in batch.tx.all(update).await? {
        batch.new_orders.close(context.signer, created_at);
    }
    Ok(())
}

/// `morphit_fee_attest_v1`: confirms that an order's fee was paid on another chain.
pub(crate) struct Attestation {
    pub order_account: String,
    pub order_permlink: String,
}

#[derive(FromRow)]
struct AttestationFacts {
    /// The order's fee status, if the order exists.
    fee_status: Option<String>,
    has_attested: bool,
    attestors: u32,
}

impl Op for Attestation {
    const ID: &str = "morphit_fee_attest_v1";

    fn read(payload: Object<'_>, _: Sent<'_>) -> Checked<Self> {
        let (account, permlink) = (payload.field("order_account"), payload.field("order_permlink"));
        let order_account = account.string().and(account.account())?;
        permlink.require((1..=32).contains(&utf16_len(permlink.string()?)), "too_long")?;
        let order_permlink = permlink.matching(is_slug, "invalid")?.to_owned();
        Ok(Self { order_account, order_permlink })
    }

    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        let Self { order_account: account, order_permlink: permlink } = self;
        let facts = sql!(
            "SELECT
                 (SELECT fee_status FROM market_orders WHERE account = $1 AND permlink = $2) AS fee_status,
                 COUNT(*) FILTER (WHERE attestor = $3) AS has_attested,
                 COUNT(*) AS attestors
             FROM market_attestations WHERE account = $1 AND permlink = $2",
            account, permlink, context.signer,
        );
        let facts: AttestationFacts = batch.tx.one(facts).await?;
        let fee_status = facts.fee_status.ok_or(Reason::of("order_not_found"))?;
        let attestor = Attestor::load(batch.tx, context.signer, context.time).await?;
        attestors::check(attestor, batch.rules.is_steady_phase)
            .map_err(|why| Reason::of(why.verdict()))?;
        require(!facts.has_attested, "already_attested")?;

        let insert = sql!(
            "INSERT INTO market_attestations (account, permlink, attestor)
             VALUES ($1, $2, $3)",
            account,
            permlink,
            context.signer
        );
        batch.tx.execute(insert).await?;
        if facts.attestors >= 1 && fee_status == "pending_external" {
            let update = sql!(
                "UPDATE market_orders
                 SET fee_status = 'verified_by_attestation', updated_at = $3, changed_block = $4
                 WHERE account = $1 AND permlink = $2",
                account,
                permlink,
                context.time,
                context.location.block,
            );
            batch.tx.execute(update).await?;
        }
        Ok(())
    }
}
