//! Finds what concerns us in a chain's blocks: payments to a collector, and anything else that
//! changes the provisioning account's balance.

use std::collections::BTreeSet;

use gangway_chain::{Action, Block, ChainError, Filter, PlacedTransfer};
use gangway_core::db::ReadTx;
use gangway_core::ledger::Event;
use gangway_graphene::{FeeSchedule, Name};

use super::chain::Chain;
use super::change::Change;
use super::{alerts, by_hand, payments, restore};
use crate::domain::{
    Movement, OtherTransfer, Payment, REFERRAL_ID, Reference, TOP_UP_MEMO, TransferKind, movement,
    transfer,
};
use crate::store::{self, Result};

pub(crate) struct Inbox<'a> {
    chain: &'a Chain,
    collectors: Vec<Name>,
    provisioner: Option<Name>,
}

impl<'a> Inbox<'a> {
    pub(crate) async fn open(tx: &mut ReadTx, chain: &'a Chain) -> Result<Self> {
        let promised = store::obligations::collectors(tx, chain.rail()).await?;
        let current = chain.takes_payments.then(|| (&chain.collector).into());
        let collectors = promised.into_iter().map(Name::from).chain(current);
        let provisioner = chain.provisioner.as_ref().map(Name::from);
        Ok(Self { chain, collectors: collectors.collect(), provisioner })
    }

    /// Our accounts on this chain.
    pub(crate) fn accounts(&self) -> BTreeSet<Name> {
        self.collectors.iter().chain(&self.provisioner).cloned().collect()
    }

    /// The part of a block that Join reads. On Blurt it keeps whole transactions, since the engine
    /// needs them to recognise its own and to work out their fees.
    pub(crate) fn filter(&self) -> Filter {
        let accounts = self.accounts();
        let Some(provisioner) = self.provisioner.clone() else {
            return Filter::transfers_of(accounts);
        };
        Filter::transactions(move |transaction| {
            let concerns_us = |action: &Action| match action {
                Action::Transfer(it) => accounts.contains(&it.to) || accounts.contains(&it.from),
                Action::IndirectTransfer(_, it) => accounts.contains(&it.to),
                Action::AccountCreation { creator, .. } => *creator == provisioner,
                Action::CustomJson(it) => it.id == REFERRAL_ID,
                _ => false,
            };
            transaction.actions.iter().any(concerns_us)
                || movement::is_charged(transaction, &provisioner)
        })
    }

    pub(crate) fn payments_in<'b>(
        &self,
        block: &'b Block,
    ) -> impl Iterator<Item = PlacedTransfer<'b>> {
        block.transfers().filter(|PlacedTransfer { transfer, .. }| {
            let is_top_up = || {
                let memo = transfer.memo.as_bytes().trim_ascii();
                self.provisioner.as_ref() == Some(&transfer.to)
                    && memo.eq_ignore_ascii_case(TOP_UP_MEMO.as_bytes())
            };
            self.collectors.contains(&transfer.to) && !self.is_ours(&transfer.from) && !is_top_up()
        })
    }

    /// Whether `block` changes a balance of ours, as far as its operations tell.
    pub(crate) fn is_affected_by(&self, block: &Block) -> bool {
        let actions = block.transactions.iter().flat_map(|it| &it.actions);
        let mut transfers = actions.filter_map(transfer::of_action);
        transfers.any(|(_, it)| self.is_ours(&it.to) || self.is_ours(&it.from))
            || charges(self.chain, block)
    }

    /// Records the payments and movements in final `blocks`, each at most once. `is_live` is false
    /// for blocks from a gap, whose payments are held and settle no order.
    pub(crate) async fn take(
        &self,
        change: &mut Change<'_>,
        blocks: &[Block],
        fees: Option<FeeSchedule>,
        is_live: bool,
    ) -> Result<()> {
        for block in blocks {
            for placed in self.payments_in(block) {
                let order = Reference::from_memo(&placed.transfer.memo);
                let payment =
                    Payment::of_transfer(self.chain.network, block.position(), placed, change.now);
                let id = payment.id.clone();
                payments::take(change, payment, order, |it| is_live && it.admits(block.position()))
                    .await?;
                // After a restore, its refund may have been read first.
                if by_hand::is_used_on(self.chain.rail()) {
                    by_hand::adopt(change, &id).await?;
                }
            }
            self.take_other_transfers(change, block).await?;
            let Some(provisioner) = &self.chain.provisioner else { continue };
            for movement in Movement::in_block(block, provisioner, block.rates.or(fees)) {
                if store::movements::insert(&mut change.tx, &movement).await? {
                    let transaction = &block.transactions[movement.place as usize];
                    restore::recognize(change, &movement, transaction).await?;
                }
            }
        }
        Ok(())
    }

    /// Records what a collector has sent by hand, and what was sent to it in a way that cannot pay.
    async fn take_other_transfers(&self, change: &mut Change<'_>, block: &Block) -> Result<()> {
        for transfer in OtherTransfer::in_block(self.chain.network, block) {
            let (from, to) = (Name::from(&*transfer.sender), Name::from(&*transfer.recipient));
            if transfer.kind == TransferKind::Sent {
                if by_hand::is_used_on(transfer.rail) && self.collectors.contains(&from) {
                    by_hand::take(change, &transfer).await?;
                }
            } else if self.collectors.contains(&to) && !self.is_ours(&from) {
                take_unusable(change, &transfer).await?;
            }
        }
        Ok(())
    }

    fn is_ours(&self, name: &Name) -> bool {
        self.collectors.contains(name) || self.provisioner.as_ref() == Some(name)
    }
}

/// Records a savings or recurrent transfer. Unless it is dust, it is listed and raises an alert.
async fn take_unusable(change: &mut Change<'_>, transfer: &OtherTransfer) -> Result<()> {
    let OtherTransfer { id, kind, amount, is_listed, .. } = transfer;
    if !store::transfers::insert(&mut change.tx, transfer).await? || !is_listed {
        return Ok(());
    }
    let message = format!("The {kind} transfer {id} of {amount} cannot pay. Send it back by hand");
    change.alert(alerts::PAYMENT_HELD, id, message);
    let describe = |it: Event| it.with("amount", amount.to_string()).with("kind", kind.as_str());
    change.journal_payment(id, transfer.order(), "join.payment.unusable", describe).await
}

fn charges(chain: &Chain, block: &Block) -> bool {
    let provisioner = chain.provisioner.as_ref().map(Name::from);
    provisioner
        .is_some_and(|name| block.transactions.iter().any(|it| movement::is_charged(it, &name)))
}

/// Today's fees, if [`Inbox::take`] needs them for a block that does not state its own. It may ask
/// the nodes, so it comes before the transaction.
pub(crate) async fn fees_for(
    chain: &Chain,
    blocks: &[Block],
) -> Result<Option<FeeSchedule>, ChainError> {
    match blocks.iter().any(|block| block.rates.is_none() && charges(chain, block)) {
        true => chain.pool.fees().await.map(Some),
        false => Ok(None),
    }
}
