//! Which databases and stores a process uses, and opening them. A tenant can have a ledger in the
//! shared database and another in an app's document store, so its name alone identifies neither.

use std::fmt;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use gangway_accounts::store::{SqlStore, Stores, Verbatim};
use gangway_core::brand::Brand;
use gangway_core::config::{Config, Env, Environment};
use gangway_core::db::{Access, Database, DatabaseUrl, DbError};
use gangway_core::ledger::{ArchiveFolder, Event, Tip, Verdict, Verifier};
use gangway_core::moving::Mark;
use gangway_core::outbox::Selection;
use gangway_core::store::documents::{OpenStores, StoreKeys};
use gangway_core::store::{Chain, Journal, LedgerStore};
use gangway_core::{Clock, Id, Random, Tenant};
use gangway_web::{Context, Fatal, host};

use crate::apps::AnyApp;

#[cfg(feature = "firestore")]
use gangway_firestore::{Firestore, FirestoreUrl};

/// What every command that opens the database needs.
pub(crate) struct StorageConfig {
    pub(crate) environment: Environment,
    pub(crate) brand: Arc<Brand>,
    pub(crate) url: DatabaseUrl,
    /// For the app that has a `DOCUMENT_STORE`, if the binary has such an app.
    pub(crate) documents: Option<DocumentsConfig>,
    pub(crate) archive: Option<ArchiveFolder>,
}

/// Where one app keeps its documents.
pub(crate) struct DocumentsConfig {
    pub(crate) app: &'static str,
    pub(crate) keys: StoreKeys,
    /// `None` if the documents are in the shared database.
    pub(crate) own: Option<StoreUrl>,
    /// The other store of a move. It may be the shared database.
    pub(crate) mirror: Option<StoreUrl>,
}

impl DocumentsConfig {
    pub(crate) fn read(
        config: &mut Config,
        (app, keys): (&'static str, StoreKeys),
        shared: Option<&DatabaseUrl>,
    ) -> Option<Self> {
        DatabaseUrl::refuse_untidy_file(config, keys.url.name);
        let [own, mirror] = [keys.url, keys.mirror_url].map(|key| StoreUrl::read(config, key.name));
        let shared = StoreUrl::Sql(shared?.clone());
        if mirror.as_ref().is_some_and(|it| it.is_same(own.as_ref().unwrap_or(&shared))) {
            config.fault(keys.mirror_url.name, format!("is the store that {app} are in already"));
        }
        Some(Self { app, keys, own: own.filter(|it| !it.is_same(&shared)), mirror })
    }
}

impl StorageConfig {
    /// Where `app` keeps its data, unless that is the shared database.
    pub(crate) fn store_of(&self, app: &dyn AnyApp) -> Option<StoreUrl> {
        let documents = self.documents.as_ref().filter(|it| it.app == app.name());
        documents
            .and_then(|it| it.own.clone())
            .or_else(|| app.own_file(&self.url).map(StoreUrl::Sql))
    }

    /// Opens the databases of `apps`, and notes each in `opened` for the caller to close.
    pub(crate) async fn open(
        &self,
        apps: &[Arc<dyn AnyApp>],
        access: Access,
        (clock, random): (Clock, Random),
        opened: &mut Vec<Database>,
    ) -> Result<Context, Fatal> {
        let sharing = apps.iter().filter(|app| app.own_file(&self.url).is_none());
        let schema: Vec<_> =
            sharing.flat_map(|app| app.schema()).chain([host::MIGRATIONS]).collect();
        let shared =
            Database::open(&self.url, access, &schema).await?.with_archive(self.archive.clone());
        opened.push(shared.clone());
        let mut own = Vec::new();
        for app in apps {
            if let Some(url) = app.own_file(&self.url) {
                let schema = [app.schema(), vec![host::MIGRATIONS]].concat();
                let db =
                    Database::open(&url, access, &schema).await?.with_archive(self.archive.clone());
                opened.push(db.clone());
                own.push((app.name(), db));
            }
        }
        let mut context = Context::new(shared, clock, random)?;
        (context.environment, context.brand) = (self.environment, self.brand.clone());
        host::add_databases(&mut context, own);
        if let Some(documents) = &self.documents
            && apps.iter().any(|app| app.name() == documents.app)
        {
            let opening = self.open_documents(documents, access, &mut context, opened);
            opening.await.map_err(Fatal::preflight)?;
        }
        Ok(context)
    }

    /// Puts the stores in `context`, where the app and the kernel's own parts find them.
    async fn open_documents(
        &self,
        &DocumentsConfig { app, keys, ref own, ref mirror }: &DocumentsConfig,
        access: Access,
        context: &mut Context,
        opened: &mut Vec<Database>,
    ) -> Result<()> {
        let (url_key, mirror_key) = (keys.url.name, keys.mirror_url.name);
        let url = own.clone().unwrap_or(StoreUrl::Sql(self.url.clone()));
        let store = self.open_store(app, &url, access, context, opened).await.context(url_key)?;
        host::add_databases(context, store.database.into_iter().map(|db| (app, db)).collect());
        let mut stores = OpenStores { app, keys, configured: store.documents, mirror: None };
        if let Some(other) = mirror {
            // A command may run before the first `serve` has set the mirror up.
            let access = if access == Access::Inspector { Access::Guest } else { access };
            // The mirror is not added to the databases, since the service stays up without it.
            let name = mirror_name(app).leak();
            let store = self.open_store(name, other, access, context, opened).await;
            let pair = Mark::pair_of([url.place(), other.place()]);
            stores.mirror = Some((store.context(mirror_key)?.documents, pair));
        }
        host::set_document_stores(context, stores);
        match (Stores::of(context), access) {
            (Some(Stores::Single(it)), Access::Owner) => it.admit().await.context(url_key),
            (Some(Stores::Dual(it)), Access::Owner) => it.admit().await.context(mirror_key),
            (Some(Stores::Dual(it)), Access::Guest) => {
                it.ensure_one_leads().await.context(mirror_key)
            }
            _ => Ok(()),
        }
    }

    /// Opens a store and adds its journal to `context`, unless it is the shared database.
    async fn open_store(
        &self,
        name: &'static str,
        url: &StoreUrl,
        access: Access,
        context: &mut Context,
        opened: &mut Vec<Database>,
    ) -> Result<Opened> {
        if url.database().is_some_and(|url| url.is_same_database(&self.url)) {
            let (documents, journal) =
                (Arc::new(SqlStore::new(context)), Arc::new(context.db.clone()));
            return Ok(Opened { documents, journal, database: None });
        }
        let sources = (context.clock.clone(), context.random.clone());
        let store = url.open(access, sources, self.archive.clone()).await?;
        opened.extend(store.database.clone());
        host::set_journal(context, name, store.journal.clone());
        Ok(store)
    }
}

/// The name of the journal in the mirror of `app`.
pub(crate) fn mirror_name(app: &str) -> String {
    format!("{app}.mirror")
}

/// The context for `app`: `shared`, with the app's own database and tenant if it has them.
pub(crate) fn context_for(shared: &Context, app: &dyn AnyApp) -> Context {
    let mut context = shared.clone();
    if let Some((_, own)) = shared.databases()[1..].iter().find(|(name, _)| *name == app.name()) {
        context.db = own.clone();
    }
    context.db = match app.serves_tenants() {
        true => context.db.without_tenant(),
        false => context.db.for_tenant(app.tenant()),
    };
    context
}

/// The tip of each chain in `db`.
pub(crate) async fn tips(db: &Database) -> Result<Vec<(Tenant, Tip)>> {
    let mut tips = Vec::new();
    for Chain { tenant, .. } in db.chains("").await? {
        let tip = db.page(&tenant, 0, 0).await?.tip;
        tips.push((tenant, tip));
    }
    Ok(tips)
}

pub(crate) async fn close(databases: Vec<Database>) {
    for db in databases {
        db.close().await;
    }
}

/// `sqlite://…`, `postgres://…` or `firestore://PROJECT[/DATABASE]`. No password prints.
#[derive(Clone, Debug)]
pub(crate) enum StoreUrl {
    Sql(DatabaseUrl),
    #[cfg(feature = "firestore")]
    Firestore(FirestoreUrl),
}

pub(crate) struct Opened {
    pub(crate) documents: Arc<dyn Verbatim>,
    pub(crate) journal: Arc<dyn Journal>,
    /// Its database, if it is SQL. The caller must close it.
    pub(crate) database: Option<Database>,
}

impl StoreUrl {
    /// Reads `key`, which may be unset.
    pub(crate) fn read(config: &mut Config, key: &str) -> Option<Self> {
        let env = config.env().clone();
        config.optional_with(key, |text| Self::parse(text, &env))
    }

    /// `env` says how Firestore is reached.
    #[cfg_attr(not(feature = "firestore"), expect(unused_variables))]
    pub(crate) fn parse(text: &str, env: &Env) -> Result<Self, String> {
        match text.split_once("://").map(|(scheme, _)| scheme) {
            Some("sqlite" | "postgres" | "postgresql") => Ok(Self::Sql(text.parse()?)),
            #[cfg(feature = "firestore")]
            Some("firestore") => FirestoreUrl::parse(text, env).map(Self::Firestore),
            #[cfg(not(feature = "firestore"))]
            Some("firestore") => Err("needs a binary built with `--features firestore`".into()),
            _ => Err("must start with sqlite://, postgres:// or firestore://".into()),
        }
    }

    /// Its SQL database, if it is one.
    pub(crate) fn database(&self) -> Option<&DatabaseUrl> {
        match self {
            Self::Sql(url) => Some(url),
            #[cfg(feature = "firestore")]
            Self::Firestore(_) => None,
        }
    }

    /// Whether it is an emulator, which loses its data when it stops.
    pub(crate) fn is_emulated(&self) -> bool {
        match self {
            Self::Sql(_) => false,
            #[cfg(feature = "firestore")]
            Self::Firestore(url) => url.is_emulated(),
        }
    }

    /// Whether both lead to the same data, however they are spelt.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Sql(one), Self::Sql(other)) => one.is_same_database(other),
            #[cfg(feature = "firestore")]
            (Self::Firestore(one), Self::Firestore(other)) => one.is_same_database(other),
            #[cfg(feature = "firestore")]
            _ => false,
        }
    }

    /// Its URL in a canonical form, with no password.
    pub(crate) fn place(&self) -> String {
        match self {
            Self::Sql(url) => url.place(),
            #[cfg(feature = "firestore")]
            Self::Firestore(url) => url.place(),
        }
    }

    /// What it is, in words that are safe to print.
    pub(crate) fn engine(&self) -> String {
        match self {
            Self::Sql(url) => {
                url.file().map_or("PostgreSQL".into(), |file| format!("SQLite {}", file.display()))
            }
            #[cfg(feature = "firestore")]
            Self::Firestore(url) => url.to_string(),
        }
    }

    /// An SQL store is given `archive`, the folder of its ledger's old entries.
    pub(crate) async fn open(
        &self,
        access: Access,
        (clock, random): (Clock, Random),
        archive: Option<ArchiveFolder>,
    ) -> anyhow::Result<Opened> {
        match self {
            Self::Sql(url) => {
                let db = Database::open(url, access, &[SqlStore::MIGRATIONS]).await?;
                let db = db.with_archive(archive);
                let documents = Arc::new(SqlStore::in_database(&db, clock, random));
                Ok(Opened { documents, journal: Arc::new(db.clone()), database: Some(db) })
            }
            #[cfg(feature = "firestore")]
            Self::Firestore(url) => {
                let store = Arc::new(Firestore::open(url, access, clock, random).await?);
                Ok(Opened { documents: store.clone(), journal: store, database: None })
            }
        }
    }
}

/// One tenant's ledger and outbox in one store. It prints as `<tenant>` or `<store>/<tenant>`.
#[derive(Clone)]
pub(crate) struct TenantLedger {
    pub(crate) journal: Arc<dyn Journal>,
    pub(crate) tenant: Tenant,
    /// The store's name, if it is an app's own document store or its mirror.
    pub(crate) apart: Option<&'static str>,
}

impl TenantLedger {
    pub(crate) fn new(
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

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.tenant == other.tenant && self.apart == other.apart
    }

    /// Retries the message `id`, or else all, and records who did so: a user, or else the command
    /// line. Returns how many were retried.
    pub(crate) async fn retry(
        &self,
        context: &Context,
        id: Option<Id>,
        by: Option<Id>,
    ) -> Result<u64, DbError> {
        let subject = id.map_or("all".to_owned(), |id| id.to_string());
        let record = signed(Event::new("outbox.retried", subject), by);
        self.journal.retry(&self.tenant, id, record, &context.ledger, &context.outbox).await
    }

    /// Cancels messages, and records who did so. Returns how many were cancelled.
    pub(crate) async fn cancel(
        &self,
        context: &Context,
        selection: Selection<'_>,
        by: Option<Id>,
    ) -> Result<u64, DbError> {
        // An app may have put personal data in a key, so the ledger does not get it.
        let subject = match selection {
            Selection::Id(id) => id.to_string(),
            _ => "key".to_owned(),
        };
        let record = signed(Event::new("outbox.cancelled", subject), by);
        self.journal.cancel(&self.tenant, selection, Some((&context.ledger, record))).await
    }

    /// Tells the console and the alerts what a command has found. A store that takes no write must
    /// still get its verdict printed, so a failure is only a warning.
    pub(crate) async fn record(&self, verdict: Verdict, had_anchors: bool) {
        if let Err(error) =
            Verifier::record(&*self.journal, &self.tenant, verdict, had_anchors).await
        {
            tracing::warn!(ledger = %self, %error, "Cannot store the verdict for the console");
        }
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

/// `event`, with who caused it: a user, or else the command line.
fn signed(event: Event, by: Option<Id>) -> Event {
    event.with("actor", by.map_or("command".to_owned(), |user| user.to_string()))
}

impl fmt::Display for TenantLedger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.apart {
            Some(store) => write!(f, "{store}/{}", self.tenant),
            None => self.tenant.fmt(f),
        }
    }
}

/// Whether `store` is an app's own document store, or the mirror of one.
fn is_apart(context: &Context, store: &str) -> bool {
    context.document_stores().is_some_and(|it| store.split('.').next() == Some(it.app))
}
