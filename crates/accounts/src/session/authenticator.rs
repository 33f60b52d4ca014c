//! Tells the pipeline who is signed in. A valid access token is checked with no read; an expired
//! one is renewed in passing.

use std::sync::Arc;

use gangway_core::{Tenant, async_trait};
use gangway_web::axum::http::header::COOKIE;
use gangway_web::{Authenticator, Credentials, Error, Principal};

use super::family::{Advance, Generation};
use super::passed::{Fingerprint, Passed};
use super::{Family, Live, jar};
use crate::agent::Agent;
use crate::realm::Realm;
use crate::refusal;
use crate::store::{ChangeSet, retrying};
use crate::user::User;
use crate::visit::Visit;

pub(crate) struct Sessions {
    realm: Arc<Realm>,
    passed: Passed,
}

impl Sessions {
    pub(crate) fn new(realm: Arc<Realm>) -> Self {
        Self { realm, passed: Passed::default() }
    }

    async fn check(
        &self,
        request: Credentials<'_>,
        fingerprint: Fingerprint,
    ) -> Result<Option<Principal>, Error> {
        let Some(site) = self.realm.hosts.site(request.host.name()) else { return Ok(None) };
        let visit = Visit {
            realm: self.realm.clone(),
            records: self.realm.records(site.tenant.clone()),
            site,
            host: request.host.clone(),
            client: request.client,
            agent: Agent::of(request.headers),
            cookies: request.cookies.clone(),
            stated_place: None,
        };
        let Some(access) = jar::access(&visit) else { return refresh(&visit).await };
        check_tenant(&visit, &access.principal.tenant)?;
        self.passed.remember(fingerprint, access.clone());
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
        if let Some(access) = self.passed.recall(&fingerprint)
            && access.holds_at(self.realm.clock.now())
            && self.realm.hosts.tenant(request.host.name()).as_ref()
                == Some(&access.principal.tenant)
        {
            return Ok(Some(access.principal));
        }
        // Boxed, so that the usual request's future stays small.
        Box::pin(self.check(request, fingerprint)).await
    }

    async fn confirm(&self, principal: Principal) -> Result<Option<Principal>, Error> {
        let Principal { id, tenant, session, .. } = principal;
        let live = Live::load(&self.realm.records(tenant.clone()), session, self.realm.clock.now())
            .await?;
        Ok(live.map(|live| Principal::new(id, tenant, live.account.user.role, session)))
    }

    async fn is_stepped_up(&self, principal: &Principal) -> Result<bool, Error> {
        let (records, now) = (self.realm.records(principal.tenant.clone()), self.realm.clock.now());
        let live = Live::load(&records, principal.session, now).await?;
        Ok(live.is_some_and(|live| live.family.is_stepped_up(now)))
    }

    fn step_up_url(&self) -> Option<&str> {
        Some("/account/confirm")
    }

    async fn name_of(&self, principal: &Principal) -> Result<Option<String>, Error> {
        let records = self.realm.records(principal.tenant.clone());
        Ok(records.get::<User>(&principal.id.to_string()).await?.map(|user| user.email.to_string()))
    }

    fn sign_in_url(&self) -> Option<&str> {
        Some("/sign-in")
    }
}

/// Trades the refresh token for new cookies. Of any number of requests that bring the same one, on
/// any instances, one commits the rotation; the others read it back and get the same token.
pub(crate) async fn refresh(visit: &Visit) -> Result<Option<Principal>, Error> {
    let Some(token) = jar::refresh_token(visit) else { return Ok(None) };
    check_tenant(visit, &token.tid)?;
    let renewed = retrying(|| async {
        let (now, mut changes) = (visit.now(), ChangeSet::default());
        let Some(mut live) = Live::load(&visit.records, token.sid, now).await? else {
            return Ok(None);
        };
        if jar::device(visit) != Some(live.family.device) {
            return Ok(None);
        }
        match live.family.advance(token.generation, now) {
            Advance::Repeat => Ok(Some(live)),
            Advance::Rotate(seq) => {
                live.family.rotate(Generation { seq, jti: visit.realm.new_id() }, now);
                changes.put(&live.family);
                visit.records.commit(changes).await.map(|()| Some(live))
            }
            Advance::Revoke(reason) => {
                let (user, session) = (live.family.user, token.sid);
                tracing::warn!(%user, %session, reason, "Ended a session whose token was replayed");
                let event = live.account.event("user.session_revoked").with("reason", reason);
                live.account.save(visit.describe(event.with("session", session)), &mut changes);
                changes.remove::<Family>(session.to_string());
                visit.records.commit(changes).await.map(|()| None)
            }
        }
    });
    let Some(Live { account, family }) = renewed.await? else {
        jar::empty(visit);
        return Ok(None);
    };
    jar::fill(visit, &account.user, &family)?;
    Ok(Some(Principal::new(account.user.id, token.tid, account.user.role, family.id)))
}

fn check_tenant(visit: &Visit, tenant: &Tenant) -> Result<(), Error> {
    if *tenant == visit.site.tenant {
        return Ok(());
    }
    jar::empty(visit);
    Err(refusal::denied("wrong_tenant", "That session belongs to another site. Please reload."))
}
