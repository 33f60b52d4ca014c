//! Tokens that prove that a write came from one of our pages. The token is a cookie, repeated in a
//! header or a form field. It is signed for its session, so a token that a sibling site has planted
//! is useless against someone who is signed in.

use std::fmt;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::HeaderMap;
use axum::http::request::Parts;
use gangway_core::{Clock, Id, Random};
use subtle::ConstantTimeEq;

use super::extract::{from_pipeline, has_media_type};
use crate::{CookieKey, Cookies, Error};

const LIFETIME: Duration = Duration::from_hours(24);
/// A token with less time left than this is replaced. Until then, all tabs share it.
const MIN_TIME_LEFT: Duration = Duration::from_hours(4);

/// What a page must send back with a write, in the header `X-CSRF-Token` or the form field
/// `csrf_token`. Taking it in a handler sets its cookie. The route needs [`Gate::Form`] or one of
/// the gates with sessions.
///
/// [`Gate::Form`]: crate::Gate::Form
#[derive(Clone)]
pub struct CsrfToken(String);

impl fmt::Display for CsrfToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl<S: Sync> FromRequestParts<S> for CsrfToken {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
        from_pipeline::<Tokens>(parts)?.issue().map(Self)
    }
}

/// Issues and checks the tokens of one request.
#[derive(Clone)]
pub(crate) struct Tokens {
    pub(crate) key: CookieKey,
    pub(crate) session: Option<Id>,
    pub(crate) cookies: Cookies,
    pub(crate) clock: Clock,
    pub(crate) random: Random,
}

impl Tokens {
    fn issue(&self) -> Result<String, Error> {
        let held = self.cookies.get(self.cookie_name());
        let soon = self.clock.after(MIN_TIME_LEFT);
        if let Some(held) = held.filter(|held| self.expiry(held).is_some_and(|end| end > soon)) {
            return Ok(held.to_owned());
        }
        let expires = self.clock.after(LIFETIME);
        let content = (const_hex::encode(self.random.bytes::<16>()), expires);
        let token = self.key.sign(&self.purpose(), &content, LIFETIME, &self.clock)?;
        self.cookies.set(self.cookie_name(), &token, expires)?;
        Ok(token)
    }

    /// Checks the token of a write. Returns the error code if it is missing or invalid.
    pub(crate) fn check(&self, headers: &HeaderMap, body: &[u8]) -> Result<(), &'static str> {
        let held = self.cookies.get(self.cookie_name()).ok_or("csrf_cookie_missing")?;
        let echoed = echoed(headers, body).ok_or("csrf_token_missing")?;
        let is_good = bool::from(echoed.ct_eq(held.as_bytes())) && self.expiry(held).is_some();
        is_good.then_some(()).ok_or("csrf_token_invalid")
    }

    fn expiry(&self, token: &str) -> Option<gangway_core::Timestamp> {
        let (_, expires): (String, _) = self.key.verify(&self.purpose(), token, &self.clock)?;
        Some(expires)
    }

    fn purpose(&self) -> String {
        self.session.map_or_else(|| "csrf".to_owned(), |session| format!("csrf {session}"))
    }

    /// Browsers let no other host set a `__Host-` cookie, but accept one only over https. A public
    /// form uses a separate cookie, so that opening one does not invalidate a signed-in tab's
    /// token.
    fn cookie_name(&self) -> &'static str {
        match (self.cookies.are_secure(), self.session.is_some()) {
            (true, true) => "__Host-csrf",
            (true, false) => "__Host-form",
            (false, true) => "csrf",
            (false, false) => "form",
        }
    }
}

fn echoed(headers: &HeaderMap, body: &[u8]) -> Option<Vec<u8>> {
    if let Some(header) = headers.get("x-csrf-token") {
        return Some(header.as_bytes().to_vec());
    }
    let is_form = has_media_type(headers, "application/x-www-form-urlencoded");
    let mut fields = url::form_urlencoded::parse(is_form.then_some(body)?);
    fields.find(|(name, _)| name == "csrf_token").map(|(_, value)| value.as_bytes().to_vec())
}
