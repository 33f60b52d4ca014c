//! `sitemap.xml`. It is written for each request, since an app's rows decide which pages exist.

use std::sync::Arc;

use askama::Template;
use axum::http::header::CONTENT_TYPE;
use futures_util::FutureExt;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::asset::content_type;
use crate::route::ListValues;
use crate::{Cache, Error, Gate, Page, Query, Route, State};

/// The most that the protocol allows in one file.
const URLS_PER_FILE: usize = 50_000;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

impl<S: Clone + Send + Sync + 'static> Route<S> {
    /// Lists this [public](Self::public) page in `sitemap.xml` once for each value of its
    /// parameter. If the path has several, join their values with `/`.
    ///
    /// `values` is called for each request for the sitemap, which is empty outside prod. Past
    /// 50,000 pages the sitemap has several files, so return the values in the same order each
    /// time.
    ///
    /// ```
    /// # use gangway_web::{Error, Gate, Route};
    /// # async fn show() {}
    /// async fn names(_: ()) -> Result<Vec<&'static str>, Error> {
    ///     Ok(vec!["rye", "spelt"])
    /// }
    ///
    /// let page = Route::get("/loaves/{name}", Gate::Open, show).page();
    /// let page = page.public("A loaf", "What is in it.").sitemap(names);
    /// ```
    pub fn sitemap<V: ToString, F>(
        mut self,
        values: impl Fn(S) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Vec<V>, Error>> + Send + 'static,
    {
        let texts = |values: Result<Vec<V>, _>| Ok(values?.iter().map(V::to_string).collect());
        self.list_values = Some(Arc::new(move |state| values(state).map(texts).boxed()));
        self
    }
}

/// The declared path of a public page, and what gives the values of its parameters.
pub(super) type Entry = (String, Option<ListValues<()>>);

struct Sitemap {
    origin: String,
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
struct Part {
    part: Option<usize>,
}

/// A list of pages, or of other sitemaps.
#[derive(Template)]
#[template(path = "sitemap.xml")]
struct List {
    element: &'static str,
    item: &'static str,
    urls: Vec<String>,
}

pub(super) fn route(origin: &str, entries: Vec<Entry>) -> Route {
    let serve = async |State(sitemap): State<Arc<Sitemap>>, Query(Part { part })| {
        let list = sitemap.list(part).await?;
        Ok::<_, Error>(([(CONTENT_TYPE, content_type("xml"))], Page(list)))
    };
    let route = Route::get("/sitemap.xml", Gate::Open, serve).page().cache(Cache::Revalidate);
    let route = route.media_type(content_type("xml"));
    route.with_state(Arc::new(Sitemap { origin: origin.to_owned(), entries }))
}

impl Sitemap {
    async fn list(&self, part: Option<usize>) -> Result<List, Error> {
        let (origin, paths) = (&self.origin, self.paths().await?);
        let parts: Vec<_> = paths.chunks(URLS_PER_FILE).collect();
        let paths = match part {
            Some(number) => parts.get(number.wrapping_sub(1)).ok_or_else(Error::not_found)?,
            None if parts.len() > 1 => {
                let urls = (1..=parts.len()).map(|it| format!("{origin}/sitemap.xml?part={it}"));
                return Ok(List { element: "sitemapindex", item: "sitemap", urls: urls.collect() });
            }
            None => paths.as_slice(),
        };
        let urls = paths.iter().map(|path| format!("{origin}{path}")).collect();
        Ok(List { element: "urlset", item: "url", urls })
    }

    async fn paths(&self) -> Result<Vec<String>, Error> {
        let mut paths = Vec::new();
        for (path, list_values) in &self.entries {
            match list_values {
                Some(list) => paths.extend(list(()).await?.iter().filter_map(|it| fill(path, it))),
                None if !path.contains('{') => paths.push(path.clone()),
                None => {}
            }
        }
        Ok(paths)
    }
}

/// `path`, with `values` in its parameters. `None` if no address can reach such a page.
fn fill(path: &str, values: &str) -> Option<String> {
    let mut values = values.splitn(path.matches('{').count(), '/');
    let mut pieces = path.split('{');
    let mut filled = pieces.next()?.to_owned();
    for piece in pieces {
        let ((name, after), value) = (piece.split_once('}')?, values.next()?);
        // Only a parameter such as `{*rest}` takes more than one segment.
        let segments = value.split(|letter| letter == '/' && name.starts_with('*'));
        let encode = |segment| {
            let is_name = !matches!(segment, "" | "." | "..");
            is_name.then(|| utf8_percent_encode(segment, RESERVED).to_string())
        };
        filled += &segments.map(encode).collect::<Option<Vec<_>>>()?.join("/");
        filled += after;
    }
    Some(filled)
}
