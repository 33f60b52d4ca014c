//! An authenticator app's codes (RFC 6238), and the recovery codes that can replace them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use gangway_web::Error;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::password::Recovery;
use super::{bare_code, sign_in};
use crate::context::refusal::{self, bad_token, retrying, wrong_code};
use crate::context::request::RequestContext;
use crate::context::throttle::Throttle;
use crate::context::ticket::{Holder, Scope};
use crate::model::account::{Account, Totp};
use crate::model::user::User;
use crate::service::session::{self, Caller};
use crate::store::ChangeSet;
use crate::theme::{Letter, TotpOffer};

const RECOVERY_CODES: usize = 10;
/// Crockford's base 32, which leaves out the letters that look like digits.
const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";

type Secret = [u8; 20];

#[derive(Deserialize, ToSchema)]
pub(crate) struct TokenAndCode {
    pub(crate) token: String,
    pub(crate) code: String,
}

/// Shown this once.
#[derive(Serialize, ToSchema)]
pub(crate) struct RecoveryCodes {
    pub(crate) codes: Vec<String>,
}

pub(super) fn guesses<'a>(context: &'a RequestContext, account: &Account) -> Throttle<'a> {
    Throttle::new(context, "code-guess", account.user.id)
}

pub(crate) async fn sign_in(
    context: &RequestContext,
    request: &TokenAndCode,
) -> Result<User, Error> {
    let redeem = || async {
        let mut changes = ChangeSet::default();
        let (holder, recovery): (Holder, Option<Recovery>) =
            Scope::SECOND_FACTOR.redeem(context, &request.token, &mut changes).await?;
        Ok::<_, Error>((holder.account(context).await?, recovery, changes))
    };
    guesses(context, &redeem().await?.0).count_now().await?;
    retrying(|| async {
        let (mut account, recovery, mut changes) = redeem().await?;
        let method = use_code(context, &mut account, &request.code, &mut changes)?;
        if let Some(recovery) = recovery {
            recovery.apply(context, &mut account, &mut changes)?;
        }
        let event = sign_in::signed_in(&account, method);
        session::begin(context, account, event, changes).await
    })
    .await
}

/// Uses up an authenticator or recovery code, and returns which kind it was. The caller must have
/// counted the attempt.
pub(super) fn use_code(
    context: &RequestContext,
    account: &mut Account,
    typed: &str,
    changes: &mut ChangeSet,
) -> Result<&'static str, Error> {
    guesses(context, account).forgive(changes);
    let digest = recovery_digest(account, typed);
    if let Some(used) = account.secrets.recovery_codes.iter().position(|it| *it == digest) {
        account.secrets.recovery_codes.remove(used);
        let letter = Letter::SecurityChange("One of your recovery codes was used.");
        return context.mail(&account.user, letter, changes).map(|()| "recovery_code");
    }
    let purpose = sealed_for(account);
    let totp = account.secrets.totp.as_mut().ok_or_else(wrong_code)?;
    let sealed = BASE64.decode(&totp.sealed_secret).unwrap_or_default();
    let secret = context.state.sealer.open(&purpose, &sealed).and_then(|it| it.try_into().ok());
    let secret = secret.ok_or_else(|| Error::internal("ACCOUNTS_SEAL_KEY has changed"))?;
    let step = step_of(context, secret, typed).filter(|step| *step > totp.used_step);
    totp.used_step = step.ok_or_else(wrong_code)?;
    Ok("totp")
}

pub(crate) async fn offer(caller: &Caller) -> Result<TotpOffer, Error> {
    let account = caller.stepped_up().await?;
    let secret: Secret = caller.state.random.bytes();
    let content = (Holder::of(&account), secret);
    let token = Scope::NEW_TOTP.issue(&caller.state, &caller.site.tenant, content);
    describe(caller, &account, token, secret)
}

/// The offer that `token` came with, for a page that asks for the code again.
pub(crate) async fn offer_again(caller: &Caller, token: &str) -> Result<TotpOffer, Error> {
    let (account, secret) = redeem_offer(caller, token, &mut ChangeSet::default()).await?;
    describe(caller, &account, token.to_owned(), secret)
}

pub(crate) async fn enable(
    caller: &Caller,
    request: &TokenAndCode,
) -> Result<RecoveryCodes, Error> {
    retrying(|| async {
        let mut changes = ChangeSet::default();
        let (mut account, secret) = redeem_offer(caller, &request.token, &mut changes).await?;
        let used_step = step_of(caller, secret, &request.code).ok_or_else(wrong_code)?;
        let sealed_secret = BASE64.encode(caller.state.sealer.seal(&sealed_for(&account), &secret));
        account.secrets.totp = Some(Totp { sealed_secret, used_step });
        let codes = draw_recovery_codes(caller, &mut account);
        let what = "Signing in now also takes a code from an authenticator app.";
        caller.commit_security_change(&account, "user.totp_enabled", what, changes).await?;
        Ok(codes)
    })
    .await
}

pub(crate) async fn disable(caller: &Caller) -> Result<(), Error> {
    retrying(|| async {
        let mut account = with_totp(caller).await?;
        account.secrets.remove_totp();
        let what = "Signing in no longer takes a code from an authenticator app.";
        caller.commit_security_change(&account, "user.totp_disabled", what, <_>::default()).await
    })
    .await
}

pub(crate) async fn replace_recovery_codes(caller: &Caller) -> Result<RecoveryCodes, Error> {
    retrying(|| async {
        let mut account = with_totp(caller).await?;
        let codes = draw_recovery_codes(caller, &mut account);
        let (kind, what) = ("user.recovery_codes_replaced", "Your recovery codes were replaced.");
        caller.commit_security_change(&account, kind, what, <_>::default()).await.map(|()| codes)
    })
    .await
}

async fn with_totp(caller: &Caller) -> Result<Account, Error> {
    let account = Some(caller.stepped_up().await?).filter(|it| it.secrets.totp.is_some());
    account.ok_or_else(|| refusal::conflict("totp_off", "No authenticator app is set up."))
}

async fn redeem_offer(
    caller: &Caller,
    token: &str,
    changes: &mut ChangeSet,
) -> Result<(Account, Secret), Error> {
    let account = caller.live().await?.account;
    let (holder, secret): (Holder, _) = Scope::NEW_TOTP.redeem(caller, token, changes).await?;
    (holder == Holder::of(&account)).then_some((account, secret)).ok_or_else(bad_token)
}

fn describe(
    context: &RequestContext,
    account: &Account,
    token: String,
    secret: Secret,
) -> Result<TotpOffer, Error> {
    // In the URI's label, a colon separates the issuer from the account name.
    let totp = generator(secret)
        .with_issuer(Some(context.site.name.replace(':', " ")))
        .with_account_name(account.user.email.to_string().replace(':', " "))
        .build()
        .map_err(Error::internal)?;
    let uri = totp.to_url().map_err(Error::internal)?;
    Ok(TotpOffer { token, secret: totp.secret().to_base32(), uri })
}

/// SHA-1, six digits and 30 s, which every app supports. One step of drift is allowed each way.
fn generator(secret: Secret) -> totp_rs::Builder {
    totp_rs::Builder::new().with_secret(totp_rs::Secret::new_stack(secret)).with_skew(1)
}

fn step_of(context: &RequestContext, secret: Secret, typed: &str) -> Option<u64> {
    let now = context.now().as_second().try_into().ok()?;
    generator(secret).build().ok()?.check(&bare_code(typed), now)
}

fn sealed_for(account: &Account) -> String {
    format!("totp {}", account.user.id)
}

/// Each has 80 bits, which is too many to find from its digest.
fn draw_recovery_codes(context: &RequestContext, account: &mut Account) -> RecoveryCodes {
    let letter = |byte: u8| char::from(ALPHABET[usize::from(byte) % ALPHABET.len()]);
    let group = |_| String::from_iter(context.state.random.bytes::<4>().map(letter));
    let codes: Vec<_> = (0..RECOVERY_CODES).map(|_| [(); 4].map(group).join("-")).collect();
    account.secrets.recovery_codes = codes.iter().map(|it| recovery_digest(account, it)).collect();
    RecoveryCodes { codes }
}

fn recovery_digest(account: &Account, typed: &str) -> String {
    let code = bare_code(typed).replace(['i', 'l'], "1").replace('o', "0");
    const_hex::encode(Sha256::digest(format!("{} {code}", account.user.id)))
}
