//! The running totals of the BLURT that is held and matches no order. Strangers can send any number
//! of such transfers, and every quote needs their sum.
//!
//! A total trails its payments, and a reader adds what it lacks. The database's own index finds
//! those payments, so the sum is exact whoever wrote them. That includes an instance of an older
//! release, which goes on recording payments during an upgrade.

use std::collections::BTreeMap;

use gangway_core::db::{ReadTx, WriteTx};
use gangway_core::sql;

use super::Result;

/// 1 for a payment that its total lacks, -1 for one that it should no longer have, and otherwise 0.
/// The index `join_payments_untotalled` serves only this very expression, as `ABS(…) = 1`.
/// PostgreSQL would expect `<> 0` of nearly every row, and read the whole table.
macro_rules! correction {
    () => {
        "(CASE WHEN disposition = 'held' AND dust = 0 AND reference IS NULL AND symbol = 'BLURT'
               THEN 1 ELSE 0 END - totalled)"
    };
}

/// The `FROM` and `WHERE` of the payments that have a [`correction`].
macro_rules! untotalled {
    () => {
        concat!(" FROM join_payments WHERE ABS", $crate::store::unmatched::correction!(), " = 1")
    };
}

/// An expression for the unmatched BLURT that the account `$1` holds.
macro_rules! held_unmatched {
    () => {
        concat!(
            "CAST(COALESCE((SELECT amount FROM join_unmatched_totals WHERE recipient = $1), 0)
                 + COALESCE((SELECT SUM(amount * ",
            $crate::store::unmatched::correction!(),
            ") FILTER (WHERE recipient = $1)",
            $crate::store::unmatched::untotalled!(),
            "), 0) AS BIGINT)"
        )
    };
}

pub(super) use {correction, held_unmatched, untotalled};

/// Whether [`catch_up`] has anything to do.
pub(crate) async fn is_behind(tx: &mut ReadTx) -> Result<bool> {
    // With `EXISTS`, PostgreSQL would hope for an early match, and read the whole table.
    tx.one(sql!(concat!("SELECT MIN(id) IS NOT NULL", untotalled!()))).await
}

/// Brings the totals up to date with up to `limit` payments.
pub(crate) async fn catch_up(tx: &mut WriteTx, limit: u32) -> Result<()> {
    let moved = sql!(
        concat!(
            "UPDATE join_payments SET totalled = 1 - totalled WHERE id IN (SELECT id",
            untotalled!(),
            " ORDER BY id LIMIT $1)
             RETURNING recipient, CASE WHEN totalled = 1 THEN amount ELSE -amount END"
        ),
        limit,
    );
    let mut changes = BTreeMap::<_, i64>::new();
    for (recipient, units) in tx.all::<(String, i64)>(moved).await? {
        *changes.entry(recipient).or_default() += units;
    }
    for (recipient, units) in changes {
        tx.execute(sql!(
            "INSERT INTO join_unmatched_totals (recipient, amount) VALUES ($1, $2)
             ON CONFLICT (recipient) DO UPDATE SET amount = join_unmatched_totals.amount + $2",
            recipient,
            units,
        ))
        .await?;
    }
    Ok(())
}
