//! Settings, and the worker against a stand-in that answers in both sources' documented shapes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use futures_util::future::join_all;
use gangway_core::config::{Config, Env};
use gangway_core::testing::TestDatabase;
use gangway_core::worker::Worker;
use gangway_core::{ManualClock, test_on_both_databases};
use parking_lot::Mutex;
use serde_json::json;
use tokio::net::TcpListener;

use super::*;

const GECKO: &str = "/api/v3/simple/price";
const PAPRIKA: &str = "/v1/tickers/";
const PAPRIKA_BLURT: &str = "/v1/tickers/blurt-blurt";
const PAPRIKA_HIVE: &str = "/v1/tickers/hive-hive";
const START: Timestamp = Timestamp::constant(1_800_000_000, 0);
/// How far the clock moves between two steps of the workers.
const TICK: Duration = Duration::from_secs(15);

fn read(settings: &[(&str, &str)], needed: &[Coin]) -> Result<PriceSettings, String> {
    let mut config = Config::new(Env::from_iter(settings.iter().copied()));
    config.describe(KEYS);
    config.describe(gangway_chain::BLURT_KEYS);
    let settings = PriceSettings::read(&mut config, needed);
    assert_eq!(config.undescribed_keys(), [""; 0]);
    config.finish(Some(settings)).map_err(|faults| faults.to_string())
}

/// Both sources. They price each coin at 0.02 USD, unless a path has a scripted reply.
struct StandIn {
    clock: Clock,
    unlisted: Vec<&'static str>,
    /// By the start of the path.
    scripted: BTreeMap<&'static str, (StatusCode, String)>,
    retry_after: Option<&'static str>,
    /// Each request's path, and its second since the start.
    calls: Vec<(String, i64)>,
}

impl StandIn {
    fn answer(&mut self, uri: &Uri, headers: &HeaderMap) -> Response {
        let (path, now) = (uri.path(), self.clock.now());
        self.calls.push((path.to_owned(), now.duration_since(START).as_secs()));
        let has_key = headers.get("x-cg-demo-api-key").is_some_and(|key| key == "CG-test");
        if has_key != (path == GECKO) {
            return StatusCode::UNAUTHORIZED.into_response();
        }
        if let Some((_, reply)) = self.scripted.iter().find(|(it, _)| path.starts_with(*it)) {
            let headers = self.retry_after.map(|seconds| [("retry-after", seconds)]);
            return (reply.0, headers, reply.1.clone()).into_response();
        }
        let is_listed = |id: &&str| !self.unlisted.iter().any(|coin| id.starts_with(coin));
        let query = uri.query().unwrap();
        let Some(id) = path.strip_prefix(PAPRIKA) else {
            let rest = "&vs_currencies=usd&include_last_updated_at=true&precision=full";
            let ids = query.strip_prefix("ids=").unwrap().strip_suffix(rest).unwrap();
            let price = json!({"usd": 0.02, "last_updated_at": now.as_second()});
            let prices = ids.split(',').filter(is_listed).map(|id| (id, &price));
            return json!(BTreeMap::from_iter(prices)).to_string().into_response();
        };
        assert_eq!(query, "quotes=USD");
        if !is_listed(&id) {
            return (StatusCode::NOT_FOUND, r#"{"error":"id not found"}"#).into_response();
        }
        json!({"quotes": {"USD": {"price": 0.02}}, "last_updated": now}).to_string().into_response()
    }
}

/// One deployment: a database, the sources, and the settings of its next instance.
struct Rig {
    sources: Arc<Mutex<StandIn>>,
    clock: ManualClock,
    settings: Vec<(&'static str, String)>,
    db: Database,
    outbound: Outbound,
    _store: TestDatabase,
}

struct Instance {
    prices: Prices,
    refresher: Refresher<Decimal>,
    clock: Clock,
}

impl Instance {
    async fn step(&mut self) {
        assert!(self.refresher.step().await.unwrap() > Duration::ZERO);
    }

    fn rate(&self, coin: Coin) -> Result<String, Unpriced> {
        self.prices.rate(coin, self.clock.now()).map(|rate| rate.to_string())
    }
}

impl Rig {
    async fn start(store: TestDatabase) -> Self {
        let clock = ManualClock::new(START);
        let sources = Arc::new(Mutex::new(StandIn {
            clock: clock.clock(),
            unlisted: Vec::new(),
            scripted: BTreeMap::new(),
            retry_after: None,
            calls: Vec::new(),
        }));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let answer = async |State(it): State<Arc<Mutex<StandIn>>>, uri: Uri, headers: HeaderMap| {
            it.lock().answer(&uri, &headers)
        };
        let router = axum::Router::new().fallback(answer).with_state(sources.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        let settings = vec![
            ("PRICE_SOURCES", "CoinGecko, coinpaprika".to_owned()),
            ("COINGECKO_URL", url.clone()),
            ("COINGECKO_API_KEY", "CG-test".to_owned()),
            ("COINPAPRIKA_URL", url),
        ];
        let (db, outbound) = (store.open(&[crate::MIGRATIONS]).await, Outbound::new().unwrap());
        Self { sources, clock, settings, db, outbound, _store: store }
    }

    fn set(&mut self, key: &'static str, value: &str) {
        self.settings.push((key, value.to_owned()));
    }

    fn boot(&self) -> Instance {
        self.boot_with(self.clock.clock())
    }

    fn boot_with(&self, clock: Clock) -> Instance {
        let settings = Vec::from_iter(self.settings.iter().map(|(key, value)| (*key, &**value)));
        let prices = Prices::new(read(&settings, &Coin::ALL).unwrap(), self.db.clone());
        let refresher = prices.refresher(self.outbound.clone(), clock.clone()).unwrap();
        Instance { prices, refresher, clock }
    }

    fn script(&self, status: StatusCode, replies: &[(&'static str, &str)]) {
        let replies = replies.iter().map(|&(path, body)| (path, (status, body.to_owned())));
        self.sources.lock().scripted = replies.collect();
    }

    /// Steps `instance` as its job would, but no more often than once a tick.
    async fn run(&self, instance: &mut Instance, minutes: u64, mut check: impl FnMut(&Instance)) {
        let end = self.clock.now() + Duration::from_mins(minutes);
        while self.clock.now() < end {
            let wait = instance.refresher.step().await.unwrap();
            check(instance);
            self.clock.advance(wait.max(TICK));
        }
    }

    /// The second of each request whose path starts with `path`.
    fn calls(&self, path: &str) -> Vec<i64> {
        let calls = &self.sources.lock().calls;
        calls.iter().filter(|call| call.0.starts_with(path)).map(|call| call.1).collect()
    }

    /// Checks that 31 days at the pace so far would fit both free plans.
    #[track_caller]
    fn assert_within_quotas(&self) {
        let seconds = self.clock.now().duration_since(START).as_secs();
        for (path, quota) in [(GECKO, 10_000), (PAPRIKA, 20_000)] {
            let monthly = i64::try_from(self.calls(path).len()).unwrap() * 31 * 86_400 / seconds;
            assert!((1..=quota).contains(&monthly), "{path} gets {monthly} calls a month");
        }
    }
}

#[tokio::test]
async fn the_quotas_hold_and_prices_stay_fresh_whatever_is_unlisted_or_failing() {
    let cases: [(&[&str], &[_]); 4] =
        [(&[], &[]), (&["blurt"], &[]), (&[], &[(GECKO, "")]), (&["blurt"], &[(PAPRIKA, "")])];
    for (unlisted, failing) in cases {
        let rig = Rig::start(TestDatabase::sqlite()).await;
        rig.sources.lock().unlisted = unlisted.to_vec();
        rig.script(StatusCode::INTERNAL_SERVER_ERROR, failing);
        rig.run(&mut rig.boot(), 90, |it| assert_eq!(it.rate(Coin::Hive).unwrap(), "0.02")).await;
        rig.assert_within_quotas();
    }
}

#[tokio::test]
async fn a_restart_asks_no_source_early_and_has_its_prices_at_once() {
    let rig = Rig::start(TestDatabase::sqlite()).await;
    for _ in 0..90 {
        rig.run(&mut rig.boot(), 1, |it| assert_eq!(it.rate(Coin::Blurt).unwrap(), "0.02")).await;
    }
    rig.assert_within_quotas();
}

test_on_both_databases! {
    async fn instances_share_one_schedule_and_its_prices(store: TestDatabase) {
        let rig = Rig::start(store).await;
        let mut instances = [rig.boot(), rig.boot(), rig.boot()];
        for _ in 0..20 {
            join_all(instances.iter_mut().map(Instance::step)).await;
            rig.clock.advance(Duration::from_secs(30));
        }
        assert_eq!((rig.calls(GECKO), rig.calls(PAPRIKA_HIVE)), (vec![0, 300], vec![0, 450]));
        assert!(instances.iter().all(|it| it.rate(Coin::Steem).unwrap() == "0.02"));
    }
}

#[tokio::test]
async fn an_instance_whose_clock_is_fast_neither_adds_calls_nor_leaves_a_gap_when_it_stops() {
    let rig = Rig::start(TestDatabase::sqlite()).await;
    let fast_clock = ManualClock::new(START + Duration::from_hours(1));
    let (mut fast, mut right) = (rig.boot_with(fast_clock.clock()), rig.boot());
    for _ in 0..44 {
        fast.step().await;
        right.step().await;
        [&fast_clock, &rig.clock].iter().for_each(|clock| clock.advance(TICK));
    }
    rig.run(&mut right, 10, |_| ()).await;
    assert_eq!(rig.calls(GECKO), [0, 300, 600, 915, 1_215]);
}

#[tokio::test]
async fn a_failing_source_backs_off_alone_and_returns_to_its_pace() {
    let rig = Rig::start(TestDatabase::sqlite()).await;
    let mut instance = rig.boot();
    rig.script(StatusCode::BAD_GATEWAY, &[(GECKO, "")]);
    rig.run(&mut instance, 31, |_| ()).await;
    rig.script(StatusCode::OK, &[]);
    rig.run(&mut instance, 20, |_| ()).await;
    assert_eq!(rig.calls(GECKO), [0, 300, 900, 1_800, 2_700, 3_000]);
    assert_eq!(rig.calls(PAPRIKA_HIVE), [0, 450, 900, 1_350, 1_800, 2_250, 2_700]);
}

#[tokio::test]
async fn retry_after_is_obeyed_for_up_to_an_hour() {
    for (retry_after, second_call) in [("1", 300), ("1200", 1_200), ("99999999999", 3_600)] {
        let mut rig = Rig::start(TestDatabase::sqlite()).await;
        rig.set("PRICE_SOURCES", "coingecko");
        rig.script(StatusCode::TOO_MANY_REQUESTS, &[(GECKO, "")]);
        rig.sources.lock().retry_after = Some(retry_after);
        rig.run(&mut rig.boot(), 61, |_| ()).await;
        assert_eq!(rig.calls(GECKO)[..2], [0, second_call]);
    }
}

#[tokio::test]
async fn a_corrected_setting_is_tried_at_once() {
    let mut rig = Rig::start(TestDatabase::sqlite()).await;
    rig.set("PRICE_SOURCES", "coingecko");
    for (key, is_priced) in [("CG-mistyped", false), ("CG-test", true)] {
        rig.set("COINGECKO_API_KEY", key);
        let mut instance = rig.boot();
        instance.step().await;
        assert_eq!(instance.rate(Coin::Hive).is_ok(), is_priced);
    }
}

#[tokio::test]
async fn both_sources_make_a_rate_that_outlasts_an_outage_until_it_is_stale() {
    let mut rig = Rig::start(TestDatabase::sqlite()).await;
    rig.set("PRICE_STEEM", "0.25");
    let mut instance = rig.boot();
    assert_eq!(instance.rate(Coin::Hive), Err(Unpriced::NeverFetched));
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
    rig.script(StatusCode::OK, &replies);
    instance.step().await;
    assert_eq!(Coin::ALL.map(|coin| instance.rate(coin).unwrap()), ["0.00205", "0.305", "0.25"]);

    rig.clock.advance(Duration::from_secs(1_800));
    rig.script(StatusCode::TOO_MANY_REQUESTS, &[("/", "")]);
    instance.step().await;
    assert_eq!(Coin::ALL.map(|coin| instance.rate(coin).unwrap()), ["0.002", "0.3", "0.25"]);
    rig.clock.advance(Duration::from_secs(1));
    assert_eq!(instance.rate(Coin::Hive), Err(Unpriced::Stale { as_of: START }));
    assert_eq!(instance.rate(Coin::Steem).unwrap(), "0.25");
}

/// An instance that has had `gecko` from CoinGecko, and nothing of use from CoinPaprika.
async fn after_reply(gecko: &str) -> Instance {
    let rig = Rig::start(TestDatabase::sqlite()).await;
    rig.script(StatusCode::OK, &[(GECKO, gecko), (PAPRIKA, "<html>")]);
    let mut instance = rig.boot();
    instance.step().await;
    instance
}

#[tokio::test]
async fn a_reply_over_64_kib_gives_no_price() {
    for (bytes, has_price) in [(64 * 1024, true), (64 * 1024 + 1, false)] {
        let price = r#"{"hive":{"usd":0.3,"last_updated_at":1800000000}}"#;
        let padded = price.to_owned() + &" ".repeat(bytes - price.len());
        assert_eq!(after_reply(&padded).await.rate(Coin::Hive).is_ok(), has_price);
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
        let instance = after_reply(gecko).await;
        assert_eq!(instance.rate(Coin::Blurt), Err(Unpriced::NeverFetched), "{gecko}");
        assert_eq!(instance.rate(Coin::Hive).unwrap(), "0.3");
    }
}

#[test]
fn nothing_is_fetched_unless_a_needed_coin_lacks_a_fixed_rate() {
    let settings =
        [("PRICE_SOURCES", "coingecko"), ("PRICE_BLURT", "0.3"), ("PRICE_CURRENCY", "jpy")];
    let settings = read(&settings, &[Coin::Blurt]).unwrap();
    assert!(settings.queries.is_empty());
    assert_eq!(settings.currency, "JPY");
    assert!(read(&[], &[]).is_ok());
}

#[test]
fn each_source_has_the_pace_of_its_free_plan_unless_the_operator_sets_one() {
    let intervals = |coins: usize, settings: &[(&str, &str)]| {
        let settings = [&[("PRICE_SOURCES", "coingecko,coinpaprika")], settings].concat();
        let queries = read(&settings, &Coin::ALL[..coins]).unwrap().queries;
        Vec::from_iter(queries.iter().map(|it| it.endpoint.schedule.interval.as_secs()))
    };
    assert_eq!(intervals(1, &[]), [300, 300]);
    assert_eq!(intervals(2, &[]), [300, 300, 300]);
    assert_eq!(intervals(3, &[]), [300, 450, 450, 450]);
    assert_eq!(intervals(3, &[("COINGECKO_REFRESH_SECS", "60")]), [60, 450, 450, 450]);
    assert_eq!(intervals(1, &[("PRICE_REFRESH_SECS", "60")]), [60, 60]);
    assert_eq!(intervals(3, &[("PRICE_MAX_AGE_SECS", "400")]), [300; 4]);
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
        ("COINGECKO_REFRESH_SECS", "1800", "PRICE_MAX_AGE_SECS"),
        ("COINGECKO_REFRESH_SECS", "9", "COINGECKO_REFRESH_SECS"),
        ("PRICE_SOURCES", "coingecko,rumour", "PRICE_SOURCES"),
        ("COINGECKO_URL", "http://prices.invalid", "COINGECKO_URL"),
        ("COINGECKO_HIVE_ID", "hive&x=1", "COINGECKO_HIVE_ID"),
    ] {
        let fault = read(&[("PRICE_SOURCES", "coingecko"), (key, value)], &[Coin::Hive]).err();
        assert_eq!(fault.unwrap().split_once(':').unwrap().0, at_fault);
    }
}

#[test]
fn an_onion_source_may_be_http_and_needs_the_proxy() {
    for key in ["COINGECKO_URL", "COINPAPRIKA_URL"] {
        let mut env = vec![("PRICE_SOURCES", "coingecko,coinpaprika"), (key, "http://a.onion")];
        let fault = read(&env, &[Coin::Hive]).unwrap_err();
        assert!(fault.starts_with(key) && fault.contains("SOCKS_PROXY"), "{fault}");
        env.push(("SOCKS_PROXY", "socks5://proxy.invalid:9050"));
        assert_eq!(read(&env, &[Coin::Hive]).unwrap().queries.len(), 2);
    }
}
