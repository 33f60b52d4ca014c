//! Starting, renewing and ending sessions, and the signed-in caller of a request.

mod jar;
mod revocations;

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;

use gangway_core::ledger::Event;
use gangway_core::mail::Address;
use gangway_core::{Id, Tenant, Timestamp, async_trait};
use gangway_web::axum::extract::FromRequestParts;
use gangway_web::axum::http::header::{COOKIE, USER_AGENT};
use gangway_web::axum::http::request::Parts;
use gangway_web::{Authenticator, Credentials, Error, Gate, HostOwner, Person, Principal, masked};
use parking_lot::RwLock;
use sha2::{Digest, Sha256};

use self::jar::Access;
pub(crate) use self::revocations::Revocations;
use crate::context::refusal::{self, retrying};
use crate::context::request::{Agent, RequestContext};
use crate::context::state::AccountsState;
use crate::model::account::{Account, Handle, KnownDevice, Secrets};
use crate::model::family::{Advance, Family, Generation};
use crate::model::user::{Status, User};
use crate::store::{ChangeSet, Record, Records, Stored, decode};
use crate::theme::{Letter, SessionView};

/// The most devices of one user, each with at most one session. The oldest is dropped first.
const MAX_DEVICES: usize = 20;
/// The cache is emptied when it reaches this size.
const CACHE_CAPACITY: usize = 4_096;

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
    /// Reads the session and its account in one call to the store.
    async fn of(
        principal: &Principal,
        records: &Records,
        now: Timestamp,
    ) -> Result<Option<Self>, Error> {
        let (session, id) = (principal.session.to_string(), principal.id.to_string());
        let names = [(Family::KIND, &*session), (User::KIND, &id), (Secrets::KIND, &id)];
        let [family, user, secrets] = records.get_each(names).await?;
        let Some(family) = decode(family)? else { return Ok(None) };
        Ok(Self::admitted(family, Account::decode(user, secrets)?, now))
    }

    /// For a refresh token, which names the session and not its user.
    async fn load(records: &Records, session: Id, now: Timestamp) -> Result<Option<Self>, Error> {
        let Some(family) = records.get::<Family>(&session.to_string()).await? else {
            return Ok(None);
        };
        let account = Account::load(records, family.user).await?;
        Ok(Self::admitted(family, account, now))
    }

    fn admitted(family: Stored<Family>, account: Option<Account>, now: Timestamp) -> Option<Self> {
        let account = account.filter(|it| it.user.id == family.user && family.admits(it, now))?;
        Some(Self { account, family })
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

    /// Reads the caller's account and session. An access token is accepted for a moment after
    /// its session ends, so every action on an account must call this.
    pub(crate) async fn live(&self) -> Result<Live, Error> {
        let live = Live::of(&self.principal, &self.records, self.now()).await?;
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

/// Tells the pipeline who is signed in. A valid access token needs no read from the store. An
/// expired one is renewed during the request.
pub(crate) struct Sessions {
    state: Arc<AccountsState>,
    /// Verified credentials, which may have expired. A browser sends the same cookies for minutes,
    /// and checking their three signatures takes a third of a cheap request's time.
    cache: RwLock<HashMap<Fingerprint, Access>>,
    revocations: Revocations,
}

impl Sessions {
    pub(crate) fn new(state: Arc<AccountsState>, revocations: Revocations) -> Self {
        Self { state, cache: RwLock::default(), revocations }
    }

    async fn check(
        &self,
        request: Credentials<'_>,
        fingerprint: Fingerprint,
    ) -> Result<Option<Principal>, Error> {
        let Some(site) = self.state.hosts.site(request.host.name()) else { return Ok(None) };
        let context = RequestContext {
            state: self.state.clone(),
            records: self.state.records(site.tenant.clone()),
            site,
            host: request.host.clone(),
            client: request.client,
            agent: Agent::of(request.headers),
            cookies: request.cookies.clone(),
            stated_place: None,
            next: None,
            words: self.state.languages[0].clone(),
        };
        let Some(access) = jar::access(&context) else { return refresh(&context).await };
        check_tenant(&context, &access.principal.tenant)?;
        self.remember(fingerprint, access.clone());
        self.revocations.apply(access.principal).await
    }

    fn remember(&self, fingerprint: Fingerprint, access: Access) {
        let mut cache = self.cache.write();
        if cache.len() == CACHE_CAPACITY {
            cache.clear();
        }
        cache.insert(fingerprint, access);
    }
}

#[async_trait]
impl Authenticator for Sessions {
    async fn authenticate(&self, request: Credentials<'_>) -> Result<Option<Principal>, Error> {
        if !request.headers.contains_key(COOKIE) {
            return Ok(None);
        }
        let fingerprint = Fingerprint::of(&request);
        let cached = self.cache.read().get(&fingerprint).cloned();
        if let Some(access) = cached
            && access.holds_at(self.state.clock.now())
            && self.state.hosts.tenant(request.host.name()).as_ref()
                == Some(&access.principal.tenant)
        {
            return self.revocations.apply(access.principal).await;
        }
        // Boxed, so that the usual request's future stays small.
        Box::pin(self.check(request, fingerprint)).await
    }

    fn owner_of(&self, host: &str) -> HostOwner {
        self.state.hosts.owner(host)
    }

    async fn confirm(&self, principal: Principal) -> Result<Option<Principal>, Error> {
        let records = self.state.records(principal.tenant.clone());
        let live = Live::of(&principal, &records, self.state.clock.now()).await?;
        let Principal { id, tenant, session, .. } = principal;
        Ok(live.map(|live| Principal::new(id, tenant, live.account.user.role, session)))
    }

    async fn recheck(&self, principal: Principal) -> Result<Option<Principal>, Error> {
        self.revocations.apply(principal).await
    }

    async fn is_stepped_up(&self, principal: &Principal) -> Result<bool, Error> {
        let (records, now) = (self.state.records(principal.tenant.clone()), self.state.clock.now());
        let live = Live::of(principal, &records, now).await?;
        Ok(live.is_some_and(|live| live.family.is_stepped_up(now)))
    }

    fn step_up_url(&self) -> Option<&str> {
        Some("/account/confirm")
    }

    async fn name_of(&self, principal: &Principal) -> Result<Option<String>, Error> {
        let records = self.state.records(principal.tenant.clone());
        Ok(records.get::<User>(&principal.id.to_string()).await?.map(|user| user.email.to_string()))
    }

    async fn person(&self, tenant: &Tenant, id: Id) -> Result<Option<Person>, Error> {
        let user = self.state.records(tenant.clone()).get::<User>(&id.to_string()).await?;
        Ok(user.filter(|user| user.status != Status::Deleted).map(|user| {
            Person::new(id, user.name.as_ref().map(ToString::to_string), user.email.address())
        }))
    }

    async fn user_at(&self, tenant: &Tenant, address: &Address) -> Result<Option<Id>, Error> {
        let Ok(email) = address.to_string().parse() else { return Ok(None) };
        let records = self.state.records(tenant.clone());
        Ok(Account::find(&records, Handle::Email(&email)).await?.map(|account| account.user.id))
    }

    fn sign_in_url(&self) -> Option<&str> {
        Some("/sign-in")
    }
}

/// Exchanges the refresh token for new cookies. If several requests send the same token, on any
/// instances, one commits the rotation, and the others read it and get the same new token.
pub(crate) async fn refresh(context: &RequestContext) -> Result<Option<Principal>, Error> {
    let Some(token) = jar::refresh_token(context) else { return Ok(None) };
    check_tenant(context, &token.tid)?;
    let renewed = retrying(|| async {
        let (now, mut changes) = (context.now(), ChangeSet::default());
        let Some(mut live) = Live::load(&context.records, token.sid, now).await? else {
            return Ok(None);
        };
        if jar::device(context) != Some(live.family.device) {
            return Ok(None);
        }
        match live.family.advance(token.generation, now) {
            Advance::Repeat => Ok(Some(live)),
            Advance::Rotate(seq) => {
                live.family.rotate(Generation { seq, jti: context.state.new_id() }, now);
                changes.put(&live.family);
                context.records.commit(changes).await?;
                Ok(Some(live))
            }
            Advance::Revoke(reason) => {
                let (user, session) = (live.family.user, token.sid);
                tracing::warn!(%user, %session, reason, "Ended a session whose token was replayed");
                let event = live.account.event("user.session_revoked").with("reason", reason);
                live.account.save(context.describe(event.with("session", session)), &mut changes);
                changes.remove::<Family>(session.to_string());
                context.records.commit(changes).await?;
                Ok(None)
            }
        }
    });
    let Some(Live { account, family }) = renewed.await? else {
        jar::empty(context);
        return Ok(None);
    };
    jar::fill(context, &account.user, &family)?;
    Ok(Some(Principal::new(account.user.id, token.tid, account.user.role, family.id)))
}

fn check_tenant(context: &RequestContext, tenant: &Tenant) -> Result<(), Error> {
    if *tenant == context.site.tenant {
        return Ok(());
    }
    jar::empty(context);
    Err(refusal::denied("wrong_tenant", "That session belongs to another site. Please reload."))
}

/// A hash of everything that the checks of a session's cookies read.
#[derive(PartialEq, Eq, Hash)]
struct Fingerprint([u8; 32]);

impl Fingerprint {
    fn of(request: &Credentials<'_>) -> Self {
        let mut hash = Sha256::new_with_prefix(request.host.name());
        for name in [USER_AGENT, COOKIE] {
            // No header holds either of these two separators.
            hash.update("\r");
            for line in request.headers.get_all(name) {
                hash.update("\n");
                hash.update(line);
            }
        }
        Self(hash.finalize().into())
    }
}
