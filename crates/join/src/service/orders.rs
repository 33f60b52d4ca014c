//! What a newcomer can do: check a name, open an order, ask how to pay, look, leave and come back.
//!
//! The [engine](crate::Engine) settles payments and creates accounts, so an order continues after
//! the browser is closed. A client's [quota](crate::domain::quota) is read in the transaction that
//! adds to it, so it holds across instances.

mod gifts;
mod instructions;
mod reading;
mod remedies;
mod returning;
pub(crate) mod sponsored;

use std::sync::Arc;

use gangway_core::db::{DbError, ReadTx};
use gangway_graphene::AccountName;
use jiff::Timestamp;

use super::change::Change;
use super::error::OrderError;
use super::lookups::Lookup;
use super::state::JoinState;
use super::{payments, reservations};
use crate::domain::{
    Attribution, Client, Hold, Intent, Keys, Order, OrderDetails, QUOTA_PERIOD, Reference, Token,
    View, Withdrawal,
};
use crate::store;

/// The page that a provider sends its buyer back to.
pub(crate) const PAYMENT_PAGE: &str = "/payment";

/// What a newcomer can do with an order.
#[derive(Clone)]
pub struct Orders {
    join: Arc<JoinState>,
    client: Option<Client>,
}

impl JoinState {
    /// The order service, with no client quota. [`Orders::serving`] adds one.
    pub fn orders(self: &Arc<Self>) -> Orders {
        Orders { join: self.clone(), client: None }
    }

    /// Whether `name` is not on the operator's list, and imitates none of their accounts.
    pub fn allows_name(&self, name: &AccountName) -> bool {
        self.settings.allows_name(name)
    }

    fn require_allowed(&self, name: &AccountName) -> Result<(), OrderError> {
        self.allows_name(name).then_some(()).ok_or(OrderError::NameNotAllowed)
    }

    /// The referral of a newcomer whom no one brought.
    fn default_attribution(&self) -> Attribution {
        let campaign = Some(self.settings.default_campaign.clone());
        Attribution { referrer: self.settings.provisioner.clone(), campaign }
    }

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Availability {
    Available,
    /// An account of that name exists.
    Taken,
    Reserved(Hold),
    /// It imitates an account of the operator's, or is on their list.
    NotAllowed,
}

impl Orders {
    /// Whether `name` could be ordered now. This is only advice: [`Self::open_order`] checks again.
    pub async fn availability(&self, name: &AccountName) -> Result<Availability, OrderError> {
        if self.has_account(name).await? {
            return Ok(Availability::Taken);
        }
        if !self.join.allows_name(name) {
            return Ok(Availability::NotAllowed);
        }
        let now = self.join.clock.now();
        let all_details =
            store::details_by_name(&mut self.join.db.read().await?, name, now).await?;
        let hold = all_details.iter().find_map(|details| details.hold(now));
        Ok(hold.map_or(Availability::Available, Availability::Reserved))
    }

    /// Opens an order, or resumes the unpaid one that has this name and these keys. `held` is the
    /// token that the browser already has, if any. An earlier order that holds no money and [can be
    /// renewed](Self::renew) gives way to the new one.
    ///
    /// # Errors
    ///
    /// [`OrderError::NameTaken`], [`OrderError::NameReserved`] or [`OrderError::NameNotAllowed`],
    /// and [`OrderError::Busy`] or [`OrderError::OverQuota`] if there are too many open orders.
    pub async fn open_order(
        &self,
        username: &AccountName,
        keys: Keys,
        referral: Option<Attribution>,
        held: Option<&Token>,
    ) -> Result<OrderAccess, OrderError> {
        self.open_over(username, keys, referral, held, |earlier| !earlier.holds_money()).await
    }

    /// `gives_way` says whether the new order replaces an earlier one that can be renewed.
    async fn open_over(
        &self,
        username: &AccountName,
        keys: Keys,
        referral: Option<Attribution>,
        held: Option<&Token>,
        gives_way: fn(&OrderDetails) -> bool,
    ) -> Result<OrderAccess, OrderError> {
        let is_taken = self.join.name_exists(username, self.client, Lookup::Binding).await?;
        let attribution = self.attribute(referral).await?;

        let mut change = self.join.change(None).await?;
        let now = change.now;
        let own = match held {
            Some(token) => store::orders::by_token(&mut change.tx, token).await?,
            None => None,
        };
        for details in store::details_by_name(&mut change.tx, username, now).await? {
            let Order { reference, keys: their_keys, .. } = details.order;
            let is_own = own.as_ref().is_some_and(|own| own.reference == reference)
                && details.is_readable(now);
            // After a payment the name and the keys become public, so knowing them no longer proves
            // ownership.
            let proves_intent = is_own
                || (details.is_live(now) && !details.has_payment() && !details.order.is_settled());
            let is_same = their_keys == keys && proves_intent;
            match details.hold(now) {
                None => {}
                Some(_) if is_same && details.can_renew(now) && gives_way(&details) => {
                    reservations::withdraw(&mut change, reference, Withdrawal::Replaced).await?;
                }
                Some(hold) if is_same && (hold == Hold::Paid || !is_taken) => {
                    return self.hand_over(change, details, "intent").await;
                }
                Some(_) if is_taken => {}
                // The owner may replace their order with new keys, as long as it has shown no
                // payment instructions.
                Some(hold)
                    if is_own
                        && hold != Hold::Paid
                        && details.obligations.is_empty()
                        && !details.has_payment() =>
                {
                    store::orders::withdraw(&mut change.tx, reference, now).await?;
                    change.journal(reference, "join.order.superseded", |it| it).await?;
                }
                Some(_) => return Err(OrderError::NameReserved),
            }
        }
        if is_taken {
            return Err(OrderError::NameTaken);
        }

        self.join.require_allowed(username)?;
        let reference = Reference::generate(&self.join.random);
        let order = Order::new(reference, Intent::Account, (username, keys), attribution, now);
        self.open_new(change, order).await
    }

    /// Stores an order that is to be paid, and commits.
    async fn open_new(
        &self,
        mut change: Change<'_>,
        order: Order,
    ) -> Result<OrderAccess, OrderError> {
        if self.join.settings.rails.is_empty() {
            return Err(OrderError::RailOff);
        }
        let token = Token::generate(&self.join.random);
        store::orders::insert(&mut change.tx, &order, &token).await?;
        reservations::take_place(&mut change, &order, self.client).await?;
        change.journal(order.reference, "join.order.opened", |it| it).await?;
        let details = store::details(&mut change.tx, order).await?;
        self.admit(change, &details, token).await
    }

    /// Gives the order up, and returns why its name is still held, if it is. An order that has
    /// shown payment instructions can still be paid until its deadline.
    pub async fn abandon(&self, token: &Token) -> Result<Option<Hold>, OrderError> {
        let mut change = self.join.change(None).await?;
        let now = change.now;
        let details = opened_by(&mut change.tx, token, now).await?.ok_or(OrderError::NoOrder)?;
        let reference = details.order.reference;
        if store::orders::abandon(&mut change.tx, reference, now).await? {
            change.journal(reference, "join.order.abandoned", |it| it).await?;
        }
        let is_untouched = details.obligations.is_empty() && details.sighting.is_none();
        let hold = if is_untouched && !details.order.is_settled() {
            store::orders::withdraw(&mut change.tx, reference, now).await?;
            change.touch(reference);
            None
        } else {
            payments::withdraw_checkouts(&mut change, &details.obligations).await?;
            details.hold(now)
        };
        change.commit().await?;
        Ok(hold)
    }

    /// Whether `name` has an account, as of about the last block.
    pub(crate) async fn has_account(&self, name: &AccountName) -> Result<bool, OrderError> {
        self.join.name_exists(name, self.client, Lookup::Advice).await
    }

    /// `referral` if its referrer has an account, or else the default.
    async fn attribute(&self, referral: Option<Attribution>) -> Result<Attribution, OrderError> {
        let vouched = match referral {
            Some(it) if self.has_account(&it.referrer).await? => Some(it),
            Some(_) | None => None,
        };
        Ok(vouched.unwrap_or_else(|| self.join.default_attribution()))
    }

    async fn hand_over(
        &self,
        mut change: Change<'_>,
        mut details: OrderDetails,
        proof: &'static str,
    ) -> Result<OrderAccess, OrderError> {
        let token = Token::generate(&self.join.random);
        // Leaving it closed its checkouts, and coming back does not open them again.
        details.order.is_abandoned &= details.can_renew(change.now);
        store::orders::hand_over(&mut change.tx, &details.order, &token).await?;
        change
            .journal(details.order.reference, "join.order.resumed", |it| it.with("by", proof))
            .await?;
        self.admit(change, &details, token).await
    }

    pub(crate) async fn admit(
        &self,
        change: Change<'_>,
        details: &OrderDetails,
        token: Token,
    ) -> Result<OrderAccess, OrderError> {
        let view = self.commit_and_view(change, details).await?;
        Ok(OrderAccess { view, token, readable_until: details.order.readable_until })
    }

    /// The same service, counting orders and name checks against the quota of `client`.
    #[must_use]
    pub fn serving(&self, client: Client) -> Self {
        let is_on = self.join.settings.unpaid_orders_per_hour > 0;
        Self { client: is_on.then_some(client), ..self.clone() }
    }
}

async fn opened_by(
    tx: &mut ReadTx,
    token: &Token,
    now: Timestamp,
) -> Result<Option<OrderDetails>, DbError> {
    let Some(order) = store::orders::by_token(tx, token).await? else { return Ok(None) };
    Ok(Some(store::details(tx, order).await?).filter(|details| details.is_readable(now)))
}

/// An order, and the token that gives access to it from now on.
#[derive(Debug)]
#[non_exhaustive]
pub struct OrderAccess {
    pub view: View,
    pub token: Token,
    pub readable_until: Timestamp,
}
