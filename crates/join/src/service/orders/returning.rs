//! What a buyer can do who comes back: find their order with a backup, order again, or choose
//! another name.
//!
//! A backup can open several orders, since an order that has ended can be renewed with the same
//! keys. An order can also have several backups, since a new name comes with new keys.

use gangway_core::db::DbError;
use gangway_core::ledger::Event;
use gangway_graphene::{AccountName, PublicKey};
use jiff::Timestamp;

use super::{OrderAccess, Orders, opened_by};
use crate::domain::{
    Hold, Keys, Order, OrderDetails, OrderState, READ_GRACE, Reference, Token, View,
};
use crate::service::change::Change;
use crate::service::error::OrderError;
use crate::service::lookups::Lookup;
use crate::service::payments;
use crate::store;

/// How many backups besides its own open an order.
const MAX_BACKUPS: u32 = 20;

impl Orders {
    /// Hands an order to whoever signed a challenge with the owner key of one of its backups. Each
    /// challenge works once. Of several orders, it gives the one with money, or else the newest.
    ///
    /// # Errors
    ///
    /// [`OrderError::BadProof`] if the backup opens no order, or the challenge has been used.
    pub async fn resume(
        &self,
        username: &AccountName,
        signer: PublicKey,
        challenge_issued_at: Timestamp,
    ) -> Result<OrderAccess, OrderError> {
        self.resume_order(username, signer, challenge_issued_at, None).await
    }

    /// The same, but it gives `wanted` if the backup opens that order.
    pub(crate) async fn resume_order(
        &self,
        username: &AccountName,
        signer: PublicKey,
        challenge_issued_at: Timestamp,
        wanted: Option<Reference>,
    ) -> Result<OrderAccess, OrderError> {
        let mut change = self.join.change(None).await?;
        let (now, mut theirs) = (change.now, Vec::new());
        for order in store::orders::by_backup(&mut change.tx, username, signer).await? {
            let details = store::details(&mut change.tx, order).await?;
            theirs.extend(details.is_worth_showing(now).then_some(details));
        }
        // Anyone who knows the public keys can open a newer order, or add them to an order of their
        // own. Neither may hide a paid one.
        let rank = |it: &OrderDetails| {
            let is_paid = it.hold(now) == Some(Hold::Paid);
            let (has_money, has_these_keys) =
                (is_paid || it.holds_money(), it.order.keys.owner == signer);
            (
                Some(it.order.reference) == wanted,
                has_money,
                has_these_keys,
                is_paid,
                it.is_live(now),
            )
        };
        // The last of equals wins, so the newest must come last.
        let mut details = theirs.into_iter().rev().max_by_key(rank).ok_or(OrderError::BadProof)?;
        let order = &mut details.order;
        if !store::orders::spend_challenge(&mut change.tx, order.reference, challenge_issued_at)
            .await?
        {
            return Err(OrderError::BadProof);
        }
        order.readable_until = order.readable_until.max(now + READ_GRACE);
        let is_open = details.order.state == OrderState::Open && details.is_live(now);
        let has_closed_checkout = is_open && details.can_renew(now);

        let access = self.hand_over(change, details, "owner_key").await?;
        self.look_for_payments().await?;
        // A checkout that has closed cannot be opened again, so such an order is replaced. If that
        // is refused, the buyer still gets the old one.
        if has_closed_checkout && wanted.is_none() {
            return Ok(self.renew(&access.token).await.unwrap_or(access));
        }
        Ok(access)
    }

    /// Opens a new order with the name, the keys and the referral of one that has ended. Payments
    /// stay with the old order.
    ///
    /// # Errors
    ///
    /// [`OrderError::NotRenewable`] while the order goes on or has an account, and the errors of
    /// [`Self::open_order`].
    pub async fn renew(&self, token: &Token) -> Result<OrderAccess, OrderError> {
        let now = self.join.clock.now();
        let details = opened_by(&mut self.join.db.read().await?, token, now).await?;
        let details = details.ok_or(OrderError::NoOrder)?;
        if !details.can_renew(now) {
            return Err(OrderError::NotRenewable);
        }
        self.require_name(&details).await?;
        let Order { username, keys, attribution, .. } = details.order;
        self.open_over(&username, keys, Some(attribution), Some(token), |_| true).await
    }

    /// Lets the backup with this name and these keys open the order. Call it before the buyer saves
    /// a backup for a new name, so that it leads to their payment even if they never rename.
    ///
    /// # Errors
    ///
    /// [`OrderError::NotRenamable`] unless the order can be renamed.
    pub async fn add_backup(
        &self,
        token: &Token,
        username: &AccountName,
        keys: Keys,
    ) -> Result<View, OrderError> {
        let mut change = self.join.change(None).await?;
        let details = renamable(opened_by(&mut change.tx, token, change.now).await?)?;
        // The order's first backup is stored first, and so is never the one to be forgotten.
        let order = &details.order;
        keep_backup(&mut change, order, &order.username, order.keys).await?;
        keep_backup(&mut change, order, username, keys).await?;
        Ok(self.commit_and_view(change, &details).await?)
    }

    /// Spends the order's payment on `username`, after its first name was taken. Wallets derive
    /// keys from the name, so a new name comes with new keys.
    ///
    /// # Errors
    ///
    /// [`OrderError::NotRenamable`] unless the first name was lost and the payment is still whole,
    /// and [`OrderError::Busy`] while a restored backup is catching up.
    pub async fn rename(
        &self,
        token: &Token,
        username: &AccountName,
        keys: Keys,
    ) -> Result<OrderAccess, OrderError> {
        let now = self.join.clock.now();
        renamable(opened_by(&mut self.join.db.read().await?, token, now).await?)?;
        if self.join.name_exists(username, self.client, Lookup::Binding).await? {
            return Err(OrderError::NameTaken);
        }
        self.join.require_allowed(username)?;

        let mut change = self.join.change(None).await?;
        let now = change.now;
        let mut order = renamable(opened_by(&mut change.tx, token, now).await?)?.order;
        if store::scans::is_catching_up(&mut change.tx).await? {
            return Err(OrderError::Busy);
        }
        let OrderState::Settled(worth) = order.state else { return Err(OrderError::NotRenamable) };
        if store::details_by_name(&mut change.tx, username, now)
            .await?
            .iter()
            .any(|it| it.hold(now).is_some())
        {
            return Err(OrderError::NameReserved);
        }
        keep_backup(&mut change, &order, &order.username, order.keys).await?;
        let lost = std::mem::replace(&mut order.username, username.clone());
        (order.keys, order.readable_until) = (keys, order.readable_until.max(now + READ_GRACE));
        store::orders::rename(&mut change.tx, &order, now).await?;
        let describe = |it: Event| it.personal("from", lost).personal("to", username);
        change.journal(order.reference, "join.order.renamed", describe).await?;
        payments::consume_again(&mut change, &order, worth).await?;
        let details = opened_by(&mut change.tx, token, now).await?.ok_or(OrderError::NoOrder)?;
        self.admit(change, &details, token.clone()).await
    }
}

async fn keep_backup(
    change: &mut Change<'_>,
    order: &Order,
    username: &AccountName,
    keys: Keys,
) -> Result<(), DbError> {
    let backup = (username, keys.owner);
    store::orders::add_backup(&mut change.tx, order.reference, backup, MAX_BACKUPS).await
}

fn renamable(details: Option<OrderDetails>) -> Result<OrderDetails, OrderError> {
    Some(details.ok_or(OrderError::NoOrder)?)
        .filter(OrderDetails::can_rename)
        .ok_or(OrderError::NotRenamable)
}
