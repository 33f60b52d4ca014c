//! The pages. They are plain forms; only passkeys need a script.

mod account;
mod sign_in;

use std::sync::Arc;

use askama::Template;
use gangway_web::axum::extract::FromRequestParts;
use gangway_web::axum::http::request::Parts;
use gangway_web::axum::response::{Html, Redirect};
use gangway_web::{CsrfToken, Error, IntoResponse, Query, Response, Route, StatusCode};
use serde::Deserialize;

use crate::context::refusal::STEP_UP_REQUIRED;
use crate::context::request::RequestContext;
use crate::context::state::AccountsState;
use crate::theme::screen::{SCRIPT, STYLE, Screen, View};

/// Every host serves these pages, so that a user can sign in on any of them.
pub(crate) fn routes() -> impl Iterator<Item = Route<Arc<AccountsState>>> {
    let pages = sign_in::routes().chain(account::routes());
    let pages = pages.map(|route| route.page().every_service());
    pages.chain([Route::asset(&STYLE), Route::asset(&SCRIPT)])
}

/// What a handler needs to render a page.
struct PageContext {
    context: RequestContext,
    csrf_token: CsrfToken,
    next: Option<String>,
}

#[derive(Deserialize)]
struct Onward {
    next: Option<String>,
}

impl FromRequestParts<Arc<AccountsState>> for PageContext {
    type Rejection = Error;

    async fn from_request_parts(
        parts: &mut Parts,
        state: &Arc<AccountsState>,
    ) -> Result<Self, Error> {
        let Query(Onward { next }) = Query::from_request_parts(parts, state).await?;
        Ok(Self {
            context: RequestContext::from_request_parts(parts, state).await?,
            csrf_token: CsrfToken::from_request_parts(parts, state).await?,
            next: next.filter(|next| is_on_this_site(next)),
        })
    }
}

/// Browsers read `//host` and `/\host` as another site, and drop tabs and line breaks first.
fn is_on_this_site(path: &str) -> bool {
    path.starts_with('/')
        && !path.starts_with("//")
        && path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
}

impl PageContext {
    fn screen(&self, view: View) -> Screen {
        let RequestContext { state, site, .. } = &self.context;
        let encoded =
            |next: &String| url::form_urlencoded::byte_serialize(next.as_bytes()).collect();
        let next = self.next.as_ref().map(encoded).map(|next: String| format!("?next={next}"));
        Screen {
            view,
            site_name: site.name.clone(),
            brand: state.brand.clone(),
            offers: state.offers,
            csrf_token: self.csrf_token.to_string(),
            next: next.unwrap_or_default(),
            error: None,
            notice: None,
            base_style: state.base_style.clone(),
        }
    }

    fn render(&self, screen: &Screen) -> Response {
        let html = self.context.state.theme.page(screen).unwrap_or_else(|| screen.render());
        html.map(Html).map_err(Error::internal).into_response()
    }

    fn show(&self, view: View) -> Response {
        self.render(&self.screen(view))
    }

    /// Shows `view` again with the reason, so that nothing but a password has to be typed twice.
    fn refuse(&self, error: Error, view: View) -> Response {
        match (error.code(), error.status()) {
            (STEP_UP_REQUIRED, _) => Redirect::to("/account/confirm").into_response(),
            ("unauthorized", _) => Redirect::to("/sign-in").into_response(),
            (_, status) if status.is_server_error() => error.into_response(),
            (_, status) => {
                let screen = Screen { error: Some(error.text().to_owned()), ..self.screen(view) };
                // A 401 must name an HTTP authentication scheme, and a form has none.
                let is_unproven = status == StatusCode::UNAUTHORIZED;
                (if is_unproven { StatusCode::FORBIDDEN } else { status }, self.render(&screen))
                    .into_response()
            }
        }
    }
}
