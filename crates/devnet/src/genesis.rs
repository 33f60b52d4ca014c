//! What a chain starts with, and the keys that everyone knows.

use std::collections::BTreeSet;

use gangway_graphene::{
    AccountAuthorities, Asset, Authority, BlockId, ChainId, ChainTime, Digest, FeeSchedule,
    Network, PrivateKey, Role,
};

use crate::state::NULL_ACCOUNT;
use crate::{Profile, Rewards};

/// The master password of every account that the devnet makes.
pub const PASSWORD: &str = "devnet";

pub(crate) const MINER_ACCOUNT: &str = "miners";
/// Anyone may spend from it, with no signature.
pub(crate) const TEMP_ACCOUNT: &str = "temp";

/// The accounts that a real chain makes for itself, in the order of their ids. None has a key.
pub(crate) fn built_in_names(network: Network) -> impl Iterator<Item = &'static str> {
    let regent = (network == Network::Blurt).then_some("blurt.regent");
    [MINER_ACCOUNT, NULL_ACCOUNT, treasury(network), TEMP_ACCOUNT].into_iter().chain(regent)
}

pub(crate) fn treasury(network: Network) -> &'static str {
    match network {
        Network::Blurt => "blurt.dao",
        Network::Hive => "hive.fund",
        Network::Steem => "steem.dao",
    }
}

/// The devnet's own chain id, so that nothing signed for it is valid on mainnet.
pub fn chain_id() -> ChainId {
    ChainId(Digest::of("gangway devnet").0)
}

/// The key that a wallet derives for `name` from [`PASSWORD`].
pub fn key(name: &str, role: Role) -> PrivateKey {
    PrivateKey::from_login(name, role, PASSWORD)
}

/// A chain's rules and first state. The default has mainnet's fees, pace and finality.
#[derive(Clone, Debug)]
pub struct Genesis {
    pub network: Network,
    pub chain_id: ChainId,
    pub accounts: Vec<GenesisAccount>,
    pub fees: FeeSchedule,
    /// How many blocks the last final one trails the head by.
    pub finality_lag: u32,
    /// What `get_config` reports, in seconds. Block times are up to whoever produces them.
    pub block_interval: u32,
    /// Signs every block.
    pub witness_key: PrivateKey,
    /// If not, a block's signature is zeros, which is much quicker to make. A follower cannot tell,
    /// since it trusts a quorum and no witness.
    pub signs_blocks: bool,
    /// The block that the first one follows, and its time. Set it to continue a recorded chain.
    pub parent: (BlockId, ChainTime),
    /// TaPoS references that pass although their blocks are absent, as a recording's may be.
    pub foreign_anchors: BTreeSet<(u16, u32)>,
}

impl Default for Genesis {
    fn default() -> Self {
        let rich = |name| GenesisAccount::new(name, PASSWORD, Asset::blurt(1_000_000_000));
        Self {
            network: Network::Blurt,
            chain_id: chain_id(),
            accounts: ["alice", "bob", "join"].map(rich).into(),
            fees: FeeSchedule {
                account_creation_fee: Asset::blurt(100_000),
                operation_flat_fee: Asset::blurt(50),
                bandwidth_kbytes_fee: Asset::blurt(200),
            },
            finality_lag: 17,
            block_interval: 3,
            witness_key: key("witness", Role::Active),
            signs_blocks: true,
            parent: Default::default(),
            foreign_anchors: BTreeSet::new(),
        }
    }
}

impl Genesis {
    /// The default for a chain. On Hive and Steem, each account has a million of both tokens, and
    /// transactions are free.
    pub fn of(network: Network) -> Self {
        let blurt = Self::default();
        let Some(dollar) = network.dollar() else { return blurt };
        let coins = |units| Asset { units, symbol: network.coin() };
        let rich = |GenesisAccount { profile, balance: Asset { units, .. }, .. }| GenesisAccount {
            profile,
            balance: coins(units),
            dollars: Some(Asset { units, symbol: dollar }),
            rewards: Rewards::default(),
        };
        Self {
            network,
            chain_id: ChainId(Digest::of(format!("gangway {network} devnet")).0),
            accounts: blurt.accounts.into_iter().map(rich).collect(),
            fees: FeeSchedule {
                account_creation_fee: coins(3_000),
                operation_flat_fee: coins(0),
                bandwidth_kbytes_fee: coins(0),
            },
            finality_lag: if network == Network::Hive { 1 } else { blurt.finality_lag },
            witness_key: key(&format!("{network}-witness"), Role::Active),
            ..blurt
        }
    }
}

/// An account that exists before the first block.
#[derive(Clone, Debug)]
pub struct GenesisAccount {
    pub profile: Profile,
    pub balance: Asset,
    /// HBD or SBD, if it starts with any.
    pub dollars: Option<Asset>,
    /// What it can claim. The devnet pays no other reward.
    pub rewards: Rewards,
}

impl GenesisAccount {
    /// An account whose four keys derive from `password`.
    pub fn new(name: &str, password: &str, balance: Asset) -> Self {
        let public = |role| PrivateKey::from_login(name, role, password).public_key();
        let authorities = AccountAuthorities {
            owner: Authority::of_key(public(Role::Owner)),
            active: Authority::of_key(public(Role::Active)),
            posting: Authority::of_key(public(Role::Posting)),
        };
        let memo_key = public(Role::Memo);
        let profile = Profile { name: name.into(), authorities, memo_key, ..Profile::default() };
        Self { profile, balance, dollars: None, rewards: Rewards::default() }
    }

    pub(crate) fn built_in(name: &str, network: Network) -> Self {
        let keyless = |weight_threshold| Authority { weight_threshold, ..Authority::default() };
        let spending = keyless(u32::from(name != TEMP_ACCOUNT));
        let authorities =
            AccountAuthorities { owner: spending.clone(), active: spending, posting: keyless(1) };
        let recovery_account = if name == treasury(network) { name } else { "" }.into();
        let profile =
            Profile { name: name.into(), authorities, recovery_account, ..Profile::default() };
        let balance = Asset::zero(network.coin());
        Self { profile, balance, dollars: None, rewards: Rewards::default() }
    }
}
