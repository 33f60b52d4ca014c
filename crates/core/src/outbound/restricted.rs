//! A client for URLs that strangers choose.

use std::net::IpAddr;

use url::Url;

use super::{Outbound, OutboundError, Proxy, Request, Route};

/// Keeps requests to certain addresses, whatever a host name resolves to.
#[derive(Clone, Debug)]
pub struct Restricted(Outbound);

impl Restricted {
    /// As [`Outbound::new`], but it connects only to addresses that pass `is_allowed`.
    pub fn new(is_allowed: fn(IpAddr) -> bool) -> Result<Self, OutboundError> {
        Self::through(None, is_allowed)
    }

    /// The same, through `proxy` if there is one. Names are resolved on this host, so that their
    /// addresses can be judged. Only `.onion` names are left to the proxy.
    pub fn through(
        proxy: Option<&Proxy>,
        is_allowed: fn(IpAddr) -> bool,
    ) -> Result<Self, OutboundError> {
        Outbound::on(Route { proxy: proxy.cloned(), is_allowed: Some(is_allowed) }).map(Self)
    }

    /// Starts a GET.
    ///
    /// # Errors
    ///
    /// [`OutboundError::NotSent`] if `url` is malformed, or spells out an address that is not allowed.
    pub fn get(&self, url: &str) -> Result<Request, OutboundError> {
        let url = Url::parse(url).map_err(|why| OutboundError::NotSent(why.to_string()))?;
        self.0.clients.route.admit(&url)?;
        Ok(self.0.get(url.as_str()))
    }
}
