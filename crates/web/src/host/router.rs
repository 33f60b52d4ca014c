//! Finds the endpoint for a host, path and method. Each host has its own table, so a route that it
//! does not show cannot be reached. Unknown paths and methods have endpoints too, so their errors
//! pass through the same pipeline. The hosts of other tenants than the default one share a table,
//! which has only the routes of apps that keep tenants apart.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::Request;
use axum::http::header::{ACCESS_CONTROL_REQUEST_METHOD, ALLOW};
use axum::http::{Method, StatusCode, Uri};

use super::endpoint::Endpoint;
use super::headers::SecurityHeaders;
use super::limits::{Budget, Limits};
use super::origins::{HostPattern, Origin};
use super::rate::Limiter;
use super::settings::{MAIN_SITE, PUBLIC_ORIGIN, RATE_LIMITS};
use super::{Guards, HttpConfig, isolated, normalize, openapi};
use crate::{
    Cache, CookieKey, Declaration, Error, Fatal, Gate, Host, HostTenant, Kind, RateLimit, Route,
    Service,
};

pub(super) struct Router {
    /// The table for every host in `allowed_hosts`.
    pub(super) main: Table,
    /// The table for those of them that are not the default tenant's.
    pub(super) of_tenants: Table,
    allowed_hosts: Vec<HostPattern>,
    by_host: HashMap<String, Table>,
}

pub(super) struct Table {
    pub(super) virtual_host: VirtualHost,
    pub(super) security: SecurityHeaders,
    /// The host's usual name, shared so that most requests need no copy of it.
    name: Arc<str>,
    paths: matchit::Router<Methods>,
    /// The 404 endpoint for each first path segment, in the format of the routes under that
    /// segment.
    unknown_under: HashMap<String, Arc<Endpoint>>,
    unknown: Arc<Endpoint>,
}

struct Methods {
    declared: Vec<Arc<Endpoint>>,
    otherwise: Endpoint,
}

impl Router {
    pub(super) fn new(config: &HttpConfig, routes: Vec<Route>) -> Result<Self, Fatal> {
        let limits = &config.limits;
        let uploads = Budget::new(limits.uploads, limits.share_of(limits.uploads));
        let mut counters = Counters { limits, limiters: HashMap::new(), uploads };
        let endpoints: Vec<Arc<Endpoint>> =
            routes.into_iter().map(|it| counters.attach(it).into()).collect();
        let mut table = |virtual_host| Table::new(virtual_host, &endpoints, config, &mut counters);

        let main = table(VirtualHost::at(&config.origin, config))?;
        let of_tenants = VirtualHost { is_of_tenants: true, ..main.virtual_host.clone() };
        let of_tenants = table(of_tenants)?;
        let others = VirtualHost::others(config).into_iter();
        let others =
            others.chain(isolated::hosts(endpoints.iter().map(|it| &it.declaration), config)?);
        let by_host =
            others.map(|virtual_host| Ok((virtual_host.origin.host.clone(), table(virtual_host)?)));
        let by_host = by_host.collect::<Result<_, Fatal>>()?;
        Ok(Self { main, of_tenants, allowed_hosts: config.allowed_hosts.clone(), by_host })
    }

    /// Whether more than one tenant may be served. Each host counts as a tenant.
    pub(super) fn has_tenants(&self) -> bool {
        let is_wildcard = |pattern| matches!(pattern, &HostPattern::Suffix(_));
        !self.by_host.is_empty() || self.allowed_hosts.iter().any(is_wildcard)
    }

    pub(super) fn table_for(&self, host: &str) -> Option<&Table> {
        let is_allowed = || self.allowed_hosts.iter().any(|pattern| pattern.matches(host));
        self.by_host.get(host).or_else(|| is_allowed().then_some(&self.main))
    }
}

impl Table {
    fn new(
        virtual_host: VirtualHost,
        endpoints: &[Arc<Endpoint>],
        config: &HttpConfig,
        counters: &mut Counters,
    ) -> Result<Self, Fatal> {
        let mut shown: Vec<_> =
            endpoints.iter().filter(|it| virtual_host.shows(&it.declaration)).cloned().collect();
        // A site's own route takes the place of the one for all sites.
        let own: Vec<_> =
            shown.iter().filter(|it| it.declaration.site.is_some()).cloned().collect();
        shown.retain(|it| {
            it.declaration.site.is_some() || !own.iter().any(|own| same_route(own, it))
        });
        let (fallbacks, mut shown): (Vec<_>, Vec<_>) =
            shown.into_iter().partition(|it| it.declaration.is_fallback);
        let has_path = |path: &str| shown.iter().any(|it| it.declaration.path == path);
        let has_home = has_path("/");
        let fallbacks: Vec<_> =
            fallbacks.into_iter().filter(|it| !has_path(&it.declaration.path)).collect();
        shown.extend(fallbacks);
        let document = openapi::route(&virtual_host.origin, shown.iter().map(|it| &it.declaration));
        shown.push(counters.attach(document).into());

        let mut by_path = BTreeMap::<&str, Vec<Arc<Endpoint>>>::new();
        for endpoint in &shown {
            let Declaration { path, method, .. } = &endpoint.declaration;
            let declared = by_path.entry(path).or_default();
            if declared.iter().any(|other| same_route(other, endpoint)) {
                let why = format!("the route {path} is declared twice for {method}");
                return Err(Fatal::startup(why));
            }
            declared.push(endpoint.clone());
        }

        let mut dialects = shown.iter().map(|it| &it.declaration).filter(|it| it.dialect.is_some());
        let catch_all = dialects.clone().next().filter(|_| !has_home);
        let own_page = shown.iter().find(|it| it.declaration.is_not_found_page);
        let mut not_found = |like| {
            let route = refusal(like, Error::not_found(), None);
            let Declaration { kind, dialect, .. } = &route.declaration;
            let own_page = own_page.filter(|_| *kind == Kind::Page && dialect.is_none());
            own_page.cloned().unwrap_or_else(|| counters.attach(route).into())
        };
        let unknown = not_found(catch_all);
        let mut unknown_under = HashMap::new();
        let plain = by_path.values().map(|it| &it[0].declaration).filter(|_| catch_all.is_none());
        for like in dialects.by_ref().chain(plain) {
            let segment = first_segment(&like.path).to_owned();
            unknown_under.entry(segment).or_insert_with(|| not_found(Some(like)));
        }

        let mut paths = matchit::Router::new();
        for (&path, declared) in &by_path {
            let otherwise = counters.attach(wrong_method(declared));
            let added = paths.insert(path, Methods { declared: declared.clone(), otherwise });
            added.map_err(|why| {
                Fatal::startup(format!("the route {path} cannot be added: {why}"))
            })?;
        }
        let security =
            SecurityHeaders::new(&virtual_host.origin, config).map_err(Fatal::startup)?;
        let name = virtual_host.origin.host.as_str().into();
        Ok(Self { virtual_host, security, name, paths, unknown_under, unknown })
    }

    pub(super) fn host(&self, name: &str, tenant: Option<HostTenant>) -> Host {
        let name = if name == &*self.name { self.name.clone() } else { name.into() };
        Host { name, site: self.virtual_host.site.clone(), tenant }
    }

    /// Finds the endpoint. Also returns the canonical URI if it differs, or the error code if the
    /// URI is invalid.
    pub(super) fn find(&self, request: &Request) -> (&Endpoint, Result<Option<Uri>, &'static str>) {
        let as_sent = self.at(request.uri().path(), request);
        if as_sent.declaration.dialect.is_some() && self.page_before_slash(request.uri()).is_none()
        {
            return (as_sent, Ok(None));
        }
        let target = normalize::target(request.uri())
            .map(|uri| self.page_before_slash(uri.as_ref().unwrap_or(request.uri())).or(uri));
        match target {
            Ok(Some(uri)) => (self.at(uri.path(), request), Ok(Some(uri))),
            unchanged => (as_sent, unchanged),
        }
    }

    /// People type `/terms/` for `/terms`. A program must spell its path as it was declared.
    fn page_before_slash(&self, uri: &Uri) -> Option<Uri> {
        let path = uri.path().strip_suffix('/').filter(|_| self.paths.at(uri.path()).is_err())?;
        let declared = &self.paths.at(path).ok()?.value.declared;
        declared.iter().find(|it| it.declaration.kind == Kind::Page)?;
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        format!("{path}{query}").try_into().ok()
    }

    fn at(&self, path: &str, request: &Request) -> &Endpoint {
        let Ok(matchit::Match { value: methods, .. }) = self.paths.at(path) else {
            return self.unknown_under.get(first_segment(path)).unwrap_or(&self.unknown);
        };
        let declared = |method: &[u8]| {
            methods.declared.iter().find(|it| it.declaration.method.as_str().as_bytes() == method)
        };
        let found =
            declared(request.method().as_str().as_bytes()).or_else(|| match *request.method() {
                Method::HEAD => declared(b"GET"),
                Method::OPTIONS => {
                    let wanted = request.headers().get(ACCESS_CONTROL_REQUEST_METHOD)?;
                    declared(wanted.as_bytes()).filter(|it| it.declaration.cors.is_some())
                }
                _ => None,
            });
        found.map_or(&methods.otherwise, |endpoint| endpoint)
    }
}

/// The limiters and the upload budget, which all hosts share.
struct Counters<'a> {
    limits: &'a Limits,
    limiters: HashMap<&'static str, Arc<Limiter>>,
    uploads: Arc<Budget<IpAddr>>,
}

impl Counters<'_> {
    fn attach(&mut self, route: Route) -> Endpoint {
        let (declared, limits) = (&route.declaration, self.limits);
        let limiter = declared.rate_limit.and_then(|class| {
            let (requests, window) = limits.allowance(&class)?;
            let new = || Limiter::new(requests, window).into();
            Some((class, self.limiters.entry(class.name).or_insert_with(new).clone()))
        });
        let budget = match declared.kind {
            Kind::Stream { connections: n } => Some(Budget::new(n, limits.share_of(n))),
            _ if declared.is_upload || declared.file_limit.is_some() => Some(self.uploads.clone()),
            _ => None,
        };
        Endpoint::new(route, limiter, budget)
    }
}

fn same_route(one: &Endpoint, other: &Endpoint) -> bool {
    let (one, other) = (&one.declaration, &other.declaration);
    one.method == other.method && one.path == other.path
}

fn wrong_method(declared: &[Arc<Endpoint>]) -> Route {
    let like = &declared[0].declaration;
    let names = declared.iter().map(|it| match it.declaration.method.as_str() {
        "GET" => "GET,HEAD",
        other => other,
    });
    let allow = like.dialect.is_none().then(|| names.collect::<Vec<_>>().join(","));
    refusal(Some(like), Error::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed"), allow)
}

/// Answers with `error`, in the format of the route that it is `like`, or else as a page.
fn refusal(like: Option<&Declaration>, error: Error, allow: Option<String>) -> Route {
    let response = move || async { (allow.map(|allow| [(ALLOW, allow)]), error) };
    let route = Route::get("*", Gate::Open, response);
    let mut route = match like.map_or(Kind::Page, |like| like.kind) {
        Kind::Json | Kind::Stream { .. } => route,
        Kind::Envelope => route.envelope(),
        Kind::Page | Kind::Asset => route.page(),
    };
    route.declaration.dialect = like.and_then(|like| like.dialect.clone());
    route
}

fn first_segment(path: &str) -> &str {
    path.split('/').nth(1).unwrap_or_default()
}

/// Which services and which site one host serves. Hosts are matched exactly.
#[derive(Clone, Debug)]
pub(super) struct VirtualHost {
    pub(super) origin: Origin,
    pub(super) services: Vec<Service>,
    pub(super) site: Arc<str>,
    pub(super) is_isolated: bool,
    pub(super) is_of_tenants: bool,
}

impl VirtualHost {
    /// The virtual host for `PUBLIC_ORIGIN` and `ALLOWED_HOSTS`, or for a service's own origin.
    pub(super) fn at(origin: &Origin, config: &HttpConfig) -> Self {
        let is_here = |service: &Service| config.origin_of(*service).host == origin.host;
        let services = config.services().iter().copied().filter(is_here).collect();
        let (origin, site) = (origin.clone(), MAIN_SITE.into());
        Self { origin, services, site, is_isolated: false, is_of_tenants: false }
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
            Self {
                origin: origin.on_host(&binding.host),
                services: vec![binding.service],
                site,
                is_isolated: false,
                is_of_tenants: false,
            }
        });
        own.map(|origin| Self::at(origin, config)).chain(bound).collect()
    }

    pub(super) fn shows(&self, route: &Declaration) -> bool {
        if self.is_isolated {
            return route.is_probe || route.isolated_hosts.contains(&self.origin.host);
        }
        !route.is_only_isolated
            && route.service.is_none_or(|service| self.services.contains(&service))
            && route.site.is_none_or(|site| site == &*self.site)
            && (route.serves_tenants || !self.is_of_tenants)
    }
}

/// Checks every route, even if its service is off, so that starting any part of a deployment finds
/// the fault.
pub(super) fn declarations(routes: &[Route], config: &HttpConfig) -> Result<(), Fatal> {
    let mut classes = BTreeMap::from([RateLimit::API, RateLimit::PAGES].map(|it| (it.name, it)));
    for route in routes.iter().map(Route::declaration) {
        let mut fault = fault_in(route);
        if let Some(class) = route.rate_limit
            && *classes.entry(class.name).or_insert(class) != class
        {
            fault = Some(format!("redefines the rate limit {} with other values", class.name));
        }
        if let Some(why) = fault {
            return Err(Fatal::startup(format!("the route {} {why}", route.path)));
        }
    }
    let Some(unknown) = config.limits.changed_classes().find(|it| !classes.contains_key(it)) else {
        return Ok(());
    };
    let known = classes.into_keys().collect::<Vec<_>>().join(", ");
    Err(Fatal::config(format!("{RATE_LIMITS}: there is no class {unknown}; there are {known}")))
}

fn fault_in(route: &Declaration) -> Option<String> {
    let Declaration { method, path, gate, .. } = route;
    let is_console = path == "/admin" || path.starts_with("/admin/");
    let why = match gate {
        _ if !path.starts_with('/') => "must start with /",
        _ if route.schemas.has_conflict => {
            "has two different reply schemas; remove `.reply`, since the handler's type names one"
        }
        Gate::Open if !method.is_safe() => {
            return Some(format!("takes {method} from any origin; give it a gate other than Open"));
        }
        _ if is_console && route.service != Some(Service::Admin) => {
            "must belong to the admin service"
        }
        Gate::Bearer(secret) if secret.expose().is_empty() => "has an empty bearer secret",
        Gate::Signed(_) if route.is_upload => "cannot check the signature of an upload",
        _ if route.file_limit.is_some() && (route.is_upload || !route.gate.has_tokens()) => {
            "takes a form's files, so it needs a gate for forms, and cannot be an upload too"
        }
        _ if route.is_upload && route.database.is_some() => {
            "cannot hold a transaction while it waits for an upload"
        }
        _ if route.is_upload && matches!(route.kind, Kind::Stream { .. }) => {
            "cannot be both a stream and an upload"
        }
        Gate::Open | Gate::Anonymous => return None,
        _ if route.cache != Cache::Never => "has a gate, so shared caches must not keep its reply",
        _ => return None,
    };
    Some(why.to_owned())
}

/// Checks that each live route's gate has the settings and the authenticator that it needs.
pub(super) fn needs(routes: &[Route], config: &HttpConfig, guards: &Guards) -> Result<(), Fatal> {
    if guards.authenticators.len() > 1 {
        return Err(Fatal::startup("two apps provide an authenticator, and only one may"));
    }
    for Declaration { path, gate, service, .. } in routes.iter().map(Route::declaration) {
        let missing = |key| Err(Fatal::config(format!("{key}: is required by the route {path}")));
        if gate.checks_origin() && !config.has_origin(*service) {
            return missing(PUBLIC_ORIGIN.key.name);
        }
        if gate.has_tokens() && config.cookie_key.is_none() {
            return missing(CookieKey::SETTING.name);
        }
        if gate.has_sessions() && guards.authenticators.is_empty() {
            let why = "needs an authenticator, and no app in APPS has one";
            return Err(Fatal::startup(format!("the route {path} {why}")));
        }
    }
    Ok(())
}
