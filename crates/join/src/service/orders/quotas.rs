//! Enforces each client's [quota](crate::domain::quota). The counts are read in the transaction
//! that adds to them, so they are correct across instances and for concurrent requests.

use gangway_core::db::DbError;

use super::Orders;
use crate::domain::{Client, Obligation, Order, QUOTA_PERIOD, Rail};
use crate::service::change::Change;
use crate::service::error::OrderError;
use crate::service::state::JoinState;
use crate::service::terms::Terms;
use crate::store;

impl Orders {
    /// The same service, counting orders and name checks against the quota of `client`.
    #[must_use]
    pub fn serving(&self, client: Client) -> Self {
        let is_on = self.join.settings.unpaid_orders_per_hour > 0;
        Self { client: is_on.then_some(client), ..self.clone() }
    }

    /// Counts `order`, which has just been stored, against the client's quota.
    pub(super) async fn charge_order(
        &self,
        change: &mut Change<'_>,
        order: &Order,
        places_left: u32,
    ) -> Result<(), OrderError> {
        let Some(client) = self.client else { return Ok(()) };
        let (now, per_hour) = (change.now, self.join.settings.unpaid_orders_per_hour);
        let quota = store::clients::quota(&mut change.tx, client, now - QUOTA_PERIOD).await?;
        if !quota.allows_order(&order.username, places_left, per_hour, now) {
            return Err(OrderError::OverQuota);
        }
        Ok(store::clients::insert(&mut change.tx, order.reference, client).await?)
    }

    /// Counts `new`, which has just been stored, against whoever opened its order. A change of rail
    /// that sets no more aside than the `earlier` obligations did is always allowed.
    pub(super) async fn charge_quote(
        &self,
        change: &mut Change<'_>,
        new: &Obligation,
        earlier: &[Obligation],
        terms: Terms,
    ) -> Result<(), OrderError> {
        let (tx, order) = (&mut change.tx, new.reference);
        let Some(client) = store::clients::of_order(tx, order).await? else { return Ok(()) };
        let quota = store::clients::quota(tx, client, change.now - QUOTA_PERIOD).await?;
        let adds_to = |is_counted: fn(Rail) -> bool| {
            let mut counted = earlier.iter().filter(|it| it.is_open && is_counted(it.rail()));
            is_counted(new.rail()) && counted.all(|it| it.reserved.units < new.reserved.units)
        };
        let takes_the_funds = adds_to(|_| true)
            && !quota.allows_quote(order, |it| it.funds, self.join.available(tx, terms).await?);
        let takes_the_cap = adds_to(Rail::is_reversible)
            && !quota.allows_quote(
                order,
                |it| it.of_daily_cap,
                self.join.left_of_daily_cap(tx).await?,
            );
        if takes_the_funds || takes_the_cap { Err(OrderError::OverQuota) } else { Ok(()) }
    }
}

impl JoinState {
    /// Forgets who opened the orders that no longer count against anyone.
    pub(crate) async fn forget_clients(&self) -> Result<(), DbError> {
        let (db, until) = (&self.db, self.clock.now() - QUOTA_PERIOD);
        // An idle service writes nothing.
        if !store::clients::has_stale(&mut db.read().await?, until).await? {
            return Ok(());
        }
        let mut tx = db.write().await?;
        store::clients::forget(&mut tx, until).await?;
        tx.commit().await
    }
}
