//! A payment that is final, on any rail.

use gangway_chain::{PlacedTransfer, Position};
use gangway_core::Id;
use gangway_graphene::{AccountName, Network};
use gangway_pay::Provider;
use jiff::Timestamp;

use super::{Amount, Markup, PaymentMatch, PriceLines, Rail, Reference, Refund};

#[derive(Clone, Debug)]
pub(crate) struct Payment {
    /// The rail, then the transfer's place on its chain or the payment's id in `pay`.
    pub id: String,
    pub origin: Origin,
    pub order: Option<Reference>,
    pub amount: Amount,

    pub standing: PaymentMatch,
    pub disposition: Disposition,
    /// Whether its order was settled with it. That stays so if it is held again.
    pub is_counted: bool,
    /// The parts of it that bought no BLURT when its order was settled with it.
    pub markup: Markup,
    /// How many of its units were refunded at the provider, or are disputed there.
    pub taken_back: i64,
    /// The time of its block, or the time that its provider gives.
    pub paid_at: Timestamp,
    pub recorded_at: Timestamp,
}

/// How a payment arrived.
#[derive(Clone, Debug)]
pub(crate) enum Origin {
    Transfer {
        network: Network,
        sender: String,
        recipient: String,
        memo: Vec<u8>,
        block: u32,
        /// `None` if the block's node was too old to serve ids.
        transaction_id: Option<String>,
    },
    Checkout {
        provider: Provider,
        provider_id: String,
    },
}

/// What has become of a payment. An operator can act only on a held one.
#[gangway_core::word_enum]
pub(crate) enum Disposition {
    Held,
    Consumed,
    /// This is set as soon as the refund is ordered, so that nothing else can use the payment.
    Refunded,
}

gangway_core::stored_as_text!(Disposition);

impl Payment {
    /// The payment starts out held, and with no order.
    pub(crate) fn of_transfer(
        network: Network,
        position: Position,
        placed: PlacedTransfer<'_>,
        now: Timestamp,
    ) -> Self {
        let PlacedTransfer { transaction_index, operation_index, transaction_id, transfer } =
            placed;
        let block = position.number();
        let id = format!("{}:{block}:{transaction_index}:{operation_index}", Rail::Chain(network));
        let origin = Origin::Transfer {
            network,
            sender: transfer.from.to_string(),
            recipient: transfer.to.to_string(),
            memo: transfer.memo.as_bytes().to_vec(),
            block,
            transaction_id: transaction_id.map(|id| id.to_string()),
        };
        Self::new(id, origin, transfer.amount.into(), position.time.timestamp(), now)
    }

    pub(crate) fn of_checkout(
        provider: Provider,
        paid: &gangway_pay::Payment,
        now: Timestamp,
    ) -> Self {
        let origin = Origin::Checkout { provider, provider_id: paid.provider_id.clone() };
        Self::new(
            Self::id_of_checkout(provider, paid.id),
            origin,
            paid.amount.into(),
            paid.paid_at,
            now,
        )
    }

    pub(crate) fn id_of_checkout(provider: Provider, paid: Id) -> String {
        format!("{}:{paid}", Rail::Provider(provider))
    }

    pub(crate) fn rail(&self) -> Rail {
        match self.origin {
            Origin::Transfer { network, .. } => Rail::Chain(network),
            Origin::Checkout { provider, .. } => Rail::Provider(provider),
        }
    }

    pub(crate) fn sender(&self) -> Option<&str> {
        match &self.origin {
            Origin::Transfer { sender, .. } => Some(sender),
            Origin::Checkout { .. } => None,
        }
    }

    pub(crate) fn recipient(&self) -> Option<&str> {
        match &self.origin {
            Origin::Transfer { recipient, .. } => Some(recipient),
            Origin::Checkout { .. } => None,
        }
    }

    pub(crate) fn block(&self) -> Option<u32> {
        match self.origin {
            Origin::Transfer { block, .. } => Some(block),
            Origin::Checkout { .. } => None,
        }
    }

    pub(crate) fn memo(&self) -> &[u8] {
        match &self.origin {
            Origin::Transfer { memo, .. } => memo,
            Origin::Checkout { .. } => &[],
        }
    }

    /// The transaction's id, or the provider's id for the payment.
    pub(crate) fn transaction_id(&self) -> Option<&str> {
        match &self.origin {
            Origin::Transfer { transaction_id, .. } => transaction_id.as_deref(),
            Origin::Checkout { provider_id, .. } => Some(provider_id),
        }
    }

    /// Its id in `pay`, if a provider took it.
    pub(crate) fn id_in_pay(&self) -> Option<Id> {
        self.id.split_once(':')?.1.parse().ok()
    }

    pub(crate) fn is_held(&self) -> bool {
        self.disposition == Disposition::Held
    }

    /// Whether it is [too small](Amount::is_dust) to matter, and has settled no order. Dust raises
    /// no alert, is no claim on the funds, and sends no order to review.
    pub(crate) fn is_dust(&self) -> bool {
        self.amount.is_dust() && !self.is_counted
    }

    /// Whether it is held for a gift whose link works. It then waits for no operator.
    pub(crate) fn is_unused_gift(&self) -> bool {
        self.is_held() && self.standing == PaymentMatch::Gift
    }

    /// Whether it is held toward a quote that it has not reached.
    pub(crate) fn is_part(&self) -> bool {
        self.is_held() && self.standing == PaymentMatch::Part
    }

    /// Whether it is held, and its provider has raised no doubt that the money is ours.
    pub(crate) fn is_undoubted(&self) -> bool {
        self.is_held() && self.taken_back == 0 && self.standing != PaymentMatch::Suspect
    }

    /// Whether an operator may take it off their lists. They may not if it is a buyer's money that
    /// still waits for a decision.
    pub(crate) fn can_be_dismissed(&self, refund: Option<&Refund>) -> bool {
        self.is_held() && (self.order.is_none() || self.is_dust())
            || refund.is_some_and(|it| it.claim_url.is_some())
    }

    /// Whether the two can be added up.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        (self.rail(), self.amount.unit) == (other.rail(), other.amount.unit)
    }

    /// The sum of the units of `payments`, which must all be in one asset.
    pub(crate) fn total_units<'a>(payments: impl IntoIterator<Item = &'a Self>) -> i64 {
        payments.into_iter().map(|it| it.amount.units).fold(0, i64::saturating_add)
    }

    /// The units of BLURT that it put into `account`, and that are kept back from the funds while
    /// it is held.
    pub(crate) fn blurt_in(&self, account: &AccountName) -> i64 {
        let is_there = self.recipient() == Some(account.as_str()) && !self.is_dust();
        self.amount.blurt().filter(|_| is_there).map_or(0, |it| it.units)
    }

    /// Whether all of it is disputed. A payment that its provider refunded in full is no longer
    /// held, and so does not count.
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

    fn new(id: String, origin: Origin, amount: Amount, paid_at: Timestamp, now: Timestamp) -> Self {
        Self {
            id,
            origin,
            amount,
            order: None,
            standing: PaymentMatch::Unmatched,
            disposition: Disposition::Held,
            is_counted: false,
            markup: Markup::default(),
            taken_back: 0,
            paid_at,
            recorded_at: now,
        }
    }
}
