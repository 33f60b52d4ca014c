//! Finding a tenant's ledger and outbox. A tenant can have one in the shared database and another
//! in an app's document store, so the tenant's name alone does not identify them.

use std::fmt;
use std::sync::Arc;

use anyhow::Context as _;
use gangway_core::db::DbError;
use gangway_core::ledger::Event;
use gangway_core::store::Journal;
use gangway_core::{Id, Tenant};
use gangway_web::Context;

/// One tenant's ledger and outbox in one store. It prints as `<tenant>` or `<store>/<tenant>`.
#[derive(Clone)]
pub(crate) struct TenantLedger {
    pub(crate) journal: Arc<dyn Journal>,
    pub(crate) tenant: Tenant,
    /// The store's name, if it is an app's own document store or its mirror.
    pub(crate) apart: Option<&'static str>,
}

impl TenantLedger {
    fn new(
        context: &Context,
        (store, journal): &(&'static str, Arc<dyn Journal>),
        tenant: Tenant,
    ) -> Self {
        Self { journal: journal.clone(), tenant, apart: is_apart(context, store).then_some(*store) }
    }

    /// The ledger of `tenant` in the shared database.
    pub(crate) fn shared(context: &Context, tenant: Tenant) -> Self {
        Self::new(context, &context.journals()[0], tenant)
    }

    /// The ledger of `tenant` in the store with this name, if there is such a store.
    pub(crate) fn in_store(context: &Context, store: &str, tenant: Tenant) -> Option<Self> {
        let store = context.journals().iter().find(|(name, _)| *name == store)?;
        Some(Self::new(context, store, tenant))
    }

    /// The ledger of `tenant` in an app's own document store, if there is one.
    pub(crate) fn in_document_store(context: &Context, tenant: Tenant) -> Option<Self> {
        Self::in_store(context, context.document_stores()?.app, tenant)
    }

    /// Gives a failed message another day, and records who did so: a user, or else the command
    /// line. Returns whether there was such a message.
    pub(crate) async fn retry(
        &self,
        context: &Context,
        id: Id,
        by: Option<Id>,
    ) -> Result<bool, DbError> {
        let actor = by.map_or("command".to_owned(), |user| user.to_string());
        let record = Event::new("outbox.retried", id).with("actor", actor);
        self.journal.retry(&self.tenant, id, record, &context.ledger, &context.outbox).await
    }

    /// Every ledger that has ever had an entry.
    pub(crate) async fn with_entries(context: &Context) -> anyhow::Result<Vec<Self>> {
        let mut ledgers = Vec::new();
        for store @ (name, journal) in context.journals() {
            let chains = journal.chains("").await.with_context(|| format!("the {name} database"));
            ledgers
                .extend(chains?.into_iter().map(|chain| Self::new(context, store, chain.tenant)));
        }
        Ok(ledgers)
    }

    /// Every ledger whose outbox has an undelivered message.
    pub(crate) async fn with_messages(context: &Context) -> anyhow::Result<Vec<Self>> {
        let mut ledgers = Vec::new();
        for store @ (_, journal) in context.journals() {
            ledgers.extend(
                journal.queues().await?.into_iter().map(|it| Self::new(context, store, it)),
            );
        }
        Ok(ledgers)
    }
}

impl fmt::Display for TenantLedger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.apart {
            Some(store) => write!(f, "{store}/{}", self.tenant),
            None => self.tenant.fmt(f),
        }
    }
}

/// The name under which operators see the ledger of `tenant` in `store`.
pub(crate) fn name(context: &Context, store: &str, tenant: &Tenant) -> String {
    if is_apart(context, store) { format!("{store}/{tenant}") } else { tenant.to_string() }
}

/// Whether `store` is an app's own document store, or the mirror of one.
fn is_apart(context: &Context, store: &str) -> bool {
    context.document_stores().is_some_and(|it| store.split('.').next() == Some(it.app))
}
