//! What a newcomer can do: check a name, open an order, ask how to pay, look, leave and come back.
//!
//! The [engine](crate::Engine) settles payments and creates accounts, so an order continues after
//! the browser is closed. A client's [quota](crate::domain::quota) is read in the transaction that
//! adds to it, so it holds across instances.

mod instructions;
mod remedies;

use std::sync::Arc;

use gangway_core::db::{DbError, ReadTx};
use gangway_core::ledger::Event;
use gangway_graphene::{AccountName, PublicKey};
use jiff::Timestamp;

use super::change::Change;
use super::error::OrderError;
use super::lookups::Lookup;
use super::state::JoinState;
use super::{payments, reservations};
use crate::domain::{
    Attribution, Client, Hold, Keys, Order, OrderDetails, OrderState, PAYMENT_WINDOW, QUOTA_PERIOD,
    READ_GRACE, Rail, Reference, ScanView, Token, View,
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
}

impl Orders {
    /// Whether `name` could be ordered now. This is only advice: [`Self::open_order`] checks again.
    pub async fn availability(&self, name: &AccountName) -> Result<Availability, OrderError> {
        if self.join.name_exists(name, self.client, Lookup::Advice).await? {
            return Ok(Availability::Taken);
        }
        let now = self.join.clock.now();
        let all_details = details_by_name(&mut self.join.db.read().await?, name, now).await?;
        let hold = all_details.iter().find_map(|details| details.hold(now));
        Ok(hold.map_or(Availability::Available, Availability::Reserved))
    }

    /// The order that `token` opens.
    pub async fn current(&self, token: &Token) -> Result<Option<View>, DbError> {
        let snapshot = self.snapshot(token).await?;
        Ok(snapshot.map(|(details, scan)| View::of(&details, scan, self.join.clock.now())))
    }

    pub(crate) async fn snapshot(
        &self,
        token: &Token,
    ) -> Result<Option<(OrderDetails, ScanView)>, DbError> {
        let mut tx = self.join.db.read().await?;
        let Some(details) = opened_by(&mut tx, token, self.join.clock.now()).await? else {
            return Ok(None);
        };
        let scan = self.scan_view(&mut tx, &details).await?;
        Ok(Some((details, scan)))
    }

    async fn view(&self, tx: &mut ReadTx, details: &OrderDetails) -> Result<View, DbError> {
        Ok(View::of(details, self.scan_view(tx, details).await?, self.join.clock.now()))
    }

    async fn scan_view(
        &self,
        tx: &mut ReadTx,
        details: &OrderDetails,
    ) -> Result<ScanView, DbError> {
        let Some(chain) = View::watched_chain(details).and_then(Rail::network) else {
            return Ok(ScanView::default());
        };
        let scan = store::scans::get(tx, chain).await?;
        Ok(scan.map(|scan| self.join.scan_view(chain, &scan)).unwrap_or_default())
    }

    /// Opens an order, or resumes the unpaid one that has this name and these keys. `held` is the
    /// token that the browser already has, if any.
    ///
    /// # Errors
    ///
    /// [`OrderError::NameTaken`] or [`OrderError::NameReserved`] if the name is not free, and
    /// [`OrderError::Busy`] or [`OrderError::OverQuota`] if there are too many open orders.
    pub async fn open_order(
        &self,
        username: &AccountName,
        keys: Keys,
        referral: Option<Attribution>,
        held: Option<&Token>,
    ) -> Result<OrderAccess, OrderError> {
        let is_taken = self.join.name_exists(username, self.client, Lookup::Binding).await?;
        let attribution = self.attribute(referral).await?;

        let mut change = self.join.change(None).await?;
        let now = change.now;
        let own = match held {
            Some(token) => store::orders::by_token(&mut change.tx, token).await?,
            None => None,
        };
        for details in details_by_name(&mut change.tx, username, now).await? {
            let Order { reference, keys: their_keys, .. } = details.order;
            let is_own = own.as_ref().is_some_and(|own| own.reference == reference)
                && details.is_readable(now);
            // After a payment the name and the keys become public, so knowing them no longer proves
            // ownership.
            let proves_intent = is_own || (details.is_live(now) && !details.has_payment());
            match details.hold(now) {
                None => {}
                Some(hold)
                    if their_keys == keys && proves_intent && (hold == Hold::Paid || !is_taken) =>
                {
                    return self.hand_over(change, details, "intent").await;
                }
                Some(_) if is_taken => {}
                // The owner may replace their order with new keys, as long as it has shown no
                // payment instructions.
                Some(_) if is_own && details.obligations.is_empty() && !details.has_payment() => {
                    store::orders::withdraw(&mut change.tx, reference, now).await?;
                    change.journal(reference, "join.order.superseded", |it| it).await?;
                }
                Some(_) => return Err(OrderError::NameReserved),
            }
        }
        if is_taken {
            return Err(OrderError::NameTaken);
        }

        let order = Order {
            reference: Reference::generate(&self.join.random),
            username: username.clone(),
            keys,
            attribution,
            created_at: now,
            expires_at: now + PAYMENT_WINDOW,
            readable_until: now + PAYMENT_WINDOW + READ_GRACE,
            rail: None,
            is_renamed: false,
            state: OrderState::Open,
            withdrawal: None,
        };
        let token = Token::generate(&self.join.random);
        store::orders::insert(&mut change.tx, &order, &token).await?;
        reservations::take_place(&mut change, &order, self.client).await?;
        change.journal(order.reference, "join.order.opened", |it| it).await?;
        let details = store::details(&mut change.tx, order).await?;
        self.admit(change, &details, token).await
    }

    /// Hands an order to whoever signed a challenge with its owner key. Each challenge works once.
    pub async fn resume(
        &self,
        username: &AccountName,
        signer: PublicKey,
        challenge_issued_at: Timestamp,
    ) -> Result<OrderAccess, OrderError> {
        let mut change = self.join.change(None).await?;
        let now = change.now;
        let mut theirs = details_by_name(&mut change.tx, username, now).await?;
        theirs.retain(|it| it.order.keys.owner == signer);
        theirs.retain(|it| it.has_payment() || it.hold(now).is_some());
        // Anyone who knows the public keys can open a newer order, and must not hide a paid one by it.
        let best = theirs
            .into_iter()
            .min_by_key(|it| (it.hold(now) != Some(Hold::Paid), !it.has_payment()));
        let mut details = best.ok_or(OrderError::BadProof)?;
        let order = &mut details.order;
        if !store::orders::spend_challenge(&mut change.tx, order.reference, challenge_issued_at)
            .await?
        {
            return Err(OrderError::BadProof);
        }
        order.readable_until = order.readable_until.max(now + READ_GRACE);
        self.hand_over(change, details, "owner_key").await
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
        let hold = if details.obligations.is_empty() && details.sighting.is_none() {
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

    /// Returns `referral` if its referrer is an existing account. This is checked each time that it
    /// is used.
    pub(crate) async fn verify_referrer(
        &self,
        referral: Attribution,
    ) -> Result<Option<Attribution>, OrderError> {
        Ok(self
            .join
            .name_exists(&referral.referrer, self.client, Lookup::Advice)
            .await?
            .then_some(referral))
    }

    async fn attribute(&self, referral: Option<Attribution>) -> Result<Attribution, OrderError> {
        let vouched = match referral {
            Some(referral) => self.verify_referrer(referral).await?,
            None => None,
        };
        let settings = &self.join.settings;
        Ok(vouched.unwrap_or_else(|| Attribution {
            referrer: settings.provisioner.clone(),
            campaign: Some(settings.default_campaign.clone()),
        }))
    }

    async fn hand_over(
        &self,
        mut change: Change<'_>,
        details: OrderDetails,
        proof: &'static str,
    ) -> Result<OrderAccess, OrderError> {
        let token = Token::generate(&self.join.random);
        store::orders::hand_over(&mut change.tx, &details.order, &token).await?;
        change
            .journal(details.order.reference, "join.order.resumed", |it| it.with("by", proof))
            .await?;
        self.admit(change, &details, token).await
    }

    pub(crate) async fn admit(
        &self,
        mut change: Change<'_>,
        details: &OrderDetails,
        token: Token,
    ) -> Result<OrderAccess, OrderError> {
        let view = self.view(&mut change.tx, details).await?;
        change.commit().await?;
        Ok(OrderAccess { view, token, readable_until: details.order.readable_until })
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

        let mut change = self.join.change(None).await?;
        let now = change.now;
        let mut order = renamable(opened_by(&mut change.tx, token, now).await?)?.order;
        if store::scans::is_catching_up(&mut change.tx).await? {
            return Err(OrderError::Busy);
        }
        let OrderState::Settled(worth) = order.state else { return Err(OrderError::NotRenamable) };
        if details_by_name(&mut change.tx, username, now)
            .await?
            .iter()
            .any(|it| it.hold(now).is_some())
        {
            return Err(OrderError::NameReserved);
        }
        let lost = std::mem::replace(&mut order.username, username.clone());
        (order.keys, order.readable_until) = (keys, order.readable_until.max(now + READ_GRACE));
        store::orders::rename(&mut change.tx, &order, now).await?;
        let describe = |it: Event| it.personal("from", lost).personal("to", username);
        change.journal(order.reference, "join.order.renamed", describe).await?;
        payments::consume_again(&mut change, &order, worth).await?;
        let details = opened_by(&mut change.tx, token, now).await?.ok_or(OrderError::NoOrder)?;
        self.admit(change, &details, token.clone()).await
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

/// Newest first.
pub(crate) async fn details_by_name(
    tx: &mut ReadTx,
    name: &AccountName,
    now: Timestamp,
) -> Result<Vec<OrderDetails>, DbError> {
    let mut all_details = Vec::new();
    for order in store::orders::by_username(tx, name, now).await? {
        all_details.push(store::details(tx, order).await?);
    }
    Ok(all_details)
}

/// An order, and the token that gives access to it from now on.
#[derive(Debug)]
#[non_exhaustive]
pub struct OrderAccess {
    pub view: View,
    pub token: Token,
    pub readable_until: Timestamp,
}

fn renamable(details: Option<OrderDetails>) -> Result<OrderDetails, OrderError> {
    Some(details.ok_or(OrderError::NoOrder)?)
        .filter(OrderDetails::can_rename)
        .ok_or(OrderError::NotRenamable)
}
