//! An order, which holds everything that is needed to create the account after the browser is
//! closed.

use std::str::FromStr;
use std::time::Duration;

use gangway_graphene::{AccountName, Asset, PublicKey};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Rail, Reference};

/// How long a newcomer has to pay.
pub(crate) const PAYMENT_WINDOW: Duration = Duration::from_mins(30);

/// How long after that the cookie still shows what came of a payment.
pub(crate) const READ_GRACE: Duration = Duration::from_hours(1);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Order {
    pub reference: Reference,
    pub username: AccountName,
    pub keys: Keys,
    pub attribution: Attribution,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    pub readable_until: Timestamp,
    /// The rail last chosen, and then the one that decided the order.
    pub rail: Option<Rail>,
    pub is_renamed: bool,
    pub state: OrderState,
}

/// An order leaves `Open` once, and only on money that is final.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OrderState {
    Open,
    Review(Review),
    /// Holds the payment's worth in BLURT.
    Settled(Asset),
}

/// Why an operator has to review an order's payment.
#[gangway_core::word_enum]
#[derive(ToSchema)]
#[non_exhaustive]
pub enum Review {
    Underpaid,
    Overpaid,
    WrongAsset,
}

gangway_core::stored_as_text!(Review);

/// The public halves of the keys that the newcomer's browser made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Keys {
    pub(crate) owner: PublicKey,
    pub(crate) active: PublicKey,
    pub(crate) posting: PublicKey,
    pub(crate) memo: PublicKey,
}

impl Keys {
    /// `None` if no private key can exist for one of them. The chain would take such a key, and the
    /// account would be lost.
    pub fn new([owner, active, posting, memo]: [PublicKey; 4]) -> Option<Self> {
        let are_usable = [owner, active, posting, memo].iter().all(PublicKey::is_on_curve);
        are_usable.then_some(Self { owner, active, posting, memo })
    }
}

/// Who brought the newcomer. Its JSON is the referral's payload, which must hold both members.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attribution {
    pub referrer: AccountName,
    pub campaign: Option<Campaign>,
}

/// A referrer's label for a link, within what the referral indexer stores.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Campaign(String);

impl Campaign {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Campaign {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let fits = (1..=20).contains(&text.chars().count()) && !text.contains(char::is_control);
        fits.then(|| Self(text.to_owned())).ok_or("must be 1 to 20 characters, all printable")
    }
}

impl TryFrom<String> for Campaign {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}
