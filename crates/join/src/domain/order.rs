//! An order, which holds all that is needed to create the account after the browser is closed. Also
//! its public reference, and the secret token that proves that a browser owns it.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use gangway_core::Random;
use gangway_graphene::{AccountName, Asset, Digest, PublicKey, Text};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};
use utoipa::ToSchema;

use super::{Intent, Rail, Sponsor};

/// How long a newcomer has to pay.
pub(crate) const PAYMENT_WINDOW: Duration = Duration::from_mins(30);

/// How long after that the cookie still shows what came of a payment.
pub(crate) const READ_GRACE: Duration = Duration::from_hours(30 * 24);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Order {
    pub reference: Reference,
    pub intent: Intent,
    /// For a gift, the referrer's name.
    pub username: AccountName,
    pub keys: Keys,
    pub attribution: Attribution,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    pub readable_until: Timestamp,
    /// The rail last chosen, and then the one that decided the order.
    pub rail: Option<Rail>,
    pub is_renamed: bool,
    /// Whether its buyer has left it, which closes its checkouts.
    pub is_abandoned: bool,
    pub state: OrderState,
    pub withdrawal: Option<Withdrawal>,
}

impl Order {
    /// An open order, whose time to pay begins `now`.
    pub(crate) fn new(
        reference: Reference,
        intent: Intent,
        (username, keys): (&AccountName, Keys),
        attribution: Attribution,
        now: Timestamp,
    ) -> Self {
        Self {
            reference,
            intent,
            username: username.clone(),
            keys,
            attribution,
            created_at: now,
            expires_at: now + PAYMENT_WINDOW,
            readable_until: now + PAYMENT_WINDOW + READ_GRACE,
            rail: None,
            is_renamed: false,
            is_abandoned: false,
            state: OrderState::Open,
            withdrawal: None,
        }
    }

    pub(crate) fn is_gift(&self) -> bool {
        self.intent == Intent::Gift
    }

    pub(crate) fn is_settled(&self) -> bool {
        matches!(self.state, OrderState::Settled(_))
    }

    pub(crate) fn sponsor(&self) -> Option<Sponsor> {
        if let Intent::Sponsored(budget) = self.intent { Some(budget.sponsor) } else { None }
    }

    /// The order whose payments buy its account: the gift that it redeems, or else itself.
    pub(crate) fn payer(&self) -> Reference {
        if let Some(Sponsor::Gift(gift)) = self.sponsor() { gift } else { self.reference }
    }

    /// What an operator knows it by.
    pub(crate) fn title(&self) -> String {
        format!("{}@{}", if self.is_gift() { "Gift from " } else { "" }, self.username)
    }
}

/// Why an unpaid order stopped asking for money. A payment that was on its way still counts.
#[gangway_core::word_enum]
#[derive(ToSchema)]
#[non_exhaustive]
pub enum Withdrawal {
    /// Another order needed the funds, the part of the daily cap or the place that it had reserved.
    Displaced,
    /// The name has been registered.
    NameTaken,
    /// Another order with the same name and keys has taken its place.
    Replaced,
}

gangway_core::stored_as_text!(Withdrawal);

/// An order leaves `Open` once, and only on money that is final or on a sponsor's budget.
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
    /// The keys of a gift, which has none. The chain writes "no key" in the same way, and nothing
    /// can be signed with it.
    pub(crate) const NONE: Self = {
        let none = PublicKey([0; 33]);
        Self { owner: none, active: none, posting: none, memo: none }
    };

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

/// An order's name for support and for the ledger, and the memo that pays it: 24 hex digits.
/// It becomes public with the payment, so it authorizes nothing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reference([u8; 12]);

impl Reference {
    pub(crate) fn generate(random: &Random) -> Self {
        Self(random.bytes())
    }

    /// People copy memos by hand, so case and surrounding white space do not count. Nor do
    /// invisible format characters, which apps add anywhere to set a text's direction or to wrap
    /// it.
    pub(crate) fn from_memo(memo: &Text) -> Option<Self> {
        let is_visible = |c: &char| c.general_category() != GeneralCategory::Format;
        memo.as_str()?.chars().filter(is_visible).collect::<String>().trim().parse().ok()
    }
}

impl FromStr for Reference {
    type Err = const_hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const_hex::FromHex::from_hex(text).map(Self)
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&const_hex::encode(self.0))
    }
}

impl fmt::Debug for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

gangway_core::serde_as_text!(Reference);
gangway_core::stored_as_text!(Reference);

/// The secret in a browser's `join-order` cookie. Only its hash is stored, so looking one up leaks
/// nothing through timing.
#[derive(Clone, PartialEq, Eq)]
pub struct Token([u8; 32]);

impl Token {
    pub(crate) fn generate(random: &Random) -> Self {
        Self(random.bytes())
    }

    pub(crate) fn from_cookie(value: &str) -> Option<Self> {
        const_hex::FromHex::from_hex(value).ok().map(Self)
    }

    pub(crate) fn to_cookie(&self) -> String {
        const_hex::encode(self.0)
    }

    pub(crate) fn hash(&self) -> [u8; 32] {
        Digest::of(self.0).0
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[redacted]")
    }
}
