//! Which configured URLs may be trusted with a secret.

use std::net::IpAddr;

use url::Url;

/// Whether `url` names this computer.
pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// Whether no one on the way can read or change a call to `url`: it is https, or http on this
/// computer.
pub fn is_secure(url: &Url) -> bool {
    url.scheme() == "https" || url.scheme() == "http" && is_loopback(url)
}
