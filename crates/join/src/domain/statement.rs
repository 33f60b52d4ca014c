//! An order's payments as its buyer sees them: what became of each, and what the buyer can do.

use gangway_graphene::Asset;
use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use super::view::RefundView;
use super::{
    Amount, Disposition, OrderDetails, OrderState, OtherTransfer, Payment, PaymentMatch, Quote,
    Rail, RefundOffer, RefundState, RequestView, TransferKind, Withdrawal,
};

/// With more payments than this on one order, each can be used only alone. Adding them up for each
/// line would take too long.
const MAX_PAYMENTS_ADDED_UP: usize = 100;

/// Every final payment that names an order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Statement {
    /// Oldest first, without the dust.
    pub payments: Vec<StatementLine>,
    /// The first 1,000 transfers of dust, added up for each asset.
    pub dust: Vec<DustTotal>,
    /// Whether the count has stopped, so that there may be more.
    pub more_dust: bool,
    /// The buyer's last request to the operator.
    pub request: Option<RequestView>,
}

/// Transfers that are too small to matter. Anyone may have sent them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[non_exhaustive]
pub struct DustTotal {
    pub count: u32,
    #[schema(value_type = String, example = "0.012 BLURT")]
    pub amount: Amount,
}

/// One payment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StatementLine {
    #[schema(example = "BLURT:1234:0:0")]
    pub id: String,
    pub rail: Rail,
    #[schema(value_type = String, example = "210.000 BLURT")]
    pub amount: Amount,
    /// The account that sent it, on a chain.
    pub from: Option<String>,
    /// The transaction's id, or the provider's id for the payment.
    pub transaction_id: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub recorded_at: Timestamp,
    pub outcome: PaymentOutcome,
    pub refund: Option<RefundView>,
    /// Whether the buyer can have the account made with it.
    pub can_use: bool,
    /// Present if the buyer can take it back.
    pub refund_offer: Option<RefundOffer>,
}

/// What became of a payment. We hold it, unless it is used, refunded or dismissed.
#[gangway_core::word_enum]
#[derive(ToSchema)]
#[non_exhaustive]
pub enum PaymentOutcome {
    /// It paid for the account.
    Used,
    Refunded,
    /// Its provider has taken some or all of it back, or may do so.
    Disputed,
    /// It has bought a gift that is not redeemed yet.
    Gift,
    /// It counts toward a quote that can still be paid.
    Part,
    Underpaid,
    Overpaid,
    WrongAsset,
    Late,
    /// The order was decided without it.
    Repeated,
    /// The order had asked for no payment to that account.
    Uninvited,
    /// The order was displaced, and the funds, the daily cap or the name had gone to others.
    NoRoom,
    AccountNotMade,
    /// Its provider reports it as a test, as belonging to another checkout, or as not settled.
    Suspect,
    /// It was sent to the collector's savings, and so cannot pay. An operator sends it back by
    /// hand.
    Savings,
    /// The same for a recurrent transfer, which its sender should also cancel.
    Recurrent,
    /// It was one of those two, and an operator has dealt with it.
    Dismissed,
}

impl PaymentOutcome {
    fn of(payment: &Payment, details: &OrderDetails, now: Timestamp) -> Self {
        match (payment.disposition, payment.standing) {
            (Disposition::Consumed, _) => Self::Used,
            (Disposition::Refunded, _) => Self::Refunded,
            _ if payment.taken_back > 0 => Self::Disputed,
            (_, PaymentMatch::Gift) => Self::Gift,
            _ if payment.is_counted => Self::AccountNotMade,
            _ if counts_toward_a_quote(payment, details, now) => Self::Part,
            (_, PaymentMatch::Part) if details.order.is_settled() => Self::Repeated,
            (_, PaymentMatch::Part | PaymentMatch::Dust) => Self::Underpaid,
            (_, PaymentMatch::Completing) => Self::AccountNotMade,
            (_, PaymentMatch::Overpaid) => Self::Overpaid,
            (_, PaymentMatch::WrongAsset) => Self::WrongAsset,
            (_, PaymentMatch::Late) => Self::Late,
            (_, PaymentMatch::Again) => Self::Repeated,
            (_, PaymentMatch::Uninvited | PaymentMatch::Unmatched) => Self::Uninvited,
            (_, PaymentMatch::NoRoom) => Self::NoRoom,
            (_, PaymentMatch::Suspect) => Self::Suspect,
        }
    }
}

fn counts_toward_a_quote(payment: &Payment, details: &OrderDetails, now: Timestamp) -> bool {
    payment.is_part() && details.order.state == OrderState::Open && details.is_live(now)
}

impl StatementLine {
    /// A line that offers the buyer nothing.
    pub(crate) fn of(payment: &Payment, details: &OrderDetails, now: Timestamp) -> Self {
        let refund = details.refunds.iter().find(|it| it.payment == payment.id);
        Self {
            id: payment.id.clone(),
            rail: payment.rail(),
            amount: payment.amount,
            from: payment.sender().map(str::to_owned),
            transaction_id: payment.transaction_id().map(str::to_owned),
            recorded_at: payment.recorded_at,
            outcome: PaymentOutcome::of(payment, details, now),
            refund: refund.filter(|it| it.state != RefundState::Failed).map(RefundView::from),
            can_use: false,
            refund_offer: None,
        }
    }

    pub(crate) fn of_unusable(transfer: &OtherTransfer) -> Self {
        Self {
            id: transfer.id.clone(),
            rail: transfer.rail,
            amount: transfer.amount,
            from: Some(transfer.sender.clone()),
            transaction_id: Some(transfer.transaction_id.to_string()),
            recorded_at: transfer.time,
            outcome: match transfer.kind {
                _ if !transfer.is_listed => PaymentOutcome::Dismissed,
                TransferKind::Recurrent => PaymentOutcome::Recurrent,
                TransferKind::Savings | TransferKind::Sent => PaymentOutcome::Savings,
            },
            refund: None,
            can_use: false,
            refund_offer: None,
        }
    }
}

/// How much the database knows of what became of one order's payments. One that is older than a
/// restore may have been spent or refunded in the history that was lost, and only an operator can
/// judge that.
#[derive(Clone, Copy)]
pub(crate) struct KnownHistory {
    /// All is known of the payments that were made after this time.
    pub since: Timestamp,
    pub order_opened_at: Timestamp,
    /// Whether the chain shows an account for the order, which the database does not explain.
    pub has_unexplained_account: bool,
}

impl KnownHistory {
    pub(crate) const NONE: Self = Self {
        since: Timestamp::MAX,
        order_opened_at: Timestamp::MIN,
        has_unexplained_account: false,
    };

    /// A provider's payment counts as old as its order, since not every provider says when it was
    /// made.
    pub(crate) fn covers(self, payment: &Payment) -> bool {
        match payment.rail() {
            Rail::Chain(_) => self.since < payment.paid_at,
            Rail::Provider(_) => self.since < self.order_opened_at,
        }
    }
}

/// Whether a buyer may take `payment` back, as far as its order goes.
pub(crate) fn is_returnable(payment: &Payment, details: &OrderDetails, now: Timestamp) -> bool {
    payment.is_undoubted() && !counts_toward_a_quote(payment, details, now)
}

/// The account that held payments buy, at their buyer's wish.
pub(crate) struct Purchase {
    pub payments: Vec<Payment>,
    /// The quote whose rate and markup apply.
    pub quote: Quote,
    pub worth: Asset,
}

impl Purchase {
    /// What `payment` buys, alone or else with the order's other held payments of its kind.
    ///
    /// They must cover `today`'s price, and buy at most `leeway` more. If the price has fallen so
    /// far that they would buy more than that, the order's own quote applies.
    pub(crate) fn with(
        payment: &Payment,
        details: &OrderDetails,
        history: KnownHistory,
        today: Quote,
        leeway: Asset,
    ) -> Option<Self> {
        let is_free = |it: &Payment| {
            history.covers(it) && it.is_undoubted() && (!it.is_dust() || it.is_part())
        };
        let can_buy = !details.order.is_settled()
            && !history.has_unexplained_account
            && details.order.withdrawal != Some(Withdrawal::NameTaken)
            && payment.amount.unit == today.amount.unit;
        if !can_buy || !is_free(payment) || payment.is_dust() {
            return None;
        }
        let quoted = details.obligation(payment.rail()).map(|it| it.quote);
        let quoted = quoted.filter(|it| it.amount.unit == payment.amount.unit);
        let buy = |payments: Vec<Payment>| {
            let total =
                payments.iter().try_fold(0, |sum: i64, it| sum.checked_add(it.amount.units));
            let total = total.filter(|&total| total >= today.amount.units)?;
            let at = |quote: Quote| Some((quote, quote.bought_with(total, leeway)?));
            let (quote, worth) = at(today).or_else(|| at(quoted?))?;
            (worth.units >= today.creation_fee.units).then_some(Self { payments, quote, worth })
        };
        buy(vec![payment.clone()]).or_else(|| {
            let all = Some(&details.payments).filter(|it| it.len() <= MAX_PAYMENTS_ADDED_UP)?;
            buy(all.iter().filter(|it| is_free(it) && it.is_like(payment)).cloned().collect())
        })
    }
}
