//! The handlers that a route accepts, and the reply schema that their return types give.
//!
//! A handler is either any axum handler, or a function that returns a [`TypedResponse`]. The
//! compiler can tell the two apart only because [`TypedJson`] is not an `IntoResponse`. Do not
//! implement that trait for it: every typed handler would then be ambiguous.

#![expect(non_snake_case, reason = "the macro names each argument after its type")]

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::handler::Handler;
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;
use utoipa::ToSchema;

use super::Route;
use crate::Json;

/// A JSON response whose schema appears in `/openapi.json`.
///
/// Return it in place of [`Json`]: alone, in a `Result`, or after a status or headers. The route
/// takes its schema from `T`, so the document cannot disagree with the handler.
///
/// ```
/// use gangway_web::{Error, Gate, Route, TypedJson, utoipa};
///
/// #[derive(serde::Serialize, utoipa::ToSchema)]
/// struct Order {
///     id: u32,
/// }
///
/// async fn show() -> Result<TypedJson<Order>, Error> {
///     Ok(TypedJson(Order { id: 1 }))
/// }
///
/// let route: Route = Route::get("/api/order", Gate::Open, show);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypedJson<T>(pub T);

/// A return type that names the schema of a successful response.
pub trait TypedResponse {
    /// The JSON of a successful response. In an envelope, this is the `data`.
    type Body: ToSchema;

    /// Builds the response. If it is successful, its body must match the schema of `Body`.
    fn respond(self) -> Response;
}

impl<T: Serialize + ToSchema> TypedResponse for TypedJson<T> {
    type Body = T;

    fn respond(self) -> Response {
        Json(self.0).into_response()
    }
}

impl<R: TypedResponse, E: IntoResponse> TypedResponse for Result<R, E> {
    type Body = R::Body;

    fn respond(self) -> Response {
        self.map(R::respond).into_response()
    }
}

/// `P` is a status or headers, as in axum.
impl<P, R: TypedResponse> TypedResponse for (P, R)
where
    (P, Response): IntoResponse,
{
    type Body = R::Body;

    fn respond(self) -> Response {
        (self.0, self.1.respond()).into_response()
    }
}

/// What a [`Route`] can call: any axum handler, or an async function of axum extractors that
/// returns a [`TypedResponse`]. The compiler infers `Shape`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a route handler",
    note = "a handler is an async function whose arguments are extractors, with the body last",
    note = "it returns an `IntoResponse`, or a `TypedJson<T>` where `T: Serialize + ToSchema`",
    note = "its future must be `Send`"
)]
pub trait RouteHandler<Shape, S>: Clone + Send + Sync + 'static {
    #[doc(hidden)]
    fn handle(self, request: Request, state: S) -> BoxFuture<'static, Response>;

    #[doc(hidden)]
    fn describer(&self) -> fn(Route<S>) -> Route<S> {
        std::convert::identity
    }
}

impl<H: Handler<T, S>, T, S> RouteHandler<(T,), S> for H {
    fn handle(self, request: Request, state: S) -> BoxFuture<'static, Response> {
        self.call(request, state).boxed()
    }
}

/// Implements [`RouteHandler`] for typed functions with these arguments, and for all shorter lists.
/// Only the last argument may read the body.
macro_rules! typed_handlers {
    () => { typed_handlers!(@one []); };
    ($last:ident $($head:ident)*) => {
        typed_handlers!(@one [$($head)*] $last Via);
        typed_handlers!($($head)*);
    };
    (@one [$($head:ident)*] $($last:ident $via:ident)?) => {
        impl<F, Fut, R, S, $($head,)* $($last, $via)?>
            RouteHandler<(R, ($($head,)* $($last, $via)?)), S> for F
        where
            F: FnOnce($($head,)* $($last)?) -> Fut + Clone + Send + Sync + 'static,
            Fut: Future<Output = R> + Send,
            R: TypedResponse,
            S: Send + Sync + 'static,
            $($head: FromRequestParts<S> + Send,)*
            $($last: FromRequest<S, $via> + Send,)?
        {
            fn handle(self, request: Request, state: S) -> BoxFuture<'static, Response> {
                let untyped = move |$($head: $head,)* $($last: $last)?| {
                    self($($head,)* $($last)?).map(R::respond)
                };
                Handler::call(untyped, request, state).boxed()
            }

            fn describer(&self) -> fn(Route<S>) -> Route<S> {
                Route::reply::<R::Body>
            }
        }
    };
}

typed_handlers!(T1 T2 T3 T4 T5 T6 T7 T8 T9 T10 T11 T12);
