//! Keeps Market from calling the real services that its defaults name.

/// Whatever starts Market for a test or a benchmark begins with these settings. A test that turns
/// a feed on again must point each of its sources at loopback, or set it to `none`.
pub const OFFLINE: [(&str, &str); 5] = [
    ("MARKET_PROBE_INSTANCES", "false"),
    ("MARKET_PRICE_FEED_ENABLED", "false"),
    ("MARKET_FX_FEED_ENABLED", "false"),
    ("MARKET_BTC_EXPLORER_URLS", "none"),
    ("MARKET_XMR_EXPLORER_URLS", "none"),
];
