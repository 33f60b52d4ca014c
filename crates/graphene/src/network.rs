//! Blurt, and the two chains that share its ancestry.

use std::str::FromStr;

use crate::{ChainId, Symbol};

/// The chains whose amounts can be read. Of Hive's and Steem's operations, only those numbered up
/// to `transfer_to_vesting` can be serialized.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::IntoStaticStr,
)]
#[strum(serialize_all = "lowercase")]
pub enum Network {
    Blurt,
    Hive,
    Steem,
}

impl Network {
    pub const ALL: [Self; 3] = [Self::Blurt, Self::Hive, Self::Steem];

    /// In lower case.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The chain's own liquid token. Its settings and its nodes' constants start with this symbol.
    pub fn coin(self) -> Symbol {
        match self {
            Self::Blurt => Symbol::Blurt,
            Self::Hive => Symbol::Hive,
            Self::Steem => Symbol::Steem,
        }
    }

    /// The second liquid token, which Blurt did away with.
    pub fn dollar(self) -> Option<Symbol> {
        match self {
            Self::Blurt => None,
            Self::Hive => Some(Symbol::Hbd),
            Self::Steem => Some(Symbol::Sbd),
        }
    }

    pub fn mainnet_id(self) -> ChainId {
        let mut id = ChainId::default();
        match self {
            Self::Blurt => id = ChainId::MAINNET,
            Self::Hive => id.0[..4].copy_from_slice(&[0xbe, 0xea, 0xb0, 0xde]),
            Self::Steem => {}
        }
        id
    }

    /// What its public keys start with.
    pub fn key_prefix(self) -> &'static str {
        if self == Self::Blurt { "BLT" } else { "STM" }
    }
}

impl FromStr for Network {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let known = Self::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(text));
        known.ok_or("must be blurt, hive or steem")
    }
}
