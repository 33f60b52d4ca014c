//! Counts refused requests, so that a flood cannot fill the log and a burst reaches the operator.

use std::collections::HashMap;

use gangway_core::Timestamp;
use gangway_core::alert::Alerts;
use parking_lot::Mutex;

/// This many refusals for one reason within a minute are more than a few stale tabs explain.
const BURST: u32 = 10;
const BURST_SECS: i64 = 60;

/// The latest refusals for each reason.
#[derive(Default)]
pub(super) struct Refusals(Mutex<HashMap<&'static str, Recent>>);

struct Recent {
    logged_at: Timestamp,
    counted_since: Timestamp,
    count: u32,
}

impl Refusals {
    /// Counts one refusal. Returns whether to log it, which is so once a second for each reason.
    pub(super) fn count(
        &self,
        kind: &str,
        reason: &'static str,
        now: Timestamp,
        alerts: &Alerts,
    ) -> bool {
        let seconds_since = |at| now.duration_since(at).as_secs().abs();
        let mut all = self.0.lock();
        let first = Recent { logged_at: Timestamp::UNIX_EPOCH, counted_since: now, count: 0 };
        let recent = all.entry(reason).or_insert(first);
        if seconds_since(recent.counted_since) >= BURST_SECS {
            (recent.counted_since, recent.count) = (now, 0);
        }
        recent.count = recent.count.saturating_add(1);
        if let Some((code, what)) = alert_for(kind).filter(|_| recent.count == BURST) {
            let message = format!("{BURST} or more requests within a minute were refused {what}");
            alerts.raise_about(code, reason, message);
        }
        let is_due = seconds_since(recent.logged_at) > 0;
        if is_due {
            recent.logged_at = now;
        }
        is_due
    }
}

/// The alert's code and words, for the kinds of refusal that may mean an attack.
fn alert_for(kind: &str) -> Option<(&'static str, &'static str)> {
    match kind {
        "CSRF" | "ORIGIN" => Some(("CSRF-BURST", "for a wrong origin or CSRF token")),
        "BLOCKED" => Some(("BLOCKED-BURST", "because their address is blocked")),
        "RATE" => Some(("RATE-BURST", "for being over a limit in RATE_LIMITS")),
        _ => None,
    }
}
