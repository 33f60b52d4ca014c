//! Starting and ending sessions, and the signed-in caller of a request.

mod authenticator;
mod jar;

use std::ops::Deref;
use std::sync::Arc;

use gangway_core::ledger::Event;
use gangway_core::{Id, Timestamp};
use gangway_web::axum::extract::FromRequestParts;
use gangway_web::axum::http::request::Parts;
use gangway_web::{Error, Gate, Principal, masked};

pub(crate) use self::authenticator::{Sessions, refresh};
use crate::context::refusal::{self, retrying};
use crate::context::request::RequestContext;
use crate::context::state::AccountsState;
use crate::model::account::Account;
use crate::model::family::Family;
use crate::model::secrets::KnownDevice;
use crate::model::user::{Status, User};
use crate::store::{ChangeSet, Records, Stored};
use crate::theme::Letter;
use crate::theme::screen::SessionView;

/// The most devices of one user, each with at most one session. The oldest is dropped first.
const MAX_DEVICES: usize = 20;

/// Starts a session for `account` in this browser, in one commit with `changes` and `event`.
pub(crate) async fn begin(
    context: &RequestContext,
    mut account: Account,
    event: Event,
    mut changes: ChangeSet,
) -> Result<User, Error> {
    let (state, now) = (&context.state, context.now());
    let device = jar::device(context).unwrap_or_else(|| state.new_id());
    let family = Stored::new(Family {
        agent: context.agent.to_string(),
        network: masked(context.client).to_string(),
        ..Family::new(state.new_id(), &account, device, state.new_id(), now)
    });

    let devices = &mut account.secrets.devices;
    let known = devices.iter().position(|known| known.id == device);
    if let Some(replaced) = known.or((devices.len() >= MAX_DEVICES).then_some(0)) {
        changes.remove::<Family>(devices.remove(replaced).session.to_string());
    }
    devices.push(KnownDevice { id: device, session: family.id });
    // A user who has just confirmed their address gets no e-mail about a new device.
    if account.user.status == Status::Pending {
        account.set_status(Status::Active, &mut changes)?;
    } else if known.is_none() {
        let Family { agent, network, .. } = family.value.clone();
        context.mail(&account.user, Letter::NewDevice { agent, network, at: now }, &mut changes)?;
    }
    account.user.signed_in_at = Some(now);
    let event = context.describe(event).with("session", family.id).personal("device", device);
    account.save(event, &mut changes);
    changes.put(&family);

    context.records.commit(changes).await?;
    jar::fill(context, &account.user, &family)?;
    Ok(account.user.value)
}

/// An account and one of its sessions, both as they are stored now.
pub(crate) struct Live {
    pub(crate) account: Account,
    pub(crate) family: Stored<Family>,
}

impl Live {
    async fn load(records: &Records, session: Id, now: Timestamp) -> Result<Option<Self>, Error> {
        let Some(family) = records.get::<Family>(&session.to_string()).await? else {
            return Ok(None);
        };
        let account = Account::load(records, family.user).await?;
        Ok(account.filter(|it| family.admits(it, now)).map(|account| Self { account, family }))
    }
}

/// A request by a user who is signed in.
pub(crate) struct Caller {
    context: RequestContext,
    pub(crate) principal: Principal,
}

impl Caller {
    /// The weakest gate for a route whose handler extracts this.
    pub(crate) const GATE: Gate = Gate::SignedIn;

    /// Reads the caller's account and session. An access token stays valid for minutes after its
    /// session ends, so every action on an account must call this.
    pub(crate) async fn live(&self) -> Result<Live, Error> {
        let live = Live::load(&self.records, self.principal.session, self.now()).await?;
        live.ok_or_else(|| {
            jar::empty(self);
            Error::unauthorized().message("Your session has ended. Please sign in again.")
        })
    }

    /// The account, if its owner has proven who they are in the last few minutes.
    pub(crate) async fn stepped_up(&self) -> Result<Account, Error> {
        let Live { account, family } = self.live().await?;
        let refusal =
            || refusal::denied(refusal::STEP_UP_REQUIRED, "Confirm that it is you first.");
        family.is_stepped_up(self.now()).then_some(account).ok_or_else(refusal)
    }

    /// The caller's open sessions, newest first.
    pub(crate) async fn sessions(&self, account: &Account) -> Result<Vec<SessionView>, Error> {
        let mut sessions = Vec::new();
        for device in account.secrets.devices.iter().rev() {
            let family = self.records.get::<Family>(&device.session.to_string()).await?;
            if let Some(family) = family.filter(|family| family.admits(account, self.now())) {
                let Family { id, agent, network, renewed_at: seen_at, .. } = family.value;
                let is_current = id == self.principal.session;
                sessions.push(SessionView { id, agent, network, seen_at, is_current });
            }
        }
        Ok(sessions)
    }

    /// Ends one of the caller's sessions or, with `None`, all of them.
    pub(crate) async fn sign_out(&self, session: Option<Id>) -> Result<(), Error> {
        retrying(|| async {
            let (mut account, mut changes) = (self.live().await?.account, ChangeSet::default());
            let event = match session {
                Some(id) if account.secrets.devices.iter().any(|device| device.session == id) => {
                    changes.remove::<Family>(id.to_string());
                    account.event("user.signed_out").with("session", id)
                }
                Some(_) => return Err(Error::not_found()),
                None => {
                    account.revoke_sessions(&mut changes);
                    account.event("user.signed_out_everywhere")
                }
            };
            account.save(event, &mut changes);
            Ok(self.records.commit(changes).await?)
        })
        .await?;
        if session.is_none_or(|id| id == self.principal.session) {
            self.forget();
        }
        Ok(())
    }

    /// Deletes the session's cookies from the browser.
    pub(crate) fn forget(&self) {
        jar::empty(self);
    }
}

impl Deref for Caller {
    type Target = RequestContext;

    fn deref(&self) -> &RequestContext {
        &self.context
    }
}

impl FromRequestParts<Arc<AccountsState>> for Caller {
    type Rejection = Error;

    async fn from_request_parts(
        parts: &mut Parts,
        state: &Arc<AccountsState>,
    ) -> Result<Self, Error> {
        let principal =
            <Principal as FromRequestParts<_>>::from_request_parts(parts, state).await?;
        Ok(Self { context: RequestContext::from_request_parts(parts, state).await?, principal })
    }
}
