//! Registers the relay with the kernel.

use std::net::IpAddr;
use std::sync::Arc;

use gangway_core::config::{Config, Env, Key, parse_list};
use gangway_core::db::Migrations;
use gangway_core::worker::Job;
use gangway_core::{async_trait, urls};
use gangway_graphene::AccountName;
use gangway_join::{Join, JoinHandle};
use gangway_market::{Bookmark, Market, MarketLink};
use gangway_web::{App, Check, Context, Fatal, FormerSetting, Parts};

use crate::service::RelayState;
use crate::service::push::{CHANNEL, Pusher};
use crate::settings::{self, RELAY_REWARDS_DAILY_BUDGET, RELAY_VAPID_PRIVATE_KEY, Settings};
use crate::store::MIGRATIONS;
use crate::web;
use crate::workers::Cleaner;
use crate::workers::notifier::Notifier;
use crate::workers::rewarder::Rewarder;

/// Morphit's relay. Add it to the kernel after Join and Market.
pub struct Relay {
    join: JoinHandle,
    market: MarketLink,
    may_push_to: fn(IpAddr) -> bool,
}

impl Relay {
    /// A relay that pays through `join`. Only rewards and web push need `market` to be on.
    pub fn new(join: &Join, market: &Market) -> Self {
        Self { join: join.handle(), market: market.link(), may_push_to: urls::is_public_address }
    }

    /// Lets push endpoints have these addresses, in place of the public ones. It is for tests.
    #[must_use]
    pub fn pushing_to(self, may_push_to: fn(IpAddr) -> bool) -> Self {
        Self { may_push_to, ..self }
    }

    /// The account that creates the relay's accounts, if the relay is on. Give this function to
    /// [`Market::with_default_relay_account`].
    pub fn account(env: &Env) -> Option<AccountName> {
        env.get("BLURT_PROVISIONING_ACCOUNT").filter(|_| is_on(env, Self::NAME))?.parse().ok()
    }

    /// Market's own accounts, if Market is on. Give this function to
    /// [`Join::with_protected_accounts`], so that no one gets a name that imitates them.
    pub fn market_accounts(env: &Env) -> Vec<AccountName> {
        if is_on(env, Market::NAME) { Market::own_accounts(env) } else { Vec::new() }
    }
}

#[async_trait]
impl App for Relay {
    const NAME: &'static str = "relay";
    const ABOUT: &'static str = "Signs Morphit's newcomers up, rewards traders and sends web push";
    type Settings = Settings;

    fn keys(&self) -> Vec<Key> {
        settings::KEYS.to_vec()
    }

    fn configure(&self, config: &mut Config) -> Option<Settings> {
        let settings = Settings::read(config);
        check_other_apps(config);
        settings
    }

    fn former_settings(&self, env: &Env) -> Vec<FormerSetting> {
        settings::morphit::translate(env)
    }

    fn migrations(&self) -> Vec<Migrations> {
        vec![MIGRATIONS]
    }

    async fn start(&self, settings: Settings, context: Context) -> Result<Parts, Fatal> {
        let join =
            self.join.state().ok_or_else(|| Fatal::startup("Join must start before the relay"))?;
        let market = self.market.reader();
        // Otherwise Market would flag the newcomers as related to each other.
        if market.as_ref().is_some_and(|it| it.relay_account() != join.provisioner().as_str()) {
            return Err(Fatal::config(format!(
                "MARKET_RELAY_ACCOUNT: must be {}, which creates the relay's accounts. Remove it",
                join.provisioner()
            )));
        }
        let pusher =
            settings.push.clone().map(|push| Pusher::new(push, self.may_push_to, &context));
        let pusher = pusher.transpose().map_err(Fatal::startup)?;
        let relay =
            Arc::new(RelayState::new(settings, join, market.clone(), pusher.clone(), &context));

        let rewarder = Rewarder::new(relay.clone(), context.alerts.clone());
        let mut parts = Parts::new()
            .routes(relay.clone(), web::routes(&relay))
            .job(Job::leased(Rewarder::LEASE, context.lease(Rewarder::LEASE), rewarder))
            .job(Job::local("relay.cleaner", Cleaner(relay.clone())));
        if let Some((pusher, market)) = pusher.zip(market) {
            let (outbox, max_age) = (context.outbox.clone(), pusher.settings.max_age);
            let notifier =
                Notifier { relay, market, outbox, max_age, bookmark: Bookmark::default() };
            let job = Job::leased(Notifier::LEASE, context.lease(Notifier::LEASE), notifier);
            parts = parts.job(job).outbox_handler(CHANNEL, pusher);
        }
        Ok(parts)
    }

    async fn check(&self, settings: Settings, _: Context) -> Vec<Check> {
        let (subject, sign_up) = ("relay: sign-ups", &settings.sign_up);
        let sign_ups = match sign_up.stopped_by_file().await {
            _ if !sign_up.is_enabled => Check::pass(subject, "Off."),
            Some(why) => Check::warn(
                subject,
                format!("Off, because {why}."),
                "Remove the file, or name another folder in RELAY_DATA_DIR.",
            ),
            None => Check::pass(
                subject,
                format!("Up to {} free accounts a day.", sign_up.daily_ceiling),
            ),
        };
        let rewards = match settings.rewards {
            Some(rewards) => format!("Up to {} a day.", rewards.daily_budget),
            None => format!("Off. {RELAY_REWARDS_DAILY_BUDGET} turns them on."),
        };
        let push = match settings.push {
            Some(_) => "On.".to_owned(),
            None => format!("Off. {RELAY_VAPID_PRIVATE_KEY} turns it on."),
        };
        vec![sign_ups, Check::pass("relay: rewards", rewards), Check::pass("relay: web push", push)]
    }
}

fn is_on(env: &Env, app: &str) -> bool {
    let apps = env.get("APPS").and_then(|apps| parse_list::<String>(apps).ok());
    apps.is_some_and(|apps| apps.iter().any(|name| name == app))
}

/// Records a fault for each setting that would do nothing without another app, or its settings.
fn check_other_apps(config: &mut Config) {
    if !is_on(config.env(), Join::NAME) {
        config.fault("APPS", "has relay, which needs join to sign for it");
    }
    for key in [RELAY_REWARDS_DAILY_BUDGET.key, RELAY_VAPID_PRIVATE_KEY.key] {
        if config.is_set(key.name) && !is_on(config.env(), Market::NAME) {
            config.fault(key.name, "needs market in APPS");
        }
    }
    if RELAY_REWARDS_DAILY_BUDGET.is_set(config) && !config.is_set("MARKET_INSTANCE_OPERATOR_TAG") {
        let why =
            "needs MARKET_INSTANCE_OPERATOR_TAG, since only orders with that tag earn rewards";
        RELAY_REWARDS_DAILY_BUDGET.fault(config, why);
    }
}
