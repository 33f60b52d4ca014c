//! How one app's pages appear inside another's layout, as the sign-in pages do inside a site's.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;

use askama::Template;
use askama::filters::Safe;
use axum::extract::OptionalFromRequestParts;
use axum::http::request::Parts;

use crate::languages::Tag;
use crate::{Fatal, Kind, Route};

/// Another app's page, for a [layout](crate::Parts::layout) to put its header and footer around.
#[non_exhaustive]
pub struct Inset {
    /// For `<title>`. The content has its own `<h1>`.
    pub title: String,
    /// The language of the title and the content.
    pub language: Tag,
    /// Its style sheets and scripts, for the end of `<head>`.
    pub head: Safe<String>,
    /// For the inside of `<main>`.
    pub content: Safe<String>,
}

impl Inset {
    /// `head` and `content` are HTML, in which every value must be escaped already.
    pub fn new(title: String, language: Tag, head: String, content: String) -> Self {
        Self { title, language, head: Safe(head), content: Safe(content) }
    }
}

/// The site's [layout](crate::Parts::layout). A page's handler takes an `Option` of it.
#[derive(Clone)]
pub struct Layout(Arc<dyn Fn(Inset) -> askama::Result<String> + Send + Sync>);

impl Layout {
    pub(crate) fn new<T: Template>(frame: impl Fn(Inset) -> T + Send + Sync + 'static) -> Self {
        Self(Arc::new(move |page| frame(page).render()))
    }

    /// The HTML of the whole page.
    ///
    /// # Errors
    /// If the layout's template fails.
    pub fn around(&self, page: Inset) -> askama::Result<String> {
        self.0(page)
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Layout").finish_non_exhaustive()
    }
}

impl<S: Sync> OptionalFromRequestParts<S> for Layout {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Option<Self>, Infallible> {
        Ok(parts.extensions.get().cloned())
    }
}

/// Lets the handler of each page take the layout that some app has set.
///
/// # Errors
/// If more than one has been set.
pub fn offer_layout(routes: Vec<Route>, mut layouts: Vec<Layout>) -> Result<Vec<Route>, Fatal> {
    let Some(layout) = layouts.pop() else { return Ok(routes) };
    if !layouts.is_empty() {
        return Err(Fatal::startup("two layouts are set, and only one may be"));
    }
    let offer = |route: Route| match route.declaration.kind {
        Kind::Page => route.with_extension(layout.clone()),
        _ => route,
    };
    Ok(routes.into_iter().map(offer).collect())
}
