//! What every HTML form gets, with no help from its handler.
//!
//! - **It acts once.** A double click or a reload gets the first response again ([`once`]).
//! - **A refusal loses nothing.** What was typed is put back in the form ([`refill`]): at once if
//!   the handler shows the form again, and otherwise when the browser returns to it ([`draft`]).
//! - **A stale page has a way on.** It leads to signing in if need be, and then back to the form.
//!
//! All three rest on the [`Stamp`] in the form's CSRF token. A request without one, such as a
//! program's, is served like any other.

mod draft;
mod once;
mod refill;

use std::sync::Arc;

use axum::http::header::COOKIE;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use gangway_core::crypto::Sealer;
use gangway_core::db::Database;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::task::TaskTracker;

use self::draft::Draft;
pub(super) use self::draft::WaitingDraft;
use self::once::{ALREADY_SENT, Submission};
use self::refill::Typed;
use super::call::{Call, in_time};
use crate::page::{is_html, rewrite};
use crate::request::auth::detour;
use crate::request::csrf::{self, Stamp, Tokens};
use crate::request::extract::{FORM, has_media_type};
use crate::{Authenticator, CookieKey, Declaration, Error, Host, Refused};

const BACK: &str = "Go back to the form";

/// Whether a request may be an HTML form. Its body is then read before its caller is judged.
pub(super) fn is_form(route: &Declaration, head: &Parts) -> bool {
    head.method == Method::POST
        && route.gate.has_tokens()
        && !route.is_upload
        && has_media_type(&head.headers, FORM)
}

/// What all forms of one server share.
pub(super) struct Forms {
    pub(super) db: Database,
    /// A shutdown waits for these.
    pub(super) tasks: TaskTracker,
    pub(super) authenticator: Option<Arc<dyn Authenticator>>,
}

/// A form that was sent from one of our pages.
pub(super) struct SentForm<'a> {
    forms: &'a Forms,
    tokens: Tokens,
    stamp: Stamp,
    typed: Typed,
    /// `None` if the browser has lost the cookie that tells it from others.
    submission: Option<Submission>,
    has_cookies: bool,
    /// Another site must not be able to put its own text in our forms.
    has_our_origin: bool,
}

impl<'a> SentForm<'a> {
    /// `None` if the request has no valid stamp.
    pub(super) fn read(
        forms: &'a Forms,
        host: &Host,
        head: &mut Parts,
        body: &[u8],
    ) -> Option<Self> {
        let tokens = head.extensions.get_mut::<Tokens>()?;
        let stamp = tokens.stamp_in(body)?;
        // A form on the response has no address of its own, so it leads back to the same page.
        tokens.page = tokens.page.is_some().then(|| stamp.page.clone());
        let tokens = tokens.clone();
        let fields = url::form_urlencoded::parse(body).into_owned();
        let fields = fields.filter(|(name, _)| name != csrf::FIELD && !name.contains("password"));
        let target = format!("{} {}", host.name(), head.uri);
        Some(Self {
            typed: Typed { action: head.uri.path().to_owned(), fields: fields.collect() },
            submission: Submission::new(&forms.db, &tokens, &target, body),
            has_cookies: head.headers.contains_key(COOKIE),
            has_our_origin: !csrf::hides_origin(&head.headers),
            forms,
            tokens,
            stamp,
        })
    }

    /// `verdict` is the gate's. A repeat is answered even if the gate refuses it, since the first
    /// request may have begun or ended a session.
    pub(super) async fn serve(
        mut self,
        verdict: Result<(), Error>,
        call: Call,
    ) -> Result<Response, Error> {
        let outcome = match (self.submission.take(), verdict) {
            (None, Ok(())) => call.run().await,
            (None, Err(error)) => Err(error),
            (Some(submission), Ok(())) => submission.serve(call, &self.forms.tasks).await,
            (Some(submission), Err(error)) => in_time(call.deadline, submission.earlier())
                .await
                .and_then(|copy| copy.ok_or(error)),
        };
        let response = outcome.into_response();
        if !is_refusal(&response) || response.status().is_server_error() {
            return Ok(response);
        }
        self.turn_back(response).await
    }

    /// Lets the sender of a refused form go on from where they were.
    async fn turn_back(self, response: Response) -> Result<Response, Error> {
        let (sender, viewer) = (self.stamp.user, self.tokens.user);
        if !self.has_our_origin || sender.zip(viewer).is_some_and(|(then, now)| then != now) {
            return Ok(self.link_back(response));
        }
        let Some(error) = response.extensions().get::<Error>() else {
            if is_html(&response) {
                return rewrite(response, |html| self.typed.refill(html, &self.typed.action)).await;
            }
            return self.keep_draft(false).await.map(|()| response);
        };
        if error.code() == ALREADY_SENT {
            return Ok(self.link_back(response));
        }
        let (page, authenticator) = (&self.stamp.page, self.forms.authenticator.as_deref());
        // A browser that blocks cookies would return to an empty form, and not be told why.
        let needs_fresh_page = csrf::is_stale(error) && self.has_cookies;
        let detour = authenticator
            .and_then(|authenticator| detour(authenticator, error, page))
            .or_else(|| needs_fresh_page.then(|| Redirect::to(page).into_response()));
        self.keep_draft(detour.is_some()).await?;
        Ok(detour.unwrap_or_else(|| self.link_back(response)))
    }

    async fn keep_draft(&self, needs_notice: bool) -> Result<(), Error> {
        if self.typed.fields.is_empty() && !needs_notice {
            return Ok(());
        }
        let draft = Draft { typed: self.typed.clone(), user: self.stamp.user, needs_notice };
        draft.keep(&self.forms.db, &self.tokens, &self.stamp.page).await
    }

    /// If `response` is an error, its page links to the form's.
    fn link_back(&self, mut response: Response) -> Response {
        if let Some(error) = response.extensions_mut().get_mut::<Error>() {
            error.0.way_on = Some((BACK, self.stamp.page.clone()));
        }
        response
    }
}

fn is_refusal(response: &Response) -> bool {
    response.status() >= StatusCode::BAD_REQUEST || response.extensions().get::<Refused>().is_some()
}

/// The id and the key of a row, both made from a secret that only one browser has. The rows hold
/// cookies, recovery codes and people's words, which a copy of the database must not reveal.
struct RowKey {
    id: [u8; 32],
    sealer: Sealer,
}

impl RowKey {
    const PURPOSE: &str = "form";

    fn new(key: &CookieKey, secret: &str) -> Self {
        let sealer = Sealer::new(key.pseudonym(&format!("a row's key {secret}")));
        Self { id: key.pseudonym(&format!("a row's id {secret}")), sealer }
    }

    fn seal(&self, value: &impl Serialize) -> Vec<u8> {
        self.sealer.seal(Self::PURPOSE, &serde_json::to_vec(value).expect("a row is plain data"))
    }

    fn open<T: DeserializeOwned>(&self, sealed: &[u8]) -> Option<T> {
        serde_json::from_slice(&self.sealer.open(Self::PURPOSE, sealed)?).ok()
    }
}
