//! BTCPay builds its links from the address at which we called it, which a buyer may not reach.

use std::net::IpAddr;

use gangway_core::urls;
use url::{Position, Url};

use crate::gateway::{GatewayError, web_url, wire};

const UNREACHABLE: &str = "its links would lead buyers to a loopback address; set \
                           BTCPAY_PUBLIC_URL to the server's public address";

/// Turns the server's links into ones that a buyer can open.
#[derive(Clone, Debug)]
pub(crate) struct Links {
    api_url: String,
    public_url: Option<String>,
    /// Whether buyers are on this computer themselves.
    is_site_local: bool,
}

impl Links {
    /// A site with no `origin` is served at localhost.
    pub(crate) fn new(api_url: &str, public_url: Option<String>, origin: Option<&str>) -> Self {
        Self { api_url: api_url.to_owned(), public_url, is_site_local: origin.is_none_or(is_local) }
    }

    /// Where buyers reach the server.
    pub(super) fn base(&self) -> &str {
        self.public_url.as_ref().unwrap_or(&self.api_url)
    }

    /// Fails if the settings give no address that buyers can reach.
    pub(super) fn check(&self) -> Result<(), &'static str> {
        if self.is_site_local || !is_local(self.base()) { Ok(()) } else { Err(UNREACHABLE) }
    }

    /// `link`, moved to the public address if one is set. A loopback link is always moved, since a
    /// proxy in front of a public server may hide the host that we asked for.
    pub(super) fn for_buyer(&self, link: &str) -> Result<String, GatewayError> {
        self.check().map_err(|why| GatewayError::Failed(why.to_owned()))?;
        if self.public_url.is_none() && !is_local(link) {
            return Ok(link.to_owned());
        }
        let urls = web_url(link).zip(web_url(&self.api_url));
        let (link, api) = urls.ok_or_else(|| wire::malformed("a page's address"))?;
        let path = &link[Position::BeforePath..];
        let root = api.path().trim_end_matches('/');
        let path = path.strip_prefix(root).filter(|rest| rest.starts_with('/')).unwrap_or(path);
        Ok(format!("{}{path}", self.base()))
    }
}

/// Whether a browser would take `url` for its own computer.
fn is_local(url: &str) -> bool {
    let Ok(url) = Url::parse(url) else { return false };
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']', '.']);
    match host.parse().map(|ip: IpAddr| ip.to_canonical()) {
        Ok(ip) => ip.is_loopback() || ip.is_unspecified(),
        Err(_) => urls::is_local_host(host),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_this_computer_reaches_the_buyer_of_a_public_site() {
        let site = Some("https://shop.test");
        let proxied = Links::new("https://pay.test/btc", None, site);
        for host in ["127.9.9.9:23000", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0", "a.localhost."] {
            let link = format!("https://{host}/btc/i/1?lang=en");
            assert_eq!(proxied.for_buyer(&link).unwrap(), "https://pay.test/btc/i/1?lang=en");
            let local = format!("https://{host}");
            assert!(Links::new(&local, None, site).for_buyer(&link).is_err());
            assert!(Links::new("https://pay.test", Some(local), site).for_buyer(&link).is_err());
        }
        assert_eq!(proxied.for_buyer("https://other.test/i/1").unwrap(), "https://other.test/i/1");
    }
}
