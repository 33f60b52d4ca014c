//! The pages of someone who is signed in.

use std::sync::Arc;

use gangway_core::Tenant;
use gangway_web::axum::response::Redirect;
use gangway_web::{Error, Form, IntoResponse, Path, Query, Response, Role, Route, Service};
use serde::Deserialize;

use super::{Link, NEW_PASSWORD, PageContext, Shown};
use crate::context::request::RequestContext;
use crate::context::state::AccountsState;
use crate::service::flows::email::{self, ChangeEmail};
use crate::service::flows::links::Token;
use crate::service::flows::password::{self, ChangePassword, StepUp};
use crate::service::flows::profile::{self, Closing, Code, ProfileChange};
use crate::service::flows::second_factor::{self, TokenAndCode};
use crate::service::flows::{identities, passkeys};
use crate::service::session::Caller;
use crate::theme::{Overview, Screen, View, english};
use crate::web::api::id_in_path;

pub(super) fn routes() -> [Route<Arc<AccountsState>>; 23] {
    const GATE: gangway_web::Gate = Caller::GATE;
    [
        Route::get("/account", GATE, account_page),
        Route::get("/account/confirm", GATE, step_up_page),
        Route::post("/account/confirm", GATE, step_up),
        Route::post("/account/profile", GATE, change_profile),
        Route::post("/account/email", GATE, ask_for_email),
        Route::get(email::CONFIRM_PAGE, GATE, new_email_page),
        Route::post(email::CONFIRM_PAGE, GATE, confirm_email),
        Route::post("/account/password", GATE, change_password),
        Route::get(NEW_PASSWORD, GATE, new_password_page),
        Route::post(NEW_PASSWORD, GATE, set_new_password),
        Route::post("/account/phone/code", GATE, send_phone_code),
        Route::post("/account/phone/verify", GATE, verify_phone),
        Route::post("/account/totp", GATE, offer_totp),
        Route::post("/account/totp/confirm", GATE, enable_totp),
        Route::post("/account/totp/disable", GATE, disable_totp),
        Route::post("/account/recovery-codes", GATE, replace_recovery_codes),
        Route::post("/account/passkeys/{id}/revoke", GATE, revoke_passkey),
        Route::post("/account/identities/{id}/unlink", GATE, unlink_identity),
        Route::post("/account/sessions/{id}/end", GATE, end_session),
        Route::post("/account/close/code", GATE, begin_closing),
        Route::post("/account/close", GATE, close),
        Route::post("/sign-out/everywhere", GATE, sign_out_everywhere),
        Route::post("/sign-out", RequestContext::GATE, sign_out),
    ]
}

async fn overview(caller: &Caller) -> Result<Box<Overview>, Error> {
    let account = caller.live().await?.account;
    let (secrets, origins) = (&account.secrets, &caller.state.hosts.origins);
    let console = if origins.shows(Service::Admin, caller.host.name()) {
        Some("/admin".to_owned())
    } else {
        (caller.site.tenant == Tenant::default())
            .then(|| format!("{}/admin", origins.of(Service::Admin)))
    };
    Ok(Box::new(Overview {
        has_password: secrets.password_hash.is_some(),
        recovery_codes_left: secrets.totp.as_ref().map(|_| secrets.recovery_codes.len()),
        passkeys: secrets.passkeys.iter().map(Into::into).collect(),
        identities: secrets.identities.iter().map(Into::into).collect(),
        link_identity: format!("/account/identities/link?token={}", identities::link_token(caller)),
        sessions: caller.sessions(&account).await?,
        console: console.filter(|_| account.user.role >= Role::Staff),
        user: account.user.value,
    }))
}

impl PageContext {
    /// Shows `view` of the caller's account, with the reason if there is a `refusal`.
    async fn show_account(
        &self,
        caller: &Caller,
        view: fn(Box<Overview>) -> View,
        refusal: Option<Error>,
    ) -> Response {
        match (overview(caller).await, refusal) {
            (Ok(overview), None) => self.show(view(overview)),
            (Ok(overview), Some(error)) => self.refuse(error, view(overview)),
            (Err(error), _) => self.start_again(error),
        }
    }

    /// Responds to a form on the account page: with `then` on success, or else with that page and
    /// the error.
    pub(super) async fn after<T>(
        &self,
        caller: &Caller,
        outcome: Result<T, Error>,
        then: impl FnOnce(T) -> Response,
    ) -> Response {
        match outcome {
            Ok(value) => then(value),
            Err(error) => self.show_account(caller, View::Account, Some(error)).await,
        }
    }
}

pub(super) fn done<T>(notice: &'static str) -> impl FnOnce(T) -> Response {
    move |_| Redirect::to(&format!("/account?done={notice}")).into_response()
}

fn signed_out((): ()) -> Response {
    Redirect::to("/sign-in").into_response()
}

#[derive(Deserialize)]
pub(super) struct Arrival {
    done: Option<String>,
}

impl Arrival {
    /// `?done=` only selects a message, so a link cannot put its own text on the page.
    pub(super) fn notice(&self) -> Option<&'static str> {
        english(&format!("done.{}", self.done.as_ref()?))
    }
}

async fn account_page(
    page: PageContext,
    caller: Caller,
    Query(arrival): Query<Arrival>,
) -> Response {
    let notice = arrival.notice();
    let show = |overview| page.render(&Screen { notice, ..page.screen(View::Account(overview)) });
    page.after(&caller, overview(&caller).await, show).await
}

async fn step_up_page(page: PageContext, caller: Caller) -> Response {
    page.show_account(&caller, View::StepUp, None).await
}

async fn step_up(page: PageContext, caller: Caller, Form(form): Form<StepUp>) -> Response {
    match password::step_up(&caller, &form).await {
        Ok(()) if page.context.next.is_some() => page.go_on(caller.principal.role),
        Ok(()) => done("confirmed")(()),
        Err(error) => page.show_account(&caller, View::StepUp, Some(error)).await,
    }
}

async fn change_profile(
    page: PageContext,
    caller: Caller,
    Form(form): Form<ProfileChange>,
) -> Response {
    let changed = profile::change(&caller, caller.principal.id, &form).await;
    page.after(&caller, changed, done("profile")).await
}

async fn ask_for_email(
    page: PageContext,
    caller: Caller,
    Form(form): Form<ChangeEmail>,
) -> Response {
    page.after(&caller, email::ask(&caller, &form).await, done("email-sent")).await
}

async fn new_email_page(
    page: PageContext,
    caller: Caller,
    Query(Link { token }): Query<Link>,
) -> Response {
    let wanted = email::inspect(&caller, &token).await.map(|email| email.to_string());
    page.after(&caller, wanted, |email| page.show(View::NewEmail { token, email })).await
}

async fn confirm_email(page: PageContext, caller: Caller, Form(form): Form<Token>) -> Response {
    page.after(&caller, email::confirm(&caller, &form).await, done("email")).await
}

async fn change_password(
    page: PageContext,
    caller: Caller,
    Form(form): Form<ChangePassword>,
) -> Response {
    page.after(&caller, password::change(&caller, &form).await, done("password")).await
}

async fn new_password_page(page: PageContext, caller: Caller) -> Response {
    let show = |own: Box<Overview>| match own.has_password {
        true => page.go_on(own.user.role),
        false => page.show(View::NewPassword),
    };
    page.after(&caller, overview(&caller).await, show).await
}

async fn set_new_password(
    page: PageContext,
    caller: Caller,
    Form(form): Form<ChangePassword>,
) -> Response {
    match password::change(&caller, &form).await {
        Ok(user) => page.go_on(user.role),
        Err(error) => page.refuse(error, View::NewPassword),
    }
}

async fn send_phone_code(page: PageContext, caller: Caller) -> Response {
    page.after(&caller, profile::send_phone_code(&caller).await, done("code-sent")).await
}

async fn verify_phone(page: PageContext, caller: Caller, Form(form): Form<Code>) -> Response {
    page.after(&caller, profile::verify_phone(&caller, &form).await, done("phone")).await
}

async fn offer_totp(page: PageContext, caller: Caller) -> Response {
    let show = |offer| page.show(View::NewTotp(offer));
    page.after(&caller, second_factor::offer(&caller).await, show).await
}

async fn enable_totp(
    page: PageContext,
    caller: Caller,
    Form(form): Form<TokenAndCode>,
) -> Response {
    match second_factor::enable(&caller, &form).await {
        Ok(recovery) => page.show(View::RecoveryCodes(recovery.codes)),
        Err(error) => {
            let ask_again = |offer| page.refuse(error, View::NewTotp(offer));
            page.after(&caller, second_factor::offer_again(&caller, &form.token).await, ask_again)
                .await
        }
    }
}

async fn disable_totp(page: PageContext, caller: Caller) -> Response {
    page.after(&caller, second_factor::disable(&caller).await, done("totp-off")).await
}

async fn replace_recovery_codes(page: PageContext, caller: Caller) -> Response {
    let codes = second_factor::replace_recovery_codes(&caller).await.map(|it| it.codes);
    page.after(&caller, codes, |codes| page.show(View::RecoveryCodes(codes))).await
}

async fn revoke_passkey(page: PageContext, caller: Caller, Path(id): Path<String>) -> Shown {
    let revoked = passkeys::revoke(&caller, id_in_path(&id)?).await;
    Ok(page.after(&caller, revoked, done("passkey-removed")).await)
}

async fn unlink_identity(page: PageContext, caller: Caller, Path(id): Path<String>) -> Shown {
    let unlinked = identities::unlink(&caller, id_in_path(&id)?).await;
    Ok(page.after(&caller, unlinked, done("identity-unlinked")).await)
}

async fn end_session(page: PageContext, caller: Caller, Path(id): Path<String>) -> Shown {
    let ended = caller.sign_out(Some(id_in_path(&id)?)).await;
    Ok(page.after(&caller, ended, done("session")).await)
}

async fn begin_closing(page: PageContext, caller: Caller) -> Response {
    match profile::mail_closing_code(&caller).await {
        Ok(()) => page.show_account(&caller, View::Close, None).await,
        Err(error) => page.show_account(&caller, View::Account, Some(error)).await,
    }
}

async fn close(page: PageContext, caller: Caller, Form(form): Form<Closing>) -> Response {
    match profile::close(&caller, caller.principal.id, &form).await {
        Ok(()) => Redirect::to("/sign-in?done=closed").into_response(),
        Err(error) => page.show_account(&caller, View::Close, Some(error)).await,
    }
}

async fn sign_out_everywhere(page: PageContext, caller: Caller) -> Response {
    page.after(&caller, caller.sign_out(None).await, signed_out).await
}

/// Also succeeds if the session has already ended.
async fn sign_out(page: PageContext, caller: Result<Caller, Error>) -> Response {
    let Ok(caller) = caller else { return signed_out(()) };
    page.after(&caller, caller.sign_out(Some(caller.principal.session)).await, signed_out).await
}
