//! An invitation, which an operator makes or a buyer pays for, and the secret code that redeems it.

use std::fmt;
use std::str::FromStr;

use gangway_core::Random;
use gangway_graphene::{AccountName, Asset, Digest};
use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Attribution, Budget, Reference, Sponsor, Token};

/// The page that an invitation's link opens.
pub(crate) const INVITATION_PAGE: &str = "/invite";

/// Crockford's base 32, which has no two symbols that look alike.
const SYMBOLS: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const CODE_LENGTH: usize = 20;

/// A secret of 100 bits, such as `7K2MQ-9XW4D-HT6PA-R3NVB`. Only its hash is stored.
#[derive(Clone, PartialEq, Eq)]
pub struct InvitationCode([u8; CODE_LENGTH]);

impl InvitationCode {
    pub(crate) fn generate(random: &Random) -> Self {
        Self::from_noise(&random.bytes())
    }

    /// The code of a gift follows from its buyer's token, so their page can show it at any time.
    pub(crate) fn of_gift(buyer: &Token, number: u32) -> Self {
        let seed = format!("gangway-join-gift\n{}\n{number}", buyer.to_cookie());
        Self::from_noise(&Digest::of(seed).0)
    }

    fn from_noise(bytes: &[u8; 32]) -> Self {
        Self(std::array::from_fn(|place| SYMBOLS[usize::from(bytes[place]) % SYMBOLS.len()]))
    }

    pub(crate) fn hash(&self) -> [u8; 32] {
        Digest::of(self.0).0
    }

    /// The code comes after a `#`, which browsers do not send. So it reaches no server's log.
    pub(crate) fn link(&self, origin: &str) -> String {
        format!("{origin}{INVITATION_PAGE}#{self}")
    }
}

impl FromStr for InvitationCode {
    type Err = &'static str;

    /// Takes a code or a whole link, as people type or paste them.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let typed = text.rsplit('#').next().unwrap_or_default().bytes();
        let symbols =
            typed.filter(u8::is_ascii_alphanumeric).map(|it| match it.to_ascii_uppercase() {
                b'O' => b'0',
                b'I' | b'L' => b'1',
                other => other,
            });
        Vec::from_iter(symbols).try_into().map(Self).map_err(|_| "a code has 20 letters and digits")
    }
}

impl fmt::Display for InvitationCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.chunks(5).map(String::from_utf8_lossy)).join("-"))
    }
}

impl fmt::Debug for InvitationCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[redacted]")
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Invitation {
    pub id: Reference,
    pub grant: Grant,
    pub uses: u32,
    /// How many accounts it has paid for, or is paying for.
    pub used: u32,
    pub attribution: Attribution,
    /// For operators. It may be empty.
    pub note: String,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub is_revoked: bool,
}

/// What an invitation pays for each account.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Grant {
    /// The operator pays the creation fee of the day, and this starting balance.
    StartingBalance(Asset),
    /// A buyer has paid this much, for both.
    Gift(Asset),
}

/// Why a code opens no account.
#[gangway_core::word_enum]
#[non_exhaustive]
pub enum InvitationFault {
    /// No invitation has that code, or a new link has replaced it.
    Unknown,
    Revoked,
    UsedUp,
    Expired,
}

impl Invitation {
    pub(crate) fn is_gift(&self) -> bool {
        matches!(self.grant, Grant::Gift(_))
    }

    pub(crate) fn amount(&self) -> Asset {
        let (Grant::StartingBalance(amount) | Grant::Gift(amount)) = self.grant;
        amount
    }

    pub(crate) fn budget(&self) -> Budget {
        let sponsor = if self.is_gift() { Sponsor::Gift } else { Sponsor::Invitation };
        Budget { sponsor: sponsor(self.id), ceiling: self.uses }
    }

    pub(crate) fn fault(&self, now: Timestamp) -> Option<InvitationFault> {
        if self.used >= self.uses {
            Some(InvitationFault::UsedUp)
        } else if self.is_revoked {
            Some(InvitationFault::Revoked)
        } else {
            self.expires_at.filter(|&at| at <= now).map(|_| InvitationFault::Expired)
        }
    }

    /// What an account gets while creating one costs `fee`. `None` if a gift no longer covers that.
    pub(crate) fn starting_balance(&self, fee: Asset) -> Option<Asset> {
        match self.grant {
            Grant::StartingBalance(balance) => Some(balance),
            Grant::Gift(worth) => worth.checked_sub(fee).filter(|rest| rest.units >= 0),
        }
    }
}

/// What a valid code offers its holder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct InvitationView {
    pub is_gift: bool,
    /// Who is recorded as the referrer, unless that is the service itself.
    #[schema(value_type = Option<String>)]
    pub from: Option<AccountName>,
    /// Left out for a gift while the creation fee is not known.
    #[schema(value_type = Option<String>, example = "200.000 BLURT")]
    pub starting_balance: Option<Asset>,
}

/// What has become of a gift that is paid for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GiftView {
    pub status: GiftStatus,
    #[schema(value_type = Option<String>)]
    pub redeemed_by: Option<AccountName>,
}

#[gangway_core::word_enum]
#[derive(ToSchema)]
#[non_exhaustive]
pub enum GiftStatus {
    /// Its link works, and its payment is held.
    Unused,
    Redeemed,
    /// Its payment was refunded or disputed, or an operator revoked it.
    Revoked,
}

impl GiftView {
    pub(crate) fn of(redeemed_by: Option<AccountName>, is_held: bool) -> Self {
        let status = match redeemed_by {
            Some(_) => GiftStatus::Redeemed,
            None if is_held => GiftStatus::Unused,
            None => GiftStatus::Revoked,
        };
        Self { status, redeemed_by }
    }
}
