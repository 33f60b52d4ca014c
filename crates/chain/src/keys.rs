//! The descriptions of the settings that this crate reads.

use gangway_core::config::Key;
use gangway_core::outbound::Proxy;

use crate::settings::BLURT_NODES;

/// For the `keys` of an app that reads the Blurt pool's settings.
pub const BLURT_KEYS: &[Key] = &[
    Key::optional(
        "BLURT_RPC_NODES",
        BLURT_NODES,
        "The nodes to ask, comma-separated. Surviving one node's outage takes three.",
    )
    .for_review(),
    Key::optional("RPC_QUORUM", "", "How many nodes must agree: 2, or 1 if there is only one."),
    Key::optional("BLURT_CHAIN_ID", "", "The chain's id, if it is not Blurt's mainnet."),
    Key::optional("RPC_TIMEOUT_MS", "", "How long a node has to answer: 5000, or 15000 by proxy."),
    Key::optional("RPC_MAX_REQUESTS_PER_SEC", "10", "The most for each node. 0 lifts the cap."),
    Key::optional("RPC_FAILOVER_THRESHOLD", "2", "The failures in a row after which a node rests."),
    Key::optional("RPC_RETRY_BASE_MS", "1000", "A node's first rest, which then doubles."),
    Key::optional("RPC_RETRY_MAX_MS", "30000", "A node's longest rest."),
    Key::optional("DBLURT_USER_AGENT", "", "What nodes are told this client is called."),
    Proxy::KEY,
];

/// Beside [`BLURT_KEYS`], for an app that may read the Hive pool's settings.
pub const HIVE_KEYS: &[Key] = &[
    Key::optional("HIVE_RPC_NODES", "", "The Hive nodes to ask. Required to take HIVE."),
    Key::optional("HIVE_RPC_QUORUM", "", "How many must agree: 2, or 1 if there is only one."),
    Key::optional("HIVE_CHAIN_ID", "", "The chain's id, if it is not Hive's mainnet."),
];

/// Beside [`BLURT_KEYS`], for an app that may read the Steem pool's settings.
pub const STEEM_KEYS: &[Key] = &[
    Key::optional("STEEM_RPC_NODES", "", "The Steem nodes to ask. Required to take STEEM."),
    Key::optional("STEEM_RPC_QUORUM", "", "How many must agree: 2, or 1 if there is only one."),
    Key::optional("STEEM_CHAIN_ID", "", "The chain's id, if it is not Steem's mainnet."),
];
