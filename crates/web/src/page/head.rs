//! What a page tells search engines and link previews, in its `<head>` and in its headers.
//!
//! Both are derived from the route's declaration and the brand, after the handler has run. So no
//! template needs a field for them, and none can make a private page indexable.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;

use askama::Template;
use askama::filters::HtmlSafe;
use axum::Extension;
use axum::http::header::LINK;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponseParts, Response, ResponseParts};
use gangway_core::Tenant;
use gangway_core::brand::{Brand, Hours};
use serde_json::{Value, json};
use url::Url;

use super::asset::content_type;
use super::{is_html, rewrite};
use crate::route::Listing;
use crate::{Error, Host};

pub(super) const ROBOTS: &str = "x-robots-tag";
pub(super) const NO_INDEX: &str = "noindex, nofollow, noarchive";

/// Write `{{ gangway_web::DerivedHead }}` in a layout's `<head>`, and the kernel puts these there:
///
/// | Tag | Comes from |
/// | --- | --- |
/// | Description | The page's [`Head`], its [summary](crate::Route::public), or the brand's tagline |
/// | Robots | `noindex`, unless the page is public and this is prod |
/// | Preloads | The assets that are [preloaded](crate::Route::preloaded), and the page's `Head` |
/// | Canonical link | The origin and the path, without the query |
/// | Open Graph | The same, with the title and the `Head`'s image |
/// | JSON-LD | The same, with the `Head`'s own. The home page also describes the brand. |
///
/// Only a public page that succeeds gets the last three. The `<title>` is the layout's own.
#[derive(Clone, Copy, Debug)]
pub struct DerivedHead;

impl DerivedHead {
    /// Escaped text has no `<`, so nothing that a user writes can be taken for this.
    pub(super) const MARK: &str = "<!--derived head-->";
}

impl fmt::Display for DerivedHead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::MARK)
    }
}

impl HtmlSafe for DerivedHead {}

/// What one page adds to its [`DerivedHead`]. Return it before the page.
///
/// ```
/// # use gangway_web::{Head, IntoResponse};
/// # let page = "";
/// let event = serde_json::json!({"@type": "Event", "name": "Sourdough"});
/// let head = Head::new("Sourdough").description("Bake your first loaf.").json_ld(event);
/// (head, page).into_response();
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Head {
    title: Option<String>,
    description: Option<String>,
    image: Option<String>,
    canonical: Option<String>,
    preloads: Vec<String>,
    json_ld: Vec<Value>,
}

impl Head {
    /// The head of a page that link previews call `title`.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: Some(title.into()), ..Self::default() }
    }

    /// Replaces the route's summary, unless it is blank. It is cut at 300 characters.
    pub fn description(self, text: impl Into<String>) -> Self {
        Self { description: Some(text.into()), ..self }
    }

    /// The path or URL of a picture for link previews, or an `Option` of one.
    pub fn image(self, url: impl Into<Option<String>>) -> Self {
        Self { image: url.into(), ..self }
    }

    /// The page's canonical path or URL, if that has a query or is not the requested path.
    pub fn canonical(self, url: impl Into<String>) -> Self {
        Self { canonical: Some(url.into()), ..self }
    }

    /// Has the browser fetch a file early. Its extension says whether it is a style sheet, a module
    /// script or a font. Any other file is taken for an image.
    pub fn preload(mut self, url: impl fmt::Display) -> Self {
        self.preloads.push(url.to_string());
        self
    }

    /// Describes a thing on the page in the words of schema.org, which is its `@context` by
    /// default.
    pub fn json_ld(mut self, thing: Value) -> Self {
        self.json_ld.push(thing);
        self
    }
}

impl IntoResponseParts for Head {
    type Error = Infallible;

    fn into_response_parts(self, parts: ResponseParts) -> Result<ResponseParts, Infallible> {
        Extension(self).into_response_parts(parts)
    }
}

/// What is known of a route's head before any request.
pub(super) struct RouteHead {
    pub(super) listing: Option<Listing>,
    /// A dev or stage site must not compete with the real one in search results.
    pub(super) is_prod: bool,
    pub(super) origin: Url,
    /// Whether the route belongs to a site with a host of its own.
    pub(super) has_own_host: bool,
    pub(super) preloads: Arc<[String]>,
}

impl RouteHead {
    /// Marks the response to a request for `path` as canonical or as `noindex`, and fills its head.
    pub(super) async fn complete(
        &self,
        mut response: Response,
        host: &Host,
        path: &str,
    ) -> Result<Response, Error> {
        let mut own: Head = response.extensions_mut().remove().unwrap_or_default();
        let listing = self.listing.as_ref().filter(|_| response.status() == StatusCode::OK);
        let url = listing.and_then(|_| self.canonical(host, path, own.canonical.take()));
        let indexed = url.as_ref().filter(|_| self.is_prod);
        match indexed.and_then(|url| format!("<{url}>; rel=\"canonical\"").try_into().ok()) {
            Some(link) => response.headers_mut().append(LINK, link),
            None => response.headers_mut().append(ROBOTS, HeaderValue::from_static(NO_INDEX)),
        };
        let Some(tenant) = host.tenant.as_ref().filter(|_| is_html(&response)) else {
            return Ok(response);
        };
        let fill = |html: &str| match html.split_once(DerivedHead::MARK) {
            Some((before, after)) => {
                format!("{before}{}{after}", self.tags(own, &tenant.brand, listing.zip(url)))
            }
            None => html.to_owned(),
        };
        rewrite(response, fill).await
    }

    fn canonical(&self, host: &Host, path: &str, chosen: Option<String>) -> Option<Url> {
        let mut url = self.origin.clone();
        if self.has_own_host || host.tenant.as_ref()?.id != Tenant::default() {
            url.set_host(Some(host.name())).ok()?;
        }
        url.set_path(path);
        Some(chosen.and_then(|chosen| web_url(&url, &chosen)).unwrap_or(url))
    }

    fn tags<'a>(&self, own: Head, brand: &'a Brand, public: Option<(&Listing, Url)>) -> Tags<'a> {
        let summary = public.as_ref().map(|(listing, _)| &listing.summary);
        let descriptions = [own.description.as_ref(), summary, brand.tagline.as_ref()];
        let description = descriptions.into_iter().flatten().find_map(|text| excerpt(text));
        let preloads = self.preloads.iter().cloned().chain(own.preloads).map(Preload).collect();
        let public = public.map(|(listing, url)| {
            let title = own.title.unwrap_or_else(|| listing.title.clone());
            let image = own.image.and_then(|image| web_url(&url, &image));
            let mut things = vec![json!({
                "@type": "WebPage",
                "name": title,
                "description": description,
                "url": url.as_str(),
                "image": image.as_ref().map(Url::as_str),
            })];
            if url.path() == "/" {
                things.push(json!({"@type": "WebSite", "name": brand.name, "url": url.as_str()}));
                things.push(organization(brand, &url));
            }
            let json_ld = things.into_iter().chain(own.json_ld).map(script_text).collect();
            Public { title, url, image, json_ld }
        });
        let robots = if self.is_prod && public.is_some() { "index, follow" } else { NO_INDEX };
        Tags { site_name: &brand.name, description, robots, preloads, public }
    }
}

#[derive(Template)]
#[template(path = "head.html")]
struct Tags<'a> {
    site_name: &'a str,
    description: Option<String>,
    robots: &'static str,
    preloads: Vec<Preload>,
    public: Option<Public>,
}

/// What only a public page has.
struct Public {
    title: String,
    url: Url,
    image: Option<Url>,
    json_ld: Vec<String>,
}

struct Preload(String);

impl Preload {
    /// A browser uses what it has preloaded only if these match its later request.
    fn attributes(&self) -> &'static str {
        let path = self.0.split(['?', '#']).next().unwrap_or_default();
        match content_type(path.rsplit('.').next().unwrap_or_default()).split(['/', ';']).nth(1) {
            Some("css") => r#"rel="preload" as="style""#,
            Some("javascript") => r#"rel="modulepreload""#,
            Some("woff2" | "woff" | "ttf" | "otf") => r#"rel="preload" as="font" crossorigin"#,
            _ => r#"rel="preload" as="image""#,
        }
    }
}

const MAX_DESCRIPTION_CHARS: usize = 300;

/// The start of `text`, on one line. `None` if it is blank.
fn excerpt(text: &str) -> Option<String> {
    let mut letters =
        text.split_whitespace().flat_map(|word| [" ", word]).skip(1).flat_map(str::chars);
    let mut line: String = letters.by_ref().take(MAX_DESCRIPTION_CHARS).collect();
    if letters.next().is_some() {
        line.pop();
        line.push('…');
    }
    Some(line).filter(|line| !line.is_empty())
}

/// `reference` as a crawler on `page` would fetch it, if it could.
fn web_url(page: &Url, reference: &str) -> Option<Url> {
    page.join(reference).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

fn organization(brand: &Brand, home: &Url) -> Value {
    let place = brand.locations.iter().find(|it| it.primary).or(brand.locations.first());
    let opening = |Hours { days, opens, closes, .. }: &Hours| {
        json!({
            "@type": "OpeningHoursSpecification",
            "dayOfWeek": days.iter().map(|day| format!("{day:?}")).collect::<Vec<_>>(),
            "opens": opens.to_string(),
            "closes": closes.to_string(),
        })
    };
    json!({
        "@type": if place.is_some() { "LocalBusiness" } else { "Organization" },
        "name": brand.name,
        "legalName": brand.legal_name,
        "url": home.as_str(),
        "logo": brand.logo.as_ref().and_then(|logo| web_url(home, logo)).map(String::from),
        // The e-mail address is left out, since a site may have a form so as not to publish it.
        "telephone": brand.contact().and_then(|contact| contact.phone.as_ref()),
        "address": place.map(|place| &place.address),
        "openingHoursSpecification": place.map(|_| brand.hours.iter().map(opening).collect::<Vec<_>>()),
        "sameAs": brand.socials.iter().map(|social| &social.url).collect::<Vec<_>>(),
    })
}

/// `thing` without its empty fields, as JSON that cannot end the `<script>` around it.
fn script_text(mut thing: Value) -> String {
    if let Some(fields) = thing.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && *value != json!([]));
        fields.entry("@context").or_insert("https://schema.org".into());
    }
    thing.to_string().replace('<', "\\u003c")
}
