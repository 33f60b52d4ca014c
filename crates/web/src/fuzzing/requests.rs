//! Normalising a host, path or query keeps its meaning, as the `url` crate reads it, and a second
//! pass changes nothing.

use axum::http::Uri;
use url::{Host, Url, form_urlencoded};

use crate::host::normalize;

/// Takes the bytes as a `Host` header, and as the target of a request.
pub fn requests(bytes: &[u8]) {
    if let Some(host) = normalize::host(bytes) {
        assert_eq!(normalize::host(host.as_bytes()).as_ref(), Some(&host));
        keeps_its_host(str::from_utf8(bytes).unwrap(), &host);
    }
    if let Ok(sent) = Uri::try_from(bytes)
        && let Ok(canonical) = normalize::target(&sent)
    {
        let canonical = canonical.unwrap_or_else(|| sent.clone());
        assert_eq!(normalize::target(&canonical), Ok(None));
        keeps_its_path(sent.path(), canonical.path());
        assert_eq!(parameters(&sent), parameters(&canonical));
    }
}

fn keeps_its_host(sent: &str, canonical: &str) {
    match Url::parse(&format!("http://{sent}/")).as_ref().map(Url::host) {
        Ok(Some(Host::Domain(name))) => assert_eq!(name.trim_end_matches('.'), canonical),
        Ok(Some(address)) => assert_eq!(Host::parse(canonical), Ok(address.to_owned())),
        // It refuses bad Punycode, and names that end in a number. Neither is ever allowed in.
        _ => assert!(!canonical.contains(['/', '@', ':', '%'])),
    }
}

fn keeps_its_path(sent: &str, canonical: &str) {
    assert!(canonical.starts_with('/') && !canonical.contains("//"), "{canonical}");
    let ours = segments(canonical);
    assert!(!ours.iter().any(|it| matches!(&**it, "." | "..")), "{canonical}");
    // A browser keeps empty segments, takes a backslash for a slash, and spares `/C:/..`.
    if !sent.contains("//") && !sent.contains(['\\', ':', '|']) {
        let browsers = Url::parse(&format!("http://host{sent}")).unwrap();
        assert_eq!(ours, segments(browsers.path()));
    }
}

fn segments(path: &str) -> Vec<String> {
    let decoded = |segment: &str| {
        let escaped = segment.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
        form_urlencoded::parse(escaped.as_bytes()).map(|(text, _)| text).collect()
    };
    path.split('/').map(decoded).collect()
}

fn parameters(uri: &Uri) -> Vec<(String, String)> {
    let query = uri.query().unwrap_or_default().replace(';', "&");
    let mut pairs: Vec<_> = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    pairs.sort();
    pairs
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_host_keeps_its_meaning(
            host in r"([a-cA-C0-9_-]{1,3}(\.[a-cA-C0-9]{1,3}){0,3}\.?|\[[0-9a-fA-F]{0,2}::[0-9A-F]{0,2}\])(:[0-9+]{0,5})?",
        ) {
            requests(host.as_bytes());
        }

        #[test]
        fn a_path_and_query_keep_their_meaning(
            path in r"(/(\.|%2[eEfF5]|%6[1d]|%c3|[ab~+]){0,3}){1,5}",
            query in r"(\?([ab=&;+%]|%[26][6bB]){0,10})?",
        ) {
            requests((path + &query).as_bytes());
        }
    }
}
