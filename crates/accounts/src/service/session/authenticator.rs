//! Tells the pipeline who is signed in. A valid access token needs no read from the store. An
//! expired one is renewed during the request.

use std::collections::HashMap;
use std::sync::Arc;

use gangway_core::{Tenant, async_trait};
use gangway_web::axum::http::header::{COOKIE, USER_AGENT};
use gangway_web::{Authenticator, Credentials, Error, Principal};
use parking_lot::RwLock;
use sha2::{Digest, Sha256};

use super::Live;
use super::jar::{self, Access};
use crate::context::agent::Agent;
use crate::context::refusal::{self, retrying};
use crate::context::request::RequestContext;
use crate::context::state::AccountsState;
use crate::model::family::{Advance, Family, Generation};
use crate::model::user::User;
use crate::store::ChangeSet;

pub(crate) struct Sessions {
    state: Arc<AccountsState>,
    cache: CredentialCache,
}

impl Sessions {
    pub(crate) fn new(state: Arc<AccountsState>) -> Self {
        Self { state, cache: CredentialCache::default() }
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
        };
        let Some(access) = jar::access(&context) else { return refresh(&context).await };
        check_tenant(&context, &access.principal.tenant)?;
        self.cache.remember(fingerprint, access.clone());
        Ok(Some(access.principal))
    }
}

#[async_trait]
impl Authenticator for Sessions {
    async fn authenticate(&self, request: Credentials<'_>) -> Result<Option<Principal>, Error> {
        if !request.headers.contains_key(COOKIE) {
            return Ok(None);
        }
        let fingerprint = Fingerprint::of(&request);
        if let Some(access) = self.cache.recall(&fingerprint)
            && access.holds_at(self.state.clock.now())
            && self.state.hosts.tenant(request.host.name()).as_ref()
                == Some(&access.principal.tenant)
        {
            return Ok(Some(access.principal));
        }
        // Boxed, so that the usual request's future stays small.
        Box::pin(self.check(request, fingerprint)).await
    }

    async fn confirm(&self, principal: Principal) -> Result<Option<Principal>, Error> {
        let Principal { id, tenant, session, .. } = principal;
        let live = Live::load(&self.state.records(tenant.clone()), session, self.state.clock.now())
            .await?;
        Ok(live.map(|live| Principal::new(id, tenant, live.account.user.role, session)))
    }

    async fn is_stepped_up(&self, principal: &Principal) -> Result<bool, Error> {
        let (records, now) = (self.state.records(principal.tenant.clone()), self.state.clock.now());
        let live = Live::load(&records, principal.session, now).await?;
        Ok(live.is_some_and(|live| live.family.is_stepped_up(now)))
    }

    fn step_up_url(&self) -> Option<&str> {
        Some("/account/confirm")
    }

    async fn name_of(&self, principal: &Principal) -> Result<Option<String>, Error> {
        let records = self.state.records(principal.tenant.clone());
        Ok(records.get::<User>(&principal.id.to_string()).await?.map(|user| user.email.to_string()))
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

/// The cache is emptied when it reaches this size.
const CAPACITY: usize = 4_096;

/// The key of a cache of verified credentials: a hash of everything that the checks read. A browser
/// sends the same cookies for minutes, and checking their three signatures takes a third of a cheap
/// request's time.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Fingerprint([u8; 32]);

impl Fingerprint {
    pub(super) fn of(request: &Credentials<'_>) -> Self {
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

#[derive(Default)]
pub(super) struct CredentialCache(RwLock<HashMap<Fingerprint, Access>>);

impl CredentialCache {
    /// The caller must check that it has not expired.
    fn recall(&self, fingerprint: &Fingerprint) -> Option<Access> {
        self.0.read().get(fingerprint).cloned()
    }

    fn remember(&self, fingerprint: Fingerprint, access: Access) {
        let mut cache = self.0.write();
        if cache.len() == CAPACITY {
            cache.clear();
        }
        cache.insert(fingerprint, access);
    }
}
