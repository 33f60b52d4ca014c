//! For routes that must answer exactly as some other server does.

use std::fmt::Debug;

use axum::http::HeaderMap;
use axum::http::request::Parts;
use axum::response::Response;

use crate::Error;

/// The manners of a protocol that is not ours to define, for [`Route::dialect`].
///
/// Its routes get the path and query as they were sent, and keep every header that they set. It
/// also answers wrong methods on those routes, unknown paths that share their first segment and,
/// on a host with no route at `/`, all other unknown paths. Limits, gates and the host check apply
/// as ever.
///
/// [`Route::dialect`]: crate::Route::dialect
pub trait Dialect: Debug + Send + Sync + 'static {
    /// A reply in place of the route's, before the gate is checked or the body read.
    fn intercept(&self, _request: &Parts) -> Option<Response> {
        None
    }

    /// Writes any error: a handler's, or the kernel's own such as `not_found`,
    /// `method_not_allowed` or `rate_limited`. `Retry-After` is added where there is one.
    fn refuse(&self, error: &Error) -> Response;

    /// The last word on every reply, errors included.
    fn finish(&self, _request: &HeaderMap, _reply: &mut Response) {}
}
