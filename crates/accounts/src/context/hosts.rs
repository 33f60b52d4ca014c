//! Maps a request's host to its tenant, cookie domain and passkey domain. Tenants are cached in
//! memory, so that checking a valid session needs no read from the store.

use std::collections::HashMap;
use std::sync::Arc;

use gangway_core::Tenant;
use gangway_core::brand::{Brand, TenantBrands};
use gangway_web::{Context, Error, HostOwner, HostTenant, Origins, Service};
use parking_lot::RwLock;

use crate::model::tenant::{MAX_TENANTS, TenantRecord};
use crate::store::{Range, Records, Stored};

pub(crate) struct Hosts {
    pub(crate) origins: Origins,
    /// The domains that the deployment owns, widest first.
    domains: Vec<String>,
    brand: Arc<Brand>,
    tenant_brands: TenantBrands,
    directory: Records,
    tenants: RwLock<HashMap<String, TenantRecord>>,
}

/// The tenant of one host, and the names that its links, cookies and passkeys use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TenantSite {
    pub(crate) tenant: Tenant,
    /// The site's name, as visitors see it.
    pub(crate) name: String,
    /// The origin of mailed links. It comes from configuration, and never from a header alone.
    pub(crate) origin: String,
    /// Present where several of the deployment's own hosts share a session.
    pub(crate) cookie_domain: Option<String>,
    /// The WebAuthn relying party id.
    pub(crate) relying_party: String,
}

impl Hosts {
    pub(crate) fn new(origins: Origins, context: &Context, directory: Records) -> Self {
        let brand = &context.brand;
        let origins = origins.with_sites_of(brand);
        let website = origins.host_of(Service::Website).to_owned();
        let domains = brand.domain.iter().cloned().chain([website]).collect();
        Self {
            origins,
            domains,
            brand: brand.clone(),
            tenant_brands: context.tenant_brands.clone(),
            directory,
            tenants: <_>::default(),
        }
    }

    /// All stored tenants, in order of slug.
    pub(crate) async fn list(&self) -> Result<Vec<TenantRecord>, Error> {
        let tenants = self.directory.list::<TenantRecord>(Range::first(MAX_TENANTS)).await?;
        Ok(tenants.into_iter().map(|tenant| tenant.value).collect())
    }

    /// Reads a tenant from the store, and not from the cache.
    pub(crate) async fn get(&self, slug: &str) -> Result<Stored<TenantRecord>, Error> {
        let missing = || Error::not_found().message(format!("There is no tenant `{slug}`."));
        self.directory.get(slug).await?.ok_or_else(missing)
    }

    pub(crate) async fn reload(&self) -> Result<(), Error> {
        let tenants = self.list().await?;
        self.tenant_brands.replace(tenants.iter().map(|it| (it.slug.clone(), it.name.to_string())));
        *self.tenants.write() = tenants.into_iter().map(|it| (it.host.clone(), it)).collect();
        Ok(())
    }

    /// `None` if the host's tenant is suspended, or if the host matches only a wildcard and has no
    /// tenant.
    pub(crate) fn site(&self, host: &str) -> Option<TenantSite> {
        self.resolve(host, |tenant| match tenant {
            Some(tenant) => self.site_of(tenant),
            None => self.default_site(host, self.origins.is_own(host)),
        })
    }

    /// The tenant that [`site`](Self::site) would return, without building the rest.
    pub(crate) fn tenant(&self, host: &str) -> Option<Tenant> {
        self.resolve(host, |tenant| tenant.map(|it| it.slug.clone()).unwrap_or_default())
    }

    pub(crate) fn owner(&self, host: &str) -> HostOwner {
        let owner = |tenant: Option<&TenantRecord>| match tenant {
            Some(it) => {
                HostOwner::Tenant(HostTenant::new(it.slug.clone(), self.brand_of(&it.slug)))
            }
            None => HostOwner::Deployment,
        };
        self.resolve(host, owner).unwrap_or(HostOwner::Nobody)
    }

    pub(crate) fn brand_of(&self, tenant: &Tenant) -> Arc<Brand> {
        self.tenant_brands.of(tenant).unwrap_or_else(|| self.brand.clone())
    }

    /// `read` gets `None` for the default tenant.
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

    /// The site to use for a link that is not made during a request, as by a command.
    pub(crate) async fn home_of(&self, tenant: &Tenant) -> Result<TenantSite, Error> {
        if *tenant == Tenant::default() {
            return Ok(self.default_site(self.origins.host_of(Service::Admin), true));
        }
        Ok(self.site_of(&self.get(tenant.as_str()).await?.value))
    }

    fn default_site(&self, host: &str, is_own: bool) -> TenantSite {
        let origins = &self.origins;
        let domain = self.domains.iter().find(|domain| is_own && is_within(host, domain));
        let is_shared =
            |domain: &&String| origins.own_hosts().any(|it| it != host && is_within(it, domain));
        TenantSite {
            tenant: Tenant::default(),
            name: self.brand.name.clone(),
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
