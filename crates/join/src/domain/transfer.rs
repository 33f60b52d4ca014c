//! Transfers that concern a collector and are no payments: what an operator sends by hand, and what
//! arrives in a way that cannot pay.

use gangway_chain::{Action, Block, Indirect};
use gangway_graphene::operations::Transfer;
use gangway_graphene::{Network, TransactionId};
use jiff::Timestamp;

use super::{Amount, Origin, Payment, Purpose, Rail, Reference, operations};

#[gangway_core::word_enum]
pub(crate) enum TransferKind {
    /// A plain transfer.
    Sent,
    Savings,
    Recurrent,
}

gangway_core::stored_as_text!(TransferKind);

#[derive(Clone, Debug)]
pub(crate) struct OtherTransfer {
    /// The rail, then the transfer's place on its chain.
    pub id: String,
    pub rail: Rail,
    pub kind: TransferKind,
    pub block: u32,
    pub time: Timestamp,
    pub transaction_id: TransactionId,
    pub sender: String,
    pub recipient: String,
    pub amount: Amount,
    pub memo: Vec<u8>,
    /// Whether it cannot pay, is more than dust, and has not been dismissed by an operator.
    pub is_listed: bool,
}

/// The kind and the content of `action`, if it moves money.
pub(crate) fn of_action(action: &Action) -> Option<(TransferKind, &Transfer)> {
    match action {
        Action::Transfer(it) => Some((TransferKind::Sent, it)),
        Action::IndirectTransfer(Indirect::Savings, it) => Some((TransferKind::Savings, it)),
        // An amount of zero cancels a recurrent transfer.
        Action::IndirectTransfer(Indirect::Recurrent, it) if it.amount.units > 0 => {
            Some((TransferKind::Recurrent, it))
        }
        _ => None,
    }
}

impl OtherTransfer {
    /// Every transfer in `block`, of any kind.
    pub(crate) fn in_block(network: Network, block: &Block) -> impl Iterator<Item = Self> {
        let (rail, number) = (Rail::Chain(network), block.number());
        block.transactions.iter().enumerate().flat_map(move |(place, transaction)| {
            transaction.actions.iter().enumerate().filter_map(move |(index, action)| {
                let (kind, transfer) = of_action(action)?;
                Some(Self {
                    id: format!("{rail}:{number}:{place}:{index}"),
                    rail,
                    kind,
                    block: number,
                    time: block.time.timestamp(),
                    transaction_id: transaction.id.unwrap_or_default(),
                    sender: transfer.from.to_string(),
                    recipient: transfer.to.to_string(),
                    amount: transfer.amount.into(),
                    memo: transfer.memo.as_bytes().to_vec(),
                    is_listed: kind != TransferKind::Sent
                        && !Amount::from(transfer.amount).is_dust(),
                })
            })
        })
    }

    /// The transfers among the `actions` of a transaction that only a node's history shows. They
    /// have no place and no time yet, so they must not be stored.
    pub(crate) fn unplaced(
        (rail, block, transaction_id): (Rail, u32, TransactionId),
        actions: &[Action],
    ) -> Vec<Self> {
        let transfers = actions.iter().filter_map(of_action).map(|(kind, transfer)| Self {
            id: String::new(),
            rail,
            kind,
            block,
            time: Timestamp::UNIX_EPOCH,
            transaction_id,
            sender: transfer.from.to_string(),
            recipient: transfer.to.to_string(),
            amount: transfer.amount.into(),
            memo: transfer.memo.as_bytes().to_vec(),
            is_listed: false,
        });
        transfers.collect()
    }

    /// The order that its memo names.
    pub(crate) fn order(&self) -> Option<Reference> {
        Reference::from_memo(&self.memo.clone().into())
    }

    /// The payment that its memo says it refunds.
    pub(crate) fn named_payment(&self) -> Option<String> {
        let (purpose, subject) = operations::read_memo(str::from_utf8(&self.memo).ok()?.trim())?;
        (purpose == Purpose::Refund).then_some(subject)
    }

    pub(crate) fn goes_to_sender_of(&self, payment: &Payment) -> bool {
        payment.sender() == Some(&self.recipient)
    }

    /// Whether it can be the refund of `payment`. It must have the payment's amount, unless the
    /// collector returns several payments to their sender at once. It must come from the collector,
    /// unless its memo names the payment.
    fn can_refund(&self, payment: &Payment) -> bool {
        let Origin::Transfer { recipient: collector, block, .. } = &payment.origin else {
            return false;
        };
        let is_of_its_kind = self.kind == TransferKind::Sent
            && (self.rail, self.amount.unit) == (payment.rail(), payment.amount.unit)
            && self.block >= *block
            && self.recipient != *collector;
        let is_exact = self.amount == payment.amount;
        is_of_its_kind
            && match self.named_payment() {
                Some(named) => named == payment.id && is_exact,
                None => {
                    let is_more = self.amount.units > payment.amount.units;
                    self.sender == *collector
                        && (is_exact || is_more && self.goes_to_sender_of(payment))
                }
            }
    }
}

/// Why a transaction is not the refund of a payment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NotItsRefund {
    SendsSomethingElse,
    RefundsAnother,
}

/// The transfer that refunds `payment`, among the `transfers` of one transaction. `claimed` has the
/// recipient, if it is known, and the amount of each other refund that rests on that transaction.
///
/// # Errors
///
/// If none fits, or if the other refunds leave too little of those that do.
pub(crate) fn refund_among<'a>(
    transfers: &'a [OtherTransfer],
    payment: &Payment,
    claimed: &[(Option<String>, i64)],
) -> Result<&'a OtherTransfer, NotItsRefund> {
    let fitting: Vec<_> = transfers.iter().filter(|it| it.can_refund(payment)).collect();
    let is_unclaimed = |transfer: &&&OtherTransfer| {
        let to = &transfer.recipient;
        let sent = transfers.iter().filter(|it| {
            it.recipient == *to && it.kind == transfer.kind && it.amount.unit == payment.amount.unit
        });
        let claims = claimed.iter().filter(|(known, _)| known.as_ref().is_none_or(|it| it == to));
        let sent: i128 = sent.map(|it| i128::from(it.amount.units)).sum();
        sent - claims.map(|(_, units)| i128::from(*units)).sum::<i128>()
            >= payment.amount.units.into()
    };
    match fitting.iter().find(is_unclaimed) {
        Some(transfer) => Ok(transfer),
        None if fitting.is_empty() => Err(NotItsRefund::SendsSomethingElse),
        None => Err(NotItsRefund::RefundsAnother),
    }
}
