//! Decides how a settled order becomes an account.
//!
//! `account_create` and the funding transfer are one transaction. Apart, a fork could drop the
//! first, a stranger could take the name, and the second would pay the stranger. The referral
//! follows once that transaction is included, since the new account pays the referral's fee.

use std::collections::HashMap;

use gangway_chain::{Action, Block, BlockTransaction};
use gangway_graphene::operations::CustomJson;
use gangway_graphene::{
    AccountName, Asset, ChainTime, FeeSchedule, Name, Operation, Text, TransactionId,
};

use super::operations::network_fee_bound;
use super::{
    ChainTx, ChainTxEvent, ChainTxKey, Inclusion, Order, OrderKind, Outcome, PendingRefund,
    Purpose, REFERRAL_ID, ScanPosition, operations,
};

/// The referral indexer counts a referral for an hour after the account's creation. Two blocks come
/// off that: the account is dated by the block before its own, and a transaction can land in the
/// block after its expiration.
const REFERRAL_WINDOW_SECONDS: u32 = 3_600 - 6;

/// A settled order with its two rows of the outbox.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Provisioning {
    pub order: Order,
    pub paid: Asset,
    pub provision: ChainTx,
    pub referral: ChainTx,
}

/// What a quorum of nodes says of the order's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NameIs {
    Free,
    /// Created in a block that the final scan has passed without finding it to be ours.
    TakenForGood,
    /// The nodes differ, or its creation is pending, reversible or in a block still to be read.
    Unsettled,
}

/// What a decision to sign depends on. The chain's part is read from a quorum just before signing.
pub(crate) struct Conditions {
    pub provisioner: AccountName,
    /// Whether we hold the provisioner's posting key, which a referral takes.
    pub can_refer: bool,
    /// How many transactions may be signed for one purpose.
    pub max_attempts: u32,
    pub fees: FeeSchedule,
    /// What a transaction signed now would carry.
    pub expiration: ChainTime,
    /// In units of BLURT.
    pub spendable: i64,
    /// Whether every transaction of ours that an earlier process or a lost database may have signed
    /// is by now either recorded or expired.
    pub are_earlier_txs_resolved: bool,
}

#[derive(Debug)]
pub(crate) enum Decision {
    Wait,
    /// Waiting uses up no attempt.
    WaitForFunds,
    /// `cost` is the most that it takes from the provisioning account.
    Sign {
        operations: Vec<Operation>,
        cost: i64,
    },
    End(Outcome),
}

impl Provisioning {
    pub(crate) fn row(&mut self, purpose: Purpose) -> &mut ChainTx {
        match purpose {
            Purpose::Provision => &mut self.provision,
            _ => &mut self.referral,
        }
    }

    pub(crate) fn tx_key(&self, purpose: Purpose) -> ChainTxKey {
        ChainTxKey::of_order(purpose, self.order.reference)
    }

    pub(crate) fn observe(
        &mut self,
        evidence: &Evidence<'_>,
        position: ScanPosition,
    ) -> Vec<(Purpose, ChainTxEvent)> {
        let provision = self.provision.observe(evidence.of_provision(self), position);
        let referral = self.referral.observe(evidence.of_referral(self), position);
        let provision = provision.into_iter().map(|event| (Purpose::Provision, event));
        provision.chain(referral.into_iter().map(|event| (Purpose::Referral, event))).collect()
    }

    /// The row that awaits a decision, if one does.
    pub(crate) fn due(&self) -> Option<Purpose> {
        let Self { provision, referral, .. } = self;
        let has_outcome = provision.inclusion.is_some() || provision.outcome.is_some();
        match (provision.is_idle(), referral.is_idle() && has_outcome) {
            (true, _) => Some(Purpose::Provision),
            (false, true) => Some(Purpose::Referral),
            (false, false) => None,
        }
    }

    /// The row whose attempt should be broadcast, if any. A referral pauses while a fork has
    /// removed its account from the chain.
    pub(crate) fn on_its_way(&self) -> Option<Purpose> {
        let (purpose, row) = match self.provision.inclusion {
            None => (Purpose::Provision, &self.provision),
            Some(_) => (Purpose::Referral, &self.referral),
        };
        row.is_on_its_way().then_some(purpose)
    }

    /// Decides whether to sign the account's creation. Call it only while the row is idle, which
    /// proves that every earlier attempt has expired.
    pub(crate) fn decide_provision(&self, name: NameIs, now: &Conditions) -> Decision {
        match name {
            // After a rename, an earlier transaction could create a second account under another
            // name. Without a rename, the chain itself refuses a second one.
            NameIs::Free if self.order.is_renamed && !now.are_earlier_txs_resolved => {
                return Decision::Wait;
            }
            NameIs::Free => {}
            NameIs::TakenForGood => return Decision::End(Outcome::NameTaken),
            NameIs::Unsettled => return Decision::Wait,
        }
        if self.provision.attempts >= now.max_attempts {
            return Decision::End(Outcome::AttemptsExhausted);
        }
        let fee = now.fees.account_creation_fee;
        // A restored backup knows a sponsored order only by its funding's memo.
        let least = i64::from(self.order.sponsor().is_some());
        let Some(funding) = self.paid.checked_sub(fee).filter(|rest| rest.units >= least) else {
            return Decision::End(Outcome::FeeUnpayable);
        };
        let cost = self.paid.units.saturating_add(network_fee_bound(&now.fees));
        if cost > now.spendable {
            return Decision::WaitForFunds;
        }
        let operations = operations::provision(
            &self.order,
            &now.provisioner,
            (fee, funding),
            self.is_referred(now),
        );
        Decision::Sign { operations, cost }
    }

    /// On Morphit a posting delegate could cancel orders and replace chat keys, so the relay's
    /// accounts get none.
    fn is_referred(&self, now: &Conditions) -> bool {
        now.can_refer && self.order.intent.kind() != OrderKind::Relayed
    }

    pub(crate) fn decide_referral(&self, now: &Conditions) -> Decision {
        // An outcome is permanent, so the referral gets one only after the creation has one.
        let end = |outcome| match self.provision.outcome {
            Some(_) => Decision::End(outcome),
            None => Decision::Wait,
        };
        let Some(creation) = self.provision.inclusion else { return end(Outcome::NotRequired) };
        let referral = operations::referral(&self.order);
        let fee = operations::network_fee(&referral, &now.fees);
        if !self.is_referred(now) || creation.amount.units < fee {
            end(Outcome::NotRequired)
        } else if now.expiration > creation.time.plus_seconds(REFERRAL_WINDOW_SECONDS) {
            end(Outcome::ReferralWindowMissed)
        } else if self.referral.attempts >= now.max_attempts {
            end(Outcome::AttemptsExhausted)
        } else {
            Decision::Sign { operations: vec![referral], cost: 0 }
        }
    }
}

/// Finds our own transactions in some blocks, by their id or else by what they do. The second way
/// finds those that a restored backup has no record of signing.
pub(crate) struct Evidence<'a> {
    provisioner: &'a AccountName,
    creations: HashMap<&'a Name, InBlock<'a>>,
    by_id: HashMap<TransactionId, InBlock<'a>>,
    /// The provisioner's transfers, by recipient and memo.
    transfers: HashMap<(Name, Text), InBlock<'a>>,
    /// Oldest first, by the account that they are about.
    referrals: HashMap<&'a Name, Vec<(&'a CustomJson, InBlock<'a>)>>,
}

type InBlock<'a> = (&'a Block, &'a BlockTransaction);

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

    pub(crate) fn of_provision(&self, provisioning: &Provisioning) -> Option<Inclusion> {
        let order = &provisioning.order;
        let funding = ((&order.username).into(), operations::funding_memo(order).into());
        // If the payment covered only the fee, there is no funding transfer to recognise.
        let bare_creation = || {
            let place @ (_, transaction) = self.creations.get(&Name::from(&order.username))?;
            let ours = operations::provision(
                order,
                self.provisioner,
                (provisioning.paid, Asset::blurt(0)),
                true,
            );
            (transaction.signed.as_ref()?.transaction.operations == ours).then_some(place)
        };
        let known = self.of_attempt(&provisioning.provision).or(self.transfers.get(&funding));
        known.or_else(bare_creation).map(inclusion)
    }

    pub(crate) fn of_referral(&self, provisioning: &Provisioning) -> Option<Inclusion> {
        let Provisioning { order, provision, referral, .. } = provisioning;
        let lookalike = || {
            // Unless we created the account first, the name and its referral belong to a stranger.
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

    pub(crate) fn of_refund(&self, refund: &PendingRefund) -> Option<Inclusion> {
        let transfer = ((&refund.destination).into(), refund.memo().into());
        self.of_attempt(&refund.row).or(self.transfers.get(&transfer)).map(inclusion)
    }

    /// Only the row's own attempt. One from before a restore is adopted once
    /// it is final.
    pub(crate) fn of_reward(&self, row: &ChainTx) -> Option<Inclusion> {
        self.of_attempt(row).map(inclusion)
    }

    fn of_attempt(&self, row: &ChainTx) -> Option<&InBlock<'a>> {
        self.by_id.get(&row.attempt.as_ref()?.id)
    }
}

fn inclusion(&(block, transaction): &InBlock<'_>) -> Inclusion {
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
