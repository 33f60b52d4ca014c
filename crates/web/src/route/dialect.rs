//! For routes that must answer exactly as some other server does.

use std::fmt::Debug;

use axum::http::HeaderMap;
use axum::http::request::Parts;
use axum::response::Response;

use crate::Error;

/// The conventions of a protocol that someone else defines, for [`Route::dialect`].
///
/// Its routes get the path and query as they were sent, and keep every header that they set. The
/// dialect also answers wrong methods on those routes, and unknown paths that share their first
/// segment. On a host with no route at `/`, it answers all unknown paths. Limits, gates and the
/// host check still apply.
///
/// [`Route::dialect`]: crate::Route::dialect
pub trait Dialect: Debug + Send + Sync + 'static {
    /// May return a response in place of the route's. It runs before the gate is checked or the
    /// body is read.
    fn intercept(&self, _request: &Parts) -> Option<Response> {
        None
    }

    /// Writes any error: a handler's, or the kernel's own such as `not_found`,
    /// `method_not_allowed` or `rate_limited`. `Retry-After` is added where there is one.
    fn refuse(&self, error: &Error) -> Response;

    /// Makes the final changes to every response, including errors.
    fn finish(&self, _request: &HeaderMap, _reply: &mut Response) {}
}
