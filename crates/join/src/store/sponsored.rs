//! What each sponsor has paid for. It is read from the orders and the signed outbox.

use gangway_core::db::ReadTx;
use gangway_core::sql;
use gangway_graphene::{AccountName, Asset};

use super::Result;
use crate::domain::{Order, Reference, Sponsor};

/// The `FROM` and `WHERE` of the orders `s` that `$sponsor` pays for, with their provisions `t`.
/// One that has failed is left out, and so uses nothing up.
macro_rules! paid_for_by {
    ($sponsor:literal) => {
        concat!(
            " FROM join_orders s JOIN join_chain_transactions t ON t.subject = s.reference
              WHERE t.purpose = 'provision' AND COALESCE(t.ending, 'confirmed') = 'confirmed'
                  AND s.sponsor = ",
            $sponsor,
        )
    };
}

pub(super) use paid_for_by;

/// How many accounts `sponsor` has paid for, or is paying for.
pub(crate) async fn count(tx: &mut ReadTx, sponsor: Sponsor) -> Result<u32> {
    tx.one(sql!(concat!("SELECT COUNT(*)", paid_for_by!("$1")), sponsor)).await
}

/// How many of those are signed or on chain.
pub(crate) async fn count_signed(tx: &mut ReadTx, sponsor: Sponsor) -> Result<u32> {
    let query = sql!(
        concat!("SELECT COUNT(COALESCE(t.transaction_id, t.included_id))", paid_for_by!("$1")),
        sponsor
    );
    tx.one(query).await
}

/// The name of the account that `gift` has paid for, or is paying for.
pub(crate) async fn redeemer(tx: &mut ReadTx, gift: Reference) -> Result<Option<AccountName>> {
    let query = sql!(
        concat!("SELECT s.*", paid_for_by!("$1"), " ORDER BY s.created_at LIMIT 1"),
        Sponsor::Gift(gift)
    );
    Ok(tx.optional::<Order>(query).await?.map(|order| order.username))
}

/// What an account cost that the chain shows for `gift`, while nothing here has paid for that gift.
pub(crate) async fn unclaimed_gift(tx: &mut ReadTx, gift: Reference) -> Result<Option<Asset>> {
    let query = sql!(
        concat!(
            "SELECT s.paid",
            paid_for_by!("$1"),
            " AND t.ending = 'confirmed' AND (
                 EXISTS (SELECT 1 FROM join_orders WHERE reference = $2 AND paid IS NULL)
                 OR EXISTS (SELECT 1 FROM join_payments WHERE reference = $2
                            AND counted = 1 AND disposition <> 'consumed'))
             LIMIT 1"
        ),
        Sponsor::Gift(gift),
        gift,
    );
    Ok(tx.optional(query).await?.map(Asset::blurt))
}
