//! A block, reduced to what the apps use.

use std::collections::BTreeSet;
use std::sync::Arc;

use gangway_graphene::operations::{CustomJson, Transfer, TransferToSavings};
use gangway_graphene::{
    Asset, Authority, BlockId, ChainTime, FeeSchedule, HeaderExtension, Name, Operation, PublicKey,
    SignedBlock, SignedTransaction, Text, TransactionId,
};

/// A block's id and time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub id: BlockId,
    pub time: ChainTime,
}

impl Position {
    pub fn number(&self) -> u32 {
        self.id.number()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Block {
    pub id: BlockId,
    pub previous: BlockId,
    pub time: ChainTime,
    pub transactions: Vec<BlockTransaction>,
    /// Whether the id was recomputed from the content. If not, it is only what the nodes report.
    pub proven: bool,
    /// The fee rates that its transactions paid, if a proven header has them. The creation fee is
    /// not among them.
    pub rates: Option<FeeSchedule>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BlockTransaction {
    /// `None` if the block is not proven and its node is too old to serve ids.
    pub id: Option<TransactionId>,
    /// One per operation, in order.
    pub actions: Vec<Action>,
    /// The whole transaction, if its id could be reproduced.
    pub signed: Option<SignedTransaction>,
}

/// An operation, as far as it means the same on Blurt, Hive and Steem.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    Transfer(Transfer),
    /// Money that goes to an account, and that no block shows arriving in its balance.
    IndirectTransfer(Indirect, Transfer),
    CustomJson(CustomJson),
    /// With the first key of the new account's posting authority, if that is a Blurt key.
    AccountCreation {
        creator: Name,
        name: Name,
        posting_key: Option<PublicKey>,
    },
    Other,
}

/// How an [`Action::IndirectTransfer`] moves its money.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indirect {
    /// Into the recipient's savings.
    Savings,
    /// At intervals, on Hive. A block holds only the order to do so, which can fail or be
    /// cancelled.
    Recurrent,
}

/// A transfer, with its position in its block.
#[derive(Clone, Copy, Debug)]
pub struct PlacedTransfer<'a> {
    pub transaction_index: usize,
    pub operation_index: usize,
    pub transaction_id: Option<TransactionId>,
    pub transfer: &'a Transfer,
}

impl Block {
    pub fn number(&self) -> u32 {
        self.id.number()
    }

    pub fn position(&self) -> Position {
        Position { id: self.id, time: self.time }
    }

    pub fn transfers(&self) -> impl Iterator<Item = PlacedTransfer<'_>> {
        self.transactions.iter().enumerate().flat_map(|(transaction_index, transaction)| {
            let actions = transaction.actions.iter().enumerate();
            actions.filter_map(move |(operation_index, action)| match action {
                Action::Transfer(transfer) => Some(PlacedTransfer {
                    transaction_index,
                    operation_index,
                    transaction_id: transaction.id,
                    transfer,
                }),
                _ => None,
            })
        })
    }

    /// `None` unless the transactions hash to the header's Merkle root.
    pub(crate) fn prove(block: SignedBlock) -> Option<Self> {
        block.content_matches_header().then(|| Self {
            id: block.id(),
            previous: block.header.previous,
            time: block.header.timestamp,
            rates: block.header.extensions.iter().find_map(rates),
            transactions: block.transactions.into_iter().map(BlockTransaction::from).collect(),
            proven: true,
        })
    }
}

fn rates(extension: &HeaderExtension) -> Option<FeeSchedule> {
    let HeaderExtension::FeeInfo(info) = extension else { return None };
    Some(FeeSchedule {
        account_creation_fee: Asset::blurt(0),
        operation_flat_fee: Asset::blurt(info.operation_flat_fee),
        bandwidth_kbytes_fee: Asset::blurt(info.bandwidth_kbytes_fee),
    })
}

impl BlockTransaction {
    pub fn has_transfer(&self) -> bool {
        self.actions
            .iter()
            .any(|it| matches!(it, Action::Transfer(_) | Action::IndirectTransfer(..)))
    }
}

impl From<SignedTransaction> for BlockTransaction {
    fn from(mut signed: SignedTransaction) -> Self {
        // A parsed list has room for four, and most transactions have one operation.
        signed.transaction.operations.shrink_to_fit();
        signed.signatures.shrink_to_fit();
        let creation = |creator: &Name, name: &Name, posting: &Authority| Action::AccountCreation {
            creator: creator.clone(),
            name: name.clone(),
            posting_key: posting.key_auths.keys().next().copied(),
        };
        let actions = signed.transaction.operations.iter().map(|operation| match operation {
            Operation::Transfer(op) => Action::Transfer(op.clone()),
            Operation::TransferToSavings(op) => {
                let TransferToSavings { from, to, amount, memo } = op.clone();
                Action::IndirectTransfer(Indirect::Savings, Transfer { from, to, amount, memo })
            }
            Operation::CustomJson(op) => Action::CustomJson(op.clone()),
            Operation::AccountCreate(op) => {
                creation(&op.creator, &op.new_account_name, &op.posting)
            }
            Operation::CreateClaimedAccount(op) => {
                creation(&op.creator, &op.new_account_name, &op.posting)
            }
            _ => Action::Other,
        });
        Self { id: Some(signed.id()), actions: actions.collect(), signed: Some(signed) }
    }
}

/// Selects the parts of a block that a reader needs. A transaction that it leaves out is emptied,
/// so that the others keep their index.
///
/// The rest is dropped as soon as the block's proof has been tried. That bounds a catch-up's
/// memory. It also keeps unrelated data out of the comparison between nodes, which matters because
/// honest Hive and Steem nodes serve some text differently.
#[derive(Clone)]
pub struct Filter(Arc<Keep>);

/// Says whether a transaction is wanted, and may drop parts of it.
type Keep = dyn Fn(&mut BlockTransaction) -> bool + Send + Sync;

impl Filter {
    pub fn everything() -> Self {
        Self::transactions(|_| true)
    }

    /// The whole of each transaction that `is_wanted`.
    pub fn transactions(
        is_wanted: impl Fn(&BlockTransaction) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(move |transaction| is_wanted(transaction)))
    }

    /// Only the transfers from or to one of `accounts`. Anyone can write such a transfer's memo, so
    /// it is cut where nodes may begin to differ: at a NUL, or at bytes that are not UTF-8.
    pub fn transfers_of(accounts: BTreeSet<Name>) -> Self {
        Self(Arc::new(move |transaction| {
            for action in &mut transaction.actions {
                match action {
                    Action::Transfer(it) | Action::IndirectTransfer(_, it)
                        if accounts.contains(&it.to) || accounts.contains(&it.from) =>
                    {
                        it.memo = portable_part(&it.memo);
                    }
                    _ => *action = Action::Other,
                }
            }
            transaction.signed = None;
            transaction.has_transfer()
        }))
    }

    pub(crate) fn apply(&self, block: &mut Block) {
        for transaction in &mut block.transactions {
            if !(self.0)(transaction) {
                *transaction = BlockTransaction { id: None, actions: Vec::new(), signed: None };
            }
        }
        let last_kept = block.transactions.iter().rposition(|it| !it.actions.is_empty());
        block.transactions.truncate(last_kept.map_or(0, |last| last + 1));
        block.transactions.shrink_to_fit();
    }
}

/// Nodes that keep blocks in PostgreSQL end a string at a NUL, and their proxy puts U+FFFD in place
/// of bytes that are not UTF-8.
fn portable_part(memo: &Text) -> Text {
    memo.to_string().split(['\0', char::REPLACEMENT_CHARACTER]).next().unwrap_or_default().into()
}
