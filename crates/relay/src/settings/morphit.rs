//! Translates the environment variables of Morphit's relay.

use gangway_core::config::Env;
use gangway_web::FormerSetting;

use super::KEYS;

const ACCOUNT: &str = "MORPHIT_RELAY_ACCOUNT";

/// Why the settings whose names start so are left out.
const DROPPED: [(&str, &str); 12] = [
    ("ACTIVE_KEY", "Put the active key itself in ACCOUNT_CREATE_KEY."),
    ("DATABASE_URL", "The relay shares DATABASE_URL. Push subscriptions are not carried over."),
    ("LISTEN_", "The relay is served on HOST and PORT."),
    ("PUBLIC_ORIGIN", "The relay is served on the site's own hosts."),
    ("BLURT_RPC", "The relay uses BLURT_RPC_NODES."),
    ("TRUSTED_PROXY_IPS", "Name proxies on other hosts in TRUSTED_PROXIES."),
    ("SIGNUP_CEILING_PERSIST_PATH", "All limits are kept in the database."),
    ("INVITE_HMAC_SECRET", "COOKIE_INTEGRITY_KEY signs invites."),
    ("ALTCHA_HMAC_SECRET", "COOKIE_INTEGRITY_KEY signs challenges."),
    ("QUEUE_", "Rewards are off until you set RELAY_REWARDS_DAILY_BUDGET."),
    ("PUSH_REQUIRE_SIGNED", "A subscription must always be signed."),
    ("PUSH_", "The outbox delivers push messages."),
];

/// What becomes of each of the relay's variables in `env`, and of the indexer's for refills.
pub(crate) fn translate(env: &Env) -> Vec<FormerSetting> {
    let former = |(name, value): (&str, &str)| {
        let of_refills =
            name.strip_prefix("MORPHIT_INDEXER_").filter(|it| it.starts_with("LOW_BALANCE_"));
        let short = name.strip_prefix("MORPHIT_RELAY_").or(of_refills)?;
        let ours = KEYS.iter().find(|key| key.name.strip_prefix("RELAY_") == Some(short));
        Some(match ours {
            _ if name == ACCOUNT => FormerSetting::replaced(name, only_sponsoring(value)),
            _ if of_refills.is_some() && env.get(ACCOUNT).is_none() => {
                FormerSetting::dropped(name, "It is about the relay, whose settings are not here.")
            }
            Some(key) => FormerSetting::replaced(name, vec![(key.name, value.to_owned())]),
            None => {
                let known = DROPPED.iter().find(|(start, _)| short.starts_with(start));
                FormerSetting::dropped(
                    name,
                    known.map_or("The relay has no such setting.", |it| it.1),
                )
            }
        })
    };
    env.iter().filter_map(former).collect()
}

/// Join signs for the relay, and sells nothing.
fn only_sponsoring(account: &str) -> Vec<(&'static str, String)> {
    let settings = [
        ("BLURT_PROVISIONING_ACCOUNT", account),
        ("ACTIVATED_PAYMENT_RAILS", "none"),
        ("APPS", "join,market,relay"),
    ];
    settings.map(|(key, value)| (key, value.to_owned())).into()
}
