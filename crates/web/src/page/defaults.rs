//! What the kernel adds to the apps' pages: their heads, error pages, and the files that every
//! site has. If an app declares one of those paths, its own route is used.
//!
//! `robots.txt`, `sitemap.xml` and `llms.txt` are built from the routes. They name only public
//! pages, so they do not reveal the private ones.

use std::sync::Arc;

use askama::Template;
use axum::extract::Request;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use gangway_core::Id;
use gangway_core::brand::Brand;
use gangway_core::config::{Config, Env, Environment, Secret, Service};
use url::Url;

use super::asset::{Precompressed, Reload, content_type};
use super::head::{NO_INDEX, ROBOTS, RouteHead};
use super::{Page, StaticPage, sitemap};
use crate::error::Details;
use crate::route::Listing;
use crate::{Cache, Declaration, Fatal, Gate, Host, Kind, Route};

/// The brand and environment, as pages need them.
#[derive(Clone, Debug)]
pub(crate) struct Pages {
    pub(crate) brand: Brand,
    environment: Environment,
    style: Precompressed,
    style_url: String,
    /// Present only in dev, where error pages show their cause.
    scrubber: Option<Scrubber>,
}

impl Pages {
    pub(crate) fn read(config: &mut Config) -> Self {
        let (brand, environment) = (Brand::read(config), Environment::read(config));
        let accent = brand.color.iter().map(|color| format!(":root {{ --accent: {color}; }}\n"));
        let style = include_str!("../../assets/page.css").to_owned() + &accent.collect::<String>();
        let style = Precompressed::compress(content_type("css"), style);
        let scrubber = (environment == Environment::Dev).then(|| Scrubber::new(config.env()));
        Self { style_url: style.hashed_url("page", "css"), brand, environment, style, scrubber }
    }

    /// Adds the kernel's own routes to `routes`, unless there are no pages, and wraps each handler.
    pub(crate) fn complete(
        &self,
        mut routes: Vec<Route>,
        origin: &str,
    ) -> Result<Vec<Route>, Fatal> {
        if let Some((route, why)) = routes.iter().find_map(|it| Some((it, listing_fault(it)?))) {
            return Err(Fatal::startup(format!("the route {} {why}", route.declaration.path)));
        }
        if routes.iter().any(|route| route.declaration.kind == Kind::Page) {
            let mut own = self.own_routes(&routes, origin)?;
            own.retain(|own| routes.iter().all(|it| it.declaration.path != own.declaration.path));
            routes.extend(own);
        }
        let origin = origin.parse().map_err(Fatal::startup)?;
        let preloaded = routes.iter().map(Route::declaration).filter(|it| it.is_preloaded);
        let preloads = preloaded.map(|it| it.path.clone()).collect();
        Ok(routes.into_iter().map(|route| self.wrap(route, &origin, &preloads)).collect())
    }

    pub(crate) fn error_page(
        &self,
        brand: &Brand,
        error: &Details,
        route: &Declaration,
        request: &HeaderMap,
        request_id: Id,
    ) -> Response {
        let mut notice = Notice::error(brand, &self.style_url, error, request_id);
        if let Some((scrubber, cause)) = self.scrubber.as_ref().zip(error.cause.as_ref()) {
            notice.diagnosis = Some(Diagnosis::new(scrubber, cause, route, request));
        }
        ([(ROBOTS, NO_INDEX)], Page(notice)).into_response()
    }

    fn own_routes(&self, declared: &[Route], origin: &str) -> Result<Vec<Route>, Fatal> {
        // A dev or stage site must not compete with the real one in search results.
        let listed = if self.environment == Environment::Prod { declared } else { &[] };
        let entries = listed_pages(listed)
            .map(|(route, _)| (route.declaration.path.clone(), route.list_values.clone()));
        let offline = StaticPage::new(&Notice::offline(&self.brand, &self.style_url))?;
        let text = |text| Precompressed::compress(content_type("txt"), text);
        Ok(vec![
            file("/robots.txt", text(robots(origin, listed))),
            sitemap::route(origin, entries.collect()),
            file("/llms.txt", text(llms(&self.brand, origin, listed))),
            file(&self.style_url, self.style.clone())
                .cache(Cache::Immutable)
                .every_service()
                .for_every_tenant(),
            Route::static_page("/offline", offline).every_service(),
        ])
    }

    fn wrap(&self, mut route: Route, origin: &Url, preloads: &Arc<[String]>) -> Route {
        match route.declaration.kind {
            Kind::Asset if self.environment == Environment::Dev => {
                route.with_extension(Reload).cache(Cache::Revalidate)
            }
            Kind::Page => {
                let head = Arc::new(RouteHead {
                    listing: route.declaration.listing.clone(),
                    is_prod: self.environment == Environment::Prod,
                    origin: origin.clone(),
                    has_own_host: !is_on_main_site(&route.declaration),
                    preloads: preloads.clone(),
                });
                let endpoint = route.endpoint;
                route.endpoint = Arc::new(move |request: Request, ()| {
                    let (head, uri) = (head.clone(), request.uri().clone());
                    let host = request.extensions().get::<Host>().cloned();
                    let complete = async move |response| {
                        let Some(host) = host else { return response };
                        head.complete(response, &host, uri.path()).await.into_response()
                    };
                    endpoint(request, ()).then(complete).boxed()
                });
                route
            }
            _ => route,
        }
    }
}

fn listing_fault(route: &Route) -> Option<&'static str> {
    let Declaration { kind, method, path, gate, service, listing, .. } = &route.declaration;
    let may_be_public = *kind == Kind::Page
        && method == Method::GET
        && matches!(gate, Gate::Open | Gate::Form | Gate::MaybeSignedIn)
        && service.is_none_or(|service| service == Service::Website);
    if listing.is_some() && !may_be_public {
        Some("cannot be public: only a GET page of the website that anyone may open can")
    } else if route.list_values.is_some() && (listing.is_none() || !path.contains('{')) {
        Some("cannot list values for the sitemap: only a public page with a parameter can")
    } else {
        None
    }
}

pub(crate) fn file(path: &str, ready: Precompressed) -> Route {
    let ready = Arc::new(ready);
    Route::get(path, Gate::Open, move |request: HeaderMap| async move { ready.serve(&request) })
        .file()
}

/// Other pages stay open to crawlers, which must fetch a page to see its `noindex`.
fn robots(origin: &str, routes: &[Route]) -> String {
    if routes.iter().any(|route| route.declaration.listing.is_some()) {
        format!("User-agent: *\nAllow: /\n\nSitemap: {origin}/sitemap.xml\n")
    } else {
        "User-agent: *\nDisallow: /\n".to_owned()
    }
}

/// Pages with a parameter are left out, because there may be very many.
fn llms(brand: &Brand, origin: &str, routes: &[Route]) -> String {
    let tagline: String = brand.tagline.iter().map(|it| format!("\n> {}\n", inline(it))).collect();
    let fixed = listed_pages(routes).filter(|(route, _)| !route.declaration.path.contains('{'));
    let pages = fixed.map(|(route, Listing { title, summary })| {
        format!("- [{}]({origin}{}): {}\n", inline(title), route.declaration.path, inline(summary))
    });
    format!("# {}\n{tagline}\n## Pages\n\n{}", inline(&brand.name), pages.collect::<String>())
}

/// The public pages to list. A page of another site is left out, because it is on another host.
fn listed_pages(routes: &[Route]) -> impl Iterator<Item = (&Route, &Listing)> {
    let here = routes.iter().filter(|route| is_on_main_site(&route.declaration));
    here.filter_map(|route| Some((route, route.declaration.listing.as_ref()?)))
}

fn is_on_main_site(route: &Declaration) -> bool {
    route.site.is_none_or(|site| site == "main")
}

/// Escapes `text` into one line of Markdown that cannot start a link.
fn inline(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    line.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('<', "\\<")
}

/// The headers that an error page may show in dev. Any other may be a credential.
const PLAIN_HEADERS: [&str; 7] =
    ["accept", "accept-language", "content-length", "content-type", "host", "origin", "user-agent"];

#[derive(Template)]
#[template(path = "notice.html")]
pub(super) struct Notice<'a> {
    brand: &'a Brand,
    style: &'a str,
    heading: &'a str,
    advice: &'a str,
    way_on: Option<&'a (&'static str, String)>,
    /// The error code and request id, for the visitor to give to support.
    reference: Option<String>,
    pub(super) diagnosis: Option<Diagnosis>,
}

/// The details of a failure, which are shown only in dev.
pub(super) struct Diagnosis {
    cause: String,
    route: String,
    headers: Vec<(String, String)>,
}

impl<'a> Notice<'a> {
    pub(super) fn error(brand: &'a Brand, style: &'a str, error: &'a Details, id: Id) -> Self {
        let (usual_heading, advice) = match error.status {
            StatusCode::NOT_FOUND => ("Page not found", "The link may be old, or mistyped."),
            StatusCode::TOO_MANY_REQUESTS => ("Too many requests", "Wait a little, then reload."),
            status if status.is_server_error() => {
                ("Something went wrong", "The fault is ours. Please try again in a moment.")
            }
            _ => (error.message.as_str(), ""),
        };
        let has_own_words = error.status.canonical_reason() != Some(&error.message);
        let mut reference = format!("Error {}: {}", error.status.as_u16(), error.code);
        if error.cause.is_some() {
            reference += &format!(", request {id}");
        }
        let heading = if has_own_words { &error.message } else { usual_heading };
        let (way_on, reference) = (error.way_on.as_ref(), Some(reference));
        Self { brand, style, heading, advice, way_on, reference, diagnosis: None }
    }

    pub(super) fn offline(brand: &'a Brand, style: &'a str) -> Self {
        let (heading, advice) =
            ("You are offline", "Check your connection, then reload this page.");
        Self { brand, style, heading, advice, way_on: None, reference: None, diagnosis: None }
    }
}

impl Diagnosis {
    pub(super) fn new(
        scrubber: &Scrubber,
        cause: &str,
        route: &Declaration,
        request: &HeaderMap,
    ) -> Self {
        let headers = request.iter().map(|(name, value)| {
            let value = value.to_str().ok().filter(|_| PLAIN_HEADERS.contains(&name.as_str()));
            (name.to_string(), value.unwrap_or(HIDDEN).to_owned())
        });
        let route = format!("{} {}", route.method, route.path);
        Self { cause: scrubber.scrub(cause), route, headers: headers.collect() }
    }
}

const HIDDEN: &str = "[hidden]";

const SECRET_WORDS: [&str; 9] =
    ["auth", "cookie", "key", "pass", "pepper", "secret", "token", "webhook", "wif"];
/// A shorter value, such as `true`, is likelier to be an ordinary word.
const MIN_SECRET_BYTES: usize = 6;

/// Takes secrets out of an error's text before a page shows it: the values of secret settings, and
/// whatever is labelled as one. It hides too much rather than too little.
#[derive(Clone, Debug)]
pub(super) struct Scrubber {
    known: Arc<[Secret]>,
}

impl Scrubber {
    pub(super) fn new(env: &Env) -> Self {
        let password = |text| Some(url::Url::parse(text).ok()?.password()?.to_owned());
        let secrets = env.iter().filter_map(|(key, value)| match looks_secret(key) {
            true => Some(value.to_owned()),
            false => password(value),
        });
        Self { known: secrets.filter(|it| it.len() >= MIN_SECRET_BYTES).map(Secret::new).collect() }
    }

    pub(super) fn scrub(&self, text: &str) -> String {
        let hide = |text: String, secret: &Secret| text.replace(secret.expose(), HIDDEN);
        let text = self.known.iter().fold(text.to_owned(), hide);
        hide_labelled(&text.split_inclusive(char::is_whitespace).map(hide_user).collect::<String>())
    }
}

fn looks_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

/// `scheme://user:password@host`.
fn hide_user(word: &str) -> String {
    let parts =
        word.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?)));
    parts.map_or(word.to_owned(), |(scheme, (_, host))| format!("{scheme}://{HIDDEN}@{host}"))
}

/// `token=…`, `password: …` and `"secret": "…"`.
fn hide_labelled(mut rest: &str) -> String {
    let mut kept = String::new();
    while let Some(at) = rest.find(['=', ':']) {
        let label = rest[..at].trim_end_matches([' ', '"', '\'']);
        let mut words = label.rsplit(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
        kept += &rest[..=at];
        rest = &rest[at + 1..];
        if words.next().is_some_and(looks_secret) {
            let value = rest.trim_start();
            kept += &rest[..rest.len() - value.len()];
            kept += HIDDEN;
            rest = &value[value_length(value)..];
        }
    }
    kept + rest
}

fn value_length(text: &str) -> usize {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let is_end = |c| {
        is_quoted ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        !is_quoted && matches!(c, ',' | '&' | '}' | '\n')
    };
    text.find(is_end).unwrap_or(text.len())
}
