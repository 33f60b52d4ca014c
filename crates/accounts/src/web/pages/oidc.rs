//! The way to an OpenID Connect provider and back.
//!
//! Visitors leave by a link, and not by a form. Browsers apply `form-action 'self'` to the
//! redirects that follow a form, and the sign-in pages keep that policy.

use std::sync::Arc;
use std::time::Duration;

use gangway_web::axum::response::Redirect;
use gangway_web::{Error, IntoResponse, Principal, Query, RateLimit, Response, Route};
use url::Url;

use super::account::done;
use super::{Link, PageContext};
use crate::context::oidc::CALLBACK_PATH;
use crate::context::request::RequestContext;
use crate::context::state::AccountsState;
use crate::service::flows::oidc::{self, Callback};
use crate::service::session::Caller;
use crate::theme::View;

/// These requests wait for the provider, so they stay out of the queue for password hashing.
const RATE: RateLimit = RateLimit::new("oidc", 60, Duration::from_mins(1));
/// Enough for several calls to a slow provider.
const DEADLINE: Duration = Duration::from_secs(35);

pub(super) fn routes() -> [Route<Arc<AccountsState>>; 3] {
    let routes = [
        Route::get("/sign-in/oidc", RequestContext::GATE, begin_sign_in),
        Route::get("/account/identities/link", Caller::GATE, begin_linking),
        Route::get(CALLBACK_PATH, RequestContext::GATE, come_back),
    ];
    routes.map(|route| route.rate_limit(RATE).deadline(DEADLINE))
}

fn leave(url: Url) -> Response {
    Redirect::to(url.as_str()).into_response()
}

async fn begin_sign_in(page: PageContext, principal: Option<Principal>) -> Response {
    let url = oidc::begin_sign_in(&page.context, principal.is_some()).await;
    url.map_or_else(|error| page.start_again(error), leave)
}

async fn begin_linking(page: PageContext, caller: Caller, Query(link): Query<Link>) -> Response {
    page.after(&caller, oidc::begin_linking(&caller, &link.token).await, leave).await
}

async fn come_back(
    mut page: PageContext,
    caller: Result<Caller, Error>,
    Query(callback): Query<Callback>,
) -> Response {
    let attempt = match callback.attempt(&page.context).await {
        Ok(attempt) => attempt,
        Err(error) => return page.start_again(error),
    };
    page.context.next.clone_from(&attempt.next);
    match (attempt.linking, caller) {
        (None, _) => {
            let entrance = oidc::sign_in(&page.context, &callback, &attempt).await;
            page.enter(entrance, page.screen(View::SignIn { login: String::new() }))
        }
        (Some(_), Ok(caller)) => {
            let linked = oidc::link(&caller, &callback, &attempt).await;
            page.after(&caller, linked, done("identity-linked")).await
        }
        (Some(_), Err(error)) => page.start_again(error),
    }
}
