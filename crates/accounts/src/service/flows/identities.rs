//! The identities that are linked to an account: offering a link, and unlinking. None of this calls
//! the provider, so it also works after the operator has changed or removed that.

use gangway_core::Id;
use gangway_web::Error;

use crate::context::refusal::{self, retrying};
use crate::model::account::Secrets;
use crate::service::session::Caller;

const LINK_TOKEN: &str = "link-identity";

/// Linking starts with a GET, which any site can send a browser to. Only the caller's own account
/// page has this token.
pub(crate) fn link_token(caller: &Caller) -> String {
    caller.state.signer.digest(LINK_TOKEN, caller.principal.session)
}

#[cfg(feature = "oidc")]
pub(super) fn check_link_token(caller: &Caller, token: &str) -> Result<(), Error> {
    let is_own = caller.state.signer.is_digest(token, LINK_TOKEN, caller.principal.session);
    is_own.then_some(()).ok_or_else(refusal::bad_token)
}

pub(crate) async fn unlink(caller: &Caller, id: Id) -> Result<(), Error> {
    retrying(|| async {
        let mut account = caller.stepped_up().await?;
        let found = account.secrets.identities.iter().position(|identity| identity.id == id);
        account.secrets.identities.remove(found.ok_or_else(Error::not_found)?);
        if !has_a_way_in(caller, &account.secrets) {
            let why = "Set a password or add a passkey first, so that you can still sign in.";
            return Err(refusal::conflict("last_way_in", why));
        }
        let what = "An account at another provider was unlinked from yours.";
        caller
            .commit_security_change(&account, "user.identity_unlinked", what, <_>::default())
            .await
    })
    .await
}

/// A mailed link does not count, since people often give up a mailbox with its provider. Nor does
/// an identity at a provider that the site no longer has.
fn has_a_way_in(caller: &Caller, secrets: &Secrets) -> bool {
    let issuer = caller.state.oidc.as_ref().map(|it| it.issuer.to_string());
    secrets.password_hash.is_some()
        || !secrets.passkeys.is_empty()
        || secrets.identities.iter().any(|identity| Some(&identity.issuer) == issuer.as_ref())
}
