//! A record is one bounded line whatever it quotes, and an alert does not repeat itself.

use std::time::Duration;

use gangway_core::alert::Alerts;
use gangway_core::config::Env;
use gangway_core::testing::CapturedLog;

fn capture(key: &str, value: &str) -> CapturedLog {
    CapturedLog::start(Env::new().with(key, value), crate::clock().clock())
}

#[test]
fn a_record_is_time_level_message_and_fields() {
    let log = capture("LOG_LEVEL", "info");
    tracing::debug!("Too fine");
    tracing::info!(target: "sqlx::query", "A library's chatter");
    tracing::info!(order.id = "A1", lag_blocks = 3, note = "two words", "Settled");
    assert_eq!(
        log.lines(),
        [r#"2026-01-02T03:04:05.000Z INFO Settled order.id=A1 lag_blocks=3 note="two words""#]
    );
}

#[test]
fn quoted_text_cannot_forge_a_line_or_a_field() {
    let log = capture("LOG_LEVEL", "warn");
    tracing::warn!(name = "x\" code=OK\r\n\u{202e}", "Saw {}", "a\nb\u{1b}[2J");
    tracing::warn!(long = "é".repeat(100_000), "{}", "m".repeat(100_000));
    let lines = log.lines();
    assert_eq!(&lines[0][25..], r#"WARN Saw a\u000ab\u001b[2J name="x\" code=OK\r\n\u202e""#);
    assert!(lines[1].chars().count() < 4_600);
}

#[test]
fn json_records_keep_their_own_header() {
    let log = capture("LOG_FORMAT", "json");
    tracing::error!(level = "INFO", n = 1, "a\n\u{2028}");
    assert_eq!(
        log.lines(),
        [r#"{"time":"2026-01-02T03:04:05.000Z","level":"ERROR","message":"a\n\u2028","n":1}"#]
    );
}

#[test]
fn an_alert_goes_out_once_per_subject_and_quiet_period() {
    let (log, clock) = (capture("LOG_LEVEL", "error"), crate::clock());
    let alerts = Alerts::new(clock.clock());
    for minute in 0..16 {
        alerts.raise("SHOP-FUNDS", format!("Low at minute {minute}"));
        clock.advance(Duration::from_secs(60));
    }
    alerts.raise_about("SHOP-FUNDS", "till-2", "Empty");
    let messages: Vec<_> = alerts.recent().into_iter().map(|alert| alert.message).collect();
    assert_eq!(messages, ["Low at minute 0", "Low at minute 15", "Empty"]);
    assert_eq!(&log.lines()[2][25..], "ERROR Empty code=SHOP-FUNDS subject=till-2 alert=true");
}
