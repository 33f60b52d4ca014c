//! Enforces a route's [`Gate`]. The headers are checked first, so that the body of a refused
//! request is never read. The token or signature is checked after the body arrives.

use axum::http::header::{AUTHORIZATION, ORIGIN, REFERER, UPGRADE, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use gangway_core::urls;
use subtle::ConstantTimeEq;
use url::Url;

use super::cors;
use super::origins::Origin;
use super::pipeline::{ServerState, single};
use crate::request::csrf::Tokens;
use crate::request::extract::from_pipeline;
use crate::{ClientAddress, Cookies, Credentials, Declaration, Error, Gate, Host, Kind, Principal};

pub(super) struct GateCheck<'a> {
    pub(super) server: &'a ServerState,
    pub(super) route: &'a Declaration,
    pub(super) origin: &'a Origin,
    pub(super) host: &'a Host,
    pub(super) cookies: &'a Cookies,
}

impl GateCheck<'_> {
    /// Returns `None` if the request may continue, and otherwise the redirect or error to send.
    pub(super) async fn check_head(&self, head: &mut Parts) -> Result<Option<Response>, Error> {
        match &self.route.gate {
            Gate::Open | Gate::Anonymous | Gate::Signed(_) => Ok(None),
            Gate::SameOrigin => self.check_origin(head).map(|()| None),
            Gate::Bearer(secret) => {
                let sent = single(&head.headers, AUTHORIZATION).map(HeaderValue::as_bytes);
                let (scheme, token) =
                    sent.and_then(|it| it.split_at_checked(7)).unwrap_or_default();
                let is_ours = scheme.eq_ignore_ascii_case(b"bearer ")
                    && bool::from(token.ct_eq(secret.expose().as_bytes()));
                let refusal = || ([(WWW_AUTHENTICATE, "Bearer")], Error::unauthorized());
                Ok((!is_ours).then(|| refusal().into_response()))
            }
            Gate::Form | Gate::MaybeSignedIn | Gate::SignedIn | Gate::Permission(_) => {
                if !head.method.is_safe() || head.headers.contains_key(UPGRADE) {
                    self.check_origin(head)?;
                }
                Box::pin(self.check_session(head)).await
            }
        }
    }

    pub(super) async fn check_body(&self, head: &Parts, body: &[u8]) -> Result<(), Error> {
        if let Gate::Signed(verifier) = &self.route.gate {
            return verifier.verify(&head.headers, body).await;
        }
        // A browser can add no header to a WebSocket, so its origin has to be enough.
        if !self.route.gate.has_tokens() || head.method.is_safe() {
            return Ok(());
        }
        let tokens: Tokens = from_pipeline(head)?;
        if tokens.session.is_none() && self.route.gate.has_sessions() {
            return Ok(());
        }
        tokens.check(&head.headers, body).map_err(|reason| {
            if let Some(code) = self.server.log_code("CSRF", reason) {
                tracing::warn!(
                    code,
                    reason,
                    route = self.route.path,
                    "Refused a write with a missing or invalid CSRF token"
                );
            }
            Error::new(StatusCode::FORBIDDEN, reason).message("Reload the page and try again.")
        })
    }

    async fn check_session(&self, head: &mut Parts) -> Result<Option<Response>, Error> {
        let Self { server, route, cookies, .. } = *self;
        let mut session = None;
        if let Some(authenticator) =
            server.authenticator.as_ref().filter(|_| route.gate.has_sessions())
        {
            let ClientAddress(client) = from_pipeline(head)?;
            let request = Credentials { host: self.host, client, headers: &head.headers, cookies };
            let principal = match (authenticator.authenticate(request).await?, &route.gate) {
                (Some(who), Gate::Permission(_)) => authenticator.confirm(who).await?,
                (principal, _) => principal,
            };
            let detour = |url: Option<&str>| {
                let url = url.filter(|_| route.kind == Kind::Page && head.method.is_safe());
                url.map(|url| Some(redirect_through(url, head)))
            };
            match (&route.gate, &principal) {
                (Gate::SignedIn | Gate::Permission(_), None) => {
                    return detour(authenticator.sign_in_url()).ok_or_else(Error::unauthorized);
                }
                (Gate::Permission(permission), Some(who)) if !permission.is_held_by(who) => {
                    return Err(Error::new(StatusCode::FORBIDDEN, "forbidden"));
                }
                (Gate::Permission(permission), Some(who))
                    if permission.needs_step_up && !authenticator.is_stepped_up(who).await? =>
                {
                    return detour(authenticator.step_up_url()).ok_or_else(|| {
                        Error::new(StatusCode::FORBIDDEN, "step_up_required")
                            .message("Nothing was done. Go back, reload, and confirm it is you.")
                    });
                }
                _ => session = principal.as_ref().map(|principal| principal.session),
            }
            head.extensions.insert::<Option<Principal>>(principal);
        }
        let key =
            server.config.cookie_key.clone().ok_or_else(|| Error::internal("no cookie key"))?;
        let (cookies, clock, random) =
            (cookies.clone(), server.clock.clone(), server.random.clone());
        head.extensions.insert(Tokens { key, session, cookies, clock, random });
        Ok(None)
    }

    fn check_origin(&self, head: &Parts) -> Result<(), Error> {
        let Self { server, route, .. } = *self;
        let text = |name| single(&head.headers, name).and_then(|value| value.to_str().ok());
        // If the gate also checks a token, `Referer` may replace a missing `Origin`.
        let referer = text(REFERER)
            .filter(|_| route.gate.has_tokens() && !head.headers.contains_key(ORIGIN))
            .and_then(|referer| Some(urls::origin(&Url::parse(referer).ok()?)));
        let origin = text(ORIGIN).or(referer.as_deref()).unwrap_or("none");
        let expected = &self.origin.text;
        if origin == expected
            || route.cors.as_ref().is_some_and(|it| cors::trusts(it, origin, &server.config))
            // A tenant's pages are on its own host.
            || route.gate.has_tokens() && origin == self.origin.on_host(self.host.name()).text
        {
            return Ok(());
        }
        if let Some(code) = server.log_code("ORIGIN", "origin_not_allowed") {
            let route = &route.path;
            tracing::warn!(code, origin, expected, route, "Refused a request from another origin");
        }
        Err(Error::new(StatusCode::FORBIDDEN, "origin_not_allowed"))
    }
}

fn redirect_through(url: &str, head: &Parts) -> Response {
    let here = head.uri.path_and_query().map_or("/", |target| target.as_str());
    let next: String = url::form_urlencoded::byte_serialize(here.as_bytes()).collect();
    Redirect::to(&format!("{url}?next={next}")).into_response()
}
