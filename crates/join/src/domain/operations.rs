//! The operations that Join signs.

use gangway_graphene::operations::{AccountCreate, CustomJson, Transfer};
use gangway_graphene::{
    AccountName, Asset, Authority, FeeSchedule, Operation, Signature, SignedTransaction,
    Transaction,
};

use super::memo;
use super::order::Order;

pub(crate) const REFERRAL_ID: &str = "referral";

/// More than the signed size of any provision.
const PROVISION_BYTES: usize = 512;

/// Creates the account, and funds it unless nothing is left to send.
///
/// The provisioner becomes a posting delegate, which is how it can sign the referral after the
/// browser has gone. That cannot move funds, and the owner can remove it.
pub(crate) fn provision(
    order: &Order,
    provisioner: &AccountName,
    fee: Asset,
    funding: Asset,
) -> Vec<Operation> {
    let create = AccountCreate {
        fee,
        creator: provisioner.into(),
        new_account_name: (&order.username).into(),
        owner: Authority::of_key(order.keys.owner),
        active: Authority::of_key(order.keys.active),
        posting: Authority::of_key(order.keys.posting).with_delegate(provisioner.into()),
        memo_key: order.keys.memo,
        json_metadata: Default::default(),
    };
    let fund = Transfer {
        from: provisioner.into(),
        to: (&order.username).into(),
        amount: funding,
        memo: memo::of_funding(order.reference).into(),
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
