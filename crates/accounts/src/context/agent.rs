//! The browser and operating system in a `User-Agent` header. Versions are left out, so that an
//! updated browser is still the same device. No text from the header is stored.

use std::fmt;

use gangway_web::axum::http::HeaderMap;
use gangway_web::axum::http::header::USER_AGENT;

/// The first match wins, since a browser's header also names the browsers that it is based on.
const BROWSERS: [(&str, &str); 8] = [
    ("Edg", "Edge"),
    ("OPR/", "Opera"),
    ("SamsungBrowser/", "Samsung Internet"),
    ("Firefox/", "Firefox"),
    ("FxiOS/", "Firefox"),
    ("Chrome/", "Chrome"),
    ("CriOS/", "Chrome"),
    ("Safari/", "Safari"),
];
const SYSTEMS: [(&str, &str); 7] = [
    ("Android", "Android"),
    ("iPhone", "iOS"),
    ("iPad", "iOS"),
    ("CrOS", "ChromeOS"),
    ("Windows", "Windows"),
    ("Macintosh", "macOS"),
    ("Linux", "Linux"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Agent {
    pub(crate) browser: &'static str,
    pub(crate) system: &'static str,
}

impl Agent {
    pub(crate) fn of(headers: &HeaderMap) -> Self {
        let text = headers.get(USER_AGENT).and_then(|it| it.to_str().ok()).unwrap_or_default();
        let find = |marks: &[(&str, &'static str)]| {
            marks.iter().find(|(mark, _)| text.contains(mark)).map(|&(_, name)| name)
        };
        Self {
            browser: find(&BROWSERS).unwrap_or("An unknown program"),
            system: find(&SYSTEMS).unwrap_or("an unknown system"),
        }
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.browser, self.system)
    }
}
