//! The ways to pay.

use std::fmt;
use std::str::FromStr;

use gangway_graphene::Network;
use gangway_pay::Provider;
use utoipa::ToSchema;
use utoipa::openapi::{Object, RefOr, Schema, Type};

/// A way to pay. Its name is the same in the settings, the API, the database and the ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rail {
    /// A transfer to our account on that chain.
    Chain(Network),
    /// A checkout on that provider's page.
    Provider(Provider),
}

impl Rail {
    pub const BLURT: Self = Self::Chain(Network::Blurt);
    pub const HIVE: Self = Self::Chain(Network::Hive);
    pub const STEEM: Self = Self::Chain(Network::Steem);
    pub const CARD: Self = Self::Provider(Provider::Stripe);
    pub const PAYPAL: Self = Self::Provider(Provider::PayPal);
    pub const LIGHTNING: Self = Self::Provider(Provider::BtcPay);

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        Network::ALL.map(Self::Chain).into_iter().chain(Provider::ALL.map(Self::Provider))
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Chain(network) => network.coin().as_str(),
            Self::CARD => "CARD",
            Self::PAYPAL => "PAYPAL",
            Self::LIGHTNING => "LIGHTNING",
        }
    }

    pub fn network(self) -> Option<Network> {
        match self {
            Self::Chain(network) => Some(network),
            Self::Provider(_) => None,
        }
    }

    pub fn provider(self) -> Option<Provider> {
        match self {
            Self::Chain(_) => None,
            Self::Provider(provider) => Some(provider),
        }
    }

    /// Whether a payer can take the money back after the account is made.
    pub(crate) fn is_reversible(self) -> bool {
        match self {
            Self::CARD | Self::PAYPAL => true,
            Self::Chain(_) | Self::LIGHTNING => false,
        }
    }
}

impl fmt::Display for Rail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Rail {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::all().find(|rail| rail.as_str() == name).ok_or_else(|| {
            format!("must be one of: {}", Vec::from_iter(Self::all().map(Self::as_str)).join(", "))
        })
    }
}

gangway_core::serde_as_text!(Rail);
gangway_core::stored_as_text!(Rail);

impl ToSchema for Rail {}

impl utoipa::PartialSchema for Rail {
    fn schema() -> RefOr<Schema> {
        Object::builder()
            .schema_type(Type::String)
            .enum_values(Some(Self::all().map(Self::as_str)))
            .into()
    }
}
