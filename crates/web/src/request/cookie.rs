//! Cookies. Each is `SameSite=Lax` and `Path=/`, and `Secure` exactly when `PUBLIC_ORIGIN` is
//! https, whatever a proxy claims.

use std::sync::Arc;
use std::time::Duration;

use axum::http::header::COOKIE;
use axum::http::{HeaderMap, HeaderValue};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use gangway_core::config::{Config, Key, Secret};
use gangway_core::{Clock, Timestamp};
use hmac::{Hmac, KeyInit, Mac};
use jiff::fmt::rfc2822::DateTimePrinter;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::Error;

/// Browsers silently drop a larger cookie.
const MAX_COOKIE_BYTES: usize = 4_096;

/// The request's cookies, and the changes to send back. The handler's changes are sent with any
/// response except a 5xx.
#[derive(Clone)]
pub struct Cookies(Arc<Jar>);

/// Who can read a cookie. By default, only this host's server can.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reach<'a> {
    /// This domain and every host under it.
    pub domain: Option<&'a str>,
    /// The page's scripts too.
    pub scripts: bool,
}

struct Jar {
    received: Vec<HeaderValue>,
    changes: Mutex<Changes>,
    secure: bool,
    clock: Clock,
}

#[derive(Default)]
struct Changes {
    lines: Vec<HeaderValue>,
    /// How many of `lines` are sent even if the handler fails.
    settled: usize,
}

impl Cookies {
    pub(crate) fn new(headers: &HeaderMap, secure: bool, clock: Clock) -> Self {
        let received = headers.get_all(COOKIE).iter().cloned().collect();
        Self(Arc::new(Jar { received, changes: Mutex::default(), secure, clock }))
    }

    pub(crate) fn take_changes(&self) -> Vec<HeaderValue> {
        std::mem::take(&mut *self.0.changes.lock()).lines
    }

    /// Keeps the changes so far, even if the handler fails. The authenticator made them and has
    /// already committed them. If a renewed token were lost, the browser would replay the old one.
    pub(crate) fn settle(&self) {
        let mut changes = self.0.changes.lock();
        changes.settled = changes.lines.len();
    }

    pub(crate) fn forget_unsettled(&self) {
        let Changes { lines, settled } = &mut *self.0.changes.lock();
        lines.truncate(*settled);
    }

    /// The handler's changes.
    pub(crate) fn unsettled(&self) -> Vec<HeaderValue> {
        let Changes { lines, settled } = &*self.0.changes.lock();
        lines[*settled..].to_vec()
    }

    /// Repeats the changes that [`unsettled`](Self::unsettled) gave for an earlier request.
    pub(crate) fn set_again(&self, lines: impl Iterator<Item = HeaderValue>) {
        self.0.changes.lock().lines.extend(lines);
    }

    /// Whether they are sent over https alone, and may therefore be named `__Host-…`.
    pub fn are_secure(&self) -> bool {
        self.0.secure
    }

    /// The value that the browser sent.
    pub fn get(&self, name: &str) -> Option<&str> {
        // Split as bytes: another site on this domain may have set a cookie that is not text. Nor
        // may a Unicode space be trimmed, or that site could pass its cookie off as a `__Host-`
        // one.
        let pairs = self.0.received.iter().flat_map(|line| line.as_bytes().split(|&b| b == b';'));
        pairs
            .filter_map(|pair| str::from_utf8(pair.trim_ascii()).ok()?.split_once('='))
            .find_map(|(key, value)| (key == name).then_some(value))
    }

    /// Sets a cookie until `expires`.
    ///
    /// # Errors
    /// If it is over 4,096 bytes, or holds a character that cookies cannot carry.
    pub fn set(&self, name: &'static str, value: &str, expires: Timestamp) -> Result<(), Error> {
        self.set_for(Reach::default(), name, value, expires)
    }

    /// As [`set`](Self::set), with the same errors, for a cookie that other hosts or scripts can
    /// read. To clear such a cookie, set it with the same reach and a time in the past.
    pub fn set_for(
        &self,
        reach: Reach<'_>,
        name: &str,
        value: &str,
        expires: Timestamp,
    ) -> Result<(), Error> {
        let is_safe = |byte: u8| byte.is_ascii_graphic() && !b"\",;\\".contains(&byte);
        let pair = format!("{name}={value}");
        let mut bytes = pair.bytes().chain(reach.domain.unwrap_or_default().bytes());
        if pair.len() > MAX_COOKIE_BYTES || name.contains('=') || !bytes.all(is_safe) {
            return Err(Error::internal(format!("the value does not fit the cookie {name}")));
        }
        let date = DateTimePrinter::new().timestamp_to_rfc9110_string(&expires);
        let date = date.map_err(Error::internal)?;
        // `Max-Age` wins in browsers, and does not depend on the visitor's clock being right.
        let max_age = expires.duration_since(self.0.clock.now()).as_secs().max(0);
        let secure = if self.0.secure { "; Secure" } else { "" };
        let domain = reach.domain.map(|domain| format!("; Domain={domain}")).unwrap_or_default();
        let hidden = if reach.scripts { "" } else { "; HttpOnly" };
        let line = format!(
            "{pair}{domain}; Path=/; Max-Age={max_age}; Expires={date}{hidden}; SameSite=Lax{secure}"
        );
        self.0.changes.lock().lines.push(line.try_into().map_err(Error::internal)?);
        Ok(())
    }

    /// Tells the browser to forget a cookie.
    pub fn clear(&self, name: &'static str) {
        // This fails only for an invalid name, and no cookie can have been set under one.
        let _ = self.set(name, "", Timestamp::UNIX_EPOCH);
    }

    /// Sets a cookie that its holder can read, but cannot change, rename or keep past `lifetime`.
    ///
    /// # Errors
    /// If `value` cannot be serialized, or the cookie would be over 4,096 bytes.
    pub fn set_signed(
        &self,
        key: &CookieKey,
        name: &'static str,
        value: &impl Serialize,
        lifetime: Duration,
    ) -> Result<(), Error> {
        let clock = &self.0.clock;
        self.set(name, &key.sign(name, value, lifetime, clock)?, clock.after(lifetime))
    }

    /// The value of a signed cookie. Returns `None` if it is missing, forged, malformed, expired or
    /// issued in the future.
    pub fn get_signed<T: DeserializeOwned>(&self, key: &CookieKey, name: &str) -> Option<T> {
        key.verify(name, self.get(name)?, &self.0.clock)
    }
}

#[derive(Serialize, Deserialize)]
struct Signed<T> {
    issued: Timestamp,
    expires: Timestamp,
    value: T,
}

gangway_core::settings! {
    const _KEYS;
    /// Signs cookies. If it changes, every browser loses what its cookies held.
    COOKIE_INTEGRITY_KEY: Secret [generated], with |text| Secret::of_at_least(32, text);
}

/// The key for signed cookies. It is required only if an app reads it or a gate needs it.
#[derive(Clone, Debug)]
pub struct CookieKey(Secret);

impl CookieKey {
    /// The description of its setting.
    pub const SETTING: Key = COOKIE_INTEGRITY_KEY.key;

    /// Reads `COOKIE_INTEGRITY_KEY`, of 32 characters or more.
    pub fn read(config: &mut Config) -> Option<Self> {
        COOKIE_INTEGRITY_KEY.require(config).map(Self)
    }

    /// Signs `value` as a signed cookie is signed, for use in a link or a token. The text is valid
    /// only for the same `purpose`, and for `lifetime`. Anyone who holds it can read `value`.
    ///
    /// # Errors
    /// If `value` cannot be serialized.
    pub fn sign(
        &self,
        purpose: &str,
        value: &impl Serialize,
        lifetime: Duration,
        clock: &Clock,
    ) -> Result<String, Error> {
        let (issued, expires) = (clock.now(), clock.after(lifetime));
        let payload = serde_json::to_vec(&Signed { issued, expires, value });
        let payload = BASE64.encode(payload.map_err(Error::internal)?);
        let signature = BASE64.encode(self.mac(purpose, &payload).finalize().into_bytes());
        Ok(format!("{payload}.{signature}"))
    }

    /// The value in text that [`sign`](Self::sign) made. Returns `None` if the text is forged, has
    /// expired or has another purpose.
    pub fn verify<T: DeserializeOwned>(
        &self,
        purpose: &str,
        text: &str,
        clock: &Clock,
    ) -> Option<T> {
        let (payload, signature) = text.split_once('.')?;
        self.mac(purpose, payload).verify_slice(&BASE64.decode(signature).ok()?).ok()?;
        let signed: Signed<T> = serde_json::from_slice(&BASE64.decode(payload).ok()?).ok()?;
        (signed.issued..signed.expires).contains(&clock.now()).then_some(signed.value)
    }

    /// A keyed hash of `text`, to store in its place. It is the same on every instance. Without the
    /// key, a guess at `text` cannot be checked.
    pub fn pseudonym(&self, text: &str) -> [u8; 32] {
        // No cookie can have this name.
        self.mac("a pseudonym", text).finalize().into_bytes().into()
    }

    fn mac(&self, name: &str, payload: &str) -> Hmac<Sha256> {
        let mac = Hmac::new_from_slice(self.0.expose().as_bytes()).expect("HMAC takes any key");
        mac.chain_update(name).chain_update("=").chain_update(payload)
    }
}
