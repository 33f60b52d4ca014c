//! How Morphit reads and writes values: text, JSON, op payloads, query strings and responses.
//!
//! Morphit is written in ECMAScript, and its rules for lengths, numbers and white space are part of
//! the protocol. Nothing here knows of the log or of any feature.

pub(crate) mod http;
pub(crate) mod json;
pub(crate) mod payload;
pub(crate) mod query;
pub(crate) mod rates;
pub(crate) mod sse;
pub(crate) mod text;
pub(crate) mod time;
pub(crate) mod wire;

/// A minute in milliseconds, which is the unit of all times in ops and tables.
pub(crate) const MINUTE: i64 = 60_000;
pub(crate) const HOUR: i64 = 60 * MINUTE;
pub(crate) const DAY: i64 = 24 * HOUR;

/// The assets that an order can trade.
pub(crate) const TICKERS: [&str; 17] = [
    "BTC", "XMR", "BLURT", "USDT", "USDC", "DAI", "BCH", "LTC", "DASH", "DOGE", "ZEC", "ARRR",
    "DCR", "SOL", "ETH", "XRP", "BARTER",
];
