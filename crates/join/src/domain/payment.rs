//! Money that has arrived for good, by any rail.

use gangway_chain::PlacedTransfer;
use gangway_core::Id;
use gangway_graphene::AccountName;
use jiff::Timestamp;

use super::amount::Amount;
use super::markup::{Markup, PriceLines};
use super::rail::Rail;
use super::reference::Reference;
use super::settlement::PaymentMatch;
use super::words::words;

#[derive(Clone, Debug)]
pub(crate) struct Payment {
    /// The rail, then the transfer's place on its chain or the payment's id in `pay`.
    pub id: String,
    pub rail: Rail,
    pub order: Option<Reference>,
    pub amount: Amount,
    /// On a chain.
    pub sender: Option<String>,
    pub recipient: Option<String>,
    pub memo: Vec<u8>,
    pub block: Option<u32>,
    /// The transaction's id, or the provider's id for the payment.
    pub transaction_id: Option<String>,
    pub standing: PaymentMatch,
    pub disposition: Disposition,
    /// Whether its order was settled with it. That stays so if it is held again.
    pub is_counted: bool,
    /// The parts of it that bought no BLURT when its order was settled with it.
    pub markup: Markup,
    /// How many of its units were refunded at the provider, or are disputed there.
    pub taken_back: i64,
    pub recorded_at: Timestamp,
}

words! {
    /// What has become of a payment. Only a held one can become anything else by choice.
    pub(crate) enum Disposition {
        Held = "held",
        Consumed = "consumed",
        /// Also while the refund is on its way, so that nothing else can use it.
        Refunded = "refunded",
    }
}

impl Payment {
    /// Held, and for no order yet.
    pub(crate) fn of_transfer(
        rail: Rail,
        block: u32,
        placed: PlacedTransfer<'_>,
        now: Timestamp,
    ) -> Self {
        let PlacedTransfer { transaction_index, operation_index, transaction_id, transfer } =
            placed;
        let id = format!("{rail}:{block}:{transaction_index}:{operation_index}");
        Self {
            sender: Some(transfer.from.to_string()),
            recipient: Some(transfer.to.to_string()),
            memo: transfer.memo.as_bytes().to_vec(),
            block: Some(block),
            transaction_id: transaction_id.map(|id| id.to_string()),
            ..Self::new(id, rail, transfer.amount.into(), now)
        }
    }

    pub(crate) fn of_checkout(rail: Rail, paid: &gangway_pay::Payment, now: Timestamp) -> Self {
        let payment = Self::new(Self::id_of_checkout(rail, paid.id), rail, paid.amount.into(), now);
        Self { transaction_id: Some(paid.provider_id.clone()), ..payment }
    }

    pub(crate) fn id_of_checkout(rail: Rail, paid: Id) -> String {
        format!("{rail}:{paid}")
    }

    /// Its id in `pay`, if a provider took it.
    pub(crate) fn id_in_pay(&self) -> Option<Id> {
        self.id.split_once(':')?.1.parse().ok()
    }

    pub(crate) fn is_held(&self) -> bool {
        self.disposition == Disposition::Held
    }

    /// Whether the two can be added up.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        (self.rail, self.amount.unit) == (other.rail, other.amount.unit)
    }

    /// The units of BLURT that it put into `account`.
    pub(crate) fn blurt_in(&self, account: &AccountName) -> i64 {
        let is_there = self.recipient.as_deref() == Some(account.as_str());
        self.amount.blurt().filter(|_| is_there).map_or(0, |it| it.units)
    }

    /// One that its provider has refunded in full is no longer held.
    pub(crate) fn is_disputed(&self) -> bool {
        self.is_held() && self.taken_back > 0 && self.taken_back == self.amount.units
    }

    /// The surcharge and the margin that were kept of it. They count only while it is consumed.
    pub(crate) fn kept_markup(&self) -> PriceLines {
        match self.disposition {
            Disposition::Consumed => self.markup.lines(self.amount),
            Disposition::Held | Disposition::Refunded => PriceLines::default(),
        }
    }

    /// What a refund would send.
    pub(crate) fn amount_left(&self) -> Amount {
        Amount { units: self.amount.units - self.taken_back, ..self.amount }
    }

    pub(crate) fn amount_taken_back(&self) -> Option<Amount> {
        (self.taken_back > 0).then_some(Amount { units: self.taken_back, ..self.amount })
    }

    fn new(id: String, rail: Rail, amount: Amount, now: Timestamp) -> Self {
        Self {
            id,
            rail,
            amount,
            order: None,
            sender: None,
            recipient: None,
            memo: Vec::new(),
            block: None,
            transaction_id: None,
            standing: PaymentMatch::Unmatched,
            disposition: Disposition::Held,
            is_counted: false,
            markup: Markup::default(),
            taken_back: 0,
            recorded_at: now,
        }
    }
}
