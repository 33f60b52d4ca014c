//! Pages from typed templates. A template that names a missing field fails the build, and every
//! value is escaped. The security policy allows no inline script or style: link an
//! [`Asset`](crate::Asset).

mod asset;
#[path = "../../macros/src/compress.rs"]
mod compress;
mod defaults;
mod disk;
mod head;
pub mod languages;
mod layout;
mod sitemap;

use std::sync::Arc;

use askama::Template;
use axum::body::{Bytes, HttpBody, to_bytes};
use axum::http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Response};

pub use self::asset::Asset;
pub(crate) use self::asset::{Precompressed, content_type};
pub(crate) use self::defaults::{Pages, file};
pub use self::disk::DiskFile;
pub use self::head::{DerivedHead, Head};
pub use self::layout::{Inset, Layout, offer_layout};
use crate::request::extract::has_media_type;
use crate::route::Listing;
use crate::{Cache, Error, Fatal, Gate, Route};

/// Renders an askama template as the response. A template that fails gives a 500.
#[derive(Clone, Debug)]
pub struct Page<T>(pub T);

impl<T: Template> IntoResponse for Page<T> {
    fn into_response(self) -> Response {
        let failed = |why| Error::internal(format!("{}: {why}", std::any::type_name::<T>()));
        self.0.render().map(Html).map_err(failed).into_response()
    }
}

/// A page that is the same for everyone. It is rendered and compressed once, when its app starts.
/// One with a [`DerivedHead`] is rendered once too, but is completed and compressed for each
/// request.
#[derive(Clone, Debug)]
pub struct StaticPage(Rendered);

#[derive(Clone, Debug)]
enum Rendered {
    Whole(Arc<Precompressed>),
    WithoutHead(Bytes),
}

impl StaticPage {
    /// Renders and compresses `template`.
    ///
    /// # Errors
    /// If the template fails to render.
    pub fn new<T: Template>(template: &T) -> Result<Self, Fatal> {
        let name = std::any::type_name::<T>();
        let failed = |why| Fatal::startup(format!("cannot render the page {name}: {why}"));
        let html = template.render().map_err(failed)?;
        Ok(Self(if html.contains(DerivedHead::MARK) {
            Rendered::WithoutHead(html.into())
        } else {
            Rendered::Whole(Arc::new(Precompressed::compress(content_type("html"), html)))
        }))
    }

    /// The response to a request with these headers. Use it in a handler that has other work to do
    /// first.
    pub fn serve(&self, request: &HeaderMap) -> Response {
        match &self.0 {
            Rendered::Whole(page) => page.serve(request),
            Rendered::WithoutHead(html) => Html(html.clone()).into_response(),
        }
    }
}

impl<S: Clone + Send + Sync + 'static> Route<S> {
    /// Serves `page` to anyone. Caches may keep it, but must check its `ETag` before each use.
    pub fn static_page(path: &str, page: StaticPage) -> Self {
        let serve = move |request: HeaderMap| async move { page.serve(&request) };
        Self::get(path, Gate::Open, serve).page().cache(Cache::Revalidate)
    }

    /// Serves `page` with the status 404, at `/404` and in place of the kernel's own page for an
    /// address that no route has. APIs keep their own errors.
    pub fn not_found_page(page: StaticPage) -> Self {
        let serve = move || async move { (StatusCode::NOT_FOUND, page.serve(&HeaderMap::new())) };
        Self::get("/404", Gate::Open, serve).page().for_unknown_paths()
    }

    /// Lets this page also answer an address that no route has, as
    /// [`not_found_page`](Self::not_found_page) does. Use it if the page depends on the request.
    /// Its handler sets the status.
    pub fn for_unknown_paths(mut self) -> Self {
        self.declaration.is_not_found_page = true;
        self
    }

    /// Lets search engines index this page, and lists it in `sitemap.xml` and `llms.txt`. Every
    /// other page is `noindex`. The title and summary also go in its [`DerivedHead`]. The start
    /// stops unless it is a GET page of the website, behind `Gate::Open`, `Form` or
    /// `MaybeSignedIn`.
    pub fn public(mut self, title: impl Into<String>, summary: impl Into<String>) -> Self {
        self.declaration.listing = Some(Listing { title: title.into(), summary: summary.into() });
        self
    }
}

/// Whether `response` is a page that can be [rewritten](rewrite).
pub(crate) fn is_html(response: &Response) -> bool {
    let headers = response.headers();
    has_media_type(headers, "text/html")
        && !headers.contains_key(CONTENT_ENCODING)
        && response.body().size_hint().exact().is_some()
}

pub(crate) async fn rewrite(
    response: Response,
    change: impl FnOnce(&str) -> String,
) -> Result<Response, Error> {
    let (mut head, body) = response.into_parts();
    let body = to_bytes(body, usize::MAX).await.map_err(Error::internal)?;
    head.headers.remove(CONTENT_LENGTH);
    let changed = str::from_utf8(&body).map(change).map_or(body.clone(), Into::into);
    Ok(Response::from_parts(head, changed.into()))
}
