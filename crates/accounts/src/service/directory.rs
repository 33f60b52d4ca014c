//! Access to users from another app's code.

use std::sync::{Arc, OnceLock};

use gangway_core::mail::Link;
use gangway_core::{Id, Tenant};
use gangway_web::{Error, Role};

use super::flows::links::SIGN_IN_PAGE;
use crate::context::refusal::{self, retrying};
use crate::context::state::AccountsState;
use crate::context::ticket::Scope;
use crate::model::account::{Account, Handle};
use crate::model::user::{EmailAddress, Status, User};
use crate::store::ChangeSet;

/// Reads and creates users, from [`Accounts::directory`](crate::Accounts::directory). It checks no
/// permissions. Every method fails until the accounts app has started, or if the store fails.
#[derive(Clone, Default)]
pub struct Directory(pub(crate) Arc<OnceLock<Arc<AccountsState>>>);

impl Directory {
    /// The user with this id, such as a [`Principal`](gangway_web::Principal)'s.
    pub async fn user(&self, tenant: &Tenant, id: Id) -> Result<Option<User>, Error> {
        let records = self.state()?.records(tenant.clone());
        Ok(records.get::<User>(&id.to_string()).await?.map(|user| user.value))
    }

    /// The user with this address. If there is none, an active one with `role` and no password is
    /// made, and nothing is mailed.
    pub async fn find_or_create(
        &self,
        tenant: &Tenant,
        email: &EmailAddress,
        role: Role,
    ) -> Result<User, Error> {
        let state = self.state()?;
        let records = state.records(tenant.clone());
        retrying(|| async {
            if let Some(found) = Account::find(&records, Handle::Email(email)).await? {
                return Ok(found.user.value);
            }
            let user = User::new(state.new_id(), email, state.clock.now());
            let account = Account::new(User { role, status: Status::Active, ..user });
            let mut changes = ChangeSet::default();
            account.save(account.event("user.created"), &mut changes);
            records.commit(changes).await?;
            Ok(account.user.value)
        })
        .await
    }

    /// A link that signs the user in, once, within 15 minutes. A second factor is still required.
    ///
    /// # Errors
    /// 404 if there is no such user, and 409 if their account is blocked, banned or closed.
    pub async fn sign_in_link(&self, tenant: &Tenant, id: Id) -> Result<Link, Error> {
        self.state()?.issue_link(tenant, id).await
    }

    fn state(&self) -> Result<&Arc<AccountsState>, Error> {
        self.0.get().ok_or_else(|| Error::internal("the app `accounts` has not started"))
    }
}

impl AccountsState {
    /// See [`Directory::sign_in_link`].
    pub(crate) async fn issue_link(&self, tenant: &Tenant, id: Id) -> Result<Link, Error> {
        let (site, records) = (self.hosts.home_of(tenant).await?, self.records(tenant.clone()));
        retrying(|| async {
            let account = Account::load(&records, id).await?.ok_or_else(Error::not_found)?;
            if !account.user.status.takes_links() {
                let why = format!("That account is {}.", account.user.status);
                return Err(refusal::conflict("account_closed", why));
            }
            let mut changes = ChangeSet::default();
            account.save(account.event("user.link_issued"), &mut changes);
            records.commit(changes).await?;
            self.link(&site, SIGN_IN_PAGE, Scope::SIGN_IN_LINK, &account, None)
        })
        .await
    }
}
