//! What a node says about the chain as a whole.

use gangway_graphene::json::Object;
use gangway_graphene::{Asset, ChainId, ChainTime, Dialect, Network, Symbol, ToJson};

use super::accounts::fill;
use super::params::Params;
use super::{Outcome, Session, ready, ready_object};
use crate::genesis::{MINER_ACCOUNT, TEMP_ACCOUNT, treasury};
use crate::rules::{
    MAX_AUTHORITY_ENTRIES, MAX_BLOCK_BYTES, MAX_CUSTOM_DATA_BYTES, MAX_EXPIRATION_SECONDS,
    MAX_MEMO_BYTES,
};
use crate::state::{DELEGATION_RETURN_SECONDS, NULL_ACCOUNT, shares_for, vests};

/// The version of the node software whose replies the devnet follows, and of its last hard fork.
fn versions(network: Network) -> (&'static str, &'static str) {
    match network {
        Network::Blurt => ("0.6.0", "0.6.0"),
        Network::Hive => ("1.27.4", "1.27.0"),
        Network::Steem => ("0.23.0", "0.23.0"),
    }
}

/// Only the constants that the devnet's own rules obey.
pub(super) fn config(session: &mut Session<'_>, params: Params<'_>) -> Outcome {
    params.take([])?;
    let network = params.network;
    let key = |name| format!("{}_{name}", network.coin().as_str());
    let (version, hardfork) = versions(network);
    ready_object(params.dialect, |config| {
        config
            .member("IS_TEST_NET", &false)
            .member(&key("ADDRESS_PREFIX"), &network.key_prefix())
            .member(&key("BLOCKCHAIN_PRECISION"), &1_000_u16)
            .member(&key("BLOCKCHAIN_PRECISION_DIGITS"), &3_u8)
            .member(&key("BLOCKCHAIN_HARDFORK_VERSION"), &hardfork)
            .member(&key("BLOCKCHAIN_VERSION"), &version)
            .member(&key("BLOCK_INTERVAL"), &session.chain.genesis.block_interval)
            .member(&key("CHAIN_ID"), &reported_chain_id(session))
            .member(&key("CUSTOM_OP_DATA_MAX_LENGTH"), &MAX_CUSTOM_DATA_BYTES)
            .member(&key("CUSTOM_OP_ID_MAX_LENGTH"), &32_u8)
            .member(&key("MAX_ACCOUNT_NAME_LENGTH"), &16_u8)
            .member(&key("MAX_AUTHORITY_MEMBERSHIP"), &MAX_AUTHORITY_ENTRIES)
            .member(&key("MAX_MEMO_SIZE"), &(MAX_MEMO_BYTES + 1))
            .member(&key("MAX_SIG_CHECK_DEPTH"), &2_u8)
            .member(&key("MAX_TIME_UNTIL_EXPIRATION"), &MAX_EXPIRATION_SECONDS)
            .member(&key("MIN_ACCOUNT_NAME_LENGTH"), &3_u8)
            .member(&key("MINER_ACCOUNT"), &MINER_ACCOUNT)
            .member(&key("NULL_ACCOUNT"), &NULL_ACCOUNT)
            .member(&key("TEMP_ACCOUNT"), &TEMP_ACCOUNT)
            .member(&key("TREASURY_ACCOUNT"), &treasury(network));
        of_config(config, network);
    })
}

pub(super) fn version(session: &mut Session<'_>, params: Params<'_>) -> Outcome {
    params.take([])?;
    let (network, is_hive) = (params.network, params.network == Network::Hive);
    let chain_id =
        (params.dialect == Dialect::Typed || is_hive).then(|| reported_chain_id(session));
    ready_object(params.dialect, |version| {
        version.member("blockchain_version", &versions(network).0);
        fill(version, &named(network, "$coin_revision fc_revision"), &"devnet");
        version.member("node_type", &is_hive.then_some("devnet"));
        version.member("chain_id", &chain_id);
    })
}

pub(super) fn hardfork_version(_: &mut Session<'_>, params: Params<'_>) -> Outcome {
    params.take([])?;
    ready(params.dialect, |out| versions(params.network).1.write_json(out))
}

pub(super) fn chain(session: &mut Session<'_>, params: Params<'_>) -> Outcome {
    params.take([])?;
    let view = session.view();
    let fees = view.fees();
    ready_object(params.dialect, |properties| {
        properties
            .member("account_creation_fee", &fees.account_creation_fee)
            .member("maximum_block_size", &MAX_BLOCK_BYTES)
            .member("account_subsidy_budget", &797_u32)
            .member("account_subsidy_decay", &347_321_u32);
        match params.network {
            Network::Blurt => properties
                .member("operation_flat_fee", &fees.operation_flat_fee)
                .member("bandwidth_kbytes_fee", &fees.bandwidth_kbytes_fee),
            other => properties.member(&named(other, "$dollar_interest_rate"), &0_u8),
        };
    })
}

pub(super) fn dynamic(session: &mut Session<'_>, params: Params<'_>) -> Outcome {
    params.take([])?;
    let view = session.view();
    let (id, time) = view.stamp();
    let witness = view.block(view.head).map(|block| block.signed.header.witness.clone());
    let (network, supply) = (params.network, view.chain.supply_at(view.head));
    // Clients divide these two totals to price a share, so neither may be zero. Wallets work out
    // the interest on stake from its part of the supply, so that part is a plausible one.
    let units = (supply.units / 2).clamp(1_000, 1_000_000_000_000);
    let (nominal_stake, none) = (Asset { units, ..supply }, Asset::zero(supply.symbol));
    ready_object(params.dialect, |globals| {
        globals
            .member("head_block_number", &view.head)
            .member("head_block_id", &id)
            .member("time", &time)
            .member("current_witness", &witness.unwrap_or_default())
            .member("current_supply", &supply)
            .member("maximum_block_size", &MAX_BLOCK_BYTES)
            .member("last_irreversible_block_num", &view.last_final())
            .member("current_aslot", &view.head)
            .member(&named(network, "total_vesting_fund_$coin"), &nominal_stake)
            .member("total_vesting_shares", &vests(shares_for(nominal_stake)))
            .member("total_reward_shares2", &"0")
            .member("pending_rewarded_vesting_shares", &vests(0))
            .member("recent_slots_filled", &u128::MAX.to_string().as_str())
            .member("participation_count", &128_u8)
            .member("delegation_return_period", &DELEGATION_RETURN_SECONDS)
            .member("vote_power_reserve_rate", &10_u8);
        let rewards = "total_reward_fund_$coin pending_rewarded_vesting_$coin";
        let settings = "reverse_auction_seconds \
            available_account_subsidies content_reward_percent vesting_reward_percent";
        fill(globals, &named(network, rewards), &none);
        fill(globals, settings, &0_u8);
        fill(globals, "next_maintenance_time last_budget_time", &time);
        if params.dialect == Dialect::Typed {
            globals.member("id", &0_u8);
        }
        of_globals(globals, network, supply, time);
    })
}

fn reported_chain_id(session: &Session<'_>) -> ChainId {
    session.faults.chain_id.unwrap_or(session.chain.genesis.chain_id)
}

const COIN_NAI: &[u8] = br#"{"nai":"@@000000021","decimals":3}"#;
const DOLLAR_NAI: &[u8] = br#"{"nai":"@@000000013","decimals":3}"#;
const VESTS_NAI: &[u8] = br#"{"nai":"@@000000037","decimals":6}"#;

/// Puts a chain's tokens into member names, in place of `$coin` and `$dollar`.
pub(super) fn named(network: Network, names: &str) -> String {
    let dollar = network.dollar().map_or("", Symbol::as_str).to_lowercase();
    names.replace("$coin", network.name()).replace("$dollar", &dollar)
}

/// The members of the config in which the three chains differ.
fn of_config(config: &mut Object<'_>, network: Network) {
    let dollar = network.dollar().map(|dollar| (dollar, DOLLAR_NAI));
    for (symbol, nai) in
        [(network.coin(), COIN_NAI), (Symbol::Vests, VESTS_NAI)].into_iter().chain(dollar)
    {
        config.member_with(&format!("{}_SYMBOL", symbol.as_str()), |out| out.raw(nai));
    }
    // Hive's and Steem's configs each have a key with the other's prefix. That misleads a client
    // that identifies the chain by prefixes.
    match network {
        Network::Blurt => config,
        Network::Hive => config.member("STEEM_CHAIN_ID", &ChainId::default()),
        Network::Steem => config.member("HIVE_TREASURY_ACCOUNT", &"community321"),
    };
}

/// The global properties in which the three chains differ. None is modelled.
fn of_globals(globals: &mut Object<'_>, network: Network, supply: Asset, time: ChainTime) {
    let none = Asset::zero(network.coin());
    if network == Network::Blurt {
        globals.member("sps_interval_ledger", &none).member("sps_fund_percent", &0_u8);
        if globals.dialect() == Dialect::Typed {
            fill(globals, "regent_init_vesting_shares regent_vesting_shares", &vests(0));
        }
        return;
    }
    let (dollars, numbers) = if network == Network::Hive {
        globals.member("next_daily_maintenance_time", &time);
        let numbers = "proposal_fund_percent current_remove_threshold early_voting_seconds \
            mid_voting_seconds max_consecutive_recurrent_transfer_failures \
            max_recurrent_transfer_end_date min_recurrent_transfers_recurrence \
            max_open_recurrent_transfers";
        ("dhf_interval_ledger", numbers)
    } else {
        globals.member("confidential_supply", &none);
        let numbers = "sps_fund_percent required_actions_partition_percent";
        ("sps_interval_ledger confidential_sbd_supply", numbers)
    };
    let dollars = format!("{dollars} init_$dollar_supply current_$dollar_supply");
    let numbers = format!(
        "{numbers} total_pow num_pow_witnesses downvote_pool_percent $dollar_interest_rate \
         $dollar_print_rate $dollar_stop_percent $dollar_start_percent"
    );
    globals.member("virtual_supply", &supply);
    fill(globals, &named(network, &dollars), &network.dollar().map(Asset::zero));
    fill(globals, &named(network, &numbers), &0_u8);
}
