//! Places orders without a statement for each.
//!
//! What the batch's orders need to know is loaded before the first of them runs, and kept true as
//! they do. Their rows wait here until any other op runs, since that may read them.

use std::collections::{BTreeSet, HashMap, HashSet};

use gangway_core::db::{DbError, Json, ReadTx, Values, WriteTx};
use gangway_core::values;

use super::place::{FeeStatus, Order};
use crate::features::op::{OpContext, PendingOp};
use crate::protocol::DAY;
use crate::protocol::json::number;

/// Places orders in bulk. The facts that a batch's orders need are loaded before the first one runs,
/// and kept current. Their rows are held here until another kind of op runs, since it may read them.
#[derive(Default)]
pub(crate) struct NewOrders {
    /// The counts for each signer in the batch who has an order.
    pub(super) traders: HashMap<String, OrderCounts>,
    /// The account and permlink of each order in the batch that already exists.
    pub(super) taken: HashSet<(String, String)>,
    unwritten: Vec<Values<23>>,
}

#[derive(Default)]
pub(super) struct OrderCounts {
    live: u32,
    /// The creation times of closed orders that may be less than a day old.
    closed: Vec<i64>,
}

impl NewOrders {
    pub(crate) async fn load(
        tx: &mut ReadTx,
        ops: &[PendingOp<'_>],
        since: i64,
    ) -> Result<Self, DbError> {
        let (mut signers, mut keys) = (BTreeSet::new(), Vec::new());
        for PendingOp { context, op, .. } in ops {
            if let Some(permlink) = op.new_order_permlink() {
                signers.insert(context.signer);
                keys.push((context.signer, permlink));
            }
        }
        let mut loaded = Self::default();
        let rows = signers.into_iter().map(|signer| values![signer]).collect();
        let counts = "SELECT account, COUNT(*), COUNT(*) FILTER (WHERE status = 'live')
                      FROM market_orders WHERE account IN (VALUES {rows}) GROUP BY account";
        let mut with_closed = Vec::new();
        for (account, all, live) in tx.all_for::<(String, u32, u32), _>(counts, rows).await? {
            with_closed.extend((live < all).then(|| values![account, since - DAY]));
            loaded.traders.insert(account, OrderCounts { live, closed: Vec::new() });
        }
        let closed = "SELECT account, created_at FROM (VALUES {rows}) AS wanted CROSS JOIN market_orders
                      WHERE account = wanted.column1 AND created_at >= wanted.column2 AND status <> 'live'";
        for (account, created_at) in tx.all_for::<(String, i64), _>(closed, with_closed).await? {
            loaded.traders.entry(account).or_default().closed.push(created_at);
        }
        keys.retain(|(signer, _)| loaded.traders.contains_key(*signer));
        let rows = keys.into_iter().map(|(signer, permlink)| values![signer, permlink]).collect();
        let taken =
            "SELECT account, permlink FROM (VALUES {rows}) AS wanted CROSS JOIN market_orders
                     WHERE account = wanted.column1 AND permlink = wanted.column2";
        loaded.taken.extend(tx.all_for::<(String, String), _>(taken, rows).await?);
        Ok(loaded)
    }

    /// Notes that an order is no longer live.
    pub(crate) fn close(&mut self, account: &str, created_at: i64) {
        if let Some(trader) = self.traders.get_mut(account) {
            trader.live -= 1;
            trader.closed.push(created_at);
        }
    }

    pub(crate) async fn flush(&mut self, tx: &mut WriteTx) -> Result<(), DbError> {
        let insert = "INSERT INTO market_orders (
            account, permlink, status, side, asset, asset_network, fiat_currency, amount_min,
            amount_max, price_model, location_region, payment_methods, accepted_assets,
            specific_barter_title, terms, expires_at, fee_method, fee_status, fee_paid,
            external_tx_id, created_at, updated_at, changed_block) VALUES {rows}";
        tx.execute_for(insert, std::mem::take(&mut self.unwritten)).await
    }

    pub(super) fn add(
        &mut self,
        Order { listing, fee }: &Order,
        status: FeeStatus,
        context: OpContext<'_>,
    ) {
        let goods = &listing.goods;
        self.unwritten.push(values![
            context.signer,
            listing.permlink,
            "live",
            goods.side,
            goods.asset,
            goods.asset_network,
            goods.fiat_currency,
            listing.amount_min.map(number),
            listing.amount_max.map(number),
            listing.price_model,
            listing.location_region,
            Json(&listing.payment_methods),
            goods.accepted_assets.as_ref().map(Json),
            listing.specific_barter_title,
            listing.terms,
            listing.expires_at,
            fee.method(),
            <&str>::from(status),
            if let FeeStatus::Verified(paid) = status { paid } else { 0 },
            fee.external_tx_id(),
            context.time,
            context.time,
            context.location.block,
        ]);
        self.traders.entry(context.signer.to_owned()).or_default().live += 1;
        self.taken.insert((context.signer.to_owned(), listing.permlink.clone()));
    }
}

impl OrderCounts {
    pub(super) fn recent_orders(&self, time: i64) -> u32 {
        self.closed
            .iter()
            .filter(|&&created| created >= time - DAY)
            .fold(self.live, |sum, _| sum + 1)
    }
}
