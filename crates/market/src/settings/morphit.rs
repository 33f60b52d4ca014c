//! Translates the environment variables of Morphit's indexer into Market's settings.
//!
//! Most keep their name, with `MARKET_` in place of Morphit's prefix. So the declared settings are
//! the table, and only the exceptions are listed here.

use gangway_chain::NodeUrl;
use gangway_core::config::{Env, Key};
use gangway_core::urls;
use gangway_web::FormerSetting;

const PREFIXES: [&str; 3] = ["MORPHIT_INDEXER_", "MORPHIT_FRONTEND_", "MORPHIT_"];

/// The variables of what Market does not do. Some look like the indexer's own.
const OF_OTHERS: [&str; 2] = ["MORPHIT_RELAY_", "MORPHIT_INDEXER_LOW_BALANCE_"];

/// Each name is written without its prefix.
const RENAMED: [(&str, &str); 8] = [
    ("CHAIN_ID", "BLURT_CHAIN_ID"),
    ("OFFICIAL_ACCOUNT_NAME", "MARKET_OFFICIAL_ACCOUNT"),
    ("OPERATOR_ACCOUNT_NAME", "MARKET_OPERATOR_ACCOUNT"),
    ("LISTEN_HOST", "HOST"),
    ("LISTEN_PORT", "PORT"),
    ("BLOCK_INTERVAL_MS", "HEAD_POLL_INTERVAL_MS"),
    ("LOG_LEVEL", "LOG_LEVEL"),
    ("LOG_FORMAT", "LOG_FORMAT"),
];

/// Why the settings whose names start so are left out.
const DROPPED: [(&str, &str); 6] = [
    (
        "RPC_ENDPOINTS",
        "List your nodes in BLURT_RPC_NODES. With none, Market calls the public ones.",
    ),
    ("DATABASE_URL", "Give DATABASE_URL a new database. Market cannot use the indexer's."),
    ("HIDDEN_RPC_ENDPOINTS", "Add .onion nodes to BLURT_RPC_NODES, and set SOCKS_PROXY."),
    ("TOR_SOCKS", "SOCKS_PROXY does this, but it carries every call to a node or price source."),
    ("I2P_HTTP_PROXY", "Market does not call I2P addresses."),
    ("LOCAL_RPC_AUTODETECT", "Market calls only the nodes in BLURT_RPC_NODES."),
];

/// What becomes of each `MORPHIT_*` variable in `env`. `keys` are Market's own settings.
pub(crate) fn translate(env: &Env, keys: &[Key]) -> Vec<FormerSetting> {
    let former = |(name, value): (&str, &str)| {
        let short = PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix))?;
        Some(match replacements(short, value, env, keys) {
            Some(replacements) => FormerSetting::replaced(name, replacements),
            None => {
                let known = DROPPED.iter().find(|(start, _)| short.starts_with(start));
                FormerSetting::dropped(name, known.map_or("Market has no such setting.", |it| it.1))
            }
        })
    };
    let is_ours = |(name, _): &(&str, &str)| !OF_OTHERS.iter().any(|it| name.starts_with(it));
    env.iter().filter(is_ours).filter_map(former).collect()
}

fn replacements(
    short: &str,
    value: &str,
    env: &Env,
    keys: &[Key],
) -> Option<Vec<(&'static str, String)>> {
    if short == "LOG_FORMAT" && !value.is_empty() && !value.eq_ignore_ascii_case("json") {
        return Some(vec![("LOG_FORMAT", "text".to_owned())]);
    }
    if let Some((_, ours)) = RENAMED.iter().find(|(theirs, _)| *theirs == short) {
        return Some(vec![(ours, value.to_owned())]);
    }
    if matches!(short, "RPC_ENDPOINTS" | "LOCAL_RPC_ENDPOINTS") {
        // An operator who wants only hidden nodes empties the public list, and must be warned.
        let nodes = nodes(env);
        let is_lost = nodes.is_empty() && short == "RPC_ENDPOINTS";
        return (!is_lost).then(|| vec![("BLURT_RPC_NODES", nodes)]);
    }
    let key = keys.iter().find(|key| key.name.strip_prefix("MARKET_") == Some(short))?;
    Some(match (short, value) {
        ("BTC_FEE_ADDRESS" | "XMR_FEE_ADDRESS", "") => {
            vec![("MARKET_EXTERNAL_FEE_METHODS", coins_with_an_address(env))]
        }
        // An empty value turns these off there, and would bring back the default here.
        (
            "BTC_EXPLORER_URLS"
            | "XMR_EXPLORER_URLS"
            | "BLURT_PRICE_FEED_URL"
            | "PRICE_FEED_STABLECOIN_KEYS",
            "",
        ) => {
            vec![(key.name, "none".to_owned())]
        }
        ("PUBLIC_ORIGIN", _) => {
            [(key.name, value.to_owned())].into_iter().chain(site(value)).collect()
        }
        _ => vec![(key.name, value.to_owned())],
    })
}

fn is_emptied(env: &Env, name: &str) -> bool {
    env.iter().any(|setting| setting == (name, ""))
}

/// The local nodes and then the public ones, in one list.
fn nodes(env: &Env) -> String {
    const PUBLIC: &str = "MORPHIT_INDEXER_RPC_ENDPOINTS";
    let mut nodes: Vec<_> = [env.get("MORPHIT_INDEXER_LOCAL_RPC_ENDPOINTS"), env.get(PUBLIC)]
        .into_iter()
        .flatten()
        .map(str::to_owned)
        .collect();
    if !nodes.is_empty() && env.get(PUBLIC).is_none() && !is_emptied(env, PUBLIC) {
        nodes.extend(NodeUrl::public_blurt_nodes().iter().map(NodeUrl::to_string));
    }
    nodes.join(",")
}

/// Morphit turns a coin off by an empty address.
fn coins_with_an_address(env: &Env) -> String {
    let is_on = |coin: &&str| {
        !is_emptied(env, &format!("MORPHIT_INDEXER_{}_FEE_ADDRESS", coin.to_uppercase()))
    };
    ["btc", "xmr"].into_iter().find(is_on).unwrap_or("none").to_owned()
}

/// The server's own settings for `origin`. Morphit's indexer always runs behind a proxy.
fn site(origin: &str) -> Vec<(&'static str, String)> {
    let Ok(url) = urls::parse_http(origin) else { return Vec::new() };
    vec![
        ("PUBLIC_ORIGIN", urls::origin(&url)),
        ("ALLOWED_HOSTS", format!("{},localhost", url.host_str().unwrap_or_default())),
        ("TRUST_PROXY_HEADERS", "true".to_owned()),
    ]
}

/// The accounts that `MORPHIT_*` variables name, each with its variable.
pub(super) fn accounts(env: &Env) -> Vec<(String, String)> {
    let endings = ["_ACCOUNT", "_ACCOUNT_NAME", "_FEE_RECIPIENT"];
    let names_one = |(name, value): &(&str, &str)| {
        name.starts_with("MORPHIT_")
            && endings.iter().any(|it| name.ends_with(it))
            && !value.is_empty()
    };
    env.iter().filter(names_one).map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}
