//! What the pipeline tells the operator: bursts of refusals, and panics.

use std::time::Duration;

use gangway_kernel::Running;
use gangway_kernel::core::alert::Severity;
use gangway_kernel::core::config::Env;
use gangway_kernel::core::testing::TestDatabase;
use gangway_kernel::web::{BlockList, Gate, Parts, RateLimit, Route};
use gangway_testkit::Doorman;

use crate::made_of::start;

fn codes(running: &Running) -> Vec<&'static str> {
    running.context().alerts.recent().iter().map(|alert| alert.code).collect()
}

#[tokio::test]
async fn a_burst_of_refusals_is_one_alert_and_a_few_are_none() {
    let (store, blocked) = (TestDatabase::sqlite(), BlockList::new());
    let once = RateLimit::new("once", 1, Duration::from_mins(1));
    let routes = [
        Route::post("/form", Gate::Form, async || ()),
        Route::post("/once", Gate::Anonymous, async || ()).rate_limit(once),
    ];
    let parts = Parts::new().routes((), routes).block_list(blocked.clone());
    let running = start(&store, Doorman::env(Env::new()), parts).await.unwrap();
    let (client, ours) =
        (reqwest::Client::builder().no_proxy().build().unwrap(), running.public_origin());
    let burst = async |path: &str, origin: &str| {
        let before = codes(&running);
        for number in 0..30 {
            client.post(format!("{ours}{path}")).header("origin", origin).send().await.unwrap();
            assert!(number > 5 || codes(&running) == before);
        }
    };

    burst("/form", ours).await;
    burst("/form", "https://elsewhere.example").await;
    burst("/once", ours).await;
    blocked.replace(["127.0.0.0/8", "::1/128"].map(|range| range.parse().unwrap()));
    burst("/form", ours).await;

    assert_eq!(codes(&running), ["CSRF-BURST", "CSRF-BURST", "RATE-BURST", "BLOCKED-BURST"]);
}

#[tokio::test]
async fn a_panic_is_a_critical_alert_with_its_trace_id() {
    async fn bug() {
        panic!("a bug")
    }
    let store = TestDatabase::sqlite();
    let parts = Parts::new().routes((), [Route::get("/bug", Gate::Open, bug)]);
    let running = start(&store, Env::new(), parts).await.unwrap();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();

    let reply = client.get(format!("{}/bug", running.public_origin())).send().await.unwrap();

    let trace_id = reply.headers()["traceresponse"].to_str().unwrap().split('-').nth(1).unwrap();
    let [alert] = &running.context().alerts.recent()[..] else { panic!("one alert") };
    assert_eq!((alert.code, alert.severity), ("REQUEST-PANIC", Severity::Critical));
    assert!(alert.message.contains(trace_id), "{}", alert.message);
}
