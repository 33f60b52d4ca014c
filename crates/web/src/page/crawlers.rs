//! `robots.txt`, `sitemap.xml` and `llms.txt`, built from the routes. They name only public pages,
//! so they do not reveal the private ones.

use askama::Template;
use gangway_core::brand::Brand;

use crate::Declaration;
use crate::route::Listing;

#[derive(Template)]
#[template(path = "sitemap.xml")]
pub(super) struct Sitemap {
    urls: Vec<String>,
}

impl Sitemap {
    pub(super) fn new(origin: &str, routes: &[Declaration]) -> Self {
        Self { urls: listed(origin, routes).map(|(url, _)| url).collect() }
    }
}

/// Other pages stay open to crawlers, which must fetch a page to see its `noindex`.
pub(super) fn robots(origin: &str, routes: &[Declaration]) -> String {
    if routes.iter().any(|route| route.listing.is_some()) {
        format!("User-agent: *\nAllow: /\n\nSitemap: {origin}/sitemap.xml\n")
    } else {
        "User-agent: *\nDisallow: /\n".to_owned()
    }
}

pub(super) fn llms(brand: &Brand, origin: &str, routes: &[Declaration]) -> String {
    let tagline: String = brand.tagline.iter().map(|it| format!("\n> {}\n", inline(it))).collect();
    let pages = listed(origin, routes).map(|(url, Listing { title, summary })| {
        format!("- [{}]({url}): {}\n", inline(title), inline(summary))
    });
    format!("# {}\n{tagline}\n## Pages\n\n{}", inline(&brand.name), pages.collect::<String>())
}

/// The public pages to list. A path with a parameter is left out, because only its app knows the
/// values. So is a page of another site, which is on another host.
fn listed<'a>(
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
