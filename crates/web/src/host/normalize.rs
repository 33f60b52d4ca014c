//! Rewrites each host, path and query into one canonical form, so that a different spelling cannot
//! get past a later check. Text that is already canonical is not copied. An error is the code to
//! refuse the request with.

use std::borrow::Cow;
use std::net::Ipv6Addr;

use axum::http::Uri;

use super::origins::is_host_name;

const MAX_HOST_BYTES: usize = 253;
const MAX_PATH_BYTES: usize = 2_048;
const MAX_QUERY_BYTES: usize = 8_192;

/// The name in a `Host` header: in lower case, with no port and no final dot.
pub(crate) fn host(header: &[u8]) -> Option<Cow<'_, str>> {
    let text = str::from_utf8(header).ok()?;
    let name = match text.rsplit_once(':') {
        Some((name, port)) if !text.ends_with(']') => {
            let is_port = !port.starts_with('+') && port.parse::<u16>().is_ok_and(|port| port > 0);
            is_port.then_some(name)?
        }
        _ => text,
    };
    if let Some(address) = name.strip_prefix('[') {
        return Some(format!("[{}]", address.strip_suffix(']')?.parse::<Ipv6Addr>().ok()?).into());
    }
    let name = name.strip_suffix('.').unwrap_or(name);
    if name.len() > MAX_HOST_BYTES || !is_host_name(name) {
        return None;
    }
    let has_capitals = name.bytes().any(|byte| byte.is_ascii_uppercase());
    Some(if has_capitals { name.to_ascii_lowercase().into() } else { name.into() })
}

/// The canonical path and query, or `None` if `uri` is already canonical.
pub(crate) fn target(uri: &Uri) -> Result<Option<Uri>, &'static str> {
    let (sent_path, sent_query) = (uri.path(), uri.query().unwrap_or_default());
    let (path, query) = (path(sent_path)?, query(sent_query)?);
    let is_as_sent = |text: &Cow<str>, sent| matches!(text, Cow::Borrowed(_)) || text == sent;
    if is_as_sent(&path, sent_path) && is_as_sent(&query, sent_query) {
        return Ok(None);
    }
    let mark = if query.is_empty() { "" } else { "?" };
    format!("{path}{mark}{query}").try_into().map(Some).map_err(|_| "bad_encoding")
}

fn path(sent: &str) -> Result<Cow<'_, str>, &'static str> {
    if sent.len() > MAX_PATH_BYTES || !sent.starts_with('/') {
        return Err("bad_path");
    }
    if !sent.contains('%') && !sent.contains("/.") && !sent.contains("//") {
        return Ok(sent.into());
    }
    let decoded = decode_unreserved(sent).ok_or("bad_encoding")?;
    let mut segments = Vec::new();
    for segment in decoded.split('/') {
        match segment {
            "" | "." => {}
            ".." => _ = segments.pop().ok_or("path_traversal")?,
            name => segments.push(name),
        }
    }
    if matches!(decoded.rsplit('/').next(), Some("" | "." | "..")) {
        segments.push("");
    }
    Ok(format!("/{}", segments.join("/")).into())
}

/// Decodes once, and only unreserved characters. So `%2E` becomes a dot before dots are resolved,
/// but `%2F` never becomes a separator.
fn decode_unreserved(text: &str) -> Option<String> {
    let mut pieces = text.split('%');
    let mut decoded = pieces.next()?.to_owned();
    for piece in pieces {
        let (digits, byte) = escape(piece).filter(|(_, byte)| !byte.is_ascii_control())?;
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            decoded.push(byte.into());
        } else {
            decoded.extend(["%", &digits.to_ascii_uppercase()]);
        }
        decoded.push_str(&piece[2..]);
    }
    Some(decoded)
}

/// The two digits at the start of what follows a `%`, and their byte.
fn escape(piece: &str) -> Option<(&str, u8)> {
    let (digits, mut byte) = (piece.get(..2)?, [0]);
    const_hex::decode_to_slice(digits, &mut byte).ok().map(|()| (digits, byte[0]))
}

/// A stray `%` is left alone: links get mangled, and their pages should still open.
fn query(sent: &str) -> Result<Cow<'_, str>, &'static str> {
    if sent.len() > MAX_QUERY_BYTES {
        return Err("bad_query");
    }
    if !sent.contains(['%', '&', ';']) {
        return Ok(sent.into());
    }
    let mut upper = sent.to_owned();
    for (at, _) in sent.match_indices('%').filter(|(at, _)| escape(&sent[at + 1..]).is_some()) {
        upper[at + 1..at + 3].make_ascii_uppercase();
    }
    let mut pairs: Vec<_> = upper.split(['&', ';']).filter(|pair| !pair.is_empty()).collect();
    pairs.sort_by_key(|pair| pair.split_once('=').map_or((*pair, None), |(k, v)| (k, Some(v))));
    Ok(pairs.join("&").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_has_one_spelling_or_none() {
        for (sent, expected) in [
            ("Shop.TEST.:443", "shop.test"),
            ("127.0.0.1:4000", "127.0.0.1"),
            ("[0:0::1]:80", "[::1]"),
            ("[::1]", "[::1]"),
        ] {
            assert_eq!(host(sent.as_bytes()).unwrap(), expected);
            assert_eq!(host(expected.as_bytes()).unwrap(), expected);
        }
        let long = "a".repeat(254);
        let bad = ["", ".a", "a..b", "a:", "a:0", "a:65536", "a:+1", "[a]", "[::1", "::1", "u@a"];
        for sent in bad.into_iter().chain(["shöp.test", "a\u{200d}b", "a b", "a/b", &long]) {
            assert_eq!(host(sent.as_bytes()), None, "{sent}");
        }
    }

    #[test]
    fn a_path_is_decoded_once_and_cannot_leave_the_root() {
        for (sent, expected) in [
            ("/", "/"),
            ("//", "/"),
            ("/a/./b//c/../d/", "/a/b/d/"),
            ("/a/b/%2e%2E", "/a/"),
            ("/%61%2fb%c3%a9", "/a%2Fb%C3%A9"),
            ("/%252e%252e/a", "/%252e%252e/a"),
            ("/.well-known/a...b", "/.well-known/a...b"),
        ] {
            assert_eq!(path(sent).unwrap(), expected);
            assert_eq!(path(expected).unwrap(), expected);
        }
        let longest = format!("/{}", "a".repeat(MAX_PATH_BYTES - 1));
        assert!(path(&longest).is_ok());
        for (sent, code) in [
            ("/..", "path_traversal"),
            ("/a/%2E%2e/../b", "path_traversal"),
            ("/%", "bad_encoding"),
            ("/%4", "bad_encoding"),
            ("/%+1", "bad_encoding"),
            ("/a%00", "bad_encoding"),
            ("*", "bad_path"),
            (&format!("{longest}a"), "bad_path"),
        ] {
            assert_eq!(path(sent), Err(code), "{sent}");
        }
    }

    #[test]
    fn a_query_is_sorted_and_keeps_its_meaning() {
        for (sent, expected) in [
            ("b=2;a=%c3%a9&&a=1+1", "a=%C3%A9&a=1+1&b=2"),
            ("a=&a&a-b=1", "a&a=&a-b=1"),
            ("a=100%&b=%zz", "a=100%&b=%zz"),
        ] {
            assert_eq!(query(sent).unwrap(), expected);
            assert_eq!(query(expected).unwrap(), expected);
        }
        assert_eq!(query(&"a".repeat(MAX_QUERY_BYTES + 1)), Err("bad_query"));
    }
}
