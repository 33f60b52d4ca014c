//! Where a tenant's ledger and outbox lie. Accounts that have a store of their own keep them there,
//! while other apps keep the same tenant's in the database, so a tenant's name is not enough.

use std::fmt;
use std::sync::Arc;

use anyhow::Context as _;
use gangway_core::Tenant;
use gangway_core::store::Journal;
use gangway_web::Context;

/// The accounts app, and the store that it may have to itself.
pub(crate) const ACCOUNTS: &str = "accounts";

/// One tenant's ledger and outbox in one store. It prints as `<tenant>` or `accounts/<tenant>`.
#[derive(Clone)]
pub(crate) struct TenantLedger {
    pub(crate) journal: Arc<dyn Journal>,
    pub(crate) tenant: Tenant,
    /// The store's name, if it is one that accounts have to themselves.
    pub(crate) apart: Option<&'static str>,
}

impl TenantLedger {
    fn new((store, journal): &(&'static str, Arc<dyn Journal>), tenant: Tenant) -> Self {
        Self { journal: journal.clone(), tenant, apart: is_apart(store).then_some(*store) }
    }

    /// `tenant`'s in the shared database.
    pub(crate) fn shared(context: &Context, tenant: Tenant) -> Self {
        Self::new(&context.journals()[0], tenant)
    }

    /// `tenant`'s in the store with this name, if there is one.
    pub(crate) fn in_store(context: &Context, store: &str, tenant: Tenant) -> Option<Self> {
        let store = context.journals().iter().find(|(name, _)| *name == store)?;
        Some(Self::new(store, tenant))
    }

    /// Each whose ledger has ever had an entry.
    pub(crate) async fn with_entries(context: &Context) -> anyhow::Result<Vec<Self>> {
        let mut ledgers = Vec::new();
        for store @ (name, journal) in context.journals() {
            let chains = journal.chains("").await.with_context(|| format!("the {name} database"));
            ledgers.extend(chains?.into_iter().map(|chain| Self::new(store, chain.tenant)));
        }
        Ok(ledgers)
    }

    /// Each whose outbox has an undelivered message.
    pub(crate) async fn with_messages(context: &Context) -> anyhow::Result<Vec<Self>> {
        let mut ledgers = Vec::new();
        for store @ (_, journal) in context.journals() {
            ledgers.extend(journal.queues().await?.into_iter().map(|it| Self::new(store, it)));
        }
        Ok(ledgers)
    }
}

impl fmt::Display for TenantLedger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&name(self.apart.unwrap_or_default(), &self.tenant))
    }
}

/// What an operator calls `tenant`'s book in `store`.
pub(crate) fn name(store: &str, tenant: &Tenant) -> String {
    if is_apart(store) { format!("{store}/{tenant}") } else { tenant.to_string() }
}

fn is_apart(store: &str) -> bool {
    store.split('.').next() == Some(ACCOUNTS)
}
