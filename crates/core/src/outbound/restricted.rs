//! Keeps a client to certain addresses. The rule sees what the connection will use, so a name that
//! resolves one way when it is checked and another when it is dialled gains nothing.

use std::net::IpAddr;

use reqwest::Client;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

use super::{Outbound, OutboundError, Request};

const REFUSAL: &str = "the host has no address that may be called";

/// A client for URLs that strangers choose.
#[derive(Clone, Debug)]
pub struct Restricted {
    outbound: Outbound,
    is_allowed: fn(IpAddr) -> bool,
}

impl Restricted {
    /// As [`Outbound::new`], but it connects only to addresses that pass `is_allowed`.
    pub fn new(is_allowed: fn(IpAddr) -> bool) -> Result<Self, OutboundError> {
        let outbound = Outbound::build(Client::builder().dns_resolver(Resolver(is_allowed)))?;
        Ok(Self { outbound, is_allowed })
    }

    /// Starts a GET. An address in the URL never reaches the resolver, so it is judged here.
    pub fn get(&self, url: &str) -> Result<Request, OutboundError> {
        let url = Url::parse(url).map_err(|why| OutboundError::NotSent(why.to_string()))?;
        let is_allowed = match url.host() {
            Some(Host::Ipv4(address)) => (self.is_allowed)(address.into()),
            Some(Host::Ipv6(address)) => (self.is_allowed)(address.into()),
            _ => true,
        };
        let request = is_allowed.then(|| self.outbound.get(url.as_str()));
        request.ok_or_else(|| OutboundError::NotSent(REFUSAL.to_owned()))
    }
}

struct Resolver(fn(IpAddr) -> bool);

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let is_allowed = self.0;
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let allowed: Vec<_> = found.filter(|address| is_allowed(address.ip())).collect();
            if allowed.is_empty() {
                return Err(REFUSAL.into());
            }
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}
