//! The descriptions of Join's settings, from which `init` writes an env file.

use gangway_core::config::Key;

use crate::settings::{ACTIVE_KEY, COLLECTOR, POSTING_KEY, PROVISIONER, RAILS, REVERSIBLE_CAP};

pub(crate) const OF_ORDERS: &[Key] = &[
    Key::required(PROVISIONER, "The account that creates and funds the new ones."),
    Key::required(ACTIVE_KEY, "That account's private active key. Never its owner key.").secret(),
    Key::required(POSTING_KEY, "That account's private posting key, which records referrals.")
        .secret(),
    Key::required(
        "BLURT_MAX_OVERPAYMENT",
        "The most BLURT above the price that is accepted and passed on, such as 100. A larger \
         payment waits for a person.",
    ),
    Key::optional(COLLECTOR, "", "The account that is paid, if not the one that creates accounts."),
    Key::optional("BLURT_STARTING_BALANCE", "200", "The BLURT that a new account starts with."),
    Key::optional("SUPPORT_CONTACT", "", "Where pages send people for help: an address or a link."),
    Key::optional(
        RAILS,
        "BLURT",
        "The ways to pay: BLURT, and any of HIVE, STEEM, CARD, PAYPAL and LIGHTNING.",
    ),
    Key::optional(
        "HIVE_PAYMENT_ACCOUNT",
        "",
        "The Hive account that is paid. Required to take HIVE.",
    ),
    Key::optional(
        "STEEM_PAYMENT_ACCOUNT",
        "",
        "The Steem account that is paid. Required to take STEEM.",
    ),
    Key::optional(
        REVERSIBLE_CAP,
        "10000",
        "The most BLURT that cards and PayPal may buy in 24 hours.",
    ),
    Key::optional(
        "DEFAULT_REFERRAL_CAMPAIGN",
        "onboarding",
        "The campaign of a newcomer whom no one referred.",
    ),
    Key::optional("MAX_OPEN_ORDERS", "10000", "The most orders that may be open at once."),
    Key::optional(
        "UNPAID_ORDERS_PER_HOUR",
        "40",
        "How many orders one address may open in an hour and not pay. 0 if all visitors share one.",
    ),
    Key::optional(
        "PROVISIONING_TX_EXPIRATION_SECS",
        "180",
        "How long a signed transaction stays valid, 60 to 1800.",
    ),
    Key::optional(
        "PROVISIONING_MAX_ATTEMPTS",
        "5",
        "How many transactions are tried for one order before a person is called.",
    ),
    Key::optional("HEAD_POLL_INTERVAL_MS", "3000", "How often blocks are read while orders wait."),
    Key::optional("HEAD_MAX_BLOCKS_PER_POLL", "20", "The most blocks that are read at a time."),
    Key::optional(
        "RPC_NODES_CHECK_INTERVAL_MS",
        "900000",
        "How often nodes, funds and the balances of idle chains are checked.",
    ),
];
