//! Which services and which site each host serves. The list is built once, and hosts are matched
//! exactly.

use std::sync::Arc;

use super::HttpConfig;
use super::origin::Origin;
use crate::{Declaration, Service};

pub(super) const MAIN_SITE: &str = "main";

/// What one host shows.
#[derive(Clone, Debug)]
pub(super) struct VirtualHost {
    pub(super) origin: Origin,
    pub(super) services: Vec<Service>,
    pub(super) site: Arc<str>,
}

impl VirtualHost {
    /// The virtual host for `PUBLIC_ORIGIN` and `ALLOWED_HOSTS`, or for a service's own origin.
    pub(super) fn at(origin: &Origin, config: &HttpConfig) -> Self {
        let is_here = |service: &Service| config.origin_of(*service).host == origin.host;
        let services = config.services().iter().copied().filter(is_here).collect();
        Self { origin: origin.clone(), services, site: MAIN_SITE.into() }
    }

    /// Every virtual host except that of `PUBLIC_ORIGIN`, which is included only if a site is bound
    /// to it. If two have the same host name, the later one is used.
    pub(super) fn others(config: &HttpConfig) -> Vec<Self> {
        let origins = Service::ALL.map(|service| config.origin_of(service));
        let own = origins.into_iter().filter(|origin| origin.host != config.origin.host);
        let bound = config.bindings.iter().filter(|it| config.services().contains(&it.service));
        let bound = bound.map(|binding| {
            let origin = config.origin_of(binding.service);
            let site = binding.site.as_deref().unwrap_or(MAIN_SITE).into();
            if origin.host == binding.host {
                return Self { site, ..Self::at(origin, config) };
            }
            Self { origin: origin.on_host(&binding.host), services: vec![binding.service], site }
        });
        own.map(|origin| Self::at(origin, config)).chain(bound).collect()
    }

    pub(super) fn shows(&self, route: &Declaration) -> bool {
        route.service.is_none_or(|service| self.services.contains(&service))
            && route.site.is_none_or(|site| site == &*self.site)
    }
}
