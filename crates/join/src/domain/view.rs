//! An order as its owner sees it: the JSON of the API and of the status stream.

use gangway_core::db::FromRow;
use gangway_graphene::{AccountName, Asset, TransactionId};
use gangway_pay::Decline;
use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    Amount, ChainTx, GiftView, Method, OrderDetails, OrderKind, OrderState, Outcome, PriceLines,
    Rail, Reference, Refund, RefundOffer, RefundState, Review, Statement, StatementLine, Status,
    Withdrawal,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct View {
    #[schema(value_type = String)]
    pub reference: Reference,
    pub kind: OrderKind,
    #[schema(value_type = String)]
    pub username: AccountName,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
    pub status: Status,
    pub review: Option<Review>,
    /// The deadline has passed, but a payment made in time may still turn up.
    pub finalizing: bool,
    pub payment: Option<PaymentView>,
    pub detection: Option<DetectionView>,
    pub provisioning: Option<ProvisioningView>,
    /// A gift that is paid for has this in place of `provisioning`.
    pub gift: Option<GiftView>,
    /// Its name was taken, and its payment will buy another.
    pub can_rename: bool,
    /// It has changed its name, so only the newer backup opens the account.
    pub renamed: bool,
    pub refunds: Vec<RefundView>,
    #[serde(flatten)]
    pub statement: Statement,
    /// A transfer for it is in a block that is not final yet.
    pub arriving: bool,
    /// It has ended, and blocks that may hold a late payment are still to be checked.
    pub checking: bool,
    /// Why it stopped asking for money before its deadline.
    pub withdrawal: Option<Withdrawal>,
    /// Its name has been registered, and not by this order.
    pub name_taken: bool,
    /// A new order with the same name and keys can take its place.
    pub can_renew: bool,
    pub other_orders: Vec<OtherOrder>,
    /// Who brought the buyer, if anyone did.
    #[schema(value_type = Option<String>)]
    pub referrer: Option<AccountName>,
}

/// Another order with the same name and keys, which has a payment or an unfinished refund.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema, FromRow)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct OtherOrder {
    #[schema(value_type = String)]
    pub reference: Reference,
    /// It has a payment that is not refunded, so the buyer should not pay before looking at it.
    pub is_paid: bool,
}

/// All that a [`View`] is made from.
pub(crate) struct OrderFacts {
    pub details: OrderDetails,
    pub statement: Statement,
    pub other_orders: Vec<OtherOrder>,
    /// That of the [watched chain](View::watched_chain).
    pub scan: ScanView,
    /// Whether the order has ended, and a chain that it named is not checked up to now.
    pub has_unchecked_blocks: bool,
    pub is_referred: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PaymentView {
    pub rail: Rail,
    /// The account to pay, on a chain.
    #[schema(value_type = Option<String>)]
    pub to: Option<AccountName>,
    /// The provider's page, for as long as it can be paid.
    pub checkout_url: Option<String>,
    /// Present while the provider has refused the last payment on that page. Nothing was charged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decline: Option<Decline>,
    /// The quote, which never changes. What is still to pay is `remaining`.
    #[schema(value_type = String, example = "210.000 BLURT")]
    pub amount: Amount,
    /// The surcharge and the margin within `amount`.
    #[serde(flatten)]
    pub lines: PriceLines,
    #[schema(value_type = String)]
    pub memo: Reference,
    #[schema(value_type = String, example = "210.000 BLURT")]
    pub fee: Asset,
    #[schema(value_type = String, example = "210.000 BLURT")]
    pub starting_balance: Asset,
    #[schema(value_type = String, example = "210.000 BLURT")]
    pub received: Amount,
    #[schema(value_type = String, example = "210.000 BLURT")]
    pub remaining: Amount,
    /// Present if `received` is more than `amount`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "210.000 BLURT")]
    pub excess: Option<Amount>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RefundView {
    pub rail: Rail,
    #[schema(value_type = String, example = "210.000 BLURT")]
    pub amount: Amount,
    pub status: RefundState,
    #[schema(value_type = Option<String>)]
    pub to: Option<AccountName>,
    /// Where a Lightning payer claims it.
    pub claim_url: Option<String>,
}

impl From<&Refund> for RefundView {
    fn from(refund: &Refund) -> Self {
        Self {
            rail: refund.rail,
            amount: refund.amount,
            status: refund.state,
            to: refund.destination.clone(),
            claim_url: refund.claim_url.clone(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DetectionView {
    /// The chain that these blocks are on: the rail's while the order is unpaid, and then Blurt.
    pub chain: Rail,
    pub head_block: u32,
    pub last_irreversible_block: u32,
    pub block_interval_seconds: Option<u32>,
    pub found_block: Option<u32>,
    #[schema(value_type = Option<String>)]
    pub transaction_id: Option<TransactionId>,
}

/// How far the scan has come, which is the same for every order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, serde::Deserialize)]
pub(crate) struct ScanView {
    pub tip_block: u32,
    pub final_block: u32,
    pub block_interval_seconds: Option<u32>,
}

impl View {
    /// The chain whose progress the order's owner is waiting on.
    pub(crate) fn watched_chain(details: &OrderDetails) -> Option<Rail> {
        match details.outbox {
            Some(_) => Some(Rail::BLURT),
            None => details.shown().map(|it| it.rail()).filter(|rail| rail.network().is_some()),
        }
    }

    /// The payment `id` and the offer to refund it, if there is such an offer.
    pub(crate) fn refund_offer(&self, id: &str) -> Option<(&StatementLine, &RefundOffer)> {
        let payment = self.statement.payments.iter().find(|it| it.id == id)?;
        Some((payment, payment.refund_offer.as_ref()?))
    }

    pub(crate) fn of(facts: &OrderFacts, now: Timestamp) -> Self {
        let OrderFacts { details, scan, .. } = facts;
        let OrderDetails { order, receipts, sighting, outbox, refunds, .. } = details;
        let chain = Self::watched_chain(details);
        let unfinal = sighting.filter(|_| order.state == OrderState::Open);
        let found = unfinal.into_iter().chain(receipts.latest).find(|it| Some(it.rail) == chain);
        let (review, paid) = match order.state {
            OrderState::Open => (None, None),
            OrderState::Review(review) => (Some(review), None),
            OrderState::Settled(paid) => (None, Some(paid)),
        };
        Self {
            reference: order.reference,
            kind: order.intent.kind(),
            gift: details.gift.clone(),
            username: order.username.clone(),
            created_at: order.created_at,
            expires_at: order.expires_at,
            status: details.status(now),
            review,
            finalizing: details.is_finalizing(now),
            payment: details.shown().map(|obligation| {
                let amount = obligation.quote.amount;
                PaymentView {
                    rail: obligation.rail(),
                    to: obligation.collector().cloned(),
                    checkout_url: match &obligation.method {
                        Method::Checkout { url, .. }
                            if obligation.is_open && details.is_live(now) =>
                        {
                            url.clone()
                        }
                        Method::Checkout { .. } | Method::Transfer { .. } => None,
                    },
                    decline: details.decline,
                    amount,
                    lines: obligation.quote.lines(),
                    memo: order.reference,
                    fee: obligation.quote.creation_fee,
                    starting_balance: obligation.quote.starting_balance,
                    received: Amount { units: receipts.received, ..amount },
                    remaining: Amount {
                        units: (amount.units - receipts.received).max(0),
                        ..amount
                    },
                    excess: (receipts.received > amount.units)
                        .then(|| Amount { units: receipts.received - amount.units, ..amount }),
                }
            }),
            detection: chain.map(|chain| DetectionView {
                chain,
                head_block: scan.tip_block,
                last_irreversible_block: scan.final_block,
                block_interval_seconds: scan.block_interval_seconds,
                found_block: found.map(|found| found.block),
                transaction_id: found.and_then(|found| found.transaction_id),
            }),
            provisioning: paid.zip(outbox.as_ref()).map(|(paid, (provision, referral))| {
                ProvisioningView::of(paid, provision, referral)
            }),
            can_rename: details.can_rename(),
            renamed: order.is_renamed,
            statement: facts.statement.clone(),
            arriving: sighting.is_some(),
            checking: facts.has_unchecked_blocks,
            withdrawal: order.withdrawal.filter(|_| !order.is_settled()),
            name_taken: details.is_name_taken(),
            can_renew: details.can_renew(now),
            other_orders: facts.other_orders.clone(),
            referrer: facts.is_referred.then(|| order.attribution.referrer.clone()),
            refunds: refunds
                .iter()
                .filter(|it| it.state != RefundState::Failed)
                .map(RefundView::from)
                .collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProvisioningView {
    pub status: ProvisioningStatus,
    pub waiting_for_funds: bool,
    /// The creation, the funding and the referral. The first two share a transaction.
    pub operations: [OperationView; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct OperationView {
    pub kind: OperationKind,
    pub status: OperationStatus,
    pub incident: Option<Outcome>,
    #[schema(value_type = Option<String>)]
    pub transaction_id: Option<TransactionId>,
    pub block: Option<u32>,
    /// The creation fee or the starting balance, once it is on chain.
    #[schema(value_type = Option<String>, example = "210.000 BLURT")]
    pub amount: Option<Asset>,
}

#[gangway_core::word_enum]
#[derive(ToSchema)]
#[non_exhaustive]
pub enum ProvisioningStatus {
    CreatingAccount,
    /// The account is on chain, and something is not final yet.
    Finalizing,
    Complete,
    /// The account is made and funded, and its referral failed.
    CompleteWithIncident,
    /// No account was made, and the payment is held.
    NeedsIntervention,
}

#[gangway_core::word_enum]
#[derive(ToSchema)]
#[non_exhaustive]
pub enum OperationKind {
    AccountCreate,
    Transfer,
    Referral,
}

#[gangway_core::word_enum]
#[derive(ToSchema)]
#[non_exhaustive]
pub enum OperationStatus {
    Pending,
    /// Signed and stored. A node may have it.
    BroadcastPending,
    Broadcast,
    Included,
    Confirmed,
    NotRequired,
    Incident,
}

impl ProvisioningView {
    pub(crate) fn of(paid: Asset, provision: &ChainTx, referral: &ChainTx) -> Self {
        let status = match (provision.outcome, referral.outcome) {
            (Some(outcome), _) if outcome.is_incident() => ProvisioningStatus::NeedsIntervention,
            (Some(_), Some(outcome)) if outcome.is_incident() => {
                ProvisioningStatus::CompleteWithIncident
            }
            (Some(_), Some(_)) => ProvisioningStatus::Complete,
            _ if provision.inclusion.is_some() => ProvisioningStatus::Finalizing,
            _ => ProvisioningStatus::CreatingAccount,
        };
        let funding = provision.inclusion.map(|inclusion| inclusion.amount);
        let fee = funding.and_then(|funding| paid.checked_sub(funding));
        let nothing_to_send = ChainTx { outcome: Some(Outcome::NotRequired), ..ChainTx::default() };
        let transfer = match funding {
            Some(Asset { units: 0, .. }) => &nothing_to_send,
            _ => provision,
        };
        Self {
            status,
            waiting_for_funds: provision.waiting_for_funds,
            operations: [
                OperationView::of(OperationKind::AccountCreate, provision, fee),
                OperationView::of(OperationKind::Transfer, transfer, funding),
                OperationView::of(OperationKind::Referral, referral, None),
            ],
        }
    }
}

impl OperationView {
    fn of(kind: OperationKind, row: &ChainTx, amount: Option<Asset>) -> Self {
        let status = match (row.outcome, &row.attempt) {
            (Some(Outcome::Confirmed), _) => OperationStatus::Confirmed,
            (Some(Outcome::NotRequired), _) => OperationStatus::NotRequired,
            (Some(_), _) => OperationStatus::Incident,
            _ if row.inclusion.is_some() => OperationStatus::Included,
            (None, Some(attempt)) if attempt.is_accepted => OperationStatus::Broadcast,
            (None, Some(_)) => OperationStatus::BroadcastPending,
            (None, None) => OperationStatus::Pending,
        };
        let attempt_id = row.attempt.as_ref().map(|attempt| attempt.id);
        Self {
            kind,
            status,
            incident: row.outcome.filter(|outcome| outcome.is_incident()),
            transaction_id: row.inclusion.map(|inclusion| inclusion.id).or(attempt_id),
            block: row.inclusion.map(|inclusion| inclusion.block),
            amount,
        }
    }
}
