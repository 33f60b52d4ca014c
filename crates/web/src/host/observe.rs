//! The outermost stage, which sees every request and its final reply: refusals, unknown paths and
//! contained panics too. Traces and metrics belong here.

use axum::extract::Request;
use axum::response::Response;

use super::pipeline::Site;
use crate::Declaration;

/// For a request that matches no route, `route.path` is `*`, so labels stay few.
pub(super) async fn around<F: Future<Output = Response>>(
    _site: &Site,
    _route: &Declaration,
    request: Request,
    rest: impl FnOnce(Request) -> F,
) -> Response {
    rest(request).await
}
