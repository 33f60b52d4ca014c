//! What the kernel adds to the apps' pages: indexing headers, error pages, and the files that every
//! site has. If an app declares one of those paths, its own route is used.
//!
//! `robots.txt`, `sitemap.xml` and `llms.txt` are built from the routes. They name only public
//! pages, so they do not reveal the private ones.

use std::sync::Arc;

use askama::Template;
use axum::extract::Request;
use axum::http::header::LINK;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use gangway_core::Id;
use gangway_core::brand::Brand;
use gangway_core::config::{Config, Environment, Service};

use super::asset::{Precompressed, Reload, content_type};
use super::notice::{Diagnosis, Notice, Scrubber};
use super::{Page, StaticPage};
use crate::error::Details;
use crate::route::Listing;
use crate::{Cache, Declaration, Fatal, Gate, Kind, Route};

const ROBOTS: &str = "x-robots-tag";
const NO_INDEX: HeaderValue = HeaderValue::from_static("noindex, nofollow, noarchive");

/// The brand and environment, as pages need them.
#[derive(Clone, Debug)]
pub(crate) struct Pages {
    brand: Brand,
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
        let declared: Vec<_> = routes.iter().map(|route| route.declaration.clone()).collect();
        if let Some(route) = declared.iter().find(|it| it.listing.is_some() && !may_be_public(it)) {
            let why = "cannot be public: only an open GET page of the website can";
            return Err(Fatal::startup(format!("the route {} {why}", route.path)));
        }
        if declared.iter().any(|route| route.kind == Kind::Page) {
            let is_free = |own: &Route| declared.iter().all(|it| it.path != own.declaration.path);
            routes.extend(self.own_routes(&declared, origin)?.into_iter().filter(is_free));
        }
        Ok(routes.into_iter().map(|route| self.wrap(route, origin)).collect())
    }

    pub(crate) fn error_page(
        &self,
        error: &Details,
        route: &Declaration,
        request: &HeaderMap,
        request_id: Id,
    ) -> Response {
        let mut notice = Notice::error(&self.brand, &self.style_url, error, request_id);
        if let Some((scrubber, cause)) = self.scrubber.as_ref().zip(error.cause.as_ref()) {
            notice.diagnosis = Some(Diagnosis::new(scrubber, cause, route, request));
        }
        ([(ROBOTS, NO_INDEX)], Page(notice)).into_response()
    }

    fn own_routes(&self, declared: &[Declaration], origin: &str) -> Result<Vec<Route>, Fatal> {
        // A dev or stage site must not compete with the real one in search results.
        let listed = if self.environment == Environment::Prod { declared } else { &[] };
        let urls = listed_pages(origin, listed).map(|(url, _)| url).collect();
        let sitemap = Sitemap { urls }.render().map_err(Fatal::startup)?;
        let offline = StaticPage::new(&Notice::offline(&self.brand, &self.style_url))?;
        let text = |text| Precompressed::compress(content_type("txt"), text);
        Ok(vec![
            file("/robots.txt", text(robots(origin, listed))),
            file("/sitemap.xml", Precompressed::compress(content_type("xml"), sitemap)),
            file("/llms.txt", text(llms(&self.brand, origin, listed))),
            file(&self.style_url, self.style.clone()).cache(Cache::Immutable).every_service(),
            Route::static_page("/offline", offline).every_service(),
        ])
    }

    fn wrap(&self, mut route: Route, origin: &str) -> Route {
        match route.declaration.kind {
            Kind::Asset if self.environment == Environment::Dev => {
                route.with_extension(Reload).cache(Cache::Revalidate)
            }
            Kind::Page => {
                let is_indexed =
                    route.declaration.listing.is_some() && self.environment == Environment::Prod;
                // A site's own page has another host, so its link stays relative.
                let origin = if route.declaration.site.is_none() { origin } else { "" };
                let origin = is_indexed.then(|| origin.to_owned());
                let endpoint = route.endpoint;
                route.endpoint = Arc::new(move |request: Request, ()| {
                    let url = origin.as_ref().map(|it| format!("{it}{}", request.uri().path()));
                    endpoint(request, ()).map(|response| tell_crawlers(response, url)).boxed()
                });
                route
            }
            _ => route,
        }
    }
}

fn may_be_public(route: &Declaration) -> bool {
    route.kind == Kind::Page
        && route.method == Method::GET
        && matches!(route.gate, Gate::Open)
        && route.service.is_none_or(|service| service == Service::Website)
}

pub(crate) fn file(path: &str, ready: Precompressed) -> Route {
    let ready = Arc::new(ready);
    Route::get(path, Gate::Open, move |request: HeaderMap| async move { ready.serve(&request) })
        .file()
}

/// Marks a page as canonical or as `noindex`. Headers are used, so that no template can forget it.
fn tell_crawlers(mut response: Response, canonical: Option<String>) -> Response {
    let link = canonical.and_then(|url| format!("<{url}>; rel=\"canonical\"").try_into().ok());
    match link.filter(|_| response.status() == StatusCode::OK) {
        Some(link) => response.headers_mut().append(LINK, link),
        None => response.headers_mut().append(ROBOTS, NO_INDEX),
    };
    response
}

#[derive(Template)]
#[template(path = "sitemap.xml")]
struct Sitemap {
    urls: Vec<String>,
}

/// Other pages stay open to crawlers, which must fetch a page to see its `noindex`.
fn robots(origin: &str, routes: &[Declaration]) -> String {
    if routes.iter().any(|route| route.listing.is_some()) {
        format!("User-agent: *\nAllow: /\n\nSitemap: {origin}/sitemap.xml\n")
    } else {
        "User-agent: *\nDisallow: /\n".to_owned()
    }
}

fn llms(brand: &Brand, origin: &str, routes: &[Declaration]) -> String {
    let tagline: String = brand.tagline.iter().map(|it| format!("\n> {}\n", inline(it))).collect();
    let pages = listed_pages(origin, routes).map(|(url, Listing { title, summary })| {
        format!("- [{}]({url}): {}\n", inline(title), inline(summary))
    });
    format!("# {}\n{tagline}\n## Pages\n\n{}", inline(&brand.name), pages.collect::<String>())
}

/// The public pages to list. A path with a parameter is left out, because only its app knows the
/// values. So is a page of another site, which is on another host.
fn listed_pages<'a>(
    origin: &'a str,
    routes: &'a [Declaration],
) -> impl Iterator<Item = (String, &'a Listing)> {
    let fixed = routes
        .iter()
        .filter(|route| !route.path.contains('{') && route.site.is_none_or(|site| site == "main"));
    fixed
        .filter_map(move |route| Some((format!("{origin}{}", route.path), route.listing.as_ref()?)))
}

/// Escapes `text` into one line of Markdown that cannot start a link.
fn inline(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    line.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('<', "\\<")
}
