//! The members in which Blurt's, Hive's and Steem's replies differ. None but the balance of HBD or
//! SBD is modelled, so they have fixed values.

use gangway_graphene::json::Object;
use gangway_graphene::{Asset, ChainId, ChainTime, Dialect, Network, Symbol};

use super::accounts::fill;
use crate::Account;
use crate::stake::vests;

const COIN_NAI: &[u8] = br#"{"nai":"@@000000021","decimals":3}"#;
const DOLLAR_NAI: &[u8] = br#"{"nai":"@@000000013","decimals":3}"#;
const VESTS_NAI: &[u8] = br#"{"nai":"@@000000037","decimals":6}"#;

/// Puts a chain's tokens into member names, in place of `$coin` and `$dollar`.
pub(super) fn named(network: Network, names: &str) -> String {
    let dollar = network.dollar().map_or("", Symbol::as_str).to_lowercase();
    names.replace("$coin", network.name()).replace("$dollar", &dollar)
}

fn no_dollars(network: Network) -> Option<Asset> {
    network.dollar().map(Asset::zero)
}

pub(super) fn of_config(config: &mut Object<'_>, network: Network) {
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

pub(super) fn of_globals(
    globals: &mut Object<'_>,
    network: Network,
    supply: Asset,
    time: ChainTime,
) {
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
    fill(globals, &named(network, &dollars), &no_dollars(network));
    fill(globals, &named(network, &numbers), &0_u8);
}

pub(super) fn of_account(object: &mut Object<'_>, network: Network, account: &Account) {
    if network == Network::Blurt {
        return;
    }
    let dollars = "savings_$dollar_balance reward_$dollar_balance";
    let seconds = "$dollar_seconds savings_$dollar_seconds reputation";
    let times = "$dollar_seconds_last_update $dollar_last_interest_payment \
        savings_$dollar_seconds_last_update savings_$dollar_last_interest_payment";
    object.member(&named(network, "$dollar_balance"), &account.dollars);
    fill(object, &named(network, dollars), &no_dollars(network));
    fill(object, &named(network, seconds), &"0");
    fill(object, &named(network, times), &ChainTime::default());
    manabar(object, "downvote_manabar", account);
    if network == Network::Hive {
        object
            .member("post_voting_power", &vests(account.stake.shares))
            .member("governance_vote_expiration_ts", &ChainTime::default())
            .member("delayed_votes", &Vec::<u8>::new());
        fill(object, "pending_transfers open_recurrent_transfers", &0_u8);
    }
}

pub(super) fn manabar(object: &mut Object<'_>, name: &str, account: &Account) {
    let created = account.profile.created.unix();
    object.member_with(name, |out| {
        out.object(|bar| {
            bar.member("current_mana", &0_u8).member("last_update_time", &created);
        });
    });
}
