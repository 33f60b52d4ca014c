//! W3C trace context.

use gangway_core::Random;
use gangway_core::config::Env;
use gangway_core::testing::CapturedLog;
use gangway_core::trace::Trace;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const PARENT: &str = "00f067aa0ba902b7";

fn follow(header: &str) -> Option<Trace> {
    let header = header.replace('T', TRACE).replace('P', PARENT);
    Trace::follow(&header, Some("vendor=1"), &Random::seeded(1))
}

#[test]
fn only_a_well_formed_parent_is_followed() {
    let trace = follow("00-T-P-01").unwrap();
    assert_eq!(trace.to_string(), format!("00-{TRACE}-{:016x}-01", trace.span_id));
    assert_eq!(trace.parent_id, Some(0x00f0_67aa_0ba9_02b7));
    assert_ne!(Some(trace.span_id), trace.parent_id);
    assert!(!follow("cc-T-P-02-a-later-field").unwrap().is_sampled);

    let (no_trace, no_parent) = ("0".repeat(32), "0".repeat(16));
    for header in [
        "",
        "00-T-P",
        "00-T-P-1",
        "00-T-P-+1",
        "00-T-P-0A",
        "00-T-P-01-more",
        "ff-T-P-01",
        "00-P-T-01",
        &format!("00-{no_trace}-P-01"),
        &format!("00-T-{no_parent}-01"),
    ] {
        assert_eq!(follow(header), None, "{header}");
    }
}

#[tokio::test]
async fn records_inside_a_trace_carry_its_id() {
    let log = CapturedLog::start(Env::new(), crate::clock().clock());
    follow("00-T-P-01").unwrap().scope(async { tracing::info!("Inside") }).await;
    tracing::info!("Outside");
    let lines: Vec<_> = log.lines().iter().map(|line| line[25..].to_owned()).collect();
    assert_eq!(lines, [format!("INFO Inside trace_id={TRACE}"), "INFO Outside".to_owned()]);
}
