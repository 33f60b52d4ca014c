//! Accounts that the operator makes. They are active at once, and no mail is sent.

use gangway_web::{Error, Role};

use super::Actor;
use crate::context::refusal::{conflict, retrying};
use crate::context::state::AccountsState;
use crate::model::account::{Account, Claim, handles_of};
use crate::model::user::{EmailAddress, Name, NewPassword, Status, User, Username};
use crate::store::{ChangeSet, Records};

pub(crate) struct NewUser {
    pub(crate) email: EmailAddress,
    pub(crate) role: Role,
    pub(crate) name: Option<Name>,
    pub(crate) username: Option<Username>,
    pub(crate) password: Option<NewPassword>,
}

/// Makes all of the accounts, or none. An account that exists is never changed.
pub(crate) async fn enrol(
    state: &AccountsState,
    records: &Records,
    new_users: Vec<NewUser>,
    method: &'static str,
) -> Result<Vec<Account>, Error> {
    let (mut accounts, mut handles) = (Vec::new(), Vec::new());
    for NewUser { email, role, name, username, password } in new_users {
        let new = User::new(state.new_id(), email, state.clock.now());
        let user =
            User { role, name, username, status: Status::Active, email_verified: true, ..new };
        handles.extend(handles_of(&user));
        let mut account = Account::new(user);
        if let Some(NewPassword(password)) = password {
            let hash = state.passwords.hash(&password, &state.random).await;
            account.secrets.password_hash = Some(hash.map_err(Error::internal)?);
        }
        accounts.push(account);
    }
    retrying(|| async {
        for (index, handle) in handles.iter().enumerate() {
            let (what, value) = handle.split_once(':').unwrap_or_default();
            if handles[..index].contains(handle) {
                return Err(conflict("taken", format!("The {what} {value} comes twice.")));
            }
            if records.get::<Claim>(handle).await?.is_some() {
                return Err(conflict(
                    "taken",
                    format!("The {what} {value} has an account already."),
                ));
            }
        }
        let mut changes = ChangeSet::default();
        for account in &accounts {
            let event = account.event("user.created").with("method", method);
            account.save(Actor::CommandLine.sign(event), &mut changes);
        }
        Ok(records.commit(changes).await?)
    })
    .await?;
    Ok(accounts)
}
