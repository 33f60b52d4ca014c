//! Makes room for an order among the places, the funds and the daily cap, by the rules in
//! [`quota`](crate::domain::quota).
//!
//! Room is read in the transaction that takes it, so the rules hold across instances.

use std::time::Duration;

use gangway_core::db::ReadTx;
use gangway_graphene::{AccountName, Asset};
use jiff::Timestamp;

use super::change::Change;
use super::error::OrderError;
use super::payments;
use super::state::JoinState;
use super::terms::Terms;
use crate::domain::operations::network_fee_bound;
use crate::domain::{
    Client, ClientQuota, Displaceable, Obligation, Order, Payment, QUOTA_PERIOD, Rail, Reference,
    Resource, Share, Withdrawal,
};
use crate::store::{self, Result};

/// What is left for new orders, as one order or a newcomer finds it.
pub(crate) struct Room {
    pub left: Share,
    /// The chain's fee for making one account, in units.
    network_fee: i64,
    asker: Option<Reference>,
    /// That of the asker's client, if it has one.
    quota: Option<ClientQuota>,
    /// Read only once something is short, since that takes a look at every open order.
    displaceable: Option<Displaceable>,
    now: Timestamp,
}

/// What an order needs more of than it can get.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Shortage {
    Funds { left: Asset, needed: Asset },
    DailyCap,
    Places,
}

impl Room {
    /// The funds and the daily cap, for the order `asker` or else for a newcomer.
    pub(crate) async fn read(
        join: &JoinState,
        tx: &mut ReadTx,
        terms: Terms,
        asker: Option<Reference>,
    ) -> Result<Self> {
        let (now, settings) = (join.clock.now(), &join.settings);
        let mut left = Share { funds: join.available(tx, terms).await?, ..Share::default() };
        let used = store::funds::reversible(tx, now - Duration::from_hours(24)).await?;
        left.of_daily_cap = settings.reversible_cap.units - used;
        let client = match asker {
            Some(order) => store::clients::of_order(tx, order).await?,
            None => None,
        };
        let (network_fee, quota) = (network_fee_bound(&terms.fees), quota(tx, client, now).await?);
        Ok(Self { left, network_fee, asker, quota, displaceable: None, now })
    }

    /// What it takes to set `worth` aside on `rail`. What the order's `earlier` obligations have
    /// reserved is not needed again, because an order is settled only once.
    pub(crate) fn need(&self, rail: Rail, worth: Asset, earlier: &[Obligation]) -> Share {
        let before = Share::reserved_by(earlier);
        let mut after = before;
        after.include(rail, worth.units);
        after.with_network_fee(self.network_fee).minus(before.with_network_fee(self.network_fee))
    }

    /// Adds the BLURT that held `payments` have put into `account`, for an order that spends them.
    pub(crate) fn add_own(&mut self, payments: &[Payment], account: &AccountName) {
        let own = payments.iter().map(|it| it.blurt_in(account));
        self.left.funds = own.fold(self.left.funds, i64::saturating_add);
    }

    /// Whether `need` is covered without displacing anyone.
    pub(crate) fn covers(&self, need: Share) -> bool {
        Resource::ALL.into_iter().all(|it| need.of(it) <= self.left.of(it).max(0))
    }

    /// The orders that would have to give way for `need` to be covered, or what is short even then.
    pub(crate) async fn find(
        &mut self,
        tx: &mut ReadTx,
        need: Share,
    ) -> Result<Result<Vec<Reference>, Shortage>> {
        if self.covers(need) {
            return Ok(Ok(Vec::new()));
        }
        let left = self.left;
        Ok(self.displaceable(tx, need).await?.making_room(need, left).map_err(
            |short| match short {
                Resource::Funds => Shortage::Funds {
                    left: Asset::blurt(left.funds),
                    needed: Asset::blurt(need.funds),
                },
                Resource::DailyCap => Shortage::DailyCap,
                Resource::Places => Shortage::Places,
            },
        ))
    }

    /// Displaces the orders that must give way for `need`, or none if that would not be enough.
    pub(crate) async fn make(
        &mut self,
        change: &mut Change<'_>,
        need: Share,
    ) -> Result<Result<(), Shortage>> {
        let displaced = self.find(&mut change.tx, need).await?;
        for &order in displaced.iter().flatten() {
            store::obligations::release(&mut change.tx, order).await?;
            withdraw(change, order, Withdrawal::Displaced).await?;
        }
        Ok(displaced.map(drop))
    }

    /// Checks that the asker's client leaves enough for others, if its order takes `need` more and
    /// then holds `share`.
    ///
    /// # Errors
    ///
    /// [`OrderError::OverQuota`] if it does not. The caller must then drop its transaction.
    pub(crate) async fn check_quota(
        &mut self,
        tx: &mut ReadTx,
        need: Share,
        share: Share,
    ) -> Result<(), OrderError> {
        let left = self.left.minus(need);
        for resource in Resource::ALL.into_iter().filter(|&it| need.of(it) > 0) {
            let asker = self.quota.as_ref().zip(self.asker);
            let owed =
                asker.and_then(|(it, order)| it.must_leave(resource, (order, share), self.now));
            let Some(owed) = owed.filter(|&owed| owed > left.of(resource)) else { continue };
            let of_others = self.displaceable(tx, need).await?.held_by_busier_clients(resource);
            if owed > left.of(resource).saturating_add(of_others) {
                return Err(OrderError::OverQuota);
            }
        }
        Ok(())
    }

    async fn displaceable(&mut self, tx: &mut ReadTx, need: Share) -> Result<&Displaceable> {
        let displaceable = match self.displaceable.take() {
            Some(known) => known,
            None => {
                let mut holders = store::clients::holders(tx, need.places > 0, self.now).await?;
                holders.retain(|it| Some(it.reference) != self.asker);
                for holder in &mut holders {
                    holder.share = holder.share.with_network_fee(self.network_fee);
                }
                let asker = self.quota.as_ref().zip(self.asker);
                let own_orders = asker.map_or(1, |(quota, order)| quota.count_with(order));
                Displaceable::among(holders, own_orders, self.now)
            }
        };
        Ok(self.displaceable.insert(displaceable))
    }
}

async fn quota(
    tx: &mut ReadTx,
    client: Option<Client>,
    now: Timestamp,
) -> Result<Option<ClientQuota>> {
    let Some(client) = client else { return Ok(None) };
    store::clients::quota(tx, client, now - QUOTA_PERIOD).await.map(Some)
}

/// Gives `order`, which has just been stored, a place among the open orders, and counts it against
/// `client`.
///
/// # Errors
///
/// [`OrderError::Busy`] if no place can be freed, and [`OrderError::OverQuota`] if the client has
/// too many unpaid orders. The caller must then drop `change`.
pub(crate) async fn take_place(
    change: &mut Change<'_>,
    order: &Order,
    client: Option<Client>,
) -> Result<(), OrderError> {
    let (now, settings) = (change.now, &change.join.settings);
    let quota = quota(&mut change.tx, client, now).await?;
    let per_hour = settings.unpaid_orders_per_hour;
    if quota.as_ref().is_some_and(|it| !it.allows_order(&order.username, per_hour, now)) {
        return Err(OrderError::OverQuota);
    }
    let others = i64::from(store::orders::count_open(&mut change.tx, now).await?) - 1;
    let places = |places| Share { places, ..Share::default() };
    let left = places(i64::from(settings.max_open_orders) - others);
    let asker = Some(order.reference);
    let mut room = Room { left, network_fee: 0, asker, quota, displaceable: None, now };
    room.make(change, places(1)).await?.map_err(|_| OrderError::Busy)?;
    room.check_quota(&mut change.tx, places(1), places(1)).await?;
    if let Some(client) = client {
        store::clients::insert(&mut change.tx, order.reference, client).await?;
    }
    Ok(())
}

/// Ends the time in which an unpaid order asks for money, frees its name, and closes its checkouts.
/// Its obligations stay open until their deadline, since a payment may be on its way.
pub(crate) async fn withdraw(
    change: &mut Change<'_>,
    order: Reference,
    why: Withdrawal,
) -> Result<()> {
    if !store::orders::set_withdrawal(&mut change.tx, order, why).await? {
        return Ok(());
    }
    store::orders::withdraw(&mut change.tx, order, change.now).await?;
    let obligations = store::obligations::of_order(&mut change.tx, order).await?;
    payments::withdraw_checkouts(change, &obligations).await?;
    change.journal(order, "join.order.withdrawn", |it| it.with("reason", why.as_str())).await
}

/// Withdraws the `orders` whose names the chain shows to be taken. One that is paid, or has money
/// on its way, is left to go on: its buyer can then spend the payment on another name.
pub(crate) async fn withdraw_for_lost_names(
    mut change: Change<'_>,
    orders: impl IntoIterator<Item = Reference>,
) -> Result<()> {
    for reference in orders {
        let Some(order) = store::orders::by_reference(&mut change.tx, reference).await? else {
            continue;
        };
        let details = store::details(&mut change.tx, order).await?;
        if details.outbox.is_none() && !details.has_money_on_its_way() {
            withdraw(&mut change, reference, Withdrawal::NameTaken).await?;
        }
    }
    change.commit().await
}
