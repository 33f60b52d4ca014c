//! Makes a block, a change of role or a sign-out hold on every instance within two seconds, though
//! an access token stays valid for minutes.
//!
//! Each of these commits a ledger entry, whichever instance or command makes it. So each instance
//! follows the ledgers of the tenants that it is serving, and remembers whose tokens are in doubt.
//! Such a session is read from the store once for each change. No other request reads anything.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use gangway_core::ledger::Entry;
use gangway_core::ledger::USER_ERASED;
use gangway_core::worker::Worker;
use gangway_core::{Id, Tenant, Timestamp, async_trait};
use gangway_web::{Error, Principal, Role};
use parking_lot::RwLock;

use super::Live;
use super::jar::ACCESS_LIFETIME;
use crate::context::state::AccountsState;

/// The entries that can end a session or change its role.
const KINDS: [&str; 12] = [
    "user.blocked",
    "user.banned",
    "user.closed",
    USER_ERASED,
    "user.role_changed",
    "user.signed_out",
    "user.signed_out_everywhere",
    "user.session_revoked",
    "user.password_changed",
    "user.email_changed",
    "user.passkey_cloned",
    "user.totp_disabled",
];
const POLL: Duration = Duration::from_secs(1);
/// No token from before a change lasts this long after it, even if the instances' clocks differ.
const MEMORY: Duration = ACCESS_LIFETIME.saturating_mul(2);
const PAGE: u32 = 200;
const TENANTS_AT_ONCE: usize = 4;

#[derive(Clone)]
pub(crate) struct Revocations {
    state: Arc<AccountsState>,
    feeds: Arc<RwLock<HashMap<Tenant, Feed>>>,
}

/// What one tenant's ledger has said lately.
struct Feed {
    /// The last entry that was read.
    seq: u64,
    /// A ledger that no request has needed by then is no longer followed.
    wanted_until: Timestamp,
    doubts: HashMap<Id, Doubt>,
}

/// The latest change to one user.
struct Doubt {
    seq: u64,
    at: Timestamp,
    /// The role of each session that was read since, or `None` if it has ended.
    sessions: HashMap<Id, Option<Role>>,
}

impl Feed {
    fn note(&mut self, entries: &[Entry]) {
        for entry in entries.iter().filter(|entry| KINDS.contains(&entry.kind.as_str())) {
            let Ok(user) = entry.subject.parse() else { continue };
            if self.doubts.get(&user).is_none_or(|known| known.seq < entry.seq) {
                let doubt = Doubt { seq: entry.seq, at: entry.at, sessions: HashMap::new() };
                self.doubts.insert(user, doubt);
            }
        }
    }
}

impl Revocations {
    pub(crate) fn new(state: Arc<AccountsState>) -> Self {
        Self { state, feeds: Arc::default() }
    }

    /// `principal`, whom a valid access token names, as they are now. `None` if their session has
    /// ended.
    pub(super) async fn apply(&self, mut principal: Principal) -> Result<Option<Principal>, Error> {
        let now = self.state.clock.now();
        let known = self.feeds.read().get(&principal.tenant).and_then(|feed| {
            let role = match feed.doubts.get(&principal.id) {
                Some(doubt) => *doubt.sessions.get(&principal.session)?,
                None => Some(principal.role),
            };
            (now + MEMORY < feed.wanted_until).then_some(role)
        });
        let role = match known {
            Some(role) => role,
            // Boxed, so that the usual request's future stays small.
            None => Box::pin(self.look_up(&principal)).await?,
        };
        let Some(role) = role else { return Ok(None) };
        principal.role = role;
        Ok(Some(principal))
    }

    async fn look_up(&self, principal: &Principal) -> Result<Option<Role>, Error> {
        let Principal { id, tenant, session, .. } = principal;
        self.follow(tenant).await?;
        let doubted_at = self.feeds.read().get(tenant).and_then(|it| Some(it.doubts.get(id)?.seq));
        let Some(seq) = doubted_at else { return Ok(Some(principal.role)) };
        let records = self.state.records(tenant.clone());
        let live = Live::of(principal, &records, self.state.clock.now()).await?;
        let role = live.map(|live| live.account.user.role);
        let mut feeds = self.feeds.write();
        let doubt = feeds.get_mut(tenant).and_then(|feed| feed.doubts.get_mut(id));
        // After a later change, what was read may be out of date already.
        if let Some(doubt) = doubt.filter(|doubt| doubt.seq == seq) {
            doubt.sessions.insert(*session, role);
        }
        Ok(role)
    }

    /// Keeps following the tenant's ledger, or starts to, from its recent entries.
    pub(crate) async fn follow(&self, tenant: &Tenant) -> Result<(), Error> {
        let (now, ledger) = (self.state.clock.now(), self.state.store.ledger());
        let is_default = *tenant == Tenant::default();
        let wanted_until = if is_default { Timestamp::MAX } else { now + MEMORY * 2 };
        if let Some(feed) = self.feeds.write().get_mut(tenant) {
            feed.wanted_until = wanted_until;
            return Ok(());
        }
        let seq = ledger.page(tenant, 0, 0).await?.tip.seq;
        let (mut feed, mut after) = (Feed { seq, wanted_until, doubts: HashMap::new() }, seq);
        while after > 0 {
            after = after.saturating_sub(PAGE.into());
            let entries = ledger.page(tenant, after, PAGE).await?.entries;
            feed.note(&entries);
            if entries.first().is_none_or(|oldest| oldest.at + MEMORY < now) {
                break;
            }
        }
        self.feeds.write().entry(tenant.clone()).or_insert(feed);
        Ok(())
    }

    async fn catch_up(&self, tenant: &Tenant, mut seq: u64) -> Result<(), Error> {
        loop {
            let page = self.state.store.ledger().page(tenant, seq, PAGE).await?;
            // An unreadable entry is passed over. Reporting it is the job of the ledger's verifier.
            seq = page.entries.last().map_or(seq + 1, |last| last.seq).min(page.tip.seq);
            if let Some(feed) = self.feeds.write().get_mut(tenant) {
                feed.note(&page.entries);
                feed.seq = seq;
            }
            if seq == page.tip.seq {
                return Ok(());
            }
        }
    }

    /// Forgets what no token can need any more, and returns how far each ledger has been read.
    fn positions(&self) -> Vec<(Tenant, u64)> {
        let (now, mut feeds) = (self.state.clock.now(), self.feeds.write());
        feeds.retain(|_, feed| {
            feed.doubts.retain(|_, doubt| now < doubt.at + MEMORY);
            now < feed.wanted_until
        });
        feeds.iter().map(|(tenant, feed)| (tenant.clone(), feed.seq)).collect()
    }
}

#[async_trait]
impl Worker for Revocations {
    /// Never fails, since a worker's back-off would delay revocations once the store is back.
    async fn step(&mut self) -> anyhow::Result<Duration> {
        let this = &*self;
        stream::iter(this.positions())
            .for_each_concurrent(TENANTS_AT_ONCE, |(tenant, seq)| async move {
                if let Err(error) = this.catch_up(&tenant, seq).await {
                    tracing::warn!(%tenant, %error, "Cannot read the ledger for ended sessions");
                }
            })
            .await;
        Ok(POLL)
    }
}
