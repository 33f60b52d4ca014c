//! What a node says about the chain as a whole.

use gangway_graphene::{Asset, ChainId, Dialect, ToJson};

use super::accounts::{fill, vests};
use super::params::Params;
use super::{Outcome, Session, ready};
use crate::rules::{
    MAX_AUTHORITY_ENTRIES, MAX_BLOCK_BYTES, MAX_CUSTOM_DATA_BYTES, MAX_EXPIRATION_SECONDS,
    MAX_MEMO_BYTES,
};
use crate::state::NULL_ACCOUNT;

/// The node software whose behaviour the devnet follows.
const VERSION: &str = "0.6.0";

/// Only the constants that the devnet's own rules obey.
pub(super) fn config(session: &mut Session<'_>, params: Params<'_>) -> Outcome {
    ready(params.dialect, |out| {
        out.object(|config| {
            config
                .member("IS_TEST_NET", &false)
                .member("BLURT_ADDRESS_PREFIX", &"BLT")
                .member("BLURT_BLOCKCHAIN_PRECISION", &1_000_u16)
                .member("BLURT_BLOCKCHAIN_PRECISION_DIGITS", &3_u8)
                .member("BLURT_BLOCKCHAIN_HARDFORK_VERSION", &VERSION)
                .member("BLURT_BLOCKCHAIN_VERSION", &VERSION)
                .member("BLURT_BLOCK_INTERVAL", &session.chain.genesis.block_interval)
                .member("BLURT_CHAIN_ID", &reported_chain_id(session))
                .member("BLURT_CUSTOM_OP_DATA_MAX_LENGTH", &MAX_CUSTOM_DATA_BYTES)
                .member("BLURT_CUSTOM_OP_ID_MAX_LENGTH", &32_u8)
                .member("BLURT_MAX_ACCOUNT_NAME_LENGTH", &16_u8)
                .member("BLURT_MAX_AUTHORITY_MEMBERSHIP", &MAX_AUTHORITY_ENTRIES)
                .member("BLURT_MAX_MEMO_SIZE", &(MAX_MEMO_BYTES + 1))
                .member("BLURT_MAX_SIG_CHECK_DEPTH", &2_u8)
                .member("BLURT_MAX_TIME_UNTIL_EXPIRATION", &MAX_EXPIRATION_SECONDS)
                .member("BLURT_MIN_ACCOUNT_NAME_LENGTH", &3_u8)
                .member("BLURT_NULL_ACCOUNT", &NULL_ACCOUNT)
                .member_with("BLURT_SYMBOL", |out| {
                    out.raw(br#"{"nai":"@@000000021","decimals":3}"#)
                })
                .member_with("VESTS_SYMBOL", |out| {
                    out.raw(br#"{"nai":"@@000000037","decimals":6}"#)
                });
        })
    })
}

pub(super) fn version(session: &mut Session<'_>, params: Params<'_>) -> Outcome {
    let chain_id = (params.dialect == Dialect::Typed).then(|| reported_chain_id(session));
    ready(params.dialect, |out| {
        out.object(|version| {
            version.member("blockchain_version", &VERSION);
            fill(version, "blurt_revision fc_revision", &"devnet");
            version.member("chain_id", &chain_id);
        })
    })
}

pub(super) fn hardfork_version(_: &mut Session<'_>, params: Params<'_>) -> Outcome {
    ready(params.dialect, |out| VERSION.write_json(out))
}

pub(super) fn chain(session: &mut Session<'_>, params: Params<'_>) -> Outcome {
    let view = session.view();
    let fees = view.chain.fees_at(view.head);
    ready(params.dialect, |out| {
        out.object(|properties| {
            properties
                .member("account_creation_fee", &fees.account_creation_fee)
                .member("maximum_block_size", &MAX_BLOCK_BYTES)
                .member("account_subsidy_budget", &797_u32)
                .member("account_subsidy_decay", &347_321_u32)
                .member("operation_flat_fee", &fees.operation_flat_fee)
                .member("bandwidth_kbytes_fee", &fees.bandwidth_kbytes_fee);
        })
    })
}

pub(super) fn dynamic(session: &mut Session<'_>, params: Params<'_>) -> Outcome {
    let view = session.view();
    let (id, time) = view.stamp();
    let witness = view.block(view.head).map(|block| block.signed.header.witness.clone());
    // Clients divide these two totals to price a share, so neither may be zero.
    let (nominal_stake, none) = (Asset::blurt(1_000), Asset::default());
    ready(params.dialect, |out| {
        out.object(|globals| {
            globals
                .member("head_block_number", &view.head)
                .member("head_block_id", &id)
                .member("time", &time)
                .member("current_witness", &witness.unwrap_or_default())
                .member("current_supply", &view.chain.supply_at(view.head))
                .member("maximum_block_size", &MAX_BLOCK_BYTES)
                .member("last_irreversible_block_num", &view.last_final())
                .member("current_aslot", &view.head)
                .member("total_vesting_fund_blurt", &nominal_stake)
                .member("total_vesting_shares", &vests(nominal_stake))
                .member("total_reward_shares2", &"0")
                .member("pending_rewarded_vesting_shares", &vests(none))
                .member("recent_slots_filled", &u128::MAX.to_string().as_str())
                .member("participation_count", &128_u8)
                .member("vote_power_reserve_rate", &10_u8);
            let rewards =
                "total_reward_fund_blurt pending_rewarded_vesting_blurt sps_interval_ledger";
            let settings = "delegation_return_period reverse_auction_seconds sps_fund_percent \
            available_account_subsidies content_reward_percent vesting_reward_percent";
            fill(globals, rewards, &none);
            fill(globals, settings, &0_u8);
            fill(globals, "next_maintenance_time last_budget_time", &time);
            if params.dialect == Dialect::Typed {
                globals.member("id", &0_u8);
                fill(globals, "regent_init_vesting_shares regent_vesting_shares", &vests(none));
            }
        })
    })
}

fn reported_chain_id(session: &Session<'_>) -> ChainId {
    session.faults.chain_id.unwrap_or(session.chain.genesis.chain_id)
}
