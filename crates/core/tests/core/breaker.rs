//! The breaker's three states, and the client's use of it.

use std::time::Duration;

use gangway_core::breaker::Breaker;
use gangway_core::outbound::Outbound;
use serde_json::Value;

use crate::provider::Provider;

const COOLDOWN: Duration = Duration::from_secs(30);

fn fail(breaker: &Breaker, times: u32) {
    (0..times).for_each(|_| breaker.allow().unwrap().record(false));
}

#[test]
fn only_five_failures_in_a_row_within_a_minute_open_it() {
    let clock = crate::clock();
    let breaker = Breaker::new("Plunk", clock.clock());
    fail(&breaker, 4);
    breaker.allow().unwrap().record(true);
    fail(&breaker, 4);
    clock.advance(Duration::from_secs(60));
    fail(&breaker, 4);
    let begun_earlier = breaker.allow().unwrap();
    assert!(!breaker.is_open());
    fail(&breaker, 1);
    begun_earlier.record(true);
    let error = breaker.allow().unwrap_err();
    assert_eq!(error.to_string(), "Plunk keeps failing, so calls to it are paused");
}

#[test]
fn after_each_cooldown_one_probe_decides() {
    let clock = crate::clock();
    let breaker = Breaker::new("Plunk", clock.clock());
    fail(&breaker, 5);
    for outcome in [Some(false), None, Some(true)] {
        clock.advance(COOLDOWN - Duration::from_millis(1));
        assert!(breaker.allow().is_err());
        clock.advance(Duration::from_millis(1));
        let probe = breaker.allow().unwrap();
        assert!(breaker.allow().is_err());
        if let Some(worked) = outcome {
            probe.record(worked);
        }
    }
    assert!(!breaker.is_open());
}

#[tokio::test]
async fn a_guarded_client_leaves_a_failing_provider_alone() {
    let provider = Provider::start(vec![(400, Value::Null); 5]).await;
    let breaker = Breaker::new("Plunk", crate::clock().clock());
    let client = Outbound::new().unwrap().guarded_by(breaker);
    for _ in 0..10 {
        client.get(&provider.url).send().await.unwrap();
    }
    assert!(!client.get(&provider.url).send().await.unwrap_err().may_have_been_sent());
    assert_eq!(provider.calls().len(), 10);
}

#[tokio::test]
async fn retries_replay_the_body_and_stop_at_a_final_answer() {
    let provider = Provider::start([503, 429, 400].map(|status| (status, Value::Null))).await;
    let post = || Outbound::new().unwrap().post(&provider.url, "text/plain", "again");
    assert_eq!(post().retries(5).send().await.unwrap().status, 400);
    assert_eq!(post().retries(1).send().await.unwrap().status, 500);
    assert_eq!(provider.calls().iter().filter(|call| call.body == "again").count(), 5);
}
