//! What a buyer can do about a held payment: use it, take it back, or ask the operator.
//!
//! The order's [statement](JoinState::statement) offers exactly what these allow, by the same
//! functions. Each action decides again in the transaction that carries it out.

use std::time::Duration;

use gangway_core::db::ReadTx;
use gangway_graphene::PublicKey;
use jiff::Timestamp;

use super::{Orders, opened_by};
use crate::domain::statement::is_returnable;
use crate::domain::{
    KnownHistory, OrderDetails, Payment, Purchase, Purpose, Rail, Refund, RefundOffer, RefundState,
    RequestView, Statement, StatementLine, Token, View,
};
use crate::service::change::Change;
use crate::service::error::OrderError;
use crate::service::state::JoinState;
use crate::service::terms::Terms;
use crate::service::{alerts, by_hand, offers, remedies};
use crate::store;

/// Who acted, as the ledger says it.
const BUYER: &str = "the buyer";

const MAX_DUST_COUNTED: u32 = 1_000;

/// A separate collector's payments are refunded from the provisioning account. So that buyers
/// cannot empty it, it must keep this many times what they have taken back that way in a day.
const KEPT_FOR_EACH_ADVANCED: i64 = 4;

impl JoinState {
    /// Every payment of the order, and what its buyer can do by the terms that were last read. It
    /// asks no node.
    pub(crate) async fn statement(
        &self,
        tx: &mut ReadTx,
        details: &OrderDetails,
    ) -> store::Result<Statement> {
        let (order, now) = (details.order.reference, self.clock.now());
        let history = known_history(tx, details).await?;
        let line = |payment| {
            let terms = self.last_terms().filter(|_| history.covers(payment));
            let purchase = terms.and_then(|it| self.purchase(payment, details, history, it));
            StatementLine {
                can_use: purchase.is_some(),
                refund_offer: terms.and_then(|it| self.refund_offer(payment, details, it)),
                ..StatementLine::of(payment, details, now)
            }
        };
        let lines = details.payments.iter().filter(|it| !it.is_dust()).map(line);
        let unusable = details.unusable.iter().map(StatementLine::of_unusable);
        let mut payments = Vec::from_iter(lines.chain(unusable));
        payments.sort_by_key(|it| it.recorded_at);
        let mut dust = Vec::new();
        if details.payments.iter().any(Payment::is_dust) {
            dust = store::payments::dust_totals(tx, order, MAX_DUST_COUNTED).await?;
        }
        Ok(Statement {
            payments,
            more_dust: dust.iter().map(|it| it.count).sum::<u32>() == MAX_DUST_COUNTED,
            dust,
            request: store::requests::of_order(tx, order).await?,
        })
    }

    fn purchase(
        &self,
        payment: &Payment,
        details: &OrderDetails,
        history: KnownHistory,
        terms: Terms,
    ) -> Option<Purchase> {
        let rail = Some(payment.rail()).filter(|it| self.settings.rails.contains(it))?;
        Purchase::with(
            payment,
            details,
            history,
            self.quote(rail, terms).ok()?,
            self.settings.max_overpayment,
        )
    }

    fn refund_offer(
        &self,
        payment: &Payment,
        details: &OrderDetails,
        terms: Terms,
    ) -> Option<RefundOffer> {
        let settings = &self.settings;
        match payment.rail() {
            _ if !is_returnable(payment, details, self.clock.now()) => None,
            Rail::Chain(_) => RefundOffer::by_transfer(payment, &settings.provisioner, &terms.fees),
            Rail::Provider(provider) if settings.pay.has(provider) => {
                let fee = settings.provider_fee(provider, payment.amount.money()?.currency());
                RefundOffer::through_provider(payment, fee)
            }
            Rail::Provider(_) => None,
        }
    }
}

/// Nothing is read for an order that holds no payment, since its buyer has nothing to decide.
async fn known_history(tx: &mut ReadTx, details: &OrderDetails) -> store::Result<KnownHistory> {
    if !details.payments.iter().any(Payment::is_held) || store::scans::is_catching_up(tx).await? {
        return Ok(KnownHistory::NONE);
    }
    let order = details.order.reference;
    let mut since = store::scans::caught_up_at(tx).await?;
    let has_unexplained_account = store::movements::unclaimed_funding(tx, order).await?.is_some();
    if has_unexplained_account {
        // The restore may not have been marked. Any payment before the account may have bought it.
        let funding =
            store::movements::of_chain_tx(tx, Purpose::Provision, &order.to_string()).await?;
        since = since.max(funding.map(|it| it.time.timestamp()));
    }
    Ok(KnownHistory {
        since: since.unwrap_or(Timestamp::MIN),
        order_opened_at: details.order.created_at,
        has_unexplained_account,
    })
}

impl Orders {
    /// Buys the order's account with a held payment that covers today's price.
    ///
    /// # Errors
    ///
    /// [`OrderError::NotOffered`] unless the statement says that the payment can be used,
    /// [`OrderError::NameTaken`] or [`OrderError::NameReserved`] if the name is no longer free, and
    /// [`OrderError::RailClosed`] if a new quote would be refused for the funds, the daily cap or
    /// the chain. The payment then stays held.
    pub async fn use_payment(&self, token: &Token, payment: &str) -> Result<View, OrderError> {
        let (details, named, history) =
            self.held(&mut self.join.db.read().await?, token, payment).await?;
        let terms = self.terms_for(Rail::BLURT).await?;
        self.join.purchase(&named, &details, history, terms).ok_or(OrderError::NotOffered)?;
        self.require_name(&details).await?;

        let mut change = self.join.change(None).await?;
        let (details, named, history) = self.held(&mut change.tx, token, payment).await?;
        let Purchase { payments, quote, worth } =
            self.join.purchase(&named, &details, history, terms).ok_or(OrderError::NotOffered)?;
        offers::require_unpaused(&mut change.tx).await?;
        if by_hand::sent_back(&mut change.tx, &payments).await?.is_some() {
            return Err(OrderError::NotOffered);
        }
        if !remedies::claim_name(&mut change, &details.order).await? {
            return Err(OrderError::NameReserved);
        }
        let room = remedies::make_room(&mut change, &details, &payments, worth, terms).await?;
        room.map_err(|it| OrderError::RailClosed(self.join.report_shortage(named.rail(), it)))?;
        remedies::spend(&mut change, &named, payments, (Some(quote), worth), BUYER).await?;
        self.reread_and_commit(change, token).await
    }

    /// Sends a held payment back to where it came from, less what that costs us. `signer` has
    /// signed a challenge that was issued at `challenge_issued_at`, and must be the order's owner
    /// key.
    ///
    /// # Errors
    ///
    /// [`OrderError::NotOffered`] unless the statement offers that refund, [`OrderError::BadProof`]
    /// for another key or a challenge that was used before, and [`OrderError::RailClosed`] if the
    /// refund cannot be sent now. The payment then stays held.
    pub async fn refund_payment(
        &self,
        token: &Token,
        payment: &str,
        signer: PublicKey,
        challenge_issued_at: Timestamp,
    ) -> Result<View, OrderError> {
        self.refund(token, payment, Some((signer, challenge_issued_at))).await
    }

    /// The same for a gift, which has no keys, so its token is enough. This revokes the gift's
    /// code.
    ///
    /// # Errors
    ///
    /// As [`Self::refund_payment`]. It is [`OrderError::BadProof`] if the order is no gift.
    pub async fn refund_gift(&self, token: &Token, payment: &str) -> Result<View, OrderError> {
        self.refund(token, payment, None).await
    }

    async fn refund(
        &self,
        token: &Token,
        payment: &str,
        proof: Option<(PublicKey, Timestamp)>,
    ) -> Result<View, OrderError> {
        let terms = self.terms_for(Rail::BLURT).await?;
        let mut change = self.join.change(None).await?;
        let (details, payment, _) = self.held(&mut change.tx, token, payment).await?;
        let order = &details.order;
        let is_proven = match proof {
            Some((signer, issued_at)) => {
                order.keys.owner == signer
                    && store::orders::spend_challenge(&mut change.tx, order.reference, issued_at)
                        .await?
            }
            None => order.is_gift(),
        };
        if !is_proven {
            return Err(OrderError::BadProof);
        }
        let offer =
            self.join.refund_offer(&payment, &details, terms).ok_or(OrderError::NotOffered)?;
        if offer.to.is_some() {
            limit_advance(&mut change, &payment, terms).await?;
            let queued = remedies::queue_transfer(&mut change, &payment, terms).await?;
            queued
                .map_err(|short| OrderError::RailClosed(format!("the funds are {short} short")))?;
        } else {
            let asked = remedies::ask_provider(&mut change, &payment, Some(offer.amount)).await?;
            asked.map_err(|_| OrderError::NotOffered)?;
        }
        let refund = Refund::of(&payment, RefundState::Pending).sending(offer.amount.units);
        let refund = Refund { destination: offer.to, ..refund };
        remedies::record_refund(&mut change, payment, &refund, "join.refund.ordered", BUYER)
            .await?;
        self.reread_and_commit(change, token).await
    }

    /// Leaves a request for the operator, in place of the order's last one. `contact` may be empty.
    ///
    /// # Errors
    ///
    /// [`OrderError::BadRequest`] if a text is empty or too long, or holds a private key.
    /// [`OrderError::NotOffered`] if the order has shown no instructions and has no payment.
    pub async fn leave_request(
        &self,
        token: &Token,
        message: &str,
        contact: &str,
    ) -> Result<View, OrderError> {
        let mut change = self.join.change(None).await?;
        let now = change.now;
        let request = RequestView::new(message, contact, now).map_err(OrderError::BadRequest)?;
        let details = opened_by(&mut change.tx, token, now).await?.ok_or(OrderError::NoOrder)?;
        let has_paid =
            details.payments.iter().any(|it| !it.is_dust()) || !details.unusable.is_empty();
        if details.obligations.is_empty() && !details.has_payment() && !has_paid {
            return Err(OrderError::NotOffered);
        }
        let order = details.order.reference;
        let earlier = store::requests::of_order(&mut change.tx, order).await?;
        store::requests::put(&mut change.tx, order, &request).await?;
        change.touch(order);
        if earlier.is_none_or(|it| !it.is_open) {
            change.journal(order, "join.request.left", |it| it).await?;
            // Orders cost nothing, so those that hold no money share one alert.
            let subject = if has_paid { order.to_string() } else { "unpaid orders".to_owned() };
            let message = format!("The buyer of the order {order} has left a request");
            change.alert(alerts::BUYER_REQUEST, subject, message);
        }
        self.reread_and_commit(change, token).await
    }

    /// The order of `token`, and its payment `id` if that is the buyer's to decide on.
    async fn held(
        &self,
        tx: &mut ReadTx,
        token: &Token,
        id: &str,
    ) -> Result<(OrderDetails, Payment, KnownHistory), OrderError> {
        let details =
            opened_by(tx, token, self.join.clock.now()).await?.ok_or(OrderError::NoOrder)?;
        let history = known_history(tx, &details).await?;
        match details.payments.iter().find(|it| it.id == id && it.is_held()).cloned() {
            Some(payment) if history.covers(&payment) => Ok((details, payment, history)),
            _ => Err(OrderError::NotOffered),
        }
    }

    async fn reread_and_commit(
        &self,
        mut change: Change<'_>,
        token: &Token,
    ) -> Result<View, OrderError> {
        let details = opened_by(&mut change.tx, token, change.now).await?;
        Ok(self.commit_and_view(change, &details.ok_or(OrderError::NoOrder)?).await?)
    }
}

/// Refuses a refund that would move too much of the funds to a separate collector in one day.
async fn limit_advance(
    change: &mut Change<'_>,
    payment: &Payment,
    terms: Terms,
) -> Result<(), OrderError> {
    let (join, since) = (change.join, change.now - Duration::from_hours(24));
    let provisioner = &join.settings.provisioner;
    let advance = payment.amount.units - payment.blurt_in(provisioner);
    if advance == 0 {
        return Ok(());
    }
    let earlier = store::refunds::advanced_to_buyers(&mut change.tx, provisioner, since).await?;
    let kept = join.available(&mut change.tx, terms).await?.saturating_sub(advance);
    if earlier.saturating_add(advance) > kept / KEPT_FOR_EACH_ADVANCED {
        return Err(OrderError::RailClosed(
            "buyers' refunds have reached their limit for a day".into(),
        ));
    }
    Ok(())
}
