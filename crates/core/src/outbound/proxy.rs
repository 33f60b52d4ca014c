//! The address of a SOCKS5 proxy, such as Tor's.

use std::fmt;
use std::str::FromStr;

use url::Url;

/// A SOCKS5 proxy. It prints without its user name and password.
#[derive(Clone, PartialEq, Eq)]
pub struct Proxy(Url);

impl Proxy {
    pub(super) fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    /// With `socks5h` the proxy resolves names, and with `socks5` the client does.
    pub(super) fn url(&self, scheme: &str) -> String {
        format!("{scheme}{}", &self.0[url::Position::AfterScheme..])
    }
}

impl FromStr for Proxy {
    type Err = &'static str;

    /// Takes `socks5://host:port`, `socks5h://host:port` or `host:port`, all with one meaning.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let scheme = if text.contains("://") { "" } else { "socks5://" };
        let is_proxy = |url: &Url| {
            matches!(url.scheme(), "socks5" | "socks5h")
                && url.port().is_some()
                && matches!(url.path(), "" | "/")
        };
        let url = Url::parse(&format!("{scheme}{text}")).ok().filter(is_proxy);
        url.map(Self).ok_or("must be a SOCKS5 proxy with its port, such as socks5://127.0.0.1:9050")
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0[url::Position::BeforeHost..url::Position::AfterPort])
    }
}
