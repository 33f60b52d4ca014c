//! Pure types and decisions. Nothing here reads a clock, a database or a node.

pub(crate) mod amount;
pub(crate) mod books;
pub(crate) mod delegation;
pub(crate) mod details;
pub(crate) mod funds;
pub(crate) mod invitation;
pub(crate) mod markup;
mod memo;
pub(crate) mod movement;
pub(crate) mod names;
pub(crate) mod obligation;
pub(crate) mod operations;
pub(crate) mod order;
pub(crate) mod outbox;
pub(crate) mod payment;
#[cfg(test)]
mod properties;
pub(crate) mod provisioning;
pub(crate) mod quota;
pub(crate) mod quote;
pub(crate) mod rail;
pub(crate) mod refund;
pub(crate) mod request;
pub(crate) mod reward;
pub(crate) mod settlement;
pub(crate) mod sponsor;
pub(crate) mod statement;
pub(crate) mod transfer;
pub(crate) mod view;

pub(crate) use self::amount::{Amount, Unit};
pub(crate) use self::books::{
    Adjustment, Balance, Books, BooksStatus, Difference, Flows, Period, Takings, UnusedGifts,
};
pub(crate) use self::details::{
    Hold, OrderDetails, OrderSummary, Receipts, Stage, Status, TransferLocation,
};
pub(crate) use self::funds::{Claims, Funds, Provisions, TOP_UP_MEMO};
pub(crate) use self::invitation::{
    GiftStatus, GiftView, Grant, Invitation, InvitationCode, InvitationFault, InvitationView,
};
pub(crate) use self::markup::{Fee, Markup, MarkupRates, PriceLines, WHOLE};
pub(crate) use self::memo::shown_memo;
pub(crate) use self::movement::Movement;
pub(crate) use self::names::{NamePattern, imitates};
pub(crate) use self::obligation::{Method, Obligation};
pub(crate) use self::operations::REFERRAL_ID;
pub(crate) use self::order::{
    Attribution, Campaign, Keys, Order, OrderState, PAYMENT_WINDOW, READ_GRACE, Review,
};
pub(crate) use self::order::{Reference, Token, Withdrawal};
pub(crate) use self::outbox::{
    Attempt, ChainTx, ChainTxEvent, ChainTxKey, Inclusion, Outcome, Purpose, ScanPosition,
};
pub(crate) use self::payment::{Disposition, Origin, Payment};
pub(crate) use self::provisioning::{Conditions, Decision, Evidence, NameIs, Provisioning};
pub(crate) use self::quota::{
    Client, ClientQuota, Displaceable, Holder, PaidSoFar, QUOTA_PERIOD, Resource, Share, Unpaid,
};
pub(crate) use self::quote::{Quote, Unquotable};
pub(crate) use self::rail::Rail;
pub(crate) use self::refund::{PendingRefund, Refund, RefundOffer, RefundState};
pub(crate) use self::request::RequestView;
pub(crate) use self::reward::{
    PendingReward, Reward, RewardFacts, RewardKey, RewardKind, RewardState,
};
pub(crate) use self::settlement::{OrderBefore, PaymentMatch};
pub(crate) use self::sponsor::{Budget, Intent, OrderKind, Sponsor, day_of};
pub(crate) use self::statement::{DustTotal, KnownHistory, Purchase, Statement, StatementLine};
pub(crate) use self::transfer::{OtherTransfer, TransferKind};
pub(crate) use self::view::{OrderFacts, OtherOrder, ScanView, View};
