//! The operations that Join signs, and their memos.
//!
//! Each memo names its purpose, so no two transactions share an id, and a scan can recognise a
//! transfer that a restored backup has no record of. Their wording must never change.

use gangway_graphene::operations::{AccountCreate, CustomJson, Transfer};
use gangway_graphene::{
    AccountName, Asset, Authority, FeeSchedule, Operation, Signature, SignedTransaction,
    Transaction,
};

use super::{Order, Purpose, Reference, Reward, Sponsor};

pub(crate) const REFERRAL_ID: &str = "referral";

/// More than the signed size of any provision.
const PROVISION_BYTES: usize = 512;

/// Creates the account, and funds it unless nothing is left to send.
///
/// If the account `is_referred`, the provisioner becomes a posting delegate, which is how it can
/// sign the referral after the browser has gone. That cannot move funds, and the owner can remove
/// it.
pub(crate) fn provision(
    order: &Order,
    provisioner: &AccountName,
    (fee, funding): (Asset, Asset),
    is_referred: bool,
) -> Vec<Operation> {
    let posting = Authority::of_key(order.keys.posting);
    let create = AccountCreate {
        fee,
        creator: provisioner.into(),
        new_account_name: (&order.username).into(),
        owner: Authority::of_key(order.keys.owner),
        active: Authority::of_key(order.keys.active),
        posting: if is_referred { posting.with_delegate(provisioner.into()) } else { posting },
        memo_key: order.keys.memo,
        json_metadata: Default::default(),
    };
    let fund = Transfer {
        from: provisioner.into(),
        to: (&order.username).into(),
        amount: funding,
        memo: funding_memo(order).into(),
    };
    [create.into()].into_iter().chain((funding.units > 0).then(|| fund.into())).collect()
}

pub(crate) fn referral(order: &Order) -> Operation {
    Operation::CustomJson(CustomJson {
        required_auths: [].into(),
        required_posting_auths: [(&order.username).into()].into(),
        id: REFERRAL_ID.into(),
        json: serde_json::json!(order.attribution).to_string().into(),
    })
}

/// What the chain charges for `operation` alone under one signature, in units.
pub(crate) fn network_fee(operation: &Operation, fees: &FeeSchedule) -> i64 {
    let transaction = Transaction { operations: vec![operation.clone()], ..Transaction::default() };
    fees.fee(&SignedTransaction { transaction, signatures: vec![Signature::default()] }).units
}

/// The most that the chain charges the provisioner for one provision, in units.
pub(crate) fn network_fee_bound(fees: &FeeSchedule) -> i64 {
    fees.fee_for(2, PROVISION_BYTES).units
}

const FUNDING_MEMO: &str = "Starting balance for order ";
const REFUND_MEMO: &str = "Refund of payment ";
const SPONSOR_LABEL: &str = ", sponsored by ";

pub(crate) fn funding_memo(order: &Order) -> String {
    match order.sponsor() {
        Some(sponsor) => format!("{FUNDING_MEMO}{}{SPONSOR_LABEL}{sponsor}", order.reference),
        None => format!("{FUNDING_MEMO}{}", order.reference),
    }
}

/// The sponsor that a funding's `memo` names.
pub(crate) fn sponsor_in(memo: &str) -> Option<Sponsor> {
    memo.split_once(SPONSOR_LABEL)?.1.parse().ok()
}

pub(crate) fn refund_memo(payment: &str, order: Option<Reference>) -> String {
    match order {
        Some(order) => format!("{REFUND_MEMO}{payment} for order {order}"),
        None => format!("{REFUND_MEMO}{payment}"),
    }
}

/// The purpose and the subject of the outbox row that would have written `memo`.
pub(crate) fn read_memo(memo: &str) -> Option<(Purpose, String)> {
    if let Some(key) = Reward::key_in(memo) {
        return Some((Purpose::Reward, key.subject()));
    }
    if let Some(rest) = memo.strip_prefix(FUNDING_MEMO) {
        let order = rest.split(SPONSOR_LABEL).next()?;
        return Some((Purpose::Provision, order.parse::<Reference>().ok()?.to_string()));
    }
    let payment = memo.strip_prefix(REFUND_MEMO)?.split(' ').next()?;
    payment.bytes().all(|byte| byte.is_ascii_graphic()).then(|| (Purpose::Refund, payment.into()))
}
