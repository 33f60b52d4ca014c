//! `morphit_fee_attest_v1`: confirms that an order's fee was paid on another chain.

use gangway_core::sql;

use crate::features::Batch;
use crate::features::op::{Op, OpContext, Outcome, Sent};
use crate::protocol::DAY;
use crate::protocol::payload::{Checked, Object, Reason, require};
use crate::protocol::text::{is_slug, utf16_len};
use crate::settings::Rules;

/// An attestor counts as loyal once they have paid 100 BLURT in listing fees.
const LOYAL_UNITS: i64 = 100_000;

pub(crate) struct Attestation {
    pub order_account: String,
    pub order_permlink: String,
}

struct Facts {
    /// The order's fee status, if the order exists.
    fee_status: Option<String>,
    /// When the signer's account record was made, if there is one.
    attestor_since: Option<i64>,
    /// The signer's listing fees, in thousandths of BLURT.
    fees_paid: i64,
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
                 (SELECT fee_status FROM market_orders WHERE account = $1 AND permlink = $2),
                 (SELECT created_at FROM market_accounts WHERE name = $3),
                 (SELECT CAST(COALESCE(SUM(fee_paid), 0) AS BIGINT) FROM market_orders WHERE account = $3),
                 COUNT(*) FILTER (WHERE attestor = $3),
                 COUNT(*)
             FROM market_attestations WHERE account = $1 AND permlink = $2",
            account, permlink, context.signer,
        );
        let (fee_status, attestor_since, fees_paid, has_attested, attestors) =
            batch.tx.one(facts).await?;
        let facts = Facts { fee_status, attestor_since, fees_paid, has_attested, attestors };
        let verifies = decide(&facts, context.time, batch.rules)?;

        let insert = sql!(
            "INSERT INTO market_attestations (account, permlink, attestor)
             VALUES ($1, $2, $3)",
            account,
            permlink,
            context.signer
        );
        batch.tx.execute(insert).await?;
        if verifies {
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

/// Whether this attestation verifies the order.
fn decide(facts: &Facts, time: i64, rules: &Rules) -> Checked<bool> {
    let fee_status = facts.fee_status.as_ref().ok_or(Reason::of("order_not_found"))?;
    let since = facts.attestor_since.ok_or(Reason::of("attestor_account_not_found"))?;
    let (is_loyal, is_old) = (facts.fees_paid >= LOYAL_UNITS, time - since >= 30 * DAY);
    require(is_loyal || is_old, "attestor_insufficient_loyalty_and_young_account")?;
    if rules.is_steady_phase {
        require(is_loyal, "attestor_insufficient_loyalty")?;
        require(is_old, "attestor_young_account")?;
    }
    require(!facts.has_attested, "already_attested")?;
    Ok(facts.attestors >= 1 && fee_status == "pending_external")
}
