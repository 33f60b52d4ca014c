//! Finds our own transactions in a stretch of blocks.
//!
//! One is known by its id, or else by what it does. The second way finds those that a restored
//! backup has no record of signing.

use std::collections::HashMap;

use gangway_chain::{Action, Block, BlockTransaction};
use gangway_graphene::operations::CustomJson;
use gangway_graphene::{AccountName, Asset, Name, Operation, Text, TransactionId};

use super::Provisioning;
use super::operations::{self, REFERRAL_ID};
use crate::memo;
use crate::outbox::{Inclusion, Outgoing};
use crate::refund::Repayment;

pub(crate) struct Evidence<'a> {
    provisioner: &'a AccountName,
    creations: HashMap<&'a Name, Place<'a>>,
    by_id: HashMap<TransactionId, Place<'a>>,
    /// The provisioner's transfers, by recipient and memo.
    transfers: HashMap<(Name, Text), Place<'a>>,
    /// Oldest first, by the account that they are about.
    referrals: HashMap<&'a Name, Vec<(&'a CustomJson, Place<'a>)>>,
}

type Place<'a> = (&'a Block, &'a BlockTransaction);

impl<'a> Evidence<'a> {
    pub(crate) fn gather(
        blocks: impl Iterator<Item = &'a Block>,
        provisioner: &'a AccountName,
    ) -> Self {
        let mut evidence = Self {
            provisioner,
            creations: HashMap::new(),
            by_id: HashMap::new(),
            transfers: HashMap::new(),
            referrals: HashMap::new(),
        };
        let places = blocks.flat_map(|block| block.transactions.iter().map(move |it| (block, it)));
        for place @ (_, transaction) in places {
            evidence.by_id.extend(transaction.id.map(|id| (id, place)));
            for action in &transaction.actions {
                match action {
                    Action::Transfer(op) if op.from == *provisioner => {
                        evidence.transfers.entry((op.to.clone(), op.memo.clone())).or_insert(place);
                    }
                    Action::AccountCreation { name, .. } => {
                        evidence.creations.insert(name, place);
                    }
                    Action::CustomJson(op) if op.id == REFERRAL_ID => {
                        for account in &op.required_posting_auths {
                            evidence.referrals.entry(account).or_default().push((op, place));
                        }
                    }
                    _ => {}
                }
            }
        }
        evidence
    }

    pub(super) fn of_provision(&self, provisioning: &Provisioning) -> Option<Inclusion> {
        let order = &provisioning.order;
        let funding = ((&order.username).into(), memo::of_funding(order.reference).into());
        // A payment that only covered the fee leaves no transfer to go by.
        let bare_creation = || {
            let place @ (_, transaction) = self.creations.get(&Name::from(&order.username))?;
            let ours =
                operations::provision(order, self.provisioner, provisioning.paid, Asset::blurt(0));
            (transaction.signed.as_ref()?.transaction.operations == ours).then_some(place)
        };
        let known = self.of_attempt(&provisioning.provision).or(self.transfers.get(&funding));
        known.or_else(bare_creation).map(inclusion)
    }

    pub(super) fn of_referral(&self, provisioning: &Provisioning) -> Option<Inclusion> {
        let Provisioning { order, provision, referral, .. } = provisioning;
        let lookalike = || {
            // Without our creation before it, the name and so the referral are a stranger's.
            let created_in = provision.inclusion?.block;
            let candidates = self.referrals.get(&Name::from(&order.username))?;
            let ours = operations::referral(order);
            let is_ours = |op: &CustomJson| matches!(&ours, Operation::CustomJson(it) if it == op);
            let mut places =
                candidates.iter().filter(|(op, _)| is_ours(op)).map(|(_, place)| place);
            places.find(|(block, _)| block.number() >= created_in)
        };
        self.of_attempt(referral).or_else(lookalike).map(inclusion)
    }

    pub(crate) fn of_refund(&self, repayment: &Repayment) -> Option<Inclusion> {
        let transfer = ((&repayment.destination).into(), repayment.memo().into());
        self.of_attempt(&repayment.row).or(self.transfers.get(&transfer)).map(inclusion)
    }

    fn of_attempt(&self, row: &Outgoing) -> Option<&Place<'a>> {
        self.by_id.get(&row.attempt.as_ref()?.id)
    }
}

fn inclusion(&(block, transaction): &Place<'_>) -> Inclusion {
    let amount = transaction.actions.iter().find_map(|action| match action {
        Action::Transfer(transfer) => Some(transfer.amount),
        _ => None,
    });
    Inclusion {
        id: transaction.id.unwrap_or_default(),
        block: block.number(),
        time: block.time,
        amount: amount.unwrap_or(Asset::blurt(0)),
    }
}
