//! Proving that a number is the user's, with a code that is sent to it.

use gangway_core::mail::{Phone, Sms};
use gangway_core::outbox::Intent;
use gangway_web::Error;
use serde::Deserialize;
use utoipa::ToSchema;

use super::profile;
use crate::context::refusal::{self, retrying};
use crate::context::throttle::Throttle;
use crate::model::account::{Account, Handle};
use crate::model::secrets::CODE_LIFETIME;
use crate::model::user::User;
use crate::service::session::Caller;
use crate::store::ChangeSet;

pub(super) const TEXTING: &str = "texting";

#[derive(Deserialize, ToSchema)]
pub(crate) struct Code {
    pub(crate) code: String,
}

pub(crate) async fn send_code(caller: &Caller) -> Result<(), Error> {
    if !caller.state.offers.sms {
        return Err(refusal::conflict("sms_off", "This site sends no text messages."));
    }
    retrying(|| async {
        let (mut account, mut changes) = (caller.live().await?.account, ChangeSet::default());
        let phone = unverified_number(&account)?;
        // Each message costs money, and one number could be entered in many accounts.
        Throttle::new(caller, TEXTING, account.user.id).count(&mut changes).await?;
        Throttle::new(caller, TEXTING, &phone).count(&mut changes).await?;
        let (code, sent) = caller.new_code(&phone);
        account.secrets.phone_code = Some(sent);
        let intent = Intent::sms(&Sms::code(phone, code)).map_err(Error::internal)?;
        changes.intents.push(intent.about(account.user.id).expires_in(CODE_LIFETIME));
        account.save(account.event("user.phone_code_sent"), &mut changes);
        Ok(caller.records.commit(changes).await?)
    })
    .await
}

pub(crate) async fn verify(caller: &Caller, request: &Code) -> Result<User, Error> {
    let throttle = Throttle::new(caller, "phone-guess", caller.principal.id);
    throttle.count_now().await?;
    retrying(|| async {
        let (mut account, mut changes) = (caller.live().await?.account, ChangeSet::default());
        let phone = unverified_number(&account)?;
        caller.check_code(account.secrets.phone_code.take(), &phone, &request.code)?;
        profile::require_free(caller, Handle::Phone(&phone), "phone").await?;
        account.user.phone_verified = true;
        throttle.forgive(&mut changes);
        account.save(account.event("user.phone_verified"), &mut changes);
        caller.records.commit(changes).await?;
        Ok(account.user.value)
    })
    .await
}

fn unverified_number(account: &Account) -> Result<Phone, Error> {
    let number = account.user.phone.clone().filter(|_| !account.user.phone_verified);
    number.ok_or_else(|| refusal::conflict("nothing_to_verify", "There is no number to verify."))
}
