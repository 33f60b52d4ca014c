//! Passkeys. Each ceremony has two steps, with its challenge in a ticket between them. A passkey
//! names its own user, so signing in asks for no address, and it needs no second factor.

use gangway_core::Id;
use gangway_web::Error;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;
use webauthn_rs::prelude::{
    Credential, DiscoverableKey, PublicKeyCredential, Url, Uuid, Webauthn, WebauthnBuilder,
    WebauthnError,
};

use super::sign_in;
use crate::context::refusal::{self, bad_token, retrying};
use crate::context::request::RequestContext;
use crate::context::ticket::{Holder, Scope};
use crate::model::account::{Account, Passkey};
use crate::model::user::{Name, Status, User};
use crate::service::session::{self, Caller};
use crate::store::ChangeSet;
use crate::theme::PasskeyView;

const MAX_PASSKEYS: usize = 10;
/// Where an assertion's flags are, after the hash of the relying party's id.
const FLAGS_AT: usize = 32;
const BACKUP_ELIGIBLE: u8 = 0x08;

#[derive(Serialize, ToSchema)]
pub(crate) struct Challenge {
    token: String,
    /// The `publicKey` options for `navigator.credentials`, with bytes in base64url.
    #[schema(value_type = Object)]
    options: Value,
}

#[derive(Deserialize, ToSchema)]
pub(crate) struct Answer {
    token: String,
    /// The `PublicKeyCredential`, as its `toJSON` gives it.
    #[schema(value_type = Object)]
    credential: Value,
    /// What to call a new passkey. The default names the browser.
    #[serde(default)]
    label: String,
}

pub(crate) async fn begin_adding(caller: &Caller) -> Result<Challenge, Error> {
    let account = caller.stepped_up().await?;
    require_room(&account)?;
    let User { id, email, name, .. } = &*account.user;
    let (handle, email) = (Uuid::from_bytes(id.to_bytes()), email.to_string());
    let name = name.as_ref().map_or_else(|| email.clone(), Name::to_string);
    let held = account.secrets.passkeys.iter().map(|it| it.credential.cred_id().clone());
    let (challenge, state) = party(caller)?
        .start_passkey_registration(handle, &email, &name, Some(held.collect()))
        .map_err(Error::internal)?;
    let mut options = json!(challenge.public_key);
    // The library does not ask for a discoverable credential, which our sign-in needs.
    options["authenticatorSelection"]["residentKey"] = json!("required");
    options["authenticatorSelection"]["requireResidentKey"] = json!(true);
    let token =
        Scope::NEW_PASSKEY.issue(&caller.state, &caller.site.tenant, (Holder::of(&account), state));
    Ok(Challenge { token, options })
}

pub(crate) async fn add(caller: &Caller, answer: &Answer) -> Result<PasskeyView, Error> {
    let label: Option<Name> = refusal::parse_optional("label", &answer.label)?;
    let label = label.map_or_else(|| caller.agent.to_string(), |label| label.to_string());
    retrying(|| async {
        let (mut account, mut changes) = (caller.live().await?.account, ChangeSet::default());
        let (holder, state): (Holder, _) =
            Scope::NEW_PASSKEY.redeem(caller, &answer.token, &mut changes).await?;
        if holder != Holder::of(&account) {
            return Err(bad_token());
        }
        require_room(&account)?;
        let credential = party(caller)?.finish_passkey_registration(&answer.read()?, &state);
        let credential = credential.map_err(|_| rejected())?;
        if account.secrets.passkeys.iter().any(|it| it.credential.cred_id() == credential.cred_id())
        {
            return Err(refusal::conflict(
                "passkey_exists",
                "You have added that passkey already.",
            ));
        }
        let (id, created_at) = (caller.state.new_id(), caller.now());
        let passkey = Passkey { id, label: label.clone(), created_at, used_at: None, credential };
        let view = PasskeyView::from(&passkey);
        account.secrets.passkeys.push(passkey);
        let (kind, what) = ("user.passkey_added", "A passkey was added to your account.");
        caller.commit_security_change(&account, kind, what, changes).await.map(|()| view)
    })
    .await
}

pub(crate) async fn revoke(caller: &Caller, id: Id) -> Result<(), Error> {
    retrying(|| async {
        let mut account = caller.stepped_up().await?;
        let found = account.secrets.passkeys.iter().position(|passkey| passkey.id == id);
        account.secrets.passkeys.remove(found.ok_or_else(Error::not_found)?);
        let what = "A passkey was removed from your account.";
        caller.commit_security_change(&account, "user.passkey_revoked", what, <_>::default()).await
    })
    .await
}

pub(crate) async fn begin_sign_in(context: &RequestContext) -> Result<Challenge, Error> {
    let (challenge, state) =
        party(context)?.start_discoverable_authentication().map_err(Error::internal)?;
    let token = Scope::PASSKEY_SIGN_IN.issue(&context.state, &context.site.tenant, state);
    Ok(Challenge { token, options: json!(challenge.public_key) })
}

pub(crate) async fn sign_in(context: &RequestContext, answer: &Answer) -> Result<User, Error> {
    let (party, assertion) = (party(context)?, answer.read::<PublicKeyCredential>()?);
    let (handle, credential_id) =
        party.identify_discoverable_authentication(&assertion).map_err(|_| rejected())?;
    retrying(|| async {
        let mut changes = ChangeSet::default();
        let state = Scope::PASSKEY_SIGN_IN.redeem(context, &answer.token, &mut changes).await?;
        let found = Account::load(&context.records, Id::from_bytes(handle.into_bytes())).await?;
        let mut account =
            found.filter(|it| it.user.status == Status::Active).ok_or_else(rejected)?;
        let passkeys = &mut account.secrets.passkeys;
        let used = passkeys.iter().position(|it| it.credential.cred_id()[..] == *credential_id);
        let used = used.ok_or_else(rejected)?;
        let key = key_to_check(&passkeys[used], &assertion);
        match party.finish_discoverable_authentication_v2(&assertion, state, &key) {
            Ok(result) => {
                passkeys[used].credential.update_credential(&result);
                passkeys[used].used_at = Some(context.now());
                let event = sign_in::signed_in(&account, "passkey");
                session::begin(context, account, event, changes).await
            }
            // The signature is valid but its counter has not risen, so two devices hold a key that
            // cannot be synced. We cannot tell which one is the copy.
            Err(WebauthnError::CredentialPossibleCompromise) => {
                passkeys.remove(used);
                account.revoke_sessions(&mut changes);
                let what = "One of your passkeys seems to have been copied. We have removed it, \
                            and signed you out everywhere.";
                context
                    .commit_security_change(&account, "user.passkey_cloned", what, changes)
                    .await?;
                Err(rejected())
            }
            Err(_) => Err(rejected()),
        }
    })
    .await
}

/// The library demands a counter that rises, and that a key never becomes syncable. But an update
/// of a phone can make its keys syncable, and the devices that share such a key do not share a
/// counter. The flag is covered by the signature that the library then checks.
fn key_to_check(passkey: &Passkey, assertion: &PublicKeyCredential) -> DiscoverableKey {
    let mut credential = Credential::from(passkey.credential.clone());
    let flags = assertion.response.authenticator_data.get(FLAGS_AT);
    if flags.is_some_and(|flags| flags & BACKUP_ELIGIBLE != 0) {
        (credential.backup_eligible, credential.counter) = (true, 0);
    }
    webauthn_rs::prelude::Passkey::from(credential).into()
}

impl Answer {
    fn read<T: DeserializeOwned>(&self) -> Result<T, Error> {
        T::deserialize(&self.credential).map_err(|why| refusal::invalid("credential", why))
    }
}

fn party(context: &RequestContext) -> Result<Webauthn, Error> {
    let origin = context.state.hosts.origins.on_host(context.host.name());
    let origin = Url::parse(&origin).map_err(Error::internal)?;
    WebauthnBuilder::new(&context.site.relying_party, &origin)
        .and_then(|builder| builder.rp_name(&context.site.name).build())
        .map_err(|_| {
            refusal::conflict("passkeys_off", "Passkeys need a host name, not an address.")
        })
}

fn require_room(account: &Account) -> Result<(), Error> {
    let full = || refusal::denied("too_many_passkeys", "You have 10 passkeys. Remove one first.");
    (account.secrets.passkeys.len() < MAX_PASSKEYS).then_some(()).ok_or_else(full)
}

fn rejected() -> Error {
    refusal::unproven("invalid_passkey", "That passkey was not accepted.")
}
