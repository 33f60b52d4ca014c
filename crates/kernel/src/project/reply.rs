//! What a [`Visitor`](super::Visitor) sees: a page's words, its links and its forms.

use gangway_web::host::html::{Tag, tags, unescaped};
use reqwest::header::HeaderMap;
use reqwest::{Response, StatusCode};
use url::Url;

use super::PageForm;

/// The final response, after redirects. Its methods panic if the page lacks what they look for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reply {
    /// The last status.
    pub status: StatusCode,
    /// The address that the browser would show.
    pub url: Url,
    /// The last headers.
    pub headers: HeaderMap,
    /// The body, as text.
    pub text: String,
    /// The body as it came, such as a file's content.
    pub bytes: Vec<u8>,
}

impl Reply {
    pub(super) async fn read(response: Response) -> Self {
        let (status, url) = (response.status(), response.url().clone());
        let headers = response.headers().clone();
        let bytes = Vec::from(response.bytes().await.expect("it has a body"));
        Self { status, url, headers, text: String::from_utf8_lossy(&bytes).into_owned(), bytes }
    }

    /// The page's text as it is read: with no tags, no escapes, and single spaces.
    pub fn words(&self) -> String {
        words(&self.text, &tags(&self.text))
    }

    /// Whether its [`words`](Self::words) contain `phrase`.
    pub fn shows(&self, phrase: &str) -> bool {
        self.words().contains(phrase)
    }

    /// The form of the one button whose text is `label` or, if there is none, contains it.
    #[track_caller]
    pub fn form(&self, label: &str) -> PageForm {
        match <[_; 1]>::try_from(self.forms(label)) {
            Ok([form]) => form,
            Err(forms) if forms.is_empty() => self.lacks(&format!("button `{label}` to press")),
            Err(_) => panic!("{} has several buttons `{label}`: choose from `forms`", self.url),
        }
    }

    /// The same, for each such button in the page's order, as when each row of a list has one.
    pub fn forms(&self, label: &str) -> Vec<PageForm> {
        best_matches(PageForm::by_button(self), label)
    }

    /// The first form that has the field `name`, as when Enter is pressed in it.
    #[track_caller]
    pub fn form_with(&self, name: &str) -> PageForm {
        let Some(form) = PageForm::by_field(self, name) else {
            self.lacks(&format!("form with the field `{name}`"))
        };
        form
    }

    /// The address of each link, as it is written, in the page's order.
    pub fn links(&self) -> Vec<String> {
        self.attributes("a", "href")
    }

    /// The same, for each picture.
    pub fn pictures(&self) -> Vec<String> {
        self.attributes("img", "src")
    }

    fn attributes(&self, element: &str, name: &str) -> Vec<String> {
        tags(&self.text).iter().filter(|it| it.is(element)).filter_map(|it| it.get(name)).collect()
    }

    pub(super) fn link(&self, label: &str) -> Url {
        let tags = tags(&self.text);
        let links = tags.iter().enumerate().filter(|(_, tag)| tag.is("a"));
        let links = links.filter_map(|(at, tag)| {
            Some((label_of(&self.text, &tags[at..], "/a"), tag.get("href")?))
        });
        match best_matches(links.collect(), label).first() {
            Some(href) => self.url.join(href).expect("the link is valid"),
            None => self.lacks(&format!("link `{label}`")),
        }
    }

    #[track_caller]
    fn lacks(&self, what: &str) -> ! {
        panic!("{} ({}) has no {what}. It says: {}", self.url, self.status, self.words())
    }
}

/// The items whose label is `wanted` or, if there are none, contains it.
fn best_matches<T>(labelled: Vec<(String, T)>, wanted: &str) -> Vec<T> {
    let has_exact = labelled.iter().any(|(label, _)| label == wanted);
    let fits = |label: &str| if has_exact { label == wanted } else { label.contains(wanted) };
    labelled.into_iter().filter(|(label, _)| fits(label)).map(|(_, item)| item).collect()
}

/// What the element that opens `tags` and closes at `end` is called.
pub(super) fn label_of(html: &str, tags: &[Tag<'_>], end: &str) -> String {
    let inside = tags.split(|tag| tag.is(end)).next().unwrap_or_default();
    let text = Some(words(html, inside)).filter(|text| !text.is_empty());
    let hidden = || inside.iter().find_map(|tag| tag.get("aria-label").or_else(|| tag.get("alt")));
    text.or_else(hidden).unwrap_or_default()
}

/// The text that follows each of `tags`.
pub(super) fn words(html: &str, tags: &[Tag<'_>]) -> String {
    /// These can begin or end inside a word, or just before a full stop.
    const INLINE: &str = "a /a b /b code /code em /em i /i strong /strong time /time";
    let mut text = String::new();
    for tag in tags.iter().filter(|tag| !tag.is("script") && !tag.is("style")) {
        let gap = if INLINE.split(' ').any(|name| tag.is(name)) { "" } else { " " };
        text.extend([gap, &unescaped(&html[tag.text.clone()])]);
    }
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
