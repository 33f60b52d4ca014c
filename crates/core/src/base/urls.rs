//! The rules for URLs, hosts and addresses.
//!
//! The `parse_…` functions suit a setting: their errors follow a key's name, and never quote the
//! text, which may hold a secret.
//!
//! There are two meanings of "this computer". [`is_loopback`] is for a call that the server makes,
//! and is strict, since a resolver may send `x.localhost` anywhere. [`is_local_host`] is for an
//! address that a browser opens, and browsers keep all of `*.localhost` on their own computer.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::LazyLock;

use ipnet::IpNet;
use url::Url;

/// Parses an `http` or `https` URL.
pub fn parse_http(text: &str) -> Result<Url, &'static str> {
    Url::parse(text).ok().filter(is_http).ok_or("must start with http:// or https://")
}

/// Parses a URL that [is secure](is_secure).
pub fn parse_secure(text: &str) -> Result<Url, &'static str> {
    Url::parse(text).ok().filter(is_secure).ok_or("must be an https URL, or http on localhost")
}

/// Parses an `http` or `https` URL that is only an origin. It has no credentials, path, query or
/// fragment, so it can hold no key.
pub fn parse_origin(text: &str) -> Result<Url, &'static str> {
    let url = parse_http(text).ok().filter(|url| url.as_str() == format!("{}/", origin(url)));
    url.ok_or("must look like https://example.com, with no path or credentials")
}

/// The scheme, host and port of `url`, as a browser writes them in an `Origin` header.
pub fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

/// `url` without a slash at its end, so that a path can be appended.
pub fn base(url: &Url) -> String {
    url.as_str().trim_end_matches('/').to_owned()
}

/// Whether the scheme is `http` or `https`.
pub fn is_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

/// Whether no one on the network can read or change a call to `url`: it is `https`, or `http` on
/// [loopback](is_loopback).
pub fn is_secure(url: &Url) -> bool {
    url.scheme() == "https" || url.scheme() == "http" && is_loopback(url)
}

/// Whether `url` has a user name or a password.
pub fn has_credentials(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

/// Whether `url` names a Tor onion service, which only a proxy can reach.
pub fn is_onion(url: &Url) -> bool {
    url.host_str().is_some_and(|host| host.trim_end_matches('.').ends_with(".onion"))
}

/// Whether the host of `url` is `localhost` or a loopback address.
pub fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(is_loopback_host)
}

/// Whether a browser takes `host` for its own computer: `localhost`, a name under it, or a loopback
/// address. Case does not matter.
pub fn is_local_host(host: &str) -> bool {
    let host = host.to_ascii_lowercase();
    is_loopback_host(&host) || host.ends_with(".localhost")
}

fn is_loopback_host(host: &str) -> bool {
    let host = host.trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// Whether `address` is on the public internet. An IPv4 address inside an IPv6 one is judged as
/// IPv4.
pub fn is_public_address(address: IpAddr) -> bool {
    /// The ranges that IANA's special-purpose registries do not call globally reachable, multicast,
    /// and the IPv6 ranges that tunnel to an IPv4 address.
    static RESERVED: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
        let ranges = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12
            192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24
            203.0.113.0/24 224.0.0.0/3 ::/3 2001::/23 2001:db8::/32 2002::/16 3fff::/20 4000::/2
            8000::/1";
        ranges.split_whitespace().map(|range| range.parse().expect("a range")).collect()
    });
    /// DNS64 puts an IPv4 address after this prefix, so that an IPv6-only server can reach it.
    const NAT64_PREFIX: [u8; 12] = [0, 0x64, 0xff, 0x9b, 0, 0, 0, 0, 0, 0, 0, 0];

    let address = match address.to_canonical() {
        IpAddr::V6(v6) => match v6.octets() {
            [prefix @ .., a, b, c, d] if prefix == NAT64_PREFIX => Ipv4Addr::new(a, b, c, d).into(),
            _ => v6.into(),
        },
        v4 => v4,
    };
    !RESERVED.iter().any(|range| range.contains(&address))
}
