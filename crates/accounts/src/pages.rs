//! The pages. They are plain forms; only passkeys need a script.

mod account;
mod entrance;
mod screen;

use std::sync::Arc;

use askama::Template;
use gangway_web::axum::extract::FromRequestParts;
use gangway_web::axum::http::request::Parts;
use gangway_web::axum::response::{Html, Redirect};
use gangway_web::{Asset, CsrfToken, Error, IntoResponse, Query, Response, Route, StatusCode};
use serde::Deserialize;

pub use self::screen::{Overview, Screen, View};
use crate::realm::Realm;
use crate::refusal::STEP_UP_REQUIRED;
use crate::visit::Visit;

static STYLE: Asset = gangway_web::asset!("assets/account.css");
static SCRIPT: Asset = gangway_web::asset!("assets/passkeys.js");

/// Every host has them, so that a session can begin wherever one is needed.
pub(crate) fn routes() -> impl Iterator<Item = Route<Arc<Realm>>> {
    let pages = entrance::routes().chain(account::routes());
    let pages = pages.map(|route| route.page().every_service());
    pages.chain([Route::asset(&STYLE), Route::asset(&SCRIPT)])
}

/// Makes a request's page.
struct Stage {
    visit: Visit,
    csrf_token: CsrfToken,
    next: Option<String>,
}

#[derive(Deserialize)]
struct Onward {
    next: Option<String>,
}

impl FromRequestParts<Arc<Realm>> for Stage {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, realm: &Arc<Realm>) -> Result<Self, Error> {
        let Query(Onward { next }) = Query::from_request_parts(parts, realm).await?;
        Ok(Self {
            visit: Visit::from_request_parts(parts, realm).await?,
            csrf_token: CsrfToken::from_request_parts(parts, realm).await?,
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

impl Stage {
    fn screen(&self, view: View) -> Screen {
        let Visit { realm, site, .. } = &self.visit;
        let encoded =
            |next: &String| url::form_urlencoded::byte_serialize(next.as_bytes()).collect();
        let next = self.next.as_ref().map(encoded).map(|next: String| format!("?next={next}"));
        Screen {
            view,
            site_name: site.name.clone(),
            brand: realm.brand.clone(),
            offers: realm.offers,
            csrf_token: self.csrf_token.to_string(),
            next: next.unwrap_or_default(),
            error: None,
            notice: None,
            base_style: realm.base_style.clone(),
        }
    }

    fn render(&self, screen: &Screen) -> Response {
        let html = self.visit.realm.theme.page(screen).unwrap_or_else(|| screen.render());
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
                // A 401 would have to name a scheme of HTTP authentication.
                let is_unproven = status == StatusCode::UNAUTHORIZED;
                (if is_unproven { StatusCode::FORBIDDEN } else { status }, self.render(&screen))
                    .into_response()
            }
        }
    }
}
