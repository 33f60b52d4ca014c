//! Finds the client's address. Each proxy appends its caller to `X-Forwarded-For`, so the list is
//! read from the right, for as long as the proxy that wrote the item is trusted.

use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use axum::http::HeaderMap;
use gangway_core::config::setting::Parser;
use ipnet::IpNet;

const FORWARDED_FOR: &str = "x-forwarded-for";

#[derive(Clone, Debug)]
pub(super) struct Proxies {
    pub(super) in_front: bool,
    /// Empty unless `X-Forwarded-For` is trusted.
    trusted: Vec<IpNet>,
}

impl Proxies {
    pub(super) fn new(headers: &[String], mut ranges: Vec<Ranges>) -> Self {
        if !headers.iter().any(|name| name == FORWARDED_FOR) {
            ranges.clear();
        }
        let trusted = ranges.into_iter().flat_map(|ranges| ranges.0).collect();
        Self { in_front: !headers.is_empty(), trusted }
    }

    pub(super) fn trusts(&self, peer: IpAddr) -> bool {
        self.trusted.iter().any(|range| range.contains(&peer.to_canonical()))
    }

    pub(super) fn client(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
        let lines = headers.get_all(FORWARDED_FOR).iter().rev();
        let mut hops = lines.flat_map(|line| line.as_bytes().rsplit(|&byte| byte == b','));
        let mut client = peer.to_canonical();
        while self.trusts(client)
            && let Some(caller) = hops.next().and_then(address)
        {
            client = caller.to_canonical();
        }
        client
    }
}

fn address(hop: &[u8]) -> Option<IpAddr> {
    let hop = str::from_utf8(hop).ok()?.trim();
    hop.parse().or_else(|_| hop.parse().map(|with_port: SocketAddr| with_port.ip())).ok()
}

/// Parses `TRUST_PROXY_HEADERS` into the names of the headers that it trusts.
pub(super) fn forwarded_headers(text: &str) -> Result<Vec<String>, &'static str> {
    let known = |name: &str| match name.trim() {
        name if name.starts_with("x-forwarded-") => Ok(name.to_owned()),
        _ => Err("must be true, false or a list of X-Forwarded-* headers"),
    };
    match Parser::<bool>::parse(text) {
        Ok(true) => Ok(vec![FORWARDED_FOR.to_owned()]),
        Ok(false) => Ok(Vec::new()),
        Err(_) => text.to_ascii_lowercase().split(',').map(known).collect(),
    }
}

/// An item of `TRUSTED_PROXIES` or `BLOCKED_ADDRESSES`.
pub(super) struct Ranges(pub(super) Vec<IpNet>);

impl FromStr for Ranges {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let ranges: &[&str] = match text {
            "loopback" => &["127.0.0.0/8", "::1"],
            "linklocal" => &["169.254.0.0/16", "fe80::/10"],
            "uniquelocal" => &["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"],
            _ => &[text],
        };
        let parse = |range: &&str| match range.parse().or(range.parse::<IpAddr>().map(IpNet::from))
        {
            Ok(range) if range.prefix_len() == 0 => Err("would cover every address"),
            Ok(range) => Ok(range),
            Err(_) => Err("must be an address, a CIDR range, loopback, linklocal or uniquelocal"),
        };
        ranges.iter().map(parse).collect::<Result<_, _>>().map(Self)
    }
}
