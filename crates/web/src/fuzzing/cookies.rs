//! A cookie is found under the very name that the browser knows it by, no value can add an
//! attribute, and a signed one verifies only as it was issued.

use std::sync::LazyLock;
use std::time::Duration;

use axum::http::header::COOKIE;
use axum::http::{HeaderMap, HeaderValue};
use gangway_core::config::{Config, Env};
use gangway_core::{Clock, ManualClock, Timestamp};

use crate::{CookieKey, Cookies};

static KEY: LazyLock<CookieKey> = LazyLock::new(|| {
    let env = Env::new().with(CookieKey::SETTING.name, "0123456789abcdefghijklmnopqrstuvwxyz");
    CookieKey::read(&mut Config::new(env)).unwrap()
});

/// Takes the bytes as a `Cookie` header, as a value to set, and as a forged or damaged signature.
pub fn cookies(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    if let Some(jar) = jar(bytes) {
        for name in text.split(['=', ';']).flat_map(|it| [it, it.trim()]).take(16) {
            assert_eq!(jar.get(name), sent_as(name, bytes), "{name:?}");
        }
    }
    comes_back_as_it_was_set(&text);
    verifies_only_as_issued(&text, bytes);
}

fn clock() -> Clock {
    ManualClock::new(Timestamp::UNIX_EPOCH).clock()
}

fn jar(header: &[u8]) -> Option<Cookies> {
    let headers = HeaderMap::from_iter([(COOKIE, HeaderValue::from_bytes(header).ok()?)]);
    Some(Cookies::new(&headers, true, clock()))
}

/// The reference implementation. A browser trims only spaces and tabs from a name.
fn sent_as<'a>(name: &str, header: &'a [u8]) -> Option<&'a str> {
    let mut pairs = header.split(|&byte| byte == b';').filter_map(|it| str::from_utf8(it).ok());
    let value =
        |pair: &'a str| pair.trim_matches([' ', '\t']).strip_prefix(name)?.strip_prefix('=');
    pairs.find_map(value)
}

fn comes_back_as_it_was_set(value: &str) {
    let reply = jar(b"").unwrap();
    if reply.set("name", value, Timestamp::UNIX_EPOCH).is_ok() {
        let line = reply.take_changes().remove(0);
        let (pair, attributes) = line.to_str().unwrap().split_once(';').unwrap();
        assert!(attributes.starts_with(" Path=/; Max-Age=0; "), "{attributes}");
        assert_eq!(jar(pair.as_bytes()).unwrap().get("name"), Some(value));
    }
}

fn verifies_only_as_issued(value: &str, damage: &[u8]) {
    let verify = |purpose, text: &str| KEY.verify::<String>(purpose, text, &clock());
    let issued = KEY.sign("name", &value, Duration::from_secs(1), &clock()).unwrap();
    assert_eq!(verify("name", &issued).as_deref(), Some(value));
    assert_eq!(verify("other", &issued), None);
    assert_eq!(verify("name", value), None);
    if let [from_end, length, byte, ..] = *damage {
        let end = issued.len().saturating_sub(from_end.into());
        let mut damaged = issued.clone();
        let start = end.saturating_sub((length % 3).into());
        damaged.replace_range(start..end, &char::from(byte).to_string());
        assert!(damaged == issued || verify("name", &damaged).is_none(), "{damaged}");
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_cookie_is_found_by_its_exact_name(header in "([ \t\u{a0}]?[ab]{0,2}=?[a= \"é]{0,3};?){0,4}") {
            cookies(header.as_bytes());
        }

        #[test]
        fn a_value_comes_back_whole_and_a_damaged_one_never(value in "[\0-~]{3,12}|[!-~]{3,12}") {
            cookies(value.as_bytes());
        }
    }

    /// A sibling site may set such a cookie for the whole domain, which `__Host-` is there to stop.
    #[test]
    fn a_name_behind_a_unicode_space_is_another_name() {
        let jar = jar("\u{2000}__Host-session=theirs; __Host-session=ours".as_bytes()).unwrap();
        assert_eq!(jar.get("__Host-session"), Some("ours"));
    }
}
