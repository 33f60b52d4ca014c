//! Join's `/api`. Handlers translate; the [`Desk`] decides.

mod capability;
mod errors;
mod names;
mod orders;
mod resume;
mod stream;
mod visitor;

use std::time::Duration;

use gangway_web::{CookieKey, Gate, RateLimit, Route};

pub(crate) use self::visitor::Arrival;
use crate::Desk;

/// The largest honest body, a resume, is under 500 bytes.
const MAX_BODY_BYTES: usize = 4_096;

const MAX_STREAMS: usize = 20_000;

/// Room for a classroom behind one address. The funnel already knows how to wait out `capacity`.
const RATE_LIMIT: RateLimit = RateLimit::new("join", 600, Duration::from_mins(1)).code("capacity");

/// Long enough to wait out a node that hangs, and then ask the others.
const DEADLINE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(crate) struct Site {
    pub desk: Desk,
    pub cookie_key: CookieKey,
}

pub(crate) fn routes() -> impl Iterator<Item = Route<Site>> {
    [
        Route::get("/api/payment/capability", Gate::Open, capability::show)
            .summary("Whether each rail takes payments now"),
        Route::get("/api/username-availability", Gate::Open, names::check)
            .summary("Whether a name can be ordered")
            .query::<names::NameQuery>(),
        Route::post("/api/orders", Gate::SameOrigin, orders::open)
            .summary("Order an account, and get the order's cookie")
            .body::<orders::NewOrder>(),
        Route::get("/api/orders/current", Gate::Open, orders::show)
            .summary("The order that the cookie opens"),
        Route::post("/api/orders/current/rail", Gate::SameOrigin, orders::choose_rail)
            .summary("Choose how to pay, and get the instructions")
            .body::<orders::RailChoice>(),
        Route::post("/api/orders/current/rename", Gate::SameOrigin, orders::rename)
            .summary("Spend the payment on another name, if the first was taken")
            .body::<orders::NewOrder>(),
        Route::post("/api/orders/current/abandon", Gate::SameOrigin, orders::abandon)
            .summary("Give the order up"),
        Route::get("/api/orders/current/stream", Gate::SameOrigin, stream::open)
            .summary("A WebSocket that sends the order whenever it changes")
            .reply::<stream::Snapshot>()
            .stream(MAX_STREAMS),
        Route::post("/api/orders/resume/challenge", Gate::SameOrigin, resume::issue_challenge)
            .summary("A challenge to sign with the owner key")
            .body::<resume::ChallengeRequest>(),
        Route::post("/api/orders/resume", Gate::SameOrigin, resume::resume)
            .summary("Take an order back with a signed challenge")
            .body::<resume::Proof>(),
    ]
    .into_iter()
    .map(|route| route.body_limit(MAX_BODY_BYTES).deadline(DEADLINE).rate_limit(RATE_LIMIT))
}
