//! Every source, as a row of data. To add one, add a row here and a setting for its URL.
//!
//! In a path or a pointer, `{id}` is the source's id for the coin, and `{fiat}` and `{FIAT}` are
//! the currency's code. A pointer is a JSON pointer, in which `*` is the first member of an object.

/// How one service is asked, and how its response is read.
#[derive(Debug)]
pub struct Source {
    pub name: &'static str,
    /// What follows the base URL. If it asks for several coins, their ids are joined by commas.
    pub(crate) path: &'static str,
    /// The tickers that it lists, each with its id.
    pub coins: &'static [(&'static str, &'static str)],
    pub is_usd_only: bool,
    pub coins_per_request: usize,
    /// The calls that its free plan allows in a month, if it counts them.
    pub monthly_calls: Option<u64>,
    /// The header that carries an API key, and the text before the key.
    pub(crate) key_header: Option<(&'static str, &'static str)>,
    pub needs_key: bool,
    /// Whether it redirects within its own host. No other redirect is followed.
    pub(crate) redirects: bool,
    pub(crate) checks: &'static [Check],
    pub(crate) content: Content,
    pub(crate) date: Date,
}

/// What a response must satisfy. Each starts with a pointer, and compares JSON text.
#[derive(Debug)]
pub(crate) enum Check {
    Is(&'static str, &'static str),
    IsNot(&'static str, &'static str),
    /// Passes if the value is absent or is not a string.
    IsNoOtherString(&'static str, &'static str),
    IsAbsent(&'static str),
}

/// Where a response has what was asked for.
#[derive(Debug)]
pub(crate) enum Content {
    /// A price, as a JSON number.
    Number(&'static str),
    /// A price, as a number or a numeric string.
    Numeric(&'static str),
    /// The first of these that holds a usable price. The empty pointer is the whole body.
    FirstOf(&'static [&'static str]),
    /// An object with the units of each currency that one US dollar buys.
    Rates(&'static str),
}

/// When a price was true.
#[derive(Debug)]
pub(crate) enum Date {
    WhenAsked,
    /// In Unix seconds. A price without it is not used.
    Seconds(&'static str),
    /// In RFC 3339. Without it, the price counts as new.
    OptionalText(&'static str),
}

const USUAL: Source = Source {
    name: "",
    path: "",
    coins: &[],
    is_usd_only: true,
    coins_per_request: 1,
    monthly_calls: None,
    key_header: None,
    needs_key: false,
    redirects: false,
    checks: &[],
    content: Content::Numeric("/price"),
    date: Date::WhenAsked,
};

const BY_NAME: &[(&str, &str)] = &[("BLURT", "blurt"), ("BTC", "bitcoin"), ("XMR", "monero")];

/// A feed of BLURT's price alone. Its format is not documented, so the usual ones are all tried.
#[rustfmt::skip]
pub const BLURT_PRICE_FEED: Source = Source {
    name: "blurt_price_feed",
    coins: &[("BLURT", "blurt")],
    content: Content::FirstOf(&[
        "",
        "/price", "/price_usd", "/priceUsd", "/usd", "/USD", "/blurt_usd", "/blurtUsd", "/last",
        "/last_price", "/lastPrice", "/current_price", "/currentPrice", "/value",
        "/data/price", "/data/price_usd", "/data/priceUsd", "/data/usd", "/data/USD",
        "/data/blurt_usd", "/data/blurtUsd", "/data/last", "/data/last_price", "/data/lastPrice",
        "/data/current_price", "/data/currentPrice", "/data/value",
        "/blurt/usd",
    ]),
    ..USUAL
};

/// Without a key it limits calls by the minute alone.
pub const COINGECKO: Source = Source {
    name: "coingecko",
    path: "/simple/price?ids={id}&vs_currencies={fiat}",
    coins: BY_NAME,
    is_usd_only: false,
    key_header: Some(("x-cg-pro-api-key", "")),
    content: Content::Number("/{id}/{fiat}"),
    ..USUAL
};

/// It goes on serving the last price of a coin that no longer trades, so money needs the date.
pub const COINGECKO_DATED: Source = Source {
    path: "/simple/price?ids={id}&vs_currencies={fiat}&include_last_updated_at=true&precision=full",
    coins_per_request: usize::MAX,
    monthly_calls: Some(10_000),
    key_header: Some(("x-cg-demo-api-key", "")),
    date: Date::Seconds("/{id}/last_updated_at"),
    ..COINGECKO
};

pub const COINGECKO_DATED_PAID: Source =
    Source { key_header: COINGECKO.key_header, ..COINGECKO_DATED };

pub const COINPAPRIKA: Source = Source {
    name: "coinpaprika",
    path: "/tickers/{id}?quotes={FIAT}",
    coins: &[("BLURT", "blurt-blurt"), ("BTC", "btc-bitcoin"), ("XMR", "xmr-monero")],
    monthly_calls: Some(20_000),
    content: Content::Number("/quotes/{FIAT}/price"),
    ..USUAL
};

pub const COINPAPRIKA_DATED: Source =
    Source { is_usd_only: false, date: Date::OptionalText("/last_updated"), ..COINPAPRIKA };

pub const KRAKEN: Source = Source {
    name: "kraken",
    path: "/Ticker?pair={id}",
    coins: &[("BTC", "XBTUSD"), ("XMR", "XMRUSD")],
    checks: &[Check::IsAbsent("/error/0")],
    content: Content::Numeric("/result/*/c/0"),
    ..USUAL
};

pub const CRYPTOCOMPARE: Source = Source {
    name: "cryptocompare",
    path: "/data/price?fsym={id}&tsyms=USD",
    coins: &[("BLURT", "BLURT"), ("BTC", "BTC"), ("XMR", "XMR")],
    key_header: Some(("authorization", "Apikey ")),
    checks: &[Check::IsNot("/Response", r#""Error""#)],
    content: Content::Numeric("/USD"),
    ..USUAL
};

pub const BINANCE: Source = Source {
    name: "binance",
    path: "/api/v3/ticker/price?symbol={id}",
    coins: &[("BTC", "BTCUSDT")],
    ..USUAL
};

pub const COINBASE: Source = Source {
    name: "coinbase",
    path: "/products/{id}/ticker",
    coins: &[("BTC", "BTC-USD")],
    ..USUAL
};

pub const OKX: Source = Source {
    name: "okx",
    path: "/api/v5/market/ticker?instId={id}",
    coins: &[("BTC", "BTC-USDT")],
    checks: &[Check::Is("/code", r#""0""#)],
    content: Content::Numeric("/data/0/last"),
    ..USUAL
};

pub const BYBIT: Source = Source {
    name: "bybit",
    path: "/v5/market/tickers?category=spot&symbol={id}",
    coins: &[("BTC", "BTCUSDT")],
    checks: &[Check::Is("/retCode", "0")],
    content: Content::Numeric("/result/list/0/lastPrice"),
    ..USUAL
};

pub const COINLORE: Source = Source {
    name: "coinlore",
    path: "/api/ticker/?id={id}",
    coins: &[("BTC", "90")],
    content: Content::Numeric("/0/price_usd"),
    ..USUAL
};

pub const COINCAP: Source = Source {
    name: "coincap",
    path: "/assets/{id}",
    coins: BY_NAME,
    key_header: Some(("authorization", "Bearer ")),
    needs_key: true,
    content: Content::Numeric("/data/priceUsd"),
    ..USUAL
};

pub const MESSARI: Source = Source {
    name: "messari",
    path: "/api/v1/assets/{id}/metrics/market-data",
    coins: BY_NAME,
    key_header: Some(("x-messari-api-key", "")),
    needs_key: true,
    content: Content::Numeric("/data/market_data/price_usd"),
    ..USUAL
};

pub const FRANKFURTER: Source = Source {
    name: "frankfurter",
    path: "/latest?base=USD",
    checks: &[Check::IsNoOtherString("/base", r#""USD""#)],
    content: Content::Rates("/rates"),
    ..USUAL
};

pub const ER_API: Source = Source {
    name: "er_api",
    path: "/latest/USD",
    checks: &[
        Check::IsNoOtherString("/result", r#""success""#),
        Check::IsNoOtherString("/base_code", r#""USD""#),
    ],
    content: Content::Rates("/rates"),
    ..USUAL
};

pub const CURRENCY_API: Source = Source {
    name: "currency_api",
    path: "/currencies/usd.json",
    redirects: true,
    content: Content::Rates("/usd"),
    ..USUAL
};
