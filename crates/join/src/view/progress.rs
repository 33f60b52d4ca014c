//! How far the making of a paid order's account has come, as its owner sees it.

use gangway_graphene::{Asset, TransactionId};
use serde::Serialize;
use utoipa::ToSchema;

use crate::Ending;
use crate::outbox::Outgoing;
use crate::words::words;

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
    pub incident: Option<Ending>,
    #[schema(value_type = Option<String>)]
    pub transaction_id: Option<TransactionId>,
    pub block: Option<u32>,
    /// The creation fee or the starting balance, once it is on chain.
    #[schema(value_type = Option<String>, example = "210.000 BLURT")]
    pub amount: Option<Asset>,
}

words! {
    pub enum ProvisioningStatus {
        CreatingAccount = "creating_account",
        /// The account is on chain, and something is not final yet.
        Finalizing = "finalizing",
        Complete = "complete",
        /// The account is made and funded, and its referral failed.
        CompleteWithIncident = "complete_with_incident",
        /// No account was made, and the payment is held.
        NeedsIntervention = "needs_intervention",
    }
}

words! {
    pub enum OperationKind {
        AccountCreate = "account_create",
        Transfer = "transfer",
        Referral = "referral",
    }
}

words! {
    pub enum OperationStatus {
        Pending = "pending",
        /// Signed and stored. A node may have it.
        BroadcastPending = "broadcast_pending",
        Broadcast = "broadcast",
        Included = "included",
        Confirmed = "confirmed",
        NotRequired = "not_required",
        Incident = "incident",
    }
}

impl ProvisioningView {
    pub(super) fn of(paid: Asset, provision: &Outgoing, referral: &Outgoing) -> Self {
        let status = match (provision.ending, referral.ending) {
            (Some(ending), _) if ending.is_incident() => ProvisioningStatus::NeedsIntervention,
            (Some(_), Some(ending)) if ending.is_incident() => {
                ProvisioningStatus::CompleteWithIncident
            }
            (Some(_), Some(_)) => ProvisioningStatus::Complete,
            _ if provision.inclusion.is_some() => ProvisioningStatus::Finalizing,
            _ => ProvisioningStatus::CreatingAccount,
        };
        let funding = provision.inclusion.map(|inclusion| inclusion.amount);
        let fee = funding.and_then(|funding| paid.checked_sub(funding));
        let nothing_to_send = Outgoing { ending: Some(Ending::NotRequired), ..Outgoing::default() };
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
    fn of(kind: OperationKind, row: &Outgoing, amount: Option<Asset>) -> Self {
        let status = match (row.ending, &row.attempt) {
            (Some(Ending::Confirmed), _) => OperationStatus::Confirmed,
            (Some(Ending::NotRequired), _) => OperationStatus::NotRequired,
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
            incident: row.ending.filter(|ending| ending.is_incident()),
            transaction_id: row.inclusion.map(|inclusion| inclusion.id).or(attempt_id),
            block: row.inclusion.map(|inclusion| inclusion.block),
            amount,
        }
    }
}
