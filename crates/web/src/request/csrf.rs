//! Tokens that prove that a write came from one of our pages. The token is a cookie, repeated in a
//! header or a form field. It is signed for its session, so a token that a sibling site has planted
//! is useless against someone who is signed in.
//!
//! On a page, the token is followed by a dot and a [`Stamp`].

use std::fmt;
use std::time::Duration;

use askama::filters::Safe;
use axum::extract::FromRequestParts;
use axum::http::header::ORIGIN;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName};
use gangway_core::{Clock, Id, Random};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::extract::{FORM, from_pipeline, has_media_type};
use crate::{CookieKey, Cookies, Error};

pub(crate) const FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");
pub(crate) const HEADER: HeaderName = HeaderName::from_static("x-csrf-token");
pub(crate) const FIELD: &str = "csrf_token";
pub(crate) const LIFETIME: Duration = Duration::from_hours(24);
/// A token with less time left than this is replaced. Until then, all tabs share it.
const MIN_TIME_LEFT: Duration = Duration::from_hours(4);
/// How long a tab can stay open, and still get back what was typed in it.
const STAMP_LIFETIME: Duration = Duration::from_hours(90 * 24);
const STAMP: &str = "a form's stamp";

const NO_COOKIE: &str = "csrf_cookie_missing";
const INVALID: &str = "csrf_token_invalid";

/// What a page must send back with a write, in the header `X-CSRF-Token` or the form field
/// `csrf_token`. Taking it in a handler sets its cookie. The route needs [`Gate::Form`] or one of
/// the gates with sessions.
///
/// [`Gate::Form`]: crate::Gate::Form
#[derive(Clone)]
pub struct CsrfToken(String);

impl CsrfToken {
    /// The hidden field that each form which posts must hold.
    pub fn field(&self) -> Safe<String> {
        Safe(format!(r#"<input type="hidden" name="{FIELD}" value="{self}">"#))
    }
}

impl fmt::Display for CsrfToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl<S: Sync> FromRequestParts<S> for CsrfToken {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
        // Several extractors may need it, and a second new token would replace the first's cookie.
        if let Some(issued) = parts.extensions.get::<Self>() {
            return Ok(issued.clone());
        }
        let tokens = from_pipeline::<Tokens>(parts)?;
        let token = tokens.issue()?;
        let issued = Self(match tokens.stamp()? {
            Some(stamp) => format!("{token}.{stamp}"),
            None => token,
        });
        parts.extensions.insert(issued.clone());
        Ok(issued)
    }
}

/// Names one showing of a page. It is signed, but proves nothing about who sends it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Stamp {
    nonce: String,
    /// The path and query that show the form again. A proxy can turn `Referer` off.
    pub(crate) page: String,
    /// Who was signed in.
    pub(crate) user: Option<Id>,
}

/// Whether `error` is the refusal of a token that a fresh page would replace.
pub(crate) fn is_stale(error: &Error) -> bool {
    matches!(error.code(), NO_COOKIE | INVALID)
}

/// Issues and checks the tokens of one request.
#[derive(Clone)]
pub(crate) struct Tokens {
    pub(crate) key: CookieKey,
    pub(crate) session: Option<Id>,
    pub(crate) user: Option<Id>,
    /// The page for new stamps. `None` unless the route serves pages.
    pub(crate) page: Option<String>,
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
        let content = (self.random_text(), expires);
        let token = self.key.sign(&self.purpose(), &content, LIFETIME, &self.clock)?;
        self.cookies.set(self.cookie_name(), &token, expires)?;
        if self.browser().is_some() {
            self.keep_browser()?;
        }
        Ok(token)
    }

    fn stamp(&self) -> Result<Option<String>, Error> {
        let Some(page) = self.page.clone() else { return Ok(None) };
        if self.browser().is_none() {
            self.keep_browser()?;
        }
        let stamp = Stamp { nonce: self.random_text(), page, user: self.user };
        self.key.sign(STAMP, &stamp, STAMP_LIFETIME, &self.clock).map(Some)
    }

    /// The stamp in the body of a form, even if the token before it is no longer valid.
    pub(crate) fn stamp_in(&self, body: &[u8]) -> Option<Stamp> {
        self.open(split(&in_form(body)?).1?)
    }

    fn open(&self, stamp: &str) -> Option<Stamp> {
        self.key.verify(STAMP, stamp, &self.clock)
    }

    /// A secret that tells this browser from others. Unlike a token, it outlasts a session.
    pub(crate) fn browser(&self) -> Option<&str> {
        let is_ours = |it: &&str| it.len() == 32 && it.bytes().all(|b| b.is_ascii_hexdigit());
        self.cookies.get(self.browser_cookie()).filter(is_ours)
    }

    /// Sets that secret's cookie, for longer than any token lasts.
    fn keep_browser(&self) -> Result<(), Error> {
        let secret = self.browser().map_or_else(|| self.random_text(), str::to_owned);
        self.cookies.set(self.browser_cookie(), &secret, self.clock.after(LIFETIME * 2))
    }

    fn browser_cookie(&self) -> &'static str {
        if self.cookies.are_secure() { "__Host-browser" } else { "browser" }
    }

    pub(crate) fn random_text(&self) -> String {
        const_hex::encode(self.random.bytes::<16>())
    }

    /// Checks the token of a write. Returns the error code if it is missing or invalid.
    pub(crate) fn check(&self, headers: &HeaderMap, body: &[u8]) -> Result<(), &'static str> {
        let held = self.cookies.get(self.cookie_name()).ok_or(NO_COOKIE)?;
        let echoed = echoed(headers, body).ok_or("csrf_token_missing")?;
        let (token, stamp) = split(&echoed);
        let is_good = bool::from(token.as_bytes().ct_eq(held.as_bytes()))
            && self.expiry(held).is_some()
            && stamp.is_none_or(|stamp| self.open(stamp).is_some());
        is_good.then_some(()).ok_or(INVALID)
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

/// Whether the browser has withheld its origin, and has not said whether it is ours.
pub(crate) fn hides_origin(headers: &HeaderMap) -> bool {
    headers.get(ORIGIN).is_some_and(|origin| origin == "null") && !headers.contains_key(FETCH_SITE)
}

fn echoed(headers: &HeaderMap, body: &[u8]) -> Option<String> {
    match headers.get(HEADER) {
        Some(header) => Some(String::from_utf8_lossy(header.as_bytes()).into_owned()),
        None => in_form(has_media_type(headers, FORM).then_some(body)?),
    }
}

fn in_form(body: &[u8]) -> Option<String> {
    let mut fields = url::form_urlencoded::parse(body);
    fields.find(|(name, _)| name == FIELD).map(|(_, value)| value.into_owned())
}

/// The token, which has one dot of its own, and the stamp.
fn split(echoed: &str) -> (&str, Option<&str>) {
    match echoed.match_indices('.').nth(1) {
        Some((at, _)) => (&echoed[..at], Some(&echoed[at + 1..])),
        None => (echoed, None),
    }
}
