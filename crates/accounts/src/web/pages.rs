//! The pages. They are plain forms; only passkeys need a script.

mod account;
#[cfg(feature = "oidc")]
mod oidc;

use std::sync::Arc;

use askama::Template;
use gangway_core::Tenant;
use gangway_web::axum::extract::FromRequestParts;
use gangway_web::axum::http::request::Parts;
use gangway_web::axum::response::{Html, Redirect};
use gangway_web::{
    CsrfToken, Error, Form, IntoResponse, Layout, Principal, Query, Refused, Response, Role, Route,
    Service, StatusCode,
};
use serde::Deserialize;

use self::account::Arrival;
use super::api::SIGN_IN_RATE;
use crate::context::refusal::STEP_UP_REQUIRED;
use crate::context::request::RequestContext;
use crate::context::state::AccountsState;
use crate::context::ticket::Scope;
use crate::model::account::Account;
use crate::service::flows::links::{self, Mailbox, Register, Reset, Token, TokenAndPassword};
use crate::service::flows::second_factor::{self, TokenAndCode};
use crate::service::flows::sign_in::{self, Entrance, SignIn};
use crate::theme::{INSET_STYLE, SCRIPT, STYLE, Screen, View};

const NEW_PASSWORD: &str = "/account/new-password";

/// Every host serves these pages, so that a user can sign in on any of them.
pub(crate) fn routes() -> impl Iterator<Item = Route<Arc<AccountsState>>> {
    let pages = sign_in_routes().chain(account::routes());
    #[cfg(feature = "oidc")]
    let pages = pages.chain(oidc::routes());
    let pages = pages.map(|route| route.page().closed().every_service());
    pages.chain([Route::asset(&STYLE), Route::asset(&INSET_STYLE), Route::asset(&SCRIPT)])
}

/// What a handler needs to render a page.
struct PageContext {
    context: RequestContext,
    csrf_token: CsrfToken,
    layout: Option<Layout>,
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
        let mut context = RequestContext::from_request_parts(parts, state).await?;
        context.next = next.filter(|next| is_on_this_site(next));
        // On any other host, the layout's links and styles would lead nowhere.
        let is_on_website = context.site.tenant == Tenant::default()
            && state.hosts.origins.shows(Service::Website, context.host.name());
        let Ok(layout) = Option::<Layout>::from_request_parts(parts, state).await;
        let csrf_token = CsrfToken::from_request_parts(parts, state).await?;
        Ok(Self { context, csrf_token, layout: layout.filter(|_| is_on_website) })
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
        let RequestContext { state, site, words, .. } = &self.context;
        Screen {
            view,
            site_name: site.name.clone(),
            brand: state.hosts.brand_of(&site.tenant),
            offers: state.offers,
            csrf_token: self.csrf_token.to_string(),
            next: self.context.next_query(),
            error: None,
            notice: None,
            passkeys: Vec::new(),
            identities: Vec::new(),
            provider: state.oidc.as_ref().map(|oidc| oidc.name.clone()),
            base_style: state.base_style.clone(),
            words: words.clone(),
            languages: state.languages.clone(),
        }
    }

    /// Checks a mailed link without spending it, and goes on to the page that it names.
    async fn open_link(&mut self, scope: Scope, token: &str) -> Result<Account, Error> {
        let (account, next) = links::inspect(&self.context, scope, token).await?;
        self.context.next = self.context.next.take().or(next);
        Ok(account)
    }

    /// The page of a mailed link, with what a reset of `account` can keep.
    fn screen_of_link(&self, view: View, account: &Account) -> Screen {
        let passkeys = account.secrets.passkeys.iter().map(Into::into).collect();
        let identities = account.secrets.identities.iter().map(Into::into).collect();
        Screen { passkeys, identities, ..self.screen(view) }
    }

    fn render(&self, screen: &Screen) -> Response {
        let usual = || match &self.layout {
            Some(layout) => layout.around(screen.inset()?),
            None => screen.render(),
        };
        let html = self.context.state.theme.page(screen).unwrap_or_else(usual);
        html.map(Html).map_err(Error::internal).into_response()
    }

    fn show(&self, view: View) -> Response {
        self.render(&self.screen(view))
    }

    /// Shows `view` again with the reason, so that nothing but a password has to be typed twice.
    fn refuse(&self, error: Error, view: View) -> Response {
        self.refuse_with(error, self.screen(view))
    }

    fn refuse_with(&self, error: Error, screen: Screen) -> Response {
        let through =
            |path| (Refused, Redirect::to(&format!("{path}{}", self.context.next_query())));
        match (error.code(), error.status()) {
            (STEP_UP_REQUIRED, _) => through("/account/confirm").into_response(),
            ("unauthorized", _) => through("/sign-in").into_response(),
            (_, status) if status.is_server_error() => error.into_response(),
            (_, status) => {
                let screen = Screen { error: Some(screen.translate(error.text())), ..screen };
                // A 401 must name an HTTP authentication scheme, and a form has none.
                let is_unproven = status == StatusCode::UNAUTHORIZED;
                (if is_unproven { StatusCode::FORBIDDEN } else { status }, self.render(&screen))
                    .into_response()
            }
        }
    }

    /// Shows `view` if the site has what it takes.
    fn show_if(&self, is_offered: Result<(), Error>, view: View) -> Response {
        is_offered.map_or_else(|error| self.start_again(error), |()| self.show(view))
    }

    /// Another try could only fail, as with the same token, so the form is not shown.
    fn start_again(&self, error: Error) -> Response {
        self.refuse(error, View::SignIn { login: String::new() })
    }

    fn go_on(&self, role: Role) -> Response {
        let RequestContext { state, host, .. } = &self.context;
        let has_console =
            role >= Role::Staff && state.hosts.origins.shows(Service::Admin, host.name());
        let home = if has_console { "/admin" } else { "/account" };
        Redirect::to(self.context.next.as_deref().unwrap_or(home)).into_response()
    }

    fn enter(&self, entrance: Result<Entrance, Error>, again: Screen) -> Response {
        match entrance {
            Ok(Entrance::SignedIn { password_removed: true, .. }) => {
                Redirect::to(&format!("{NEW_PASSWORD}{}", self.context.next_query()))
                    .into_response()
            }
            Ok(Entrance::SignedIn { user, .. }) => self.go_on(user.role),
            Ok(Entrance::SecondFactor { token }) => self.show(View::SecondFactor { token }),
            Err(error) if error.code() == "invalid_token" => self.start_again(error),
            Err(error) => self.refuse_with(error, again),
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
    let with_token = |path, scope: Scope, view: fn(String) -> View| {
        let show = async move |mut page: PageContext, Query(Link { token }): Query<Link>| match page
            .open_link(scope, &token)
            .await
        {
            Ok(account) => page.render(&page.screen_of_link(view(token), &account)),
            Err(error) => page.start_again(error),
        };
        Route::get(path, GATE, show)
    };
    let by_mail = |path, view: View| {
        let show = async move |page: PageContext| page.show_if(page.context.require_mail(), view);
        Route::get(path, GATE, show)
    };
    let pages = [
        Route::get("/", GATE, onward).fallback(),
        Route::get("/sign-in", GATE, sign_in_page),
        Route::get("/sign-in/onward", GATE, onward),
        Route::get("/register", GATE, register_page),
        by_mail("/sign-in/email", View::AskForLink),
        by_mail("/forgot-password", View::AskForReset),
        with_token(links::SIGN_IN_PAGE, Scope::SIGN_IN_LINK, |token| View::FollowLink { token }),
        with_token("/verify-email", Scope::VERIFY_EMAIL, |token| View::VerifyEmail { token }),
        with_token("/reset-password", Scope::RESET_PASSWORD, |token| View::ResetPassword { token }),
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

/// Also shown to a user who is signed in, who may want to be someone else.
async fn sign_in_page(page: PageContext, Query(arrival): Query<Arrival>) -> Response {
    let screen = page.screen(View::SignIn { login: String::new() });
    page.render(&Screen { notice: arrival.notice(), ..screen })
}

/// The script comes here after a passkey sign-in, so that only the server validates `next`. It is
/// also the home page of a site that has no other.
async fn onward(page: PageContext, principal: Option<Principal>) -> Response {
    page.go_on(principal.map_or(Role::Customer, |principal| principal.role))
}

async fn register_page(page: PageContext) -> Response {
    let view = View::Register { email: String::new(), name: String::new() };
    page.show_if(links::require_registration(&page.context), view)
}

async fn sign_in(page: PageContext, Form(form): Form<SignIn>) -> Response {
    let entrance = sign_in::with_password(&page.context, &form).await;
    page.enter(entrance, page.screen(View::SignIn { login: form.login }))
}

async fn give_code(page: PageContext, Form(form): Form<TokenAndCode>) -> Response {
    let entrance = second_factor::sign_in(&page.context, &form).await.map(Entrance::from);
    page.enter(entrance, page.screen(View::SecondFactor { token: form.token }))
}

async fn ask_for_link(page: PageContext, Form(form): Form<Mailbox>) -> Response {
    let mailed = links::mail_sign_in_link(&page.context, &form).await;
    page.await_mail(mailed, form.email, View::AskForLink)
}

async fn follow_link(mut page: PageContext, Form(form): Form<Token>) -> Response {
    if let Err(error) = page.open_link(Scope::SIGN_IN_LINK, &form.token).await {
        return page.start_again(error);
    }
    let entrance = links::sign_in(&page.context, &form).await;
    page.enter(entrance, page.screen(View::FollowLink { token: form.token }))
}

async fn register(page: PageContext, Form(form): Form<Register>) -> Response {
    let mailed = links::register(&page.context, &form).await;
    let again = View::Register { email: form.email.clone(), name: form.name };
    page.await_mail(mailed, form.email, again)
}

async fn verify_email(mut page: PageContext, Form(form): Form<TokenAndPassword>) -> Response {
    if let Err(error) = page.open_link(Scope::VERIFY_EMAIL, &form.token).await {
        return page.start_again(error);
    }
    let entrance = links::verify_email(&page.context, &form).await;
    page.enter(entrance, page.screen(View::VerifyEmail { token: form.token }))
}

async fn ask_for_reset(page: PageContext, Form(form): Form<Mailbox>) -> Response {
    let mailed = links::mail_reset_link(&page.context, &form).await;
    page.await_mail(mailed, form.email, View::AskForReset)
}

/// The fields are read as a list, because `keep` is repeated.
async fn reset_password(
    mut page: PageContext,
    Form(form): Form<Vec<(String, String)>>,
) -> Response {
    let all = |name: &'static str| form.iter().filter(move |it| it.0 == name).map(|it| &it.1);
    let one = |name| all(name).next().cloned().unwrap_or_default();
    let keep = || all("keep").filter_map(|id| id.parse().ok()).collect();
    let (keep_passkeys, keep_identities) = (keep(), keep());
    let reset =
        Reset { token: one("token"), password: one("password"), keep_passkeys, keep_identities };
    let account = match page.open_link(Scope::RESET_PASSWORD, &reset.token).await {
        Ok(account) => account,
        Err(error) => return page.start_again(error),
    };
    let entrance = links::reset_password(&page.context, &reset).await;
    page.enter(entrance, page.screen_of_link(View::ResetPassword { token: reset.token }, &account))
}
