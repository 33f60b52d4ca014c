//! Reading accounts. Members that the devnet does not model have a new account's values.

use gangway_graphene::json::{Object, Writer};
use gangway_graphene::{Asset, Authority, ChainTime, Dialect, Name, Network, PublicKey, ToJson};

use super::params::{Params, within_limit};
use super::properties::named;
use super::{Outcome, Session, ready};
use crate::Account;
use crate::genesis::built_in_names;
use crate::state::{NULL_ACCOUNT, Stake, coins_for, vests};

/// How a node prints the latest time that it can hold.
const NEVER: &str = "1969-12-31T23:59:59";

/// Leaves unknown names out.
pub(super) fn find(session: &mut Session<'_>, params: Params<'_>) -> Outcome {
    let names: Vec<Name> = params.list("accounts")?;
    let accounts = session.view().accounts();
    let json = |account| AccountJson { account, network: params.network, is_extended: true };
    let found = names.iter().filter_map(|name| accounts.get(name));
    params.wrapped("accounts", |out| out.array(found.map(json)))
}

pub(super) fn find_or_null(session: &mut Session<'_>, params: Params<'_>) -> Outcome {
    let names: Vec<Name> = params.list("accounts")?;
    let accounts = session.view().accounts();
    let json = |account| AccountJson { account, network: params.network, is_extended: false };
    ready(params.dialect, |out| out.array(names.iter().map(|name| accounts.get(name).map(json))))
}

pub(super) fn names(session: &mut Session<'_>, params: Params<'_>) -> Outcome {
    let [first, limit] = params.take(["lower_bound_name", "limit"])?;
    let limit = within_limit(params.read::<u32>(limit)? as usize)?;
    let accounts = session.view().accounts().starting_at(params.read(first)?).take(limit);
    ready(params.dialect, |out| out.array(accounts.map(|account| &account.profile.name)))
}

pub(super) fn count(session: &mut Session<'_>, params: Params<'_>) -> Outcome {
    params.take([])?;
    let count = session.view().accounts().starting_at(Name::default()).count();
    ready(params.dialect, |out| out.raw(count.to_string().as_bytes()))
}

pub(super) fn key_references(session: &mut Session<'_>, params: Params<'_>) -> Outcome {
    let keys: Vec<PublicKey> = params.list("keys")?;
    let accounts = session.view().accounts();
    let holders = |key| -> Vec<&Name> {
        let profiles = accounts.starting_at(Name::default()).map(|account| &account.profile);
        let holding = profiles.filter(|profile| {
            let held = &profile.authorities;
            [&held.owner, &held.active, &held.posting].iter().any(|a| a.key_auths.contains_key(key))
        });
        holding.map(|profile| &profile.name).collect()
    };
    params.wrapped("accounts", |out| out.array(keys.iter().map(holders)))
}

/// Writes members that share one value. `names` are separated by white space.
pub(super) fn fill(object: &mut Object<'_>, names: &str, value: &impl ToJson) {
    for name in names.split_whitespace() {
        object.member(name, value);
    }
}

struct AccountJson<'a> {
    account: &'a Account,
    network: Network,
    /// `condenser_api.get_accounts` adds some lists that are always empty.
    is_extended: bool,
}

impl AccountJson<'_> {
    fn write_authority(&self, out: &mut Writer, authority: &Authority) {
        let keys =
            authority.key_auths.iter().map(|(key, weight)| (key.text_on(self.network), weight));
        let keys: Vec<_> = keys.collect();
        out.object(|object| {
            object
                .member("weight_threshold", &authority.weight_threshold)
                .member("account_auths", &authority.account_auths)
                .member_with("key_auths", |out| {
                    out.array(keys.iter().map(|(key, weight)| (key.as_str(), weight)));
                });
        });
    }

    fn write_modelled(&self, object: &mut Object<'_>) {
        let Account { profile, balance, .. } = self.account;
        object
            .member("id", &profile.id)
            .member("name", &profile.name)
            .member_with("owner", |out| self.write_authority(out, &profile.authorities.owner))
            .member_with("active", |out| self.write_authority(out, &profile.authorities.active))
            .member_with("posting", |out| self.write_authority(out, &profile.authorities.posting))
            .member("memo_key", &profile.memo_key.text_on(self.network).as_str())
            .member("json_metadata", &profile.json_metadata)
            .member("posting_json_metadata", &profile.posting_json_metadata)
            .member("last_owner_update", &profile.last_owner_update)
            .member("last_account_update", &profile.last_account_update)
            .member("created", &profile.created)
            .member("recovery_account", &profile.recovery_account)
            .member("mined", &built_in_names(self.network).any(|it| profile.name == it))
            .member("balance", balance);
    }

    fn write_stake(&self, object: &mut Object<'_>) {
        let Account { stake: stake @ Stake { power_down, .. }, rewards, .. } = self.account;
        let coin = self.network.coin();
        object
            .member("vesting_shares", &vests(stake.shares))
            .member("delegated_vesting_shares", &vests(stake.delegated()))
            .member("received_vesting_shares", &vests(stake.received))
            .member("vesting_withdraw_rate", &vests(power_down.rate))
            .member_with("next_vesting_withdrawal", |out| match power_down.next {
                Some(time) => time.write_json(out),
                None => NEVER.write_json(out),
            })
            .member("to_withdraw", &power_down.total)
            .member("withdrawn", &power_down.withdrawn)
            .member(
                &named(self.network, "reward_$coin_balance"),
                &Asset { symbol: coin, ..rewards.liquid },
            )
            .member("reward_vesting_balance", &rewards.vests)
            .member(
                &named(self.network, "reward_vesting_$coin"),
                &coins_for(rewards.vests.units, coin),
            );
    }

    fn write_unmodelled(&self, object: &mut Object<'_>) {
        let (nothing, long_ago) = (Asset::zero(self.network.coin()), ChainTime::default());
        object
            .member("proxy", &"")
            .member("can_vote", &true)
            .member("reset_account", &NULL_ACCOUNT)
            .member("proxied_vsf_votes", &vec![0_u8; 4]);
        manabar(object, "voting_manabar", self.account);
        let counts = "comment_count lifetime_vote_count post_count savings_withdraw_requests \
            withdraw_routes curation_rewards posting_rewards \
            witnesses_voted_for post_bandwidth pending_claimed_accounts";
        let lists = "transfer_history market_history post_history vote_history other_history \
            witness_votes tags_usage guest_bloggers";
        fill(object, counts, &0_u8);
        object.member("savings_balance", &Asset { units: self.account.savings, ..nothing });
        fill(object, "last_account_recovery last_post last_root_post last_vote_time", &long_ago);

        if object.dialect() == Dialect::Typed {
            object.member("last_post_edit", &long_ago).member("is_smt", &false);
            return;
        }
        object.member("voting_power", &0_u8);
        if self.is_extended {
            object.member("vesting_balance", &nothing);
            fill(object, lists, &Vec::<u8>::new());
        }
    }
}

impl ToJson for AccountJson<'_> {
    fn write_json(&self, out: &mut Writer) {
        out.object(|object| {
            self.write_modelled(object);
            self.write_stake(object);
            self.write_unmodelled(object);
            write_sibling_members(object, self.network, self.account);
        });
    }
}

/// The members that only Hive and Steem have. All but the balance of HBD or SBD have fixed values.
fn write_sibling_members(object: &mut Object<'_>, network: Network, account: &Account) {
    if network == Network::Blurt {
        return;
    }
    let dollars = "savings_$dollar_balance reward_$dollar_balance";
    let seconds = "$dollar_seconds savings_$dollar_seconds reputation";
    let times = "$dollar_seconds_last_update $dollar_last_interest_payment \
        savings_$dollar_seconds_last_update savings_$dollar_last_interest_payment";
    object.member(&named(network, "$dollar_balance"), &account.dollars);
    fill(object, &named(network, dollars), &network.dollar().map(Asset::zero));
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

fn manabar(object: &mut Object<'_>, name: &str, account: &Account) {
    let created = account.profile.created.unix();
    object.member_with(name, |out| {
        out.object(|bar| {
            bar.member("current_mana", &0_u8).member("last_update_time", &created);
        });
    });
}
