//! The store on SQLite and PostgreSQL. Each tenant has one writer at a time, so a version that was
//! checked cannot change before the commit.

use std::collections::BTreeMap;

use gangway_core::db::{Database, DbError, FromRow, Migrations, ReadTx, WriteTx};
use gangway_core::ledger::Ledger;
use gangway_core::moving::{self, Scope};
use gangway_core::outbox::{Message, Outbox};
use gangway_core::store::{Cursor, LedgerStore};
use gangway_core::{Clock, Id, Random, Tenant, Timestamp, async_trait, sql};
use gangway_web::Context;

use super::{
    ABSENT, ChangeSet, CommitError, Document, Edit, FullDocument, Range, Store, Verbatim, Write,
};

/// A byte that never occurs in UTF-8, so it sorts after any key with the same prefix.
const END: u8 = 0xff;

/// Documents in the kernel's database, beside its ledger and outbox.
pub struct SqlStore {
    db: Database,
    ledger: Ledger,
    outbox: Outbox,
    clock: Clock,
}

impl SqlStore {
    /// Its schema.
    pub const MIGRATIONS: Migrations =
        Migrations::new("accounts", &[include_str!("../../migrations/001_documents.sql")]);

    /// The store in the database of `context`.
    pub fn new(context: &Context) -> Self {
        Self::in_database(&context.db, context.clock.clone(), context.random.clone())
    }

    /// The store in `db`.
    pub fn in_database(db: &Database, clock: Clock, random: Random) -> Self {
        Self {
            db: db.or_tenant(&Tenant::default()),
            ledger: Ledger::new(clock.clone(), random.clone()),
            outbox: Outbox::new(clock.clone(), random),
            clock,
        }
    }
}

#[async_trait]
impl Store for SqlStore {
    async fn get(
        &self,
        tenant: &Tenant,
        kind: &str,
        key: &str,
    ) -> Result<Option<Document>, DbError> {
        find(&mut self.db.read().await?, tenant, kind, key).await
    }

    async fn get_each(
        &self,
        tenant: &Tenant,
        names: &[(&str, &str)],
    ) -> Result<Vec<Option<Document>>, DbError> {
        find_each(&self.db, tenant, names).await
    }

    async fn list(
        &self,
        tenant: &Tenant,
        kind: &str,
        Range { prefix, after, is_descending, limit }: Range<'_>,
    ) -> Result<Vec<Document>, DbError> {
        let (from, below) = (prefix.as_bytes().to_vec(), [prefix.as_bytes(), &[END]].concat());
        let query = if is_descending {
            sql!(
                "SELECT * FROM accounts_documents
                 WHERE tenant = $1 AND kind = $2 AND key >= $3 AND key < $4
                 ORDER BY key DESC LIMIT $5",
                tenant,
                kind,
                from,
                after.map_or(&below[..], |after| after.as_bytes().min(&below)),
                limit,
            )
        } else {
            let next = after.map(|after| [after.as_bytes(), &[0]].concat());
            sql!(
                "SELECT * FROM accounts_documents
                 WHERE tenant = $1 AND kind = $2 AND key >= $3 AND key < $4 ORDER BY key LIMIT $5",
                tenant,
                kind,
                next.unwrap_or_default().max(from),
                below,
                limit,
            )
        };
        self.db.read().await?.all(query).await?.into_iter().map(DocumentRow::parse).collect()
    }

    async fn commit(&self, tenant: &Tenant, changes: ChangeSet) -> Result<(), CommitError> {
        let mut tx = self.db.for_tenant(tenant.clone()).write().await?;
        if Scope::Accounts.hold(&mut tx).await? != changes.mark {
            return Err(CommitError::Conflict);
        }
        for write in changes.writes {
            apply(&mut tx, write).await?;
        }
        let has_erased = !changes.erasures.is_empty();
        for subject in changes.erasures {
            self.ledger.erase(&mut tx, &subject).await?;
            self.outbox.erase(&mut tx, &subject).await?;
        }
        for key in changes.cancellations {
            self.outbox.cancel(&mut tx, key).await?;
        }
        for event in changes.events {
            self.ledger.append(&mut tx, event).await?;
        }
        for intent in changes.intents {
            self.outbox.enqueue(&mut tx, intent).await?;
        }
        // Each commit can delete more expired documents than it adds, so no worker is needed.
        tx.execute(sql!(
            "DELETE FROM accounts_documents WHERE tenant = $1 AND (kind, key) IN (
                 SELECT kind, key FROM accounts_documents
                 WHERE tenant = $1 AND expires_at < $2 LIMIT 100)",
            tenant,
            self.clock.now(),
        ))
        .await?;
        tx.commit().await?;
        if has_erased {
            self.db.scrub_erased().await;
        }
        Ok(())
    }

    fn ledger(&self) -> &dyn LedgerStore {
        &self.db
    }
}

async fn find<T: From<FullDocument>>(
    tx: &mut ReadTx,
    tenant: &Tenant,
    kind: &str,
    key: &str,
) -> Result<Option<T>, DbError> {
    let query = sql!(
        "SELECT * FROM accounts_documents WHERE tenant = $1 AND kind = $2 AND key = $3",
        tenant,
        kind,
        key.as_bytes()
    );
    tx.optional(query).await?.map(DocumentRow::parse).transpose()
}

/// Reads the documents with these kinds and keys, in one transaction.
async fn find_each<T: From<FullDocument>, S: AsRef<str>>(
    db: &Database,
    tenant: &Tenant,
    names: &[(S, S)],
) -> Result<Vec<Option<T>>, DbError> {
    let (mut tx, mut found) = (db.read().await?, Vec::with_capacity(names.len()));
    for (kind, key) in names {
        found.push(find(&mut tx, tenant, kind.as_ref(), key.as_ref()).await?);
    }
    Ok(found)
}

async fn apply(tx: &mut WriteTx, write: Write) -> Result<(), CommitError> {
    let Write { kind, key, expected, body, expires_at } = write;
    let query = sql!(
        "SELECT version FROM accounts_documents WHERE tenant = $1 AND kind = $2 AND key = $3",
        tx.tenant(),
        kind,
        key.as_bytes(),
    );
    let version = tx.optional(query).await?.unwrap_or(ABSENT);
    if expected.is_some_and(|expected| expected != version) {
        return Err(CommitError::Conflict);
    }
    let Some(body) = body else { return Ok(remove(tx, kind, &key).await?) };
    let (kind, version) = (kind.to_owned(), version + 1);
    Ok(put(tx, &FullDocument { kind, key, version, body, expires_at }).await?)
}

async fn put(tx: &mut WriteTx, document: &FullDocument) -> Result<(), DbError> {
    let statement = sql!(
        "INSERT INTO accounts_documents (tenant, kind, key, version, body, expires_at)
         VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (tenant, kind, key) DO UPDATE SET version = $4, body = $5, expires_at = $6",
        tx.tenant(),
        document.kind,
        document.key.as_bytes(),
        document.version,
        document.body,
        document.expires_at,
    );
    tx.execute(statement).await.map(drop)
}

async fn remove(tx: &mut WriteTx, kind: &str, key: &str) -> Result<(), DbError> {
    let statement = sql!(
        "DELETE FROM accounts_documents WHERE tenant = $1 AND kind = $2 AND key = $3",
        tx.tenant(),
        kind,
        key.as_bytes(),
    );
    tx.execute(statement).await.map(drop)
}

/// A row of `accounts_documents`. Its key is stored as bytes, so that both engines sort it alike.
#[derive(FromRow)]
struct DocumentRow {
    kind: String,
    key: Vec<u8>,
    version: u64,
    body: String,
    expires_at: Option<Timestamp>,
}

impl DocumentRow {
    fn parse<T: From<FullDocument>>(self) -> Result<T, DbError> {
        let Self { kind, key, version, body, expires_at } = self;
        let key = String::from_utf8(key);
        let key = key.map_err(|why| DbError::Value(format!("column `key`: {why}")))?;
        Ok(FullDocument { kind, key, version, body, expires_at }.into())
    }
}

#[async_trait]
impl Verbatim for SqlStore {
    async fn mark(&self) -> Result<String, DbError> {
        Scope::Accounts.mark(&mut self.db.read().await?).await
    }

    async fn tenants(&self) -> Result<Vec<Tenant>, DbError> {
        // One index lookup for each tenant. DISTINCT would scan the whole index.
        let query = sql!(
            "WITH RECURSIVE found (tenant) AS (
                 SELECT MIN(tenant) FROM accounts_documents UNION ALL
                 SELECT (SELECT MIN(tenant) FROM accounts_documents WHERE tenant > found.tenant)
                 FROM found WHERE found.tenant IS NOT NULL)
             SELECT tenant FROM found WHERE tenant IS NOT NULL"
        );
        let mut tx = self.db.read().await?;
        let mut tenants = [tx.all(query).await?, moving::tenants(&mut tx).await?].concat();
        tenants.sort();
        tenants.dedup();
        Ok(tenants)
    }

    async fn documents_at(
        &self,
        tenant: &Tenant,
        names: &[(String, String)],
    ) -> Result<Vec<Option<FullDocument>>, DbError> {
        find_each(&self.db, tenant, names).await
    }

    /// Reads one kind at a time, since PostgreSQL's index sorts kinds by locale and not by bytes.
    async fn documents(
        &self,
        tenant: &Tenant,
        after: Option<(&str, &str)>,
        limit: u32,
    ) -> Result<Vec<FullDocument>, DbError> {
        let query = sql!(
            "WITH RECURSIVE found (kind) AS (
                 SELECT MIN(kind) FROM accounts_documents WHERE tenant = $1 UNION ALL
                 SELECT (SELECT MIN(kind) FROM accounts_documents
                         WHERE tenant = $1 AND kind > found.kind)
                 FROM found WHERE found.kind IS NOT NULL)
             SELECT kind FROM found WHERE kind IS NOT NULL",
            tenant,
        );
        let (mut tx, mut found) = (self.db.read().await?, Vec::new());
        let mut kinds: Vec<String> = tx.all(query).await?;
        kinds.sort();
        for kind in kinds {
            let from = match after {
                Some((last, _)) if *kind < *last => continue,
                Some((last, key)) if kind == last => [key.as_bytes(), &[0]].concat(),
                _ => Vec::new(),
            };
            let query = sql!(
                "SELECT * FROM accounts_documents WHERE tenant = $1 AND kind = $2 AND key >= $3
                 ORDER BY key LIMIT $4",
                tenant,
                kind,
                from,
                limit as usize - found.len(),
            );
            for row in tx.all::<DocumentRow>(query).await? {
                found.push(row.parse()?);
            }
            if found.len() == limit as usize {
                break;
            }
        }
        Ok(found)
    }

    async fn cursors(&self, tenant: &Tenant) -> Result<BTreeMap<String, Cursor>, DbError> {
        moving::cursors(&mut self.db.for_tenant(tenant.clone()).read().await?).await
    }

    async fn messages(&self, after: Option<Id>, limit: u32) -> Result<Vec<Message>, DbError> {
        moving::messages(&mut self.db.read().await?, after, limit).await
    }

    async fn apply(
        &self,
        tenant: &Tenant,
        from: &str,
        to: &str,
        edits: Vec<Edit>,
    ) -> Result<(), CommitError> {
        let mut tx = self.db.for_tenant(tenant.clone()).write().await?;
        if !Scope::Accounts.swap(&mut tx, from, to).await? {
            return Err(CommitError::Conflict);
        }
        let has_erased = edits.iter().any(|edit| matches!(edit, Edit::Forget(_)));
        for edit in edits {
            make(&mut tx, edit).await?;
        }
        tx.commit().await?;
        if has_erased {
            self.db.scrub_erased().await;
        }
        Ok(())
    }
}

async fn make(tx: &mut WriteTx, edit: Edit) -> Result<(), CommitError> {
    match edit {
        Edit::Put(document) => put(tx, &document).await?,
        Edit::Remove { kind, key } => remove(tx, &kind, &key).await?,
        Edit::Append { after, entries, personal } => {
            if !moving::extend(tx, after, &entries, &personal).await? {
                return Err(CommitError::Conflict);
            }
        }
        Edit::Forget(seq) => moving::forget(tx, seq).await?,
        Edit::Cursor { reader, cursor } => {
            moving::set_cursor(tx, &reader, cursor.as_ref()).await?;
        }
        Edit::Enqueue(message) => moving::enqueue(tx, &message).await?,
        Edit::Dequeue(id) => moving::dequeue(tx, id).await?,
    }
    Ok(())
}
