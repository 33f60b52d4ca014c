//! Settings, and the worker against a stand-in that answers in both sources' documented shapes.

use axum::http::{HeaderMap, StatusCode, Uri};
use gangway_core::ManualClock;
use gangway_core::config::{Config, Env};
use tokio::net::TcpListener;

use super::*;

const GECKO: &str = "/api/v3/simple/price?ids=blurt,hive&vs_currencies=usd\
    &include_last_updated_at=true&precision=full";
const PAPRIKA_BLURT: &str = "/v1/tickers/blurt-blurt?quotes=USD";
const PAPRIKA_HIVE: &str = "/v1/tickers/hive-hive?quotes=USD";

fn read(settings: &[(&str, &str)], needed: &[Coin]) -> Result<Prices, String> {
    let mut config = Config::new(Env::from_iter(settings.iter().copied()));
    config.describe(KEYS);
    let settings = PriceSettings::read(&mut config, needed);
    assert_eq!(config.undescribed_keys(), [""; 0]);
    config.finish(Some(settings)).map(Prices::new).map_err(|faults| faults.to_string())
}

/// BLURT and HIVE from both sources, which answer 429 to whatever they have no reply for.
struct Rig {
    replies: Arc<Mutex<BTreeMap<&'static str, &'static str>>>,
    clock: ManualClock,
    prices: Prices,
}

impl Rig {
    async fn start() -> Self {
        let replies = Arc::<Mutex<BTreeMap<&str, &str>>>::default();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let script = replies.clone();
        let answer = move |uri: Uri, headers: HeaderMap| async move {
            let has_key = headers.get("x-cg-demo-api-key").is_some_and(|key| key == "CG-test");
            if has_key != (uri == GECKO) {
                return Err(StatusCode::UNAUTHORIZED);
            }
            let reply = script.lock().get(uri.to_string().as_str()).copied();
            reply.ok_or(StatusCode::TOO_MANY_REQUESTS)
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        let settings = [
            ("PRICE_SOURCES", "CoinGecko, coinpaprika"),
            ("PRICE_STEEM", "0.25"),
            ("COINGECKO_URL", &url),
            ("COINGECKO_API_KEY", "CG-test"),
            ("COINPAPRIKA_URL", &url),
        ];
        let clock = ManualClock::new(Timestamp::from_second(1_800_000_000).unwrap());
        Self { replies, clock, prices: read(&settings, &Coin::ALL).unwrap() }
    }

    /// Returns the seconds until the next.
    async fn refresh(&self, replies: &[(&'static str, &'static str)]) -> u64 {
        *self.replies.lock() = replies.iter().copied().collect();
        let worker = self.prices.refresher(Outbound::new().unwrap(), self.clock.clock());
        worker.unwrap().step().await.unwrap().as_secs()
    }

    fn rate(&self, coin: Coin) -> Result<String, Unpriced> {
        self.prices.rate(coin, self.clock.now()).map(|rate| rate.to_string())
    }
}

#[tokio::test]
async fn both_sources_make_a_rate_that_outlasts_an_outage_until_it_is_stale() {
    let (rig, as_of) = (Rig::start().await, Timestamp::from_second(1_800_000_000).unwrap());
    assert_eq!(rig.rate(Coin::Hive), Err(Unpriced::NeverFetched));
    let replies = [
        (
            GECKO,
            r#"{"blurt": {"usd": 2.1e-3, "last_updated_at": 1799999990},
                "hive": {"usd": 0.30000000000000004, "last_updated_at": 1900000000}}"#,
        ),
        (
            PAPRIKA_BLURT,
            r#"{"id":"blurt-blurt","quotes":{"USD":{"price":0.002,"ath_price":null}}}"#,
        ),
        (
            PAPRIKA_HIVE,
            r#"{"quotes":{"USD":{"price":0.31}},"last_updated":"2027-01-15T07:59:00Z"}"#,
        ),
    ];
    assert_eq!(rig.refresh(&replies).await, 300);
    assert_eq!(Coin::ALL.map(|coin| rig.rate(coin).unwrap()), ["0.00205", "0.305", "0.25"]);

    rig.clock.advance(Duration::from_secs(1_800));
    assert_eq!(rig.refresh(&[]).await, 60);
    assert_eq!(Coin::ALL.map(|coin| rig.rate(coin).unwrap()), ["0.002", "0.3", "0.25"]);
    rig.clock.advance(Duration::from_secs(1));
    assert_eq!(rig.rate(Coin::Hive), Err(Unpriced::Stale { as_of }));
    assert_eq!(rig.rate(Coin::Steem).unwrap(), "0.25");
}

#[tokio::test]
async fn a_reply_over_64_kib_gives_no_price() {
    for (bytes, has_price) in [(64 * 1024, true), (64 * 1024 + 1, false)] {
        let price = r#"{"hive":{"usd":0.3,"last_updated_at":1800000000}}"#;
        let padded = price.to_owned() + &" ".repeat(bytes - price.len());
        let rig = Rig::start().await;
        rig.refresh(&[(GECKO, padded.leak())]).await;
        assert_eq!(rig.rate(Coin::Hive).is_ok(), has_price);
    }
}

#[tokio::test]
async fn a_coin_without_a_usable_price_does_not_cost_the_others_theirs() {
    for gecko in [
        r#"{"hive":{"usd":0.3,"last_updated_at":1800000000}}"#,
        r#"{"hive":{"usd":0.3,"last_updated_at":1800000000},"blurt":{}}"#,
        r#"{"hive":{"usd":0.3,"last_updated_at":1800000000},"blurt":{"usd":0.002}}"#,
        r#"{"hive":{"usd":0.3,"last_updated_at":1800000000},"blurt":{"usd":null,"last_updated_at":1}}"#,
    ] {
        let rig = Rig::start().await;
        rig.refresh(&[(GECKO, gecko), (PAPRIKA_BLURT, "<html>")]).await;
        assert_eq!(rig.rate(Coin::Blurt), Err(Unpriced::NeverFetched), "{gecko}");
        assert_eq!(rig.rate(Coin::Hive).unwrap(), "0.3");
    }
}

#[test]
fn nothing_is_fetched_unless_a_needed_coin_lacks_a_fixed_rate() {
    let settings =
        [("PRICE_SOURCES", "coingecko"), ("PRICE_BLURT", "0.3"), ("PRICE_CURRENCY", "jpy")];
    let prices = read(&settings, &[Coin::Blurt]).unwrap();
    assert!(prices.refresher(Outbound::new().unwrap(), Clock::system()).is_none());
    assert_eq!(prices.0.settings.currency, "JPY");
    assert!(read(&[], &[]).is_ok());
}

#[test]
fn a_fault_names_its_key() {
    let fault = read(&[], &[Coin::Hive]).err().unwrap();
    assert_eq!(fault, "PRICE_HIVE: is required, unless PRICE_SOURCES names a source");
    for (key, value, at_fault) in [
        ("PRICE_HIVE", "0", "PRICE_HIVE"),
        ("PRICE_CURRENCY", "dollar", "PRICE_CURRENCY"),
        ("PRICE_CURRENCY", "EUR", "PRICE_HIVE_RANGE"),
        ("PRICE_HIVE_RANGE", "5..1", "PRICE_HIVE_RANGE"),
        ("PRICE_HIVE_RANGE", "0..1", "PRICE_HIVE_RANGE"),
        ("PRICE_MAX_AGE_SECS", "300", "PRICE_MAX_AGE_SECS"),
        ("PRICE_SOURCES", "coingecko,rumour", "PRICE_SOURCES"),
        ("COINGECKO_URL", "http://prices.invalid", "COINGECKO_URL"),
        ("COINGECKO_HIVE_ID", "hive&x=1", "COINGECKO_HIVE_ID"),
    ] {
        let fault = read(&[("PRICE_SOURCES", "coingecko"), (key, value)], &[Coin::Hive]).err();
        assert_eq!(fault.unwrap().split_once(':').unwrap().0, at_fault);
    }
}
