//! Opens and settles [sponsored orders](crate::domain::sponsor): those that redeem an invitation,
//! and the relay's sign-ups.
//!
//! The budget, the name and the funds are read in the transaction that takes them. So of two people
//! who race for the last of anything, one gets it.

use std::sync::Arc;

use gangway_core::db::{DbError, ReadTx};
use gangway_graphene::{AccountName, Asset, TransactionId};
use jiff::Timestamp;

use super::{OrderAccess, Orders};
use crate::domain::{
    Budget, Hold, Intent, Invitation, InvitationCode, InvitationFault, InvitationView, Keys, Order,
    OrderDetails, OrderKind, Outcome, Payment, Rail, Reference, Sponsor, Token, Withdrawal, day_of,
};
use crate::service::change::Change;
use crate::service::error::OrderError;
use crate::service::lookups::Lookup;
use crate::service::reservations::{self, Room};
use crate::service::state::JoinState;
use crate::service::terms::Terms;
use crate::service::{alerts, by_hand, gifts, payments, restore};
use crate::store;

/// What the relay gives, and to how many.
#[derive(Clone, Copy, Debug)]
pub struct SignUpTerms {
    pub starting_balance: Asset,
    /// The most sign-ups in one day, in UTC.
    pub daily_ceiling: u32,
}

/// An account that the relay pays for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SignUp {
    pub reference: Reference,
    /// Whether this call opened its order.
    pub is_new: bool,
    pub state: SignUpState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SignUpState {
    /// No node has taken its transaction yet.
    Waiting,
    Broadcast(TransactionId),
    /// It is in this block, which may not be final yet.
    Included(TransactionId, u32),
    Failed(Outcome),
}

impl SignUp {
    fn of(details: &OrderDetails) -> Option<Self> {
        let (provision, _) = details.outbox.as_ref()?;
        let state = match (details.incident(), provision.inclusion, &provision.attempt) {
            (Some(incident), ..) => SignUpState::Failed(incident),
            (_, Some(inclusion), _) => SignUpState::Included(inclusion.id, inclusion.block),
            (.., Some(attempt)) if attempt.is_accepted => SignUpState::Broadcast(attempt.id),
            _ => SignUpState::Waiting,
        };
        Some(Self { reference: details.order.reference, is_new: false, state })
    }

    fn has_failed(&self) -> bool {
        matches!(self.state, SignUpState::Failed(_))
    }
}

impl JoinState {
    /// Orders an account at the operator's cost, with no posting delegate and no referral. The same
    /// name and keys give the same sign-up again, unless that has failed.
    ///
    /// # Errors
    ///
    /// [`OrderError::OverBudget`] at the ceiling, and those of [`Orders::redeem`] that are not
    /// about a code. Nothing is used up then.
    pub async fn sign_up(
        self: &Arc<Self>,
        name: &AccountName,
        keys: Keys,
        terms: SignUpTerms,
    ) -> Result<SignUp, OrderError> {
        if let Some(earlier) = self.find_sign_up(name, keys).await?.filter(|it| !it.has_failed()) {
            return Ok(earlier);
        }
        let facts = self.orders().read_chain_for(name).await?;

        let mut change = self.change(None).await?;
        let now = change.now;
        let earlier = find_sign_up(&mut change.tx, name, keys, now).await?;
        if let Some(earlier) = earlier.filter(|it| !it.has_failed()) {
            return Ok(earlier);
        }
        let budget = Budget { sponsor: Sponsor::Relay(day_of(now)), ceiling: terms.daily_ceiling };
        if store::sponsored::count(&mut change.tx, budget.sponsor).await? >= budget.ceiling {
            return Err(OrderError::OverBudget);
        }
        let (reference, intent) = (Reference::generate(&self.random), Intent::Sponsored(budget));
        let order = Order::new(reference, intent, (name, keys), self.default_attribution(), now);
        settle(&mut change, &order, terms.starting_balance, facts).await?;
        change.commit().await?;
        Ok(SignUp { reference, is_new: true, state: SignUpState::Waiting })
    }

    /// The sign-up with this name and these keys, if there is one. It asks no node.
    pub async fn find_sign_up(
        &self,
        name: &AccountName,
        keys: Keys,
    ) -> Result<Option<SignUp>, DbError> {
        find_sign_up(&mut self.db.read().await?, name, keys, self.clock.now()).await
    }

    /// How many sign-ups of this day in UTC are made or under way.
    pub async fn sign_ups_today(&self) -> Result<u32, DbError> {
        let sponsor = Sponsor::Relay(day_of(self.clock.now()));
        store::sponsored::count(&mut self.db.read().await?, sponsor).await
    }
}

/// Of several, the one that has not failed, or else the newest.
async fn find_sign_up(
    tx: &mut ReadTx,
    name: &AccountName,
    keys: Keys,
    now: Timestamp,
) -> Result<Option<SignUp>, DbError> {
    let mut all = store::details_by_name(tx, name, now).await?;
    all.retain(|it| it.order.keys == keys && it.order.intent.kind() == OrderKind::Relayed);
    Ok(all.iter().filter_map(SignUp::of).min_by_key(SignUp::has_failed))
}

/// What the nodes said just before an order is settled.
#[derive(Clone, Copy)]
struct ChainFacts {
    is_name_taken: bool,
    terms: Terms,
}

impl Orders {
    /// What `code` offers. It asks no node, and reserves nothing.
    ///
    /// # Errors
    ///
    /// [`OrderError::BadInvitation`] unless it could be redeemed now.
    pub async fn invitation(&self, code: &InvitationCode) -> Result<InvitationView, OrderError> {
        let invitation = invitation_of(&mut self.join.db.read().await?, code).await?;
        require_valid(&invitation, self.join.clock.now())?;
        let fee = self.join.last_terms().map(|it| it.fees.account_creation_fee);
        let referrer = &invitation.attribution.referrer;
        Ok(InvitationView {
            is_gift: invitation.is_gift(),
            from: (*referrer != self.join.settings.provisioner).then(|| referrer.clone()),
            starting_balance: match fee {
                Some(fee) => invitation.starting_balance(fee),
                None => (!invitation.is_gift()).then(|| invitation.amount()),
            },
        })
    }

    /// Orders an account with one use of an invitation. The same code, name and keys give the same
    /// order again. If the account cannot be made, the use is given back.
    ///
    /// # Errors
    ///
    /// [`OrderError::BadInvitation`]; [`OrderError::NameTaken`], [`OrderError::NameReserved`] or
    /// [`OrderError::NameNotAllowed`]; [`OrderError::OutOfFunds`] or [`OrderError::Paused`], which
    /// never stop a gift; and [`OrderError::RailClosed`] while the chain is in trouble, a restored
    /// backup is catching up, or a gift's payment seems to have been sent back. Nothing is used up
    /// then.
    pub async fn redeem(
        &self,
        code: &InvitationCode,
        name: &AccountName,
        keys: Keys,
    ) -> Result<OrderAccess, OrderError> {
        // Someone who guesses codes costs the nodes nothing.
        invitation_of(&mut self.join.db.read().await?, code).await?;
        let facts = self.read_chain_for(name).await?;

        let mut change = self.join.change(None).await?;
        let (now, invitation) = (change.now, invitation_of(&mut change.tx, code).await?);
        let budget = invitation.budget();
        let is_repeat = |it: &OrderDetails| {
            it.order.keys == keys
                && it.order.sponsor() == Some(budget.sponsor)
                && it.is_provisioned()
        };
        let earlier =
            store::details_by_name(&mut change.tx, name, now).await?.into_iter().find(is_repeat);
        if let Some(earlier) = earlier {
            return self.hand_over(change, earlier, "intent").await;
        }
        require_valid(&invitation, now)?;
        let balance = invitation.starting_balance(facts.terms.fees.account_creation_fee);
        let balance = balance.ok_or_else(|| {
            OrderError::RailClosed("the creation fee has risen above the gift".to_owned())
        })?;
        let (reference, intent) =
            (Reference::generate(&self.join.random), Intent::Sponsored(budget));
        let order = Order::new(reference, intent, (name, keys), invitation.attribution, now);
        let token = settle(&mut change, &order, balance, facts).await?;
        let details = super::opened_by(&mut change.tx, &token, now).await?;
        self.admit(change, &details.ok_or(OrderError::NoOrder)?, token).await
    }

    async fn read_chain_for(&self, name: &AccountName) -> Result<ChainFacts, OrderError> {
        Ok(ChainFacts {
            is_name_taken: self.join.name_exists(name, self.client, Lookup::Binding).await?,
            terms: self.terms_for(Rail::BLURT).await?,
        })
    }
}

async fn invitation_of(tx: &mut ReadTx, code: &InvitationCode) -> Result<Invitation, OrderError> {
    let invitation = store::invitations::by_code(tx, code).await?;
    invitation.ok_or(OrderError::BadInvitation(InvitationFault::Unknown))
}

fn require_valid(invitation: &Invitation, now: Timestamp) -> Result<(), OrderError> {
    invitation.fault(now).map_or(Ok(()), |fault| Err(OrderError::BadInvitation(fault)))
}

/// Stores `order`, settles it from its budget, and returns its token. After an error, the caller
/// must drop `change`.
async fn settle(
    change: &mut Change<'_>,
    order: &Order,
    starting_balance: Asset,
    facts: ChainFacts,
) -> Result<Token, OrderError> {
    let join = change.join;
    if store::scans::is_catching_up(&mut change.tx).await? {
        return Err(OrderError::RailClosed(restore::CATCHING_UP.to_owned()));
    }
    take_name(change, order, facts.is_name_taken).await?;
    // The funding's memo is how a restored backup learns of the order, so something is always sent.
    let fee = facts.terms.fees.account_creation_fee;
    let worth = Asset::blurt(fee.units.saturating_add(starting_balance.units.max(1)));
    if let Some(Sponsor::Gift(gift)) = order.sponsor() {
        require_not_sent_back(change, gift).await?;
        // Its funds have been reserved since it was bought.
        if !gifts::spend(change, gift).await? {
            return Err(OrderError::BadInvitation(InvitationFault::Revoked));
        }
    } else {
        if store::pause::get(&mut change.tx).await?.is_some() {
            return Err(OrderError::Paused);
        }
        let mut room = Room::read(join, &mut change.tx, facts.terms, None).await?;
        let need = room.need(Rail::BLURT, worth, &[]);
        room.make(change, need).await?.map_err(|_| join.report_no_funds_to_sponsor())?;
        join.clear_no_funds_to_sponsor();
    }
    let token = Token::generate(&join.random);
    store::orders::insert(&mut change.tx, order, &token).await?;
    payments::sponsor(change, order, worth).await?;
    Ok(token)
}

/// Refuses while the chain shows a payment of `gift` sent back by hand. Only an operator knows
/// whether that transfer is its refund, so the gift is not revoked.
async fn require_not_sent_back(change: &mut Change<'_>, gift: Reference) -> Result<(), OrderError> {
    let mut payments = store::payments::held_for(&mut change.tx, gift).await?;
    payments.retain(Payment::is_unused_gift);
    let Some(sent) = by_hand::sent_back(&mut change.tx, &payments).await? else { return Ok(()) };
    let message = format!(
        "The gift {gift} cannot be redeemed, since the chain shows {} sent back to @{} in the transaction {}. Record that refund",
        sent.amount, sent.recipient, sent.transaction_id
    );
    // The caller drops `change`, and any alert in it.
    change.join.alerts.raise_about(alerts::INCIDENT, gift, &message);
    Err(OrderError::RailClosed(message))
}

/// Refuses unless `order` may have its name. An unpaid order with the same keys gives way.
async fn take_name(
    change: &mut Change<'_>,
    order: &Order,
    is_taken: bool,
) -> Result<(), OrderError> {
    if is_taken {
        return Err(OrderError::NameTaken);
    }
    change.join.require_allowed(&order.username)?;
    for other in store::details_by_name(&mut change.tx, &order.username, change.now).await? {
        match other.hold(change.now) {
            None => {}
            Some(hold) if hold != Hold::Paid && other.order.keys == order.keys => {
                reservations::withdraw(change, other.order.reference, Withdrawal::Replaced).await?;
            }
            Some(_) => return Err(OrderError::NameReserved),
        }
    }
    Ok(())
}
