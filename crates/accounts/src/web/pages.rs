//! The pages. They are plain forms; only passkeys need a script.

mod account;

use std::sync::Arc;

use askama::Template;
use gangway_web::axum::extract::FromRequestParts;
use gangway_web::axum::http::request::Parts;
use gangway_web::axum::response::{Html, Redirect};
use gangway_web::{
    CsrfToken, Error, Form, IntoResponse, Principal, Query, Response, Role, Route, Service,
    StatusCode,
};
use serde::Deserialize;

use super::api::SIGN_IN_RATE;
use crate::context::refusal::STEP_UP_REQUIRED;
use crate::context::request::RequestContext;
use crate::context::state::AccountsState;
use crate::service::flows::links::{self, Mailbox, Register, Token, TokenAndPassword};
use crate::service::flows::second_factor::{self, TokenAndCode};
use crate::service::flows::sign_in::{self, Entrance, SignIn};
use crate::theme::{SCRIPT, STYLE, Screen, View};

/// Every host serves these pages, so that a user can sign in on any of them.
pub(crate) fn routes() -> impl Iterator<Item = Route<Arc<AccountsState>>> {
    let pages = sign_in_routes().chain(account::routes());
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
struct NextPage {
    next: Option<String>,
}

impl FromRequestParts<Arc<AccountsState>> for PageContext {
    type Rejection = Error;

    async fn from_request_parts(
        parts: &mut Parts,
        state: &Arc<AccountsState>,
    ) -> Result<Self, Error> {
        let Query(NextPage { next }) = Query::from_request_parts(parts, state).await?;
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

    fn go_on(&self, role: Role) -> Response {
        let RequestContext { state, host, .. } = &self.context;
        let has_console =
            role >= Role::Staff && state.hosts.origins.shows(Service::Admin, host.name());
        let home = if has_console { "/admin" } else { "/account" };
        Redirect::to(self.next.as_deref().unwrap_or(home)).into_response()
    }

    fn enter(&self, entrance: Result<Entrance, Error>, again: View) -> Response {
        match entrance {
            Ok(Entrance::SignedIn { user }) => self.go_on(user.role),
            Ok(Entrance::SecondFactor { token }) => self.show(View::SecondFactor { token }),
            // Another try with the same token could only fail.
            Err(error) if error.code() == "invalid_token" => {
                self.refuse(error, View::SignIn { login: String::new() })
            }
            Err(error) => self.refuse(error, again),
        }
    }

    fn await_mail(&self, mailed: Result<(), Error>, email: String, again: View) -> Response {
        mailed.map_or_else(
            |error| self.refuse(error, again),
            |()| self.show(View::CheckMail { email }),
        )
    }
}

type Shown = Result<Response, Error>;

fn sign_in_routes() -> impl Iterator<Item = Route<Arc<AccountsState>>> {
    const GATE: gangway_web::Gate = RequestContext::GATE;
    let with_token = |path, view: fn(String) -> View| {
        let show =
            async move |page: PageContext, Query(link): Query<Link>| page.show(view(link.token));
        Route::get(path, GATE, show)
    };
    let by_mail = |path, view: View| {
        let show =
            async move |page: PageContext| page.context.require_mail().map(|()| page.show(view));
        Route::get(path, GATE, show)
    };
    let pages = [
        Route::get("/sign-in", GATE, sign_in_page),
        Route::get("/sign-in/onward", GATE, onward),
        Route::get("/register", GATE, register_page),
        by_mail("/sign-in/email", View::AskForLink),
        by_mail("/forgot-password", View::AskForReset),
        with_token("/sign-in/link", |token| View::FollowLink { token }),
        with_token("/verify-email", |token| View::VerifyEmail { token }),
        with_token("/reset-password", |token| View::ResetPassword { token }),
    ];
    let forms = [
        Route::post("/sign-in", GATE, sign_in),
        Route::post("/sign-in/code", GATE, give_code),
        Route::post("/sign-in/email", GATE, ask_for_link),
        Route::post("/sign-in/link", GATE, follow_link),
        Route::post("/register", GATE, register),
        Route::post("/verify-email", GATE, verify_email),
        Route::post("/forgot-password", GATE, ask_for_reset),
        Route::post("/reset-password", GATE, reset_password),
    ];
    pages.into_iter().chain(forms.map(|route| route.rate_limit(SIGN_IN_RATE)))
}

#[derive(Deserialize)]
struct Link {
    #[serde(default)]
    token: String,
}

/// Also shown to a user who seems signed in, since an access token can outlast its session.
async fn sign_in_page(page: PageContext) -> Response {
    page.show(View::SignIn { login: String::new() })
}

/// The script comes here after a passkey sign-in, so that only the server validates `next`.
async fn onward(page: PageContext, principal: Option<Principal>) -> Response {
    page.go_on(principal.map_or(Role::Customer, |principal| principal.role))
}

async fn register_page(page: PageContext) -> Shown {
    links::require_registration(&page.context)?;
    Ok(page.show(View::Register { email: String::new(), name: String::new() }))
}

async fn sign_in(page: PageContext, Form(form): Form<SignIn>) -> Response {
    let entrance = sign_in::with_password(&page.context, &form).await;
    page.enter(entrance, View::SignIn { login: form.login })
}

async fn give_code(page: PageContext, Form(form): Form<TokenAndCode>) -> Response {
    let entrance = second_factor::sign_in(&page.context, &form).await.map(Entrance::from);
    page.enter(entrance, View::SecondFactor { token: form.token })
}

async fn ask_for_link(page: PageContext, Form(form): Form<Mailbox>) -> Response {
    let mailed = links::mail_sign_in_link(&page.context, &form).await;
    page.await_mail(mailed, form.email, View::AskForLink)
}

async fn follow_link(page: PageContext, Form(form): Form<Token>) -> Response {
    page.enter(links::sign_in(&page.context, &form).await, View::FollowLink { token: form.token })
}

async fn register(page: PageContext, Form(form): Form<Register>) -> Response {
    let mailed = links::register(&page.context, &form).await;
    let again = View::Register { email: form.email.clone(), name: form.name };
    page.await_mail(mailed, form.email, again)
}

async fn verify_email(page: PageContext, Form(form): Form<TokenAndPassword>) -> Response {
    let entrance = links::verify_email(&page.context, &form).await;
    page.enter(entrance, View::VerifyEmail { token: form.token })
}

async fn ask_for_reset(page: PageContext, Form(form): Form<Mailbox>) -> Response {
    let mailed = links::mail_reset_link(&page.context, &form).await;
    page.await_mail(mailed, form.email, View::AskForReset)
}

async fn reset_password(page: PageContext, Form(form): Form<TokenAndPassword>) -> Response {
    let entrance = links::reset_password(&page.context, &form).await;
    page.enter(entrance, View::ResetPassword { token: form.token })
}
