//! Typed forms. A struct says what a form asks for. One handler shows the form, and gets either
//! the struct or a form that has each problem beside its field, with what was typed.
//!
//! ```
//! use askama::Template;
//! use gangway_core::Timestamp;
//! use gangway_web::axum::response::Redirect;
//! use gangway_web::{Fields, Gate, IntoResponse, Page, Response, Route, TypedForm};
//!
//! #[derive(Clone, Fields)]
//! struct Booking {
//!     #[field(label = "Your name", autocomplete = "name")]
//!     name: String,
//!     arrives_at: Timestamp,
//!     #[field(min = 1, max = 8)]
//!     guests: u32,
//!     #[field(long)]
//!     wishes: Option<String>,
//! }
//!
//! #[derive(Template)]
//! #[template(ext = "html", source = r#"<h1>Book a table</h1>{{ form.html("Book") }}"#)]
//! struct View {
//!     form: TypedForm<Booking>,
//! }
//!
//! async fn book(mut form: TypedForm<Booking>) -> Response {
//!     let Some(booking) = form.valid() else {
//!         return (form.status(), Page(View { form })).into_response();
//!     };
//!     // Store the booking.
//!     Redirect::to("/thanks").into_response()
//! }
//!
//! let routes: [Route; 2] = Route::get("/book", Gate::Form, book).form();
//! ```
//!
//! # Types
//!
//! A field must be filled in, unless it is an `Option` or a `bool`. Spaces around a value are
//! dropped. Implement [`FieldValue`] for a type of your own.
//!
//! | Type | Takes |
//! | --- | --- |
//! | `String` | One line of up to 200 characters. With `long`, 10,000, and each line break is `\n`. |
//! | Integers, `f64` | `1250.5`, `1,250.5`, `1.250,5` or `1 250,5`. See [`decimal`]. |
//! | `bool` | A checkbox |
//! | `Timestamp` | A date and time in the `time_zone` of `customer.json`. One that the clocks skip is refused, and one that they repeat means the first. |
//! | `Date`, `TimeOfDay` | A date, and a time, with no zone |
//! | `mail::Address` | An e-mail address |
//! | `pay::Money` | `12.5`, `12,50`, `$12` or `12 USD`, in the `currency` of `customer.json`. It is never rounded, and is negative only if `min` allows it. |
//! | `files::FileId` | An uploaded file. The route needs [`Route::files`]. |
//!
//! # Options of `#[field(…)]`
//!
//! | Option | Means |
//! | --- | --- |
//! | `label = "…"`, `hint = "…"` | The words above the field. The label is by default the field's name. |
//! | `min = 1`, `max = 8` | Bounds on a number or an amount, or on the characters of a text |
//! | `long` | Text of several lines |
//! | `choices = ["Small", "Large"]` | A list to choose from |
//! | `picture` | Only a picture. It needs the kernel's feature `pictures`. |
//! | `currency = "EUR"` | Another currency than the site's |
//! | `autocomplete = "name"` | What the browser may fill in |
//! | `check = function` | A rule of your own: `fn(&T) -> Result<(), String>` |

mod entries;
mod field;
mod file;
mod html;
mod number;
mod values;

use std::sync::Arc;

use askama::filters::Safe;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::{Method, StatusCode};
pub use gangway_macros::Fields;

pub use self::entries::Entries;
pub use self::field::{Control, Field, FieldValue};
pub use self::file::{FileStore, StoredFile};
pub(crate) use self::file::{SentFile, SentFiles, Unread};
pub use self::html::{FieldHtml, FormHtml};
pub use self::number::decimal;
use crate::route::DEFAULT_BODY_LIMIT;
use crate::{CsrfToken, Error, Form, HostTenant, Route};

/// Room for two long texts in any script, once a browser has escaped them.
const BODY_LIMIT: usize = 256 * 1024;

/// A struct that a [`TypedForm`] fills. Derive it, and `Clone` too. [The module](self) lists the
/// types and options of its fields.
pub trait Fields: Clone + Send + Sync {
    #[doc(hidden)]
    fn fields() -> Vec<Field>;

    #[doc(hidden)]
    fn texts(&self, entries: &Entries) -> Vec<String>;

    #[doc(hidden)]
    fn read(entries: &mut Entries, old: Option<&Self>) -> Option<Self>;
}

/// A form for `T`: empty for a GET, and as it was sent for a POST. It reads the body, so it is a
/// handler's last argument. Its route's gate must give a [`CsrfToken`].
///
/// Like any [`Form`], it acts once, and survives a stale page. [The module](self) has an example.
///
/// # Errors
/// 415 `unsupported_media_type` if a POST is not a form, and 500 if a file cannot be stored.
pub struct TypedForm<T> {
    entries: Entries,
    old: Option<T>,
    is_sent: bool,
    token: CsrfToken,
    store: Option<Arc<dyn FileStore>>,
}

impl<T: Fields, S: Sync> FromRequest<S> for TypedForm<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self, Error> {
        let (mut head, body) = request.into_parts();
        let token = CsrfToken::from_request_parts(&mut head, state).await?;
        let brand = HostTenant::from_request_parts(&mut head, state).await?.brand;
        let (mut entries, is_sent) = (Entries::new(T::fields(), brand), !head.method.is_safe());
        let store = head.extensions.remove::<Arc<dyn FileStore>>();
        if store.is_none() && entries.has_files() {
            return Err(Error::internal("this form has a file, so its route needs `.files(…)`"));
        }
        if is_sent {
            let SentFiles(files) = head.extensions.remove().unwrap_or_default();
            let Form(fields) = Form::from_request(Request::from_parts(head, body), state).await?;
            entries.fill(fields, files, store.as_deref()).await?;
        }
        Ok(Self { entries, old: None, is_sent, token, store })
    }
}

impl<T: Fields> TypedForm<T> {
    /// Makes it a form that changes `old`. It starts with those values, and a file stays unless it
    /// is replaced or removed. Call it before [`valid`](Self::valid).
    ///
    /// If a field of `old` has changed since the form was opened, it gets a problem that shows the
    /// new value. So a form that was left open does not undo someone else's change unasked.
    ///
    /// # Errors
    /// If a file of `old` cannot be looked up.
    pub async fn edit(&mut self, old: T) -> Result<(), Error> {
        let texts = old.texts(&self.entries);
        for (entry, text) in self.entries.list.iter_mut().zip(texts) {
            match &self.store {
                Some(store) if entry.is_file() => entry.fall_back_on(&text, &**store).await?,
                _ => {
                    entry.compare_with(&text);
                    if !self.is_sent {
                        entry.text = text;
                    }
                }
            }
        }
        self.old = Some(old);
        Ok(())
    }

    /// What was sent, if every field is right. Otherwise, and for a GET, show the form.
    pub fn valid(&mut self) -> Option<T> {
        self.is_sent.then(|| T::read(&mut self.entries, self.old.as_ref()))?
    }

    /// Puts `problem` beside the field `name`, for a rule that needs other fields or the database.
    /// If there is no such field, it is shown above the form.
    pub fn refuse(&mut self, name: &str, problem: impl Into<String>) {
        match self.entries.list.iter_mut().find(|entry| entry.field.name == name) {
            Some(entry) => entry.problem = Some(problem.into()),
            None => self.entries.problem = Some(problem.into()),
        }
    }

    /// The status of a page that shows it: 422 if it has a problem, and otherwise 200.
    pub fn status(&self) -> StatusCode {
        if self.entries.has_problems() { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::OK }
    }

    /// The whole `<form>`, which posts to the page's own address. A template can show it, and so
    /// can [`Frame::page`](crate::console::Frame::page).
    pub fn html<'a>(&'a self, button: &'a str) -> FormHtml<'a> {
        let fields = self.entries.list.iter().map(|entry| self.html_of(entry)).collect();
        FormHtml { entries: &self.entries, token: &self.token, fields, button }
    }

    /// One field with its label and its problem, for a `<form>` that you write yourself. A form
    /// with a file needs `enctype="multipart/form-data"`.
    ///
    /// # Panics
    /// If `T` has no field `name`. So do [`text`](Self::text) and [`problem`](Self::problem).
    pub fn field(&self, name: &str) -> FieldHtml<'_> {
        self.html_of(self.entries.named(name))
    }

    /// The hidden field that a `<form>` of your own must hold.
    pub fn csrf(&self) -> Safe<String> {
        self.token.field()
    }

    /// What is in the field `name`.
    pub fn text(&self, name: &str) -> &str {
        &self.entries.named(name).text
    }

    /// What is wrong with the field `name`.
    pub fn problem(&self, name: &str) -> Option<&str> {
        self.entries.named(name).problem.as_deref()
    }

    fn html_of<'a>(&'a self, entry: &'a entries::Entry) -> FieldHtml<'a> {
        FieldHtml::new(entry, &self.entries, self.store.as_deref())
    }
}

impl<S: Clone + Send + Sync + 'static> Route<S> {
    /// The two routes of a page with a [`TypedForm`]: a GET that shows it, and a POST that takes
    /// it, with the same handler and gate. Unless a limit was set, the POST takes 256 KiB of text.
    pub fn form(self) -> [Self; 2] {
        let mut show = self.page();
        let (declaration, endpoint) = (show.declaration.clone(), show.endpoint.clone());
        let mut send = Self { declaration, endpoint, list_values: None };
        (show.declaration.method, send.declaration.method) = (Method::GET, Method::POST);
        send.declaration.listing = None;
        if send.declaration.body_limit == DEFAULT_BODY_LIMIT {
            send.declaration.body_limit = BODY_LIMIT;
        }
        [show, send]
    }

    /// Lets the route's [`TypedForm`] have files, which go to `store`.
    ///
    /// One file may have the store's most bytes, and those of one form three times as many. A file
    /// beyond that gets a problem beside its field, unless the whole request is over 1 GB. The
    /// request has 5 minutes, and counts against `MAX_UPLOADS`. The route's
    /// [`body_limit`](Self::body_limit) applies to the rest of the form.
    pub fn files(mut self, store: &(impl FileStore + Clone)) -> Self {
        self.declaration.file_limit = Some(store.max_bytes());
        self.with_extension(Arc::new(store.clone()) as Arc<dyn FileStore>)
    }
}
