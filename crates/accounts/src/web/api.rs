//! The JSON API: `/v1/auth` and `/v1/users`, in the kernel's envelope.

pub(crate) mod admin;

use std::sync::Arc;
use std::time::Duration;

use gangway_core::Id;
use gangway_web::Gate::{MaybeSignedIn, SignedIn};
use gangway_web::{
    Cors, CsrfToken, Error, Json, Method, Path, RateLimit, Route, Service, StatusCode, TypedJson,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::context::refusal;
use crate::context::request::RequestContext;
use crate::context::state::AccountsState;
use crate::model::user::User;
use crate::service::flows::email::{self, ChangeEmail};
use crate::service::flows::links::{self, Mailbox, Register, Reset, Token, TokenAndPassword};
use crate::service::flows::passkeys::{self, Answer, Challenge};
use crate::service::flows::password::{self, ChangePassword, StepUp};
use crate::service::flows::profile::{self, Closing, Code, ProfileChange};
use crate::service::flows::second_factor::{self, RecoveryCodes, TokenAndCode};
use crate::service::flows::sign_in::{self, Entrance, SignIn};
use crate::service::session::{self, Caller};
use crate::theme::{IdentityView, PasskeyView, SessionView, TotpOffer};

/// The limit on anonymous requests that hash a password or send a message.
pub(crate) const SIGN_IN_RATE: RateLimit =
    RateLimit::new("sign-in", 30, Duration::from_mins(1)).costly();

type Reply<T> = Result<TypedJson<T>, Error>;

/// The reply where there is nothing more to say.
#[derive(Serialize, ToSchema)]
pub(crate) struct Done {
    ok: bool,
}

impl From<()> for Done {
    fn from((): ()) -> Self {
        Self { ok: true }
    }
}

pub(crate) fn done((): ()) -> TypedJson<Done> {
    TypedJson(().into())
}

/// Parses an id in a path. An invalid id is a 404.
pub(crate) fn id_in_path(text: &str) -> Result<Id, Error> {
    text.parse().map_err(|_| Error::not_found())
}

/// Every host has `/v1/auth`, since a passkey must be answered where it was asked for.
pub(crate) fn routes() -> impl Iterator<Item = Route<Arc<AccountsState>>> {
    let auth = auth_routes().map(Route::every_service);
    let users = user_routes().into_iter().map(|route| route.service(Service::Api));
    auth.chain(users).map(|route| route.envelope().cors(Cors::Services))
}

/// A POST that hands its body to a flow, and replies with what that gives.
macro_rules! flow {
    ($path:literal, $summary:literal, $flow:path, $who:ident, $body:ty => $reply:ty) => {{
        let handler = async |who: $who, Json(body): Json<$body>| -> Reply<$reply> {
            Ok(TypedJson($flow(&who, &body).await?.into()))
        };
        let route = Route::post(concat!("/v1/auth/", $path), $who::GATE, handler);
        route.summary($summary).body::<$body>()
    }};
    ($path:literal, $summary:literal, $flow:path, $who:ident => $reply:ty) => {{
        let handler =
            async |who: $who| -> Reply<$reply> { Ok(TypedJson($flow(&who).await?.into())) };
        Route::post(concat!("/v1/auth/", $path), $who::GATE, handler).summary($summary)
    }};
}

fn auth_routes() -> impl Iterator<Item = Route<Arc<AccountsState>>> {
    #[rustfmt::skip]
    let for_anyone = [
        flow!("register", "Register", links::register, RequestContext, Register => Done),
        flow!("verify-email", "Confirm an address", links::verify_email, RequestContext, TokenAndPassword => Entrance),
        flow!("sign-in", "Sign in with a password", sign_in::with_password, RequestContext, SignIn => Entrance),
        flow!("second-factor", "Finish signing in", second_factor::sign_in, RequestContext, TokenAndCode => Entrance),
        flow!("magic-link", "Mail a sign-in link", links::mail_sign_in_link, RequestContext, Mailbox => Done),
        flow!("magic-link/confirm", "Sign in with a link", links::sign_in, RequestContext, Token => Entrance),
        flow!("password-reset", "Mail a reset link", links::mail_reset_link, RequestContext, Mailbox => Done),
        flow!("password-reset/confirm", "Reset a password", links::reset_password, RequestContext, Reset => Entrance),
        flow!("password-reset/passkeys", "List the passkeys that a reset can keep", links::passkeys_to_keep, RequestContext, Token => Vec<PasskeyView>),
        flow!("password-reset/identities", "List the linked accounts that a reset can keep", links::identities_to_keep, RequestContext, Token => Vec<IdentityView>),
        flow!("sign-in/passkey/options", "Get a challenge", passkeys::begin_sign_in, RequestContext => Challenge),
        flow!("sign-in/passkey", "Sign in with a passkey", passkeys::sign_in, RequestContext, Answer => Entrance),
    ];
    #[rustfmt::skip]
    let for_users = [
        flow!("sign-out", "Sign out, here or everywhere", sign_out, Caller, SignOut => Done),
        flow!("step-up", "Prove again that it is you", password::step_up, Caller, StepUp => Done),
        flow!("password", "Change your password", password::change, Caller, ChangePassword => User),
        flow!("email", "Mail a link to your new address", email::ask, Caller, ChangeEmail => Done),
        flow!("email/confirm", "Change your address with that link", email::confirm, Caller, Token => User),
        flow!("phone/code", "Send a code to your number", profile::send_phone_code, Caller => Done),
        flow!("phone/verify", "Verify your number", profile::verify_phone, Caller, Code => User),
        flow!("totp", "Get a secret for an authenticator app", second_factor::offer, Caller => TotpOffer),
        flow!("totp/confirm", "Turn the app on", second_factor::enable, Caller, TokenAndCode => RecoveryCodes),
        flow!("totp/disable", "Turn the app off", second_factor::disable, Caller => Done),
        flow!("recovery-codes", "Replace them all", second_factor::replace_recovery_codes, Caller => RecoveryCodes),
        flow!("passkeys/options", "Get a challenge for a new passkey", passkeys::begin_adding, Caller => Challenge),
        flow!("passkeys", "Add a passkey", passkeys::add, Caller, Answer => PasskeyView),
    ];
    let others = [
        Route::get("/v1/auth/session", MaybeSignedIn, current_session)
            .summary("Who is signed in, and the token for writes"),
        Route::post("/v1/auth/refresh", MaybeSignedIn, refresh)
            .summary("Renew the session's cookies early"),
        Route::get("/v1/auth/sessions", SignedIn, list_sessions).summary("List your sessions"),
        Route::new(Method::DELETE, "/v1/auth/sessions/{id}", SignedIn, end_session)
            .summary("End one of your sessions"),
        Route::get("/v1/auth/passkeys", SignedIn, list_passkeys).summary("List your passkeys"),
        Route::new(Method::DELETE, "/v1/auth/passkeys/{id}", SignedIn, revoke_passkey)
            .summary("Revoke a passkey"),
    ];
    let for_anyone = for_anyone.into_iter().map(|route| route.rate_limit(SIGN_IN_RATE));
    for_anyone.chain(for_users).chain(others)
}

#[derive(Serialize, ToSchema)]
struct Session {
    user: Option<User>,
    /// For the header `X-CSRF-Token`. Ask again after signing in or changing the password.
    csrf_token: String,
}

#[derive(Deserialize, ToSchema)]
struct SignOut {
    #[serde(default)]
    everywhere: bool,
}

async fn current_session(caller: Result<Caller, Error>, token: CsrfToken) -> Reply<Session> {
    let user = match async { caller?.live().await }.await {
        Ok(live) => Some(live.account.user.value),
        Err(error) if error.status() == StatusCode::UNAUTHORIZED => None,
        Err(error) => return Err(error),
    };
    Ok(TypedJson(Session { user, csrf_token: token.to_string() }))
}

async fn refresh(context: RequestContext) -> Reply<Done> {
    session::refresh(&context).await?.map(|_| done(())).ok_or_else(Error::unauthorized)
}

async fn sign_out(caller: &Caller, request: &SignOut) -> Result<(), Error> {
    caller.sign_out((!request.everywhere).then_some(caller.principal.session)).await
}

async fn list_sessions(caller: Caller) -> Reply<Vec<SessionView>> {
    caller.sessions(&caller.live().await?.account).await.map(TypedJson)
}

async fn end_session(caller: Caller, Path(id): Path<String>) -> Reply<Done> {
    caller.sign_out(Some(id_in_path(&id)?)).await.map(done)
}

async fn list_passkeys(caller: Caller) -> Reply<Vec<PasskeyView>> {
    Ok(TypedJson(caller.live().await?.account.secrets.passkeys.iter().map(Into::into).collect()))
}

async fn revoke_passkey(caller: Caller, Path(id): Path<String>) -> Reply<Done> {
    passkeys::revoke(&caller, id_in_path(&id)?).await.map(done)
}

/// One account, for its owner or an admin. The id `me` is the caller's.
fn user_routes() -> [Route<Arc<AccountsState>>; 4] {
    [
        Route::get("/v1/users/{id}", SignedIn, read_profile).summary("Read a profile"),
        Route::new(Method::PUT, "/v1/users/{id}", SignedIn, change_profile)
            .summary("Change a profile")
            .body::<ProfileChange>(),
        Route::post("/v1/users/{id}/delete-code", SignedIn, mail_code)
            .summary("Mail yourself the code that closes your account"),
        Route::post("/v1/users/{id}/delete", SignedIn, close)
            .summary("Close an account")
            .body::<Closing>(),
    ]
}

fn target(caller: &Caller, id: &str) -> Result<Id, Error> {
    if id == "me" { Ok(caller.principal.id) } else { id_in_path(id) }
}

async fn read_profile(caller: Caller, Path(id): Path<String>) -> Reply<User> {
    profile::read(&caller, target(&caller, &id)?).await.map(TypedJson)
}

async fn change_profile(
    caller: Caller,
    Path(id): Path<String>,
    Json(body): Json<ProfileChange>,
) -> Reply<User> {
    profile::change(&caller, target(&caller, &id)?, &body).await.map(TypedJson)
}

async fn mail_code(caller: Caller, Path(id): Path<String>) -> Reply<Done> {
    if target(&caller, &id)? != caller.principal.id {
        return Err(refusal::forbidden());
    }
    profile::mail_closing_code(&caller).await.map(done)
}

async fn close(caller: Caller, Path(id): Path<String>, Json(body): Json<Closing>) -> Reply<Done> {
    profile::close(&caller, target(&caller, &id)?, &body).await.map(done)
}
