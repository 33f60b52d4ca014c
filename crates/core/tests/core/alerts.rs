//! Which alerts go out, and how they reach a person.

use std::time::Duration;

use gangway_core::alert::{AlertWebhook, Alerts, Mode, Severity, Siren};
use gangway_core::config::Secret;
use gangway_core::outbound::Outbound;
use gangway_core::worker::Worker;
use serde_json::Value;

use crate::provider::Provider;

fn siren(alerts: &Alerts, provider: &Provider) -> Siren {
    let webhook = AlertWebhook::new(Outbound::new().unwrap(), Secret::new(&provider.url), "Shop");
    Siren::new(alerts.clone(), webhook)
}

#[test]
fn a_critical_alert_always_goes_out_in_peace_and_hourly_in_war() {
    let clock = crate::clock();
    let alerts = Alerts::new(clock.clock());
    let goes_out = |severity| {
        let before = alerts.recent().len();
        alerts.raise_as(severity, "SHOP-FUNDS", "", "Low");
        alerts.recent().len() > before
    };
    let round = [Severity::Info, Severity::Warning, Severity::Critical];
    assert_eq!(round.map(goes_out), [true, true, true]);
    assert_eq!(round.map(goes_out), [false, false, true]);
    alerts.set_mode(Mode::War);
    clock.advance(Duration::from_hours(1) - Duration::from_millis(1));
    assert_eq!(round.map(goes_out), [false, false, false]);
    clock.advance(Duration::from_millis(1));
    assert_eq!(round.map(goes_out), [true, true, true]);
}

#[test]
fn an_all_clear_follows_an_alert_once_and_a_relapse_is_reported_soon() {
    let clock = crate::clock();
    let alerts = Alerts::new(clock.clock());
    alerts.clear("SHOP-FUNDS", "never raised");
    alerts.raise("SHOP-FUNDS", "Low");
    alerts.raise_about("SHOP-FUNDS", "reserve", "Low too");
    alerts.clear("SHOP-FUNDS", "topped up");
    alerts.clear("SHOP-FUNDS", "said already");
    assert_eq!(Vec::from_iter(alerts.uncleared().iter().map(|it| &*it.subject)), ["reserve"]);
    alerts.raise("SHOP-FUNDS", "Flapping");
    clock.advance(Duration::from_secs(30));
    alerts.raise("SHOP-FUNDS", "Low again");

    let messages = Vec::from_iter(alerts.recent().into_iter().map(|it| it.message));
    assert_eq!(messages, ["Low", "Low too", "All clear: topped up", "Low again"]);
}

#[test]
fn a_flood_of_distinct_alerts_takes_bounded_memory() {
    let alerts = Alerts::new(crate::clock().clock());
    (0..1_001).for_each(|order| alerts.raise_about("SHOP-STUCK", order, "x".repeat(5_000)));
    let recent = alerts.recent();
    assert_eq!((recent.len(), &*recent[0].subject, recent[0].message.len()), (1_000, "1", 1_000));
}

#[tokio::test]
async fn alerts_that_come_together_reach_the_webhook_as_one_message() {
    let provider = Provider::start([(200, Value::Null)]).await;
    let alerts = Alerts::new(crate::clock().clock());
    alerts.raise_about("SHOP-STUCK", "A1", "Memo <!channel>");
    alerts.raise_as(Severity::Critical, "SHOP-FUNDS", "", "Empty");
    let mut siren = siren(&alerts, &provider);
    for _ in 0..2 {
        siren.step().await.unwrap();
    }
    let [call] = &provider.calls()[..] else { panic!("one call") };
    let body: Value = serde_json::from_str(&call.body).unwrap();
    assert_eq!(
        body["text"],
        "Shop: Critical alert SHOP-FUNDS, and 1 more\n\
         SHOP-STUCK A1: Memo &lt;!channel&gt;\nSHOP-FUNDS: Empty"
    );
    assert_eq!(body["alerts"][1]["severity"], "critical");
}

#[tokio::test]
async fn an_alert_is_tried_for_a_day_and_then_does_not_silence_the_next() {
    let provider = Provider::start([]).await;
    let alerts = Alerts::new(crate::clock().clock());
    let mut siren = siren(&alerts, &provider);
    for _ in 0..1_440 {
        alerts.raise("SHOP-FUNDS", "Low");
        assert_eq!(alerts.recent().len(), 1);
        siren.step().await.unwrap();
    }
    siren.step().await.unwrap();
    alerts.raise("SHOP-FUNDS", "Low");
    assert_eq!((provider.calls().len(), alerts.recent().len()), (1_440, 2));
}
