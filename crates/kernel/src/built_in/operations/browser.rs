//! Errors and web vitals that pages report. Anyone can send them, so they only reach the log and
//! the metrics, within limits.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use gangway_core::Clock;
use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{Context, Error, Gate, Json, RateLimit, Route, State, TypedJson};
use metrics::{counter, histogram};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::prometheus::{BROWSER_ERRORS, BROWSER_SHIFT, BROWSER_TIMINGS, Metrics};

/// Separate from the API's limit, which a page in a loop of errors would otherwise use up.
const RATE: RateLimit = RateLimit::new("telemetry", 120, Duration::from_secs(60));
/// One bug on a busy page must not bury the server's own records.
const LOGGED_PER_MINUTE: u32 = 60;
const MAX_TAGS: usize = 8;
/// Ten minutes in milliseconds, and far above any layout shift.
const MAX_VITAL: f64 = 600_000.0;
/// A run of letters and digits this long is treated as a key or a token.
const SECRET_LIKE_CHARS: usize = 32;

#[derive(Clone)]
pub(super) struct Intake {
    metrics: Metrics,
    clock: Clock,
    /// A minute, and how many errors were logged in it.
    logged: Arc<Mutex<(i64, u32)>>,
}

impl Intake {
    pub(super) fn new(metrics: &Metrics, context: &Context) -> Self {
        Self { metrics: metrics.clone(), clock: context.clock.clone(), logged: Arc::default() }
    }

    fn may_log(&self) -> bool {
        let (now, mut logged) = (self.clock.now().as_second() / 60, self.logged.lock());
        let (minute, count) = *logged;
        *logged = (now, if minute == now { count.saturating_add(1) } else { 1 });
        logged.1 <= LOGGED_PER_MINUTE
    }
}

#[derive(Deserialize, ToSchema)]
struct BrowserError {
    message: String,
    stack: Option<String>,
    /// The page. Its query and fragment are dropped.
    url: Option<String>,
    component: Option<String>,
    user_agent: Option<String>,
    /// From the `traceresponse` header of the request that led to it.
    #[schema(pattern = "^[0-9a-f]{32}$")]
    trace_id: Option<String>,
    /// Only the first eight are kept.
    #[serde(default)]
    tags: BTreeMap<String, String>,
}

#[derive(Deserialize, ToSchema)]
struct Vital {
    name: VitalName,
    /// In milliseconds, but for `CLS`, which has no unit.
    #[schema(minimum = 0, maximum = 600_000)]
    value: f64,
    /// The `web-vitals` library sends more, such as `id`, `rating` and `entries`. It is ignored.
    #[serde(flatten)]
    _others: BTreeMap<String, serde_json::Value>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "UPPERCASE")]
enum VitalName {
    Cls,
    Fcp,
    Inp,
    Lcp,
    Ttfb,
}

#[derive(Serialize, ToSchema)]
struct Received {}

pub(super) fn routes() -> [Route<Intake>; 2] {
    [
        Route::post("/telemetry/errors", Gate::SameOrigin, error)
            .summary("Report an error in a page's script")
            .body::<BrowserError>(),
        Route::post("/telemetry/vitals", Gate::SameOrigin, vital)
            .summary("Report a web vital")
            .body::<Vital>(),
    ]
    .map(|route| route.rate_limit(RATE).every_service())
}

async fn error(
    State(intake): State<Intake>,
    Json(error): Json<BrowserError>,
) -> Result<TypedJson<Received>, Error> {
    let is_id = |id: &str| id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    if !error.trace_id.as_deref().is_none_or(is_id) {
        return Err(Error::bad_request("invalid_body").message("trace_id must be 32 hex digits."));
    }
    intake.metrics.record(|| counter!(BROWSER_ERRORS).increment(1));
    if intake.may_log() {
        let page = error.url.as_deref().and_then(|url| url.split(['?', '#']).next());
        let tags = error.tags.iter().take(MAX_TAGS).map(|(name, value)| format!("{name}: {value}"));
        let tags = Some(tags.collect::<Vec<_>>().join(", ")).filter(|tags| !tags.is_empty());
        tracing::warn!(
            browser.message = scrub(&error.message),
            browser.stack = error.stack.as_deref().map(scrub),
            browser.url = page.map(scrub),
            browser.component = error.component.as_deref().map(scrub),
            browser.user_agent = error.user_agent.as_deref().map(scrub),
            browser.tags = tags.as_deref().map(scrub),
            browser.trace_id = error.trace_id,
            "A browser reported an error"
        );
    }
    Ok(TypedJson(Received {}))
}

async fn vital(
    State(intake): State<Intake>,
    Json(Vital { name, value, .. }): Json<Vital>,
) -> Result<TypedJson<Received>, Error> {
    if !(0.0..=MAX_VITAL).contains(&value) {
        return Err(Error::bad_request("invalid_body").message("value must be from 0 to 600000."));
    }
    intake.metrics.record(|| match name {
        VitalName::Cls => histogram!(BROWSER_SHIFT).record(value),
        name => histogram!(BROWSER_TIMINGS, "name" => format!("{name:?}").to_uppercase())
            .record(value / 1_000.0),
    });
    Ok(TypedJson(Received {}))
}

/// Redacts anything that looks like a secret, since an exception may quote a private key.
fn scrub(text: &str) -> String {
    let is_break = |c: char| !c.is_ascii_alphanumeric();
    let words = text.split_inclusive(is_break).flat_map(|piece| {
        let (word, rest) = piece.split_at(piece.trim_end_matches(is_break).len());
        [if word.len() < SECRET_LIKE_CHARS { word } else { "[redacted]" }, rest]
    });
    words.collect()
}
