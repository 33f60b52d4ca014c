//! What a transaction does to the provisioning account's balance, whoever signed it.

use gangway_chain::{Action, Block, BlockTransaction};
use gangway_graphene::{
    AccountName, Asset, ChainTime, FeeSchedule, Name, Operation, Symbol, TransactionId,
};

use super::{Inclusion, Purpose, operations};

/// In units of BLURT.
#[derive(Clone, Debug, Default)]
pub(crate) struct Movement {
    pub block: u32,
    pub place: u32,
    pub time: ChainTime,
    pub transaction_id: TransactionId,
    /// The outbox row that its memo names, and whom it paid.
    pub tx_key: Option<(Purpose, String, String)>,
    pub received: i64,
    pub sent: i64,
    pub creation_fee: i64,
    pub network_fee: i64,
}

/// Whether `account` pays the fee of `transaction`.
pub(crate) fn is_charged(transaction: &BlockTransaction, account: &Name) -> bool {
    let signed = transaction.signed.as_ref();
    signed.is_some_and(|signed| signed.transaction.needs().accounts().contains(account))
}

impl Movement {
    pub(crate) fn in_block(
        block: &Block,
        account: &AccountName,
        fees: Option<FeeSchedule>,
    ) -> Vec<Self> {
        let account = Name::from(account);
        let movement = |(transaction, place): (&BlockTransaction, u32)| {
            let transaction_id = transaction.id.unwrap_or_default();
            let (time, block) = (block.time, block.number());
            let mut movement = Self { block, place, time, transaction_id, ..Self::default() };
            movement.add(transaction, &account, fees);
            let Self { received, sent, creation_fee, network_fee, .. } = movement;
            ([received, sent, creation_fee, network_fee] != [0; 4]).then_some(movement)
        };
        block.transactions.iter().zip(0..).filter_map(movement).collect()
    }

    fn add(&mut self, transaction: &BlockTransaction, account: &Name, fees: Option<FeeSchedule>) {
        for action in &transaction.actions {
            let Action::Transfer(transfer) = action else { continue };
            let units =
                if transfer.amount.symbol == Symbol::Blurt { transfer.amount.units } else { 0 };
            if transfer.to == *account {
                self.received = self.received.saturating_add(units);
            }
            if transfer.from == *account {
                self.sent = self.sent.saturating_add(units);
                if let Some((purpose, subject)) =
                    transfer.memo.as_str().and_then(operations::read_memo)
                {
                    self.tx_key = Some((purpose, subject, transfer.to.to_string()));
                }
            }
        }
        let Some(signed) = transaction.signed.as_ref().filter(|_| is_charged(transaction, account))
        else {
            return;
        };
        self.network_fee = fees.map_or(0, |fees| fees.fee(signed).units);
        for operation in &signed.transaction.operations {
            match operation {
                Operation::AccountCreate(op) if op.creator == *account => {
                    self.creation_fee += op.fee.units
                }
                Operation::TransferToVesting(op) if op.from == *account => {
                    self.sent += op.amount.units
                }
                _ => {}
            }
        }
    }

    pub(crate) fn inclusion(&self) -> Inclusion {
        let Self { transaction_id: id, block, time, .. } = *self;
        Inclusion { id, block, time, amount: Asset::blurt(self.sent) }
    }
}
