//! Signing in with a password, and the steps that follow any first factor.

use gangway_core::ledger::Event;
use gangway_web::Error;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::links;
use super::password::{self, Recovery};
use crate::context::refusal::{self, retrying};
use crate::context::request::RequestContext;
use crate::context::throttle::Throttle;
use crate::context::ticket::{Holder, Scope};
use crate::model::account::{Account, Handle};
use crate::model::user::{EmailAddress, Status, User, Username};
use crate::service::session;
use crate::store::ChangeSet;

#[derive(Deserialize, ToSchema)]
pub(crate) struct SignIn {
    /// An e-mail address or a username.
    pub(crate) login: String,
    pub(crate) password: String,
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub(crate) enum Entrance {
    SignedIn {
        user: Box<User>,
        /// A link has confirmed the address, and removed the password that it was registered with.
        /// Ask the user for a new one.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        password_removed: bool,
    },
    /// Send `token` with a code to `/v1/auth/second-factor`.
    SecondFactor { token: String },
}

impl From<User> for Entrance {
    fn from(user: User) -> Self {
        Self::SignedIn { user: Box::new(user), password_removed: false }
    }
}

pub(crate) async fn with_password(
    context: &RequestContext,
    request: &SignIn,
) -> Result<Entrance, Error> {
    let refused = || {
        let why = "That address or password is wrong, or the account is not open.";
        refusal::unproven("invalid_credentials", why)
    };
    let login = &request.login;
    let (email, username) = (login.parse::<EmailAddress>(), login.parse::<Username>());
    let (handle, subject) = match (&email, &username) {
        (Ok(email), _) => (Handle::Email(email), email.canonical().to_string()),
        (_, Ok(username)) => (Handle::Username(username), username.to_string()),
        _ => return Err(refused()),
    };
    let throttle = Throttle::new(context, password::GUESS, subject);
    throttle.count_now().await?;

    let open_account = || async {
        let found = Account::find(&context.records, handle).await?;
        Ok::<_, Error>(found.filter(|account| account.user.status == Status::Active))
    };
    let hash = open_account().await?.and_then(|account| account.secrets.value.password_hash);
    if !password::matches(context, &request.password, hash.as_deref()).await? {
        // A username is not looked up, since only an account that was confirmed can have one.
        if email.is_ok() {
            refuse_if_unconfirmed(context, handle, &request.password).await?;
        }
        return Err(refused());
    }
    retrying(|| async {
        let account = open_account().await?.filter(|it| it.secrets.password_hash == hash);
        let mut changes = ChangeSet::default();
        throttle.forgive(&mut changes);
        admit(context, account.ok_or_else(refused)?, "password", changes).await
    })
    .await
}

/// Tells someone whose password is that of a registration to confirm it. They are told the same if
/// the address was taken, or else registering and signing in would show whether it has an account.
async fn refuse_if_unconfirmed(
    context: &RequestContext,
    handle: Handle<'_>,
    typed: &str,
) -> Result<(), Error> {
    let Some(account) = Account::find(&context.records, handle).await? else { return Ok(()) };
    let hash = match account.user.status {
        Status::Pending => &account.secrets.password_hash,
        _ => &account.secrets.unconfirmed_hash,
    };
    if hash.is_none() || !password::matches(context, typed, hash.as_deref()).await? {
        return Ok(());
    }
    links::remind(context, &account).await?;
    let why =
        "You have not confirmed your address yet. Follow the link in our latest e-mail to you.";
    Err(refusal::unproven("invalid_credentials", why).with("unconfirmed", true))
}

/// Signs in a user who has passed the first factor, or asks for the second.
pub(super) async fn admit(
    context: &RequestContext,
    account: Account,
    method: &'static str,
    changes: ChangeSet,
) -> Result<Entrance, Error> {
    if account.secrets.totp.is_none() {
        let event = signed_in(&account, method);
        return session::begin(context, account, event, changes).await.map(Entrance::from);
    }
    ask_for_code(context, &account, method, None, changes).await
}

/// Asks for the second factor. A `recovery` stays in the ticket until then, so that
/// access to the mailbox alone cannot change the password.
pub(super) async fn ask_for_code(
    context: &RequestContext,
    account: &Account,
    method: &'static str,
    recovery: Option<&Recovery>,
    mut changes: ChangeSet,
) -> Result<Entrance, Error> {
    account.save(account.event("user.second_factor_asked").with("method", method), &mut changes);
    context.records.commit(changes).await?;
    let content = (Holder::of(account), recovery);
    let token = Scope::SECOND_FACTOR.issue(&context.state, &context.site.tenant, content);
    Ok(Entrance::SecondFactor { token })
}

pub(super) fn signed_in(account: &Account, method: &'static str) -> Event {
    account.event("user.signed_in").with("method", method)
}
