//! The pages that lead to a session.

use std::sync::Arc;

use gangway_web::axum::response::Redirect;
use gangway_web::{Error, Form, IntoResponse, Principal, Query, Response, Role, Route, Service};
use serde::Deserialize;

use super::PageContext;
use crate::context::request::RequestContext;
use crate::context::state::AccountsState;
use crate::service::flows::links::{self, Mailbox, Token, TokenAndPassword};
use crate::service::flows::register::{self, Register};
use crate::service::flows::second_factor::{self, TokenAndCode};
use crate::service::flows::sign_in::{self, Entrance, SignIn};
use crate::theme::screen::View;
use crate::web::api::SIGN_IN_RATE;

type Shown = Result<Response, Error>;

pub(super) fn routes() -> impl Iterator<Item = Route<Arc<AccountsState>>> {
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

impl PageContext {
    pub(super) fn go_on(&self, role: Role) -> Response {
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

/// Also shown to a user who seems signed in, since an access token can outlast its session.
async fn sign_in_page(page: PageContext) -> Response {
    page.show(View::SignIn { login: String::new() })
}

/// The script comes here after a passkey sign-in, so that only the server validates `next`.
async fn onward(page: PageContext, principal: Option<Principal>) -> Response {
    page.go_on(principal.map_or(Role::Customer, |principal| principal.role))
}

async fn register_page(page: PageContext) -> Shown {
    register::require_open(&page.context)?;
    Ok(page.show(View::Register { email: String::new(), name: String::new() }))
}

async fn sign_in(page: PageContext, Form(form): Form<SignIn>) -> Response {
    page.enter(
        sign_in::with_password(&page.context, &form).await,
        View::SignIn { login: form.login },
    )
}

async fn give_code(page: PageContext, Form(form): Form<TokenAndCode>) -> Response {
    let entrance = second_factor::sign_in(&page.context, &form).await.map(Entrance::from);
    page.enter(entrance, View::SecondFactor { token: form.token })
}

async fn ask_for_link(page: PageContext, Form(form): Form<Mailbox>) -> Response {
    page.await_mail(
        links::mail_sign_in_link(&page.context, &form).await,
        form.email,
        View::AskForLink,
    )
}

async fn follow_link(page: PageContext, Form(form): Form<Token>) -> Response {
    page.enter(links::sign_in(&page.context, &form).await, View::FollowLink { token: form.token })
}

async fn register(page: PageContext, Form(form): Form<Register>) -> Response {
    let mailed = register::register(&page.context, &form).await;
    page.await_mail(
        mailed,
        form.email.clone(),
        View::Register { email: form.email, name: form.name },
    )
}

async fn verify_email(page: PageContext, Form(form): Form<TokenAndPassword>) -> Response {
    let entrance = register::verify_email(&page.context, &form).await;
    page.enter(entrance, View::VerifyEmail { token: form.token })
}

async fn ask_for_reset(page: PageContext, Form(form): Form<Mailbox>) -> Response {
    page.await_mail(
        links::mail_reset_link(&page.context, &form).await,
        form.email,
        View::AskForReset,
    )
}

async fn reset_password(page: PageContext, Form(form): Form<TokenAndPassword>) -> Response {
    let entrance = links::reset_password(&page.context, &form).await;
    page.enter(entrance, View::ResetPassword { token: form.token })
}
