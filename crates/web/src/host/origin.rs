//! Origins and host patterns, as the settings give them.

use std::str::FromStr;

use gangway_core::urls;
use url::Host;

/// `PUBLIC_ORIGIN`, in the form that a browser sends as `Origin`.
#[derive(Clone, Debug)]
pub(super) struct Origin {
    pub(super) text: String,
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) is_https: bool,
}

impl Origin {
    pub(super) fn local(port: u16) -> Self {
        let text = format!("http://localhost:{port}");
        Self { text, host: "localhost".to_owned(), port, is_https: false }
    }

    /// This origin's scheme and port, with another host.
    pub(super) fn on_host(&self, host: &str) -> Self {
        let text = self.text.replacen(&format!("//{}", self.host), &format!("//{host}"), 1);
        Self { text, host: host.to_owned(), ..*self }
    }

    pub(super) fn socket(&self) -> String {
        self.text.replacen("http", "ws", 1)
    }
}

impl FromStr for Origin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = urls::parse_origin(text)?;
        let (host, is_https) = (url.host_str().unwrap_or_default(), url.scheme() == "https");
        if !is_https && !urls::is_local_host(host) && !urls::is_onion(&url) {
            return Err("must be https, unless its host is localhost or an onion address");
        }
        let port = url.port_or_known_default().unwrap_or_default();
        Ok(Self { text: urls::origin(&url), host: host.to_owned(), port, is_https })
    }
}

/// An item of `ALLOWED_HOSTS`: a host, or `*.` and a domain for all its subdomains.
#[derive(Clone, Debug)]
pub(super) enum HostPattern {
    Exact(String),
    Suffix(String),
}

impl HostPattern {
    pub(super) fn matches(&self, host: &str) -> bool {
        match self {
            Self::Exact(name) => host == name,
            Self::Suffix(suffix) => host.strip_suffix(suffix).is_some_and(|rest| !rest.is_empty()),
        }
    }
}

impl FromStr for HostPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let domain = text.strip_prefix("*.");
        match (Host::parse(domain.unwrap_or(text)), domain) {
            (Ok(Host::Domain(name)), Some(_)) if is_host_name(&name) => {
                Ok(Self::Suffix(format!(".{name}")))
            }
            (Ok(host), None) if !text.contains('*') => Ok(Self::Exact(host.to_string())),
            _ => Err("must be a host or *.domain, with no scheme or port"),
        }
    }
}

pub(super) fn is_host_name(text: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
    };
    text.split('.').all(is_label)
}
