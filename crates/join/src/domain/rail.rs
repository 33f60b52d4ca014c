//! The ways to pay.

use gangway_graphene::Network;
use gangway_pay::Provider;

use super::words::words;

words! {
    /// A way to pay: a transfer on one of three chains, or a provider's hosted checkout.
    pub enum Rail {
        Blurt = "BLURT",
        Hive = "HIVE",
        Steem = "STEEM",
        Card = "CARD",
        PayPal = "PAYPAL",
        Lightning = "LIGHTNING",
    }
}

impl Rail {
    pub(crate) const ALL: [Self; 6] =
        [Self::Blurt, Self::Hive, Self::Steem, Self::Card, Self::PayPal, Self::Lightning];

    pub fn network(self) -> Option<Network> {
        match self {
            Self::Blurt => Some(Network::Blurt),
            Self::Hive => Some(Network::Hive),
            Self::Steem => Some(Network::Steem),
            Self::Card | Self::PayPal | Self::Lightning => None,
        }
    }

    pub fn provider(self) -> Option<Provider> {
        match self {
            Self::Card => Some(Provider::Stripe),
            Self::PayPal => Some(Provider::PayPal),
            Self::Lightning => Some(Provider::BtcPay),
            Self::Blurt | Self::Hive | Self::Steem => None,
        }
    }

    pub(crate) fn of_provider(provider: Provider) -> Option<Self> {
        Self::ALL.into_iter().find(|rail| rail.provider() == Some(provider))
    }

    /// Whether a payer can take the money back after the account is made.
    pub(crate) fn is_reversible(self) -> bool {
        matches!(self, Self::Card | Self::PayPal)
    }
}

impl std::fmt::Display for Rail {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.as_str())
    }
}
