//! The pages that lead to a session.

use std::sync::Arc;

use gangway_web::axum::response::Redirect;
use gangway_web::{Error, Form, IntoResponse, Principal, Query, Response, Role, Route, Service};
use serde::Deserialize;

use super::{Stage, View};
use crate::api::SIGN_IN_RATE;
use crate::flows::links::{self, Mailbox, Token, TokenAndPassword};
use crate::flows::register::{self, Register};
use crate::flows::second_factor::{self, TokenAndCode};
use crate::flows::sign_in::{self, Entrance, SignIn};
use crate::realm::Realm;
use crate::visit::Visit;

type Shown = Result<Response, Error>;

pub(super) fn routes() -> impl Iterator<Item = Route<Arc<Realm>>> {
    const GATE: gangway_web::Gate = Visit::GATE;
    let with_token = |path, view: fn(String) -> View| {
        let show = async move |stage: Stage, Query(link): Query<Link>| stage.show(view(link.token));
        Route::get(path, GATE, show)
    };
    let by_mail = |path, view: View| {
        let show = async move |stage: Stage| stage.visit.require_mail().map(|()| stage.show(view));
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

impl Stage {
    pub(super) fn go_on(&self, role: Role) -> Response {
        let Visit { realm, host, .. } = &self.visit;
        let has_console =
            role >= Role::Staff && realm.hosts.origins.shows(Service::Admin, host.name());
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

/// Shown to those who are signed in too: their token may have outlived their session.
async fn sign_in_page(stage: Stage) -> Response {
    stage.show(View::SignIn { login: String::new() })
}

/// Where the script goes after a passkey, so that only the server judges `next`.
async fn onward(stage: Stage, principal: Option<Principal>) -> Response {
    stage.go_on(principal.map_or(Role::Customer, |principal| principal.role))
}

async fn register_page(stage: Stage) -> Shown {
    register::require_open(&stage.visit)?;
    Ok(stage.show(View::Register { email: String::new(), name: String::new() }))
}

async fn sign_in(stage: Stage, Form(form): Form<SignIn>) -> Response {
    stage.enter(
        sign_in::with_password(&stage.visit, &form).await,
        View::SignIn { login: form.login },
    )
}

async fn give_code(stage: Stage, Form(form): Form<TokenAndCode>) -> Response {
    let entrance = second_factor::sign_in(&stage.visit, &form).await.map(Entrance::from);
    stage.enter(entrance, View::SecondFactor { token: form.token })
}

async fn ask_for_link(stage: Stage, Form(form): Form<Mailbox>) -> Response {
    stage.await_mail(
        links::mail_sign_in_link(&stage.visit, &form).await,
        form.email,
        View::AskForLink,
    )
}

async fn follow_link(stage: Stage, Form(form): Form<Token>) -> Response {
    stage.enter(links::sign_in(&stage.visit, &form).await, View::FollowLink { token: form.token })
}

async fn register(stage: Stage, Form(form): Form<Register>) -> Response {
    let mailed = register::register(&stage.visit, &form).await;
    stage.await_mail(
        mailed,
        form.email.clone(),
        View::Register { email: form.email, name: form.name },
    )
}

async fn verify_email(stage: Stage, Form(form): Form<TokenAndPassword>) -> Response {
    let entrance = register::verify_email(&stage.visit, &form).await;
    stage.enter(entrance, View::VerifyEmail { token: form.token })
}

async fn ask_for_reset(stage: Stage, Form(form): Form<Mailbox>) -> Response {
    stage.await_mail(
        links::mail_reset_link(&stage.visit, &form).await,
        form.email,
        View::AskForReset,
    )
}

async fn reset_password(stage: Stage, Form(form): Form<TokenAndPassword>) -> Response {
    let entrance = links::reset_password(&stage.visit, &form).await;
    stage.enter(entrance, View::ResetPassword { token: form.token })
}
