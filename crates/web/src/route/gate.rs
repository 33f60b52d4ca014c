//! Who may call a route.

use std::fmt;
use std::sync::Arc;

use axum::http::HeaderMap;
use gangway_core::async_trait;
use gangway_core::config::Secret;

use crate::{Error, Permission};

/// Who may call a route.
///
/// A *write* below is a WebSocket, or any method other than GET, HEAD and OPTIONS.
///
/// Under `Referrer-Policy: no-referrer`, a browser sends our own forms with `Origin: null`. That
/// counts as our origin if `Sec-Fetch-Site` says so. A browser without that header must send a
/// token.
#[derive(Clone, Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Gate {
    /// Anyone. The start fails if the method is not GET, HEAD or OPTIONS.
    Open,
    /// Anyone, with any method, for a public write that needs no identity. There is no check of
    /// `Origin` and no CSRF token, because the request can use no cookie: the `Cookie` and
    /// `Set-Cookie` headers are removed, and the handler cannot take [`Cookies`](crate::Cookies) or
    /// a [`Principal`](crate::Principal). Limits and rates apply. Add [`cors`](crate::Route::cors)
    /// for scripts on other origins.
    Anonymous,
    /// Only a request whose `Origin` is exactly the service's. Browsers send none with a plain
    /// same-origin GET, but do with a WebSocket.
    SameOrigin,
    /// A public form. A write must come from our origin, and echo the [`CsrfToken`] that the page
    /// was given.
    ///
    /// [`CsrfToken`]: crate::CsrfToken
    Form,
    /// Anyone, with their [`Principal`](crate::Principal) if they are signed in. A write must come
    /// from our origin, and echo the session's token if there is a session.
    MaybeSignedIn,
    /// As `MaybeSignedIn`, but only for those who are signed in.
    SignedIn,
    /// As `SignedIn`, but only for those who hold this permission at the time of the request.
    Permission(Permission),
    /// Only a program that sends `Authorization: Bearer` with this secret.
    Bearer(Secret),
    /// Only a request that its sender has signed, such as a webhook.
    Signed(Arc<dyn Verifier>),
}

/// Checks the signature of a request, for [`Gate::Signed`].
#[async_trait]
pub trait Verifier: fmt::Debug + Send + Sync {
    /// `body` is exactly as it was sent, and within the route's limit.
    ///
    /// # Errors
    /// The error becomes the response, and the handler does not run.
    async fn verify(&self, headers: &HeaderMap, body: &[u8]) -> Result<(), Error>;
}

impl Gate {
    pub(crate) fn allows_cookies(&self) -> bool {
        !matches!(self, Self::Anonymous)
    }

    pub(crate) fn has_sessions(&self) -> bool {
        matches!(self, Self::MaybeSignedIn | Self::SignedIn | Self::Permission(_))
    }

    pub(crate) fn has_tokens(&self) -> bool {
        self.has_sessions() || matches!(self, Self::Form)
    }

    pub(crate) fn checks_origin(&self) -> bool {
        self.has_tokens() || matches!(self, Self::SameOrigin)
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Permission(permission) => f.pad(&format!("permission:{}", permission.name())),
            _ => f.pad(self.into()),
        }
    }
}
