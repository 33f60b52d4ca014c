//! What a seed decides before its run starts.
//!
//! Each run leaves some faults out and makes others frequent. Were all of them always on, they
//! would hide each other: a service that is always crashing never gets far enough to meet a late
//! broadcast.

use std::collections::BTreeMap;
use std::fmt;

use gangway_core::config::Env;
use gangway_devnet::key;
use gangway_graphene::{Asset, Role};
use gangway_join::Rail;

use crate::faults::Fault;
use crate::rng::{Part, Rng};

pub(crate) const PROVISIONER: &str = "join";
/// The operator's other account.
pub(crate) const TILL: &str = "till";
pub(crate) const MAX_OVERPAYMENT: Asset = Asset::blurt(50_000);
const SCARCE_FUNDS: Asset = Asset::blurt(6_000_000);
const AMPLE: Asset = Asset::blurt(1_000_000_000);
const HOSTED: &[Rail] = &[Rail::CARD, Rail::PAYPAL, Rail::LIGHTNING];

pub(crate) struct Scenario {
    pub seed: u32,
    pub newcomers: u32,
    /// For how long people arrive and faults happen.
    pub fault_seconds: u32,
    /// Blurt, and perhaps a second chain.
    pub chains: Vec<Rail>,
    /// The rails that are paid at a provider: all of them, or none.
    pub hosted: &'static [Rail],
    /// The most that cards and PayPal may buy.
    pub daily_cap: Asset,
    /// Witnesses miss slots, so a block takes up to this many.
    pub slots_per_block: u32,
    /// The account that is paid on Blurt.
    pub collector: &'static str,
    pub funds: Asset,
    pub expiration_seconds: u32,
    pub check_seconds: u32,
    starting_balance: u32,
    max_attempts: u32,
    blocks_per_poll: u32,
    odds: BTreeMap<Fault, u32>,
}

impl Scenario {
    pub(crate) fn of(seed: u32) -> Self {
        let rng = Rng::new(seed, Part::Scenario);
        let severity = |fault: Fault| {
            let odds = fault.usual_odds() * rng.pick(&[1, 2, 2, 4]) / 2;
            (!rng.one_in(3)).then_some((fault, odds))
        };
        // The faults of Join and its chains come first, so that no other changes a pinned seed.
        let (core, others): (Vec<_>, Vec<_>) =
            Fault::ALL.iter().partition(|&&it| it <= Fault::OfflineFork);
        let odds: BTreeMap<_, _> = core.into_iter().filter_map(severity).collect();
        // With few people, the scan goes idle between them. With a crowd, it never does.
        let (newcomers, minutes) = rng.pick(&[(6, 120), (40, 45), (40, 45), (150, 40), (400, 40)]);
        let slots_per_block = rng.pick(&[1, 4, 6, 8]).max(minutes / 20);
        let second = rng.pick(&[None, None, Some(Rail::HIVE), Some(Rail::STEEM)]);
        // An account with no starting balance leaves no memo by which a restore could know it.
        let is_bare = rng.one_in(8) && !odds.contains_key(&Fault::Restore);
        let mut scenario = Self {
            seed,
            newcomers,
            fault_seconds: minutes * 60,
            chains: [Rail::BLURT].into_iter().chain(second).collect(),
            hosted: if matches!(seed % 7, 4 | 5) { HOSTED } else { &[] },
            slots_per_block,
            collector: rng.pick(&[PROVISIONER, PROVISIONER, TILL]),
            funds: if rng.one_in(6) { SCARCE_FUNDS } else { AMPLE },
            expiration_seconds: rng.pick(&[60, 180]),
            check_seconds: rng.pick(&[60, 900]),
            starting_balance: if is_bare { 0 } else { 200 },
            max_attempts: rng.pick(&[1, 2, 5]),
            blocks_per_poll: rng.pick(&[3, 20, 20, 200]),
            daily_cap: rng.pick(&[Asset::blurt(3_000_000), Asset::blurt(20_000_000), AMPLE]),
            odds,
        };
        let has_providers = scenario.has_providers();
        let possible = others.into_iter().filter(|it| has_providers || !it.is_of_providers());
        scenario.odds.extend(possible.filter_map(severity));
        scenario
    }

    /// The fault happens once in this many chances. `None` if this run leaves it out.
    pub(crate) fn odds_of(&self, fault: Fault) -> Option<u32> {
        self.odds.get(&fault).copied()
    }

    /// Whether anything is sponsored, which is so in every fifth run.
    pub(crate) fn has_guests(&self) -> bool {
        self.seed % 5 == 4
    }

    /// Whether half of all orders are spam, and places for open orders are few.
    pub(crate) fn has_spammers(&self) -> bool {
        self.seed % 8 == 6
    }

    /// Whether traders use the chain too, and instances of Market follow it.
    pub(crate) fn has_market(&self) -> bool {
        self.seed % 8 == 1
    }

    pub(crate) fn has_providers(&self) -> bool {
        !self.hosted.is_empty()
    }

    pub(crate) fn rails(&self) -> Vec<Rail> {
        [&self.chains, self.hosted].concat()
    }

    /// Whether anything is so scarce that an unpaid order may have to give way.
    pub(crate) fn can_displace(&self) -> bool {
        self.funds == SCARCE_FUNDS
            || self.has_spammers()
            || self.has_providers() && self.daily_cap != AMPLE
    }

    fn rail_names(&self, separator: &str) -> String {
        Vec::from_iter(self.rails().into_iter().map(Rail::as_str)).join(separator)
    }

    pub(crate) fn collector_on(&self, rail: Rail) -> &'static str {
        if rail == Rail::BLURT { self.collector } else { PROVISIONER }
    }

    /// Adds Join's settings to those that name the nodes and the providers.
    pub(crate) fn configure(&self, nodes: Env) -> Env {
        let collectors = self.chains.iter().fold(nodes, |env, &rail| {
            env.with(format!("{rail}_PAYMENT_ACCOUNT"), self.collector_on(rail))
        });
        let posting_key = key(PROVISIONER, Role::Posting).to_wif();
        collectors
            .with("ACTIVATED_PAYMENT_RAILS", self.rail_names(","))
            .with("BLURT_PROVISIONING_ACCOUNT", PROVISIONER)
            .with("ACCOUNT_CREATE_KEY", key(PROVISIONER, Role::Active).to_wif())
            .with("BLURT_PROVISIONING_ACCOUNT_POSTING_KEY", posting_key)
            .with("BLURT_MAX_OVERPAYMENT", MAX_OVERPAYMENT)
            .with("BLURT_STARTING_BALANCE", self.starting_balance)
            .with("PROVISIONING_TX_EXPIRATION_SECS", self.expiration_seconds)
            .with("PROVISIONING_MAX_ATTEMPTS", self.max_attempts)
            .with("HEAD_MAX_BLOCKS_PER_POLL", self.blocks_per_poll)
            .with("RPC_NODES_CHECK_INTERVAL_MS", self.check_seconds * 1_000)
            .with("REVERSIBLE_RAILS_DAILY_CAP", self.daily_cap)
            .with("MAX_OPEN_ORDERS", if self.has_spammers() { self.newcomers / 3 } else { 10_000 })
            .with("PUBLIC_ORIGIN", "https://join.invalid")
            .with("PRICE_BLURT", "0.002")
            .with("PRICE_HIVE", "0.2")
            .with("PRICE_STEEM", "0.15")
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} people pay in {} to @{}. Join has {}, and makes {} attempts of {} s each.",
            self.newcomers,
            self.rail_names(", "),
            self.collector,
            self.funds,
            self.max_attempts,
            self.expiration_seconds,
        )
    }
}
