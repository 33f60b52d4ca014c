//! Whose host a request came to, and how far its cookies and passkeys reach. The tenants are held
//! in memory, so that a valid session costs no read.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use gangway_core::brand::Brand;
use gangway_core::worker::Worker;
use gangway_core::{Tenant, async_trait};
use gangway_web::{Error, Origins, Service};
use parking_lot::RwLock;

use super::state::AccountsState;
use crate::model::tenant::{MAX_TENANTS, TenantRecord};
use crate::store::{Range, Records};

/// How soon a command's or another instance's change to a tenant holds here.
const RELOAD: Duration = Duration::from_secs(2);

pub(crate) struct Hosts {
    pub(crate) origins: Origins,
    /// Those that the deployment owns, from the widest.
    domains: Vec<String>,
    brand_name: String,
    directory: Records,
    tenants: RwLock<HashMap<String, TenantRecord>>,
}

/// A host, as this app sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TenantSite {
    pub(crate) tenant: Tenant,
    /// What its visitors call it.
    pub(crate) name: String,
    /// Where mailed links lead. It is never taken from a request alone.
    pub(crate) origin: String,
    /// Present where several of the deployment's own hosts share a session.
    pub(crate) cookie_domain: Option<String>,
    /// What its passkeys are bound to.
    pub(crate) relying_party: String,
}

impl Hosts {
    pub(crate) fn new(origins: Origins, brand: &Brand, directory: Records) -> Self {
        let origins = origins.with_sites_of(brand);
        let website = origins.host_of(Service::Website).to_owned();
        let domains = brand.domain.iter().cloned().chain([website]).collect();
        Self {
            origins,
            domains,
            brand_name: brand.name.clone(),
            directory,
            tenants: <_>::default(),
        }
    }

    pub(crate) async fn reload(&self) -> Result<(), Error> {
        let tenants = self.directory.list::<TenantRecord>(Range::first(MAX_TENANTS)).await?;
        *self.tenants.write() = tenants.into_iter().map(|it| (it.host.clone(), it.value)).collect();
        Ok(())
    }

    /// `None` for the host of a suspended tenant, and for one under a wildcard that is no tenant's.
    pub(crate) fn site(&self, host: &str) -> Option<TenantSite> {
        self.resolve(host, |tenant| match tenant {
            Some(tenant) => self.site_of(tenant),
            None => self.default_site(host, self.origins.is_own(host)),
        })
    }

    /// The tenant of [`site`](Self::site), for a fraction of its cost.
    pub(crate) fn tenant(&self, host: &str) -> Option<Tenant> {
        self.resolve(host, |tenant| tenant.map(|it| it.slug.clone()).unwrap_or_default())
    }

    /// `read` is given no record for the default tenant.
    fn resolve<T>(&self, host: &str, read: impl FnOnce(Option<&TenantRecord>) -> T) -> Option<T> {
        match self.tenants.read().get(host).filter(|_| !self.origins.is_own(host)) {
            Some(tenant) => (!tenant.is_suspended).then(|| read(Some(tenant))),
            None if self.origins.is_wildcard(host) => None,
            None => Some(read(None)),
        }
    }

    pub(crate) fn site_of(&self, tenant: &TenantRecord) -> TenantSite {
        TenantSite {
            tenant: tenant.slug.clone(),
            name: tenant.name.to_string(),
            origin: self.origins.on_host(&tenant.host),
            cookie_domain: None,
            relying_party: tenant.host.clone(),
        }
    }

    /// Where a link leads that no request has asked for.
    pub(crate) async fn home_of(&self, tenant: &Tenant) -> Result<TenantSite, Error> {
        if *tenant == Tenant::default() {
            return Ok(self.default_site(self.origins.host_of(Service::Admin), true));
        }
        let found = self.directory.get::<TenantRecord>(tenant.as_str()).await?;
        let unknown = || Error::not_found().message(format!("There is no tenant `{tenant}`."));
        Ok(self.site_of(&found.ok_or_else(unknown)?.value))
    }

    fn default_site(&self, host: &str, is_own: bool) -> TenantSite {
        let origins = &self.origins;
        let domain = self.domains.iter().find(|domain| is_own && is_within(host, domain));
        let is_shared =
            |domain: &&String| origins.own_hosts().any(|it| it != host && is_within(it, domain));
        TenantSite {
            tenant: Tenant::default(),
            name: self.brand_name.clone(),
            origin: origins.on_host(if is_own { host } else { origins.host_of(Service::Website) }),
            // Browsers refuse a cookie for a bare name, such as `localhost`.
            cookie_domain: domain.filter(is_shared).filter(|it| it.contains('.')).cloned(),
            relying_party: domain.map_or(host, |domain| domain).to_owned(),
        }
    }
}

fn is_within(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// Keeps [`Hosts`] current.
pub(crate) struct Reloader(pub(crate) Arc<AccountsState>);

#[async_trait]
impl Worker for Reloader {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        self.0.hosts.reload().await?;
        Ok(RELOAD)
    }
}
