//! Accepts a held payment, or attaches one to an order.

use std::time::Duration;

use gangway_core::ledger::Event;
use gangway_graphene::{Asset, Network};

use super::by_hand::require_not_sent_back;
use super::{Admin, Result, details, held_payment, refuse, require_unspent};
use crate::domain::{
    Amount, OrderBefore, OrderDetails, OrderState, Payment, PaymentMatch, Quote, Rail, Reference,
    Review, TOP_UP_MEMO, settlement,
};
use crate::service::change::Change;
use crate::service::reservations::Shortage;
use crate::service::terms::Terms;
use crate::service::{payments, remedies};
use crate::store;

impl Admin {
    /// Creates the order's account with `payment` and with the order's other held payments in the
    /// same asset on the same rail. They are worth `worth` if that is given, or else what the quote
    /// makes them after its surcharge and margin. Returns the worth.
    ///
    /// # Errors
    ///
    /// [`AdminError::Refused`](super::AdminError::Refused) if the payment is not held, has no order
    /// or is disputed, if the order already has an account or has lost its name, if the worth is
    /// out of range, or if the funds are short.
    pub async fn accept(&self, payment: &str, worth: Option<Asset>) -> Result<Asset> {
        let terms = self.join.terms(Duration::ZERO).await?;
        let order = held_payment(&mut self.join.db.read().await?, payment, true).await?.order;
        let is_name_taken = self.is_name_taken(order).await?;
        let mut change = self.join.change(None).await?;
        let named = held_payment(&mut change.tx, payment, true).await?;
        let Some(order) = named.order else {
            refuse!("The payment names no order. Attach it to one first.")
        };
        let details = details(&mut change.tx, order).await?;
        let funded = store::movements::unclaimed_funding(&mut change.tx, order).await?;
        require_restartable(&mut change, &details, funded, is_name_taken).await?;
        let mut payments = store::payments::held_for(&mut change.tx, order).await?;
        payments.retain(|it| it.is_like(&named));
        if payments.iter().all(|it| it.id != named.id) {
            payments.push(named.clone());
        }
        let (quoted, today) =
            (quote_on(&details, named.rail()), self.join.quote(named.rail(), terms).ok());
        // BLURT needs no rate, so it can be accepted with no quote. It then pays today's markup.
        let quote = quoted.or(today.filter(|_| named.rail() == Rail::BLURT));
        if let Some(cost) = funded {
            let quotes = (quoted, today);
            payments = those_that_bought(payments, cost, worth, quotes)?;
        } else if payments.iter().any(|it| it.taken_back > 0) {
            refuse!("The payment is disputed, or partly refunded at its provider.");
        }

        let total = Amount { units: Payment::total_units(&payments), ..named.amount };
        let worth = match funded {
            Some(cost) => cost,
            None => {
                require_not_sent_back(&mut change.tx, &payments).await?;
                let worth = self.appraise(quote, total, worth, terms)?;
                let room = remedies::make_room(&mut change, &details, &payments, worth, terms);
                room.await?.or_else(|shortage| self.refuse_for(shortage))?;
                worth
            }
        };
        remedies::spend(&mut change, &named, payments, (quote, worth), &self.operator).await?;
        change.commit().await?;
        Ok(worth)
    }

    /// Whether the name of `order` has an account now, whoever made it.
    pub(super) async fn is_name_taken(&self, order: Option<Reference>) -> Result<bool> {
        let Some(order) = order else { return Ok(false) };
        let order = details(&mut self.join.db.read().await?, order).await?.order;
        if order.is_gift() {
            return Ok(false);
        }
        let name = order.username;
        let answers = self.join.pool.accounts(&[&name]).await?;
        Ok(answers.quorum_says(|accounts| accounts.get(&name).is_some()))
    }

    /// The BLURT that `total` buys: what the operator has `stated`, or else what `quote` makes it.
    ///
    /// # Errors
    ///
    /// It is refused if there is neither, if it is less than the creation fee or than the BLURT
    /// that was paid after the markup, or if it is more than any order could be worth.
    fn appraise(
        &self,
        quote: Option<Quote>,
        total: Amount,
        stated: Option<Asset>,
        terms: Terms,
    ) -> Result<Asset> {
        let at_quote = total.worth_at(quote);
        let Some(worth) = stated.or(at_quote) else {
            refuse!(
                "The order has no quote in {}. Say what {total} is worth in BLURT.",
                total.unit.code()
            );
        };
        let (settings, fee) = (&self.join.settings, terms.fees.account_creation_fee);
        let usual = [fee, settings.starting_balance, settings.max_overpayment].map(|it| it.units);
        let most = Asset::blurt(
            usual.into_iter().fold(0, i64::saturating_add).max(at_quote.map_or(0, |it| it.units)),
        );
        if worth.units < fee.units {
            refuse!(
                "{worth} does not cover the creation fee of {fee}. Refund it, or state a higher worth."
            );
        }
        if let Some(least) = total.blurt().and(at_quote).filter(|it| worth.units < it.units) {
            refuse!(
                "{total} was paid, so it is worth no less than {least}. The rest could never be refunded."
            );
        }
        if worth.units > most.units {
            refuse!("The most that it can be worth is {most}.");
        }
        Ok(worth)
    }

    fn refuse_for(&self, shortage: Shortage) -> Result<()> {
        let settings = &self.join.settings;
        match shortage {
            Shortage::Funds { left, needed } => refuse!(
                "The funds are {} short. Send BLURT to {} with the memo {TOP_UP_MEMO}.",
                Asset::blurt(needed.units.saturating_sub(left.units)),
                settings.provisioner
            ),
            Shortage::DailyCap => refuse!(
                "Cards and PayPal have reached their cap of {} a day. Try again later, or refund it.",
                settings.reversible_cap
            ),
            Shortage::Places => refuse!("Too many orders are open."),
        }
    }

    /// Gives an unmatched transfer to `order`, as if its memo had named that order in time. Returns
    /// whether it pays the order. If not, it stays held, and can be accepted or refunded.
    ///
    /// # Errors
    ///
    /// [`AdminError::Refused`](super::AdminError::Refused) if the payment is not held or already
    /// has an order, or if the order already has its account.
    pub async fn attach(&self, payment: &str, order: Reference) -> Result<bool> {
        let is_name_taken = self.is_name_taken(Some(order)).await?;
        let mut change = self.join.change(None).await?;
        let mut payment = held_payment(&mut change.tx, payment, false).await?;
        if let Some(own) = payment.order {
            refuse!("The payment belongs to the order {own}.");
        }
        let details = details(&mut change.tx, order).await?;
        let is_funded = store::movements::unclaimed_funding(&mut change.tx, order).await?.is_some();
        if !is_funded {
            if details.is_provisioned() {
                refuse!("The order {order} has its account already, or is about to.");
            }
            require_unspent(&mut change.tx, None).await?;
            require_not_sent_back(&mut change.tx, std::slice::from_ref(&payment)).await?;
        }
        let (mut before, _) = payments::before(&mut change, &details.order, &payment).await?;
        if before.state == OrderState::Review(Review::Underpaid) {
            before = OrderBefore { state: OrderState::Open, ..before };
        }
        let parts = store::payments::parts(&mut change.tx, order, payment.rail()).await?;
        let settle =
            |is_in_time| settlement::settle_with_parts(before, &parts, &payment, is_in_time);
        let mut outcome = settle(true);
        if outcome.standing == PaymentMatch::Completing
            && (is_name_taken && !is_funded
                || !remedies::claim_name(&mut change, &details.order).await?)
        {
            outcome = settle(false);
        }
        let standing = outcome.standing;
        if standing == PaymentMatch::Part && !details.obligations.iter().any(|it| it.is_open) {
            outcome.state = OrderState::Review(Review::Underpaid);
        } else if outcome.state == OrderState::Open {
            outcome.state = details.order.state;
        }

        (payment.order, payment.standing) = (Some(order), standing);
        store::payments::update(&mut change.tx, &payment).await?;
        let describe =
            |it: Event| it.with("standing", standing.as_str()).with("by", &*self.operator);
        change.journal_payment(&payment.id, Some(order), "join.payment.attached", describe).await?;
        payments::conclude(&mut change, &details.order, payment.rail(), outcome).await?;
        change.wake(Network::Blurt);
        change.commit().await?;
        Ok(standing == PaymentMatch::Completing)
    }
}

fn quote_on(details: &OrderDetails, rail: Rail) -> Option<Quote> {
    details.obligation(rail).map(|it| it.quote)
}

/// Refuses unless the order's account may be created now. `funded` is the cost of an account that
/// the chain shows for the order from before a restore.
pub(super) async fn require_restartable(
    change: &mut Change<'_>,
    details: &OrderDetails,
    funded: Option<Asset>,
    is_name_taken: bool,
) -> Result<()> {
    if details.is_provisioned() && funded.is_some() {
        return Ok(());
    }
    if details.is_provisioned() {
        refuse!(
            "The order has its account already, or is about to. This payment can only be refunded."
        );
    }
    if details.is_unfinished() {
        refuse!("A transaction of the order may still be on its way. Try again in a few minutes.");
    }
    if funded.is_some() {
        return Ok(());
    }
    if details.can_rename() {
        refuse!(
            "Someone else has registered the name. The newcomer can pick another on the order's page, or you can refund them."
        );
    }
    if is_name_taken {
        refuse!(
            "@{} already has an account. This payment can only be refunded.",
            details.order.username
        );
    }
    if !remedies::claim_name(change, &details.order).await? {
        refuse!(
            "Another order for @{} may still be paid. Try again once it has ended.",
            details.order.username
        );
    }
    Ok(())
}

/// With more payments than this, trying every choice would take too long, and all are taken.
const MAX_CHOICES: usize = 12;

/// After a restore, picks the `payments` whose worth is nearest to `cost`, so that the others can
/// still be refunded. Unless the order's own `quote` makes them worth exactly `cost`, the operator
/// must have `stated` it. `today` replaces a quote that the backup has lost.
pub(super) fn those_that_bought(
    payments: Vec<Payment>,
    cost: Asset,
    stated: Option<Asset>,
    (quote, today): (Option<Quote>, Option<Quote>),
) -> Result<Vec<Payment>> {
    let amounts: Vec<_> = payments.iter().map(|it| it.amount).collect();
    let choice = nearest(&amounts, |total| total.worth_at(quote.or(today)), cost);
    let total = sum(&amounts, choice);
    if total.worth_at(quote) != Some(cost) && stated != Some(cost) {
        refuse!(
            "The chain shows an account that cost {cost}, and nothing here shows that {total} bought it. \
             Attach what is missing, or name another payment. If it did, state that worth."
        );
    }
    let chosen = payments.into_iter().enumerate().filter(|(place, _)| choice.has(*place));
    Ok(chosen.map(|(_, payment)| payment).collect())
}

/// One bit for each payment, the oldest lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Choice(u16);

impl Choice {
    const ALL: Self = Self(u16::MAX);

    fn has(self, place: usize) -> bool {
        self == Self::ALL || self.0 >> place & 1 == 1
    }
}

fn nearest(amounts: &[Amount], worth: impl Fn(Amount) -> Option<Asset>, cost: Asset) -> Choice {
    let choices = (amounts.len() <= MAX_CHOICES).then(|| (1..1 << amounts.len()).map(Choice));
    let distances = choices.into_iter().flatten().filter_map(|choice| {
        Some((choice, worth(sum(amounts, choice))?.units.abs_diff(cost.units)))
    });
    distances.min_by_key(|(_, distance)| *distance).map_or(Choice::ALL, |(choice, _)| choice)
}

fn sum(amounts: &[Amount], choice: Choice) -> Amount {
    let chosen = amounts.iter().enumerate().filter(|(place, _)| choice.has(*place));
    Amount { units: chosen.map(|(_, it)| it.units).fold(0, i64::saturating_add), ..amounts[0] }
}
