//! Join's `/api`. Handlers translate; the [`Desk`] decides.

mod errors;
mod orders;
mod resume;
mod stream;
mod visitor;

use std::time::Duration;

use gangway_web::{CookieKey, Gate, Route};

pub(crate) use self::visitor::Arrival;
use crate::Desk;

/// The largest honest body, a resume, is under 500 bytes.
const MAX_BODY_BYTES: usize = 4_096;

const MAX_STREAMS: usize = 20_000;

/// Long enough to wait out a node that hangs, and then ask the others.
const DEADLINE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(crate) struct Site {
    pub desk: Desk,
    pub cookie_key: CookieKey,
}

pub(crate) fn routes() -> impl Iterator<Item = Route<Site>> {
    [
        Route::get("/api/payment/capability", Gate::Open, orders::capability),
        Route::get("/api/username-availability", Gate::Open, orders::check_name),
        Route::post("/api/orders", Gate::SameOrigin, orders::open),
        Route::get("/api/orders/current", Gate::Open, orders::show),
        Route::post("/api/orders/current/rail", Gate::SameOrigin, orders::choose_rail),
        Route::post("/api/orders/current/abandon", Gate::SameOrigin, orders::abandon),
        Route::get("/api/orders/current/stream", Gate::SameOrigin, stream::open)
            .stream(MAX_STREAMS),
        Route::post("/api/orders/resume/challenge", Gate::SameOrigin, resume::issue_challenge),
        Route::post("/api/orders/resume", Gate::SameOrigin, resume::resume),
    ]
    .into_iter()
    .map(|route| route.body_limit(MAX_BODY_BYTES).deadline(DEADLINE))
}
