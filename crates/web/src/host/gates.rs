//! Enforces a route's [`Gate`]. The headers are checked first, so that the body of a refused
//! request is never read. The token or signature is checked after the body arrives.

use axum::http::header::{AUTHORIZATION, ORIGIN, REFERER, UPGRADE, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use gangway_core::urls;
use subtle::ConstantTimeEq;
use url::Url;

use super::cors;
use super::origins::Origin;
use super::pipeline::{ServerState, single};
use crate::request::auth::{STEP_UP_REQUIRED, detour};
use crate::request::csrf::{FETCH_SITE, HEADER, Tokens, hides_origin};
use crate::request::extract::{MULTIPART, from_pipeline, has_media_type};
use crate::{ClientAddress, Cookies, Credentials, Declaration, Error, Gate, Host, Kind, Principal};

/// Each form of a page repeats its address, so a longer query is left out.
const MAX_STAMPED_BYTES: usize = 1_024;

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
                Box::pin(self.check_session(head)).await
            }
        }
    }

    /// What is left to check of a form, after [`identify`](Self::identify).
    pub(super) async fn check_form(&self, head: &Parts, body: &[u8]) -> Result<(), Error> {
        self.authorize(head).await?;
        self.check_body(head, body).await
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
        if tokens.session.is_none()
            && self.route.gate.has_sessions()
            && !hides_origin(&head.headers)
        {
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
            let is_plain_form =
                has_media_type(&head.headers, MULTIPART) && !head.headers.contains_key(HEADER);
            let message = match self.route.kind {
                _ if self.route.is_upload && is_plain_form => {
                    "This route takes its token only in the header X-CSRF-Token. For a plain form, \
                     declare it with Route::files in place of Route::upload."
                }
                Kind::Page => "The page was out of date, or cookies are off. Nothing was done.",
                _ => "Reload the page and try again.",
            };
            Error::new(StatusCode::FORBIDDEN, reason).message(message)
        })
    }

    async fn check_session(&self, head: &mut Parts) -> Result<Option<Response>, Error> {
        self.identify(head).await?;
        let Err(error) = self.authorize(head).await else { return Ok(None) };
        let is_visit = self.route.kind == Kind::Page && head.method.is_safe();
        let authenticator = self.server.authenticator.as_deref().filter(|_| is_visit);
        authenticator.and_then(|it| detour(it, &error, target(head))).map(Some).ok_or(error)
    }

    /// Checks the origin of a write, and gives the request its principal and its tokens.
    pub(super) async fn identify(&self, head: &mut Parts) -> Result<(), Error> {
        let Self { server, route, cookies, .. } = *self;
        if !head.method.is_safe() || head.headers.contains_key(UPGRADE) {
            self.check_origin(head)?;
        }
        let (mut user, mut session) = (None, None);
        if let Some(authenticator) =
            server.authenticator.as_ref().filter(|_| route.gate.has_sessions())
        {
            let ClientAddress(client) = from_pipeline(head)?;
            let request = Credentials { host: self.host, client, headers: &head.headers, cookies };
            let principal = match (authenticator.authenticate(request).await?, &route.gate) {
                (Some(who), Gate::Permission(_)) => authenticator.confirm(who).await?,
                (principal, _) => principal,
            };
            (user, session) = principal.as_ref().map(|who| (who.id, who.session)).unzip();
            head.extensions.insert::<Option<Principal>>(principal);
            head.extensions.insert(authenticator.clone());
        }
        let key =
            server.config.cookie_key.clone().ok_or_else(|| Error::internal("no cookie key"))?;
        let (cookies, clock, random) =
            (cookies.clone(), server.clock.clone(), server.random.clone());
        let page = (route.kind == Kind::Page).then(|| page_of(head).to_owned());
        head.extensions.insert(Tokens { key, session, user, page, cookies, clock, random });
        Ok(())
    }

    pub(super) async fn authorize(&self, head: &Parts) -> Result<(), Error> {
        let Some(authenticator) = &self.server.authenticator else { return Ok(()) };
        let principal = head.extensions.get::<Option<Principal>>().and_then(Option::as_ref);
        let (mut error, label, url) = match (&self.route.gate, principal) {
            (Gate::SignedIn | Gate::Permission(_), None) => {
                (Error::unauthorized(), "Sign in", authenticator.sign_in_url())
            }
            (Gate::Permission(permission), Some(who)) if !permission.is_held_by(who) => {
                let error = Error::new(StatusCode::FORBIDDEN, "forbidden");
                (error, "Sign in as someone else", authenticator.sign_in_url())
            }
            (Gate::Permission(permission), Some(who))
                if permission.needs_step_up && !authenticator.is_stepped_up(who).await? =>
            {
                let error = Error::new(StatusCode::FORBIDDEN, STEP_UP_REQUIRED)
                    .message("Nothing was done. Confirm that it is you, and try again.");
                (error, "Confirm that it is you", authenticator.step_up_url())
            }
            _ => return Ok(()),
        };
        error.0.way_on = url.map(|url| (label, url.to_owned()));
        Err(error)
    }

    fn check_origin(&self, head: &Parts) -> Result<(), Error> {
        let Self { server, route, .. } = *self;
        let text = |name| single(&head.headers, name).and_then(|value| value.to_str().ok());
        // If the gate also checks a token, `Referer` may replace a missing `Origin`.
        let referer = text(REFERER)
            .filter(|_| route.gate.has_tokens() && !head.headers.contains_key(ORIGIN))
            .and_then(|referer| Some(urls::origin(&Url::parse(referer).ok()?)));
        // No script can set `Sec-Fetch-Site`. Without it, `check_body` demands a token instead.
        let is_from_here = text(FETCH_SITE) == Some("same-origin")
            || hides_origin(&head.headers) && route.gate.has_tokens() && !head.method.is_safe();
        let here = (text(ORIGIN) == Some("null") && is_from_here)
            .then(|| self.origin.on_host(self.host.name()).text);
        let origin = here.as_deref().or(text(ORIGIN)).or(referer.as_deref()).unwrap_or("none");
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

fn target(head: &Parts) -> &str {
    head.uri.path_and_query().map_or("/", |target| target.as_str())
}

/// The address that shows the requested page again. A write has none, so it gets the home page.
fn page_of(head: &Parts) -> &str {
    // Browsers read `/\host` as another site.
    if !head.method.is_safe() || head.uri.path().starts_with("/\\") {
        return "/";
    }
    Some(target(head)).filter(|it| it.len() <= MAX_STAMPED_BYTES).unwrap_or(head.uri.path())
}
