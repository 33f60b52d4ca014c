//! The store on SQLite and PostgreSQL. Each tenant has one writer at a time, so a version that was
//! checked cannot change before the commit.

mod commit;

use std::collections::BTreeMap;
use std::sync::Arc;

use gangway_core::db::{Database, DbError, FromRow, Migrations, ReadTx, WriteTx};
use gangway_core::moving::{self, Scope};
use gangway_core::outbox::Message;
use gangway_core::store::{Cursor, LedgerStore};
use gangway_core::{Clock, Id, Random, Tenant, Timestamp, async_trait, sql, values};
use gangway_web::Context;

use self::commit::Committer;
use super::{ABSENT, ChangeSet, CommitError, Document, Edit, FullDocument, Range, Store, Verbatim};

/// A byte that never occurs in UTF-8, so it sorts after any key with the same prefix.
const END: u8 = 0xff;

/// Documents in the kernel's database, beside its ledger and outbox.
pub struct SqlStore {
    db: Database,
    committer: Arc<Committer>,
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
        let db = db.or_tenant(&Tenant::default());
        Self { committer: Committer::new(db.clone(), clock, random), db }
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
        Ok(self.get_each(tenant, &[(kind, key)]).await?.pop().flatten())
    }

    async fn get_each(
        &self,
        tenant: &Tenant,
        names: &[(&str, &str)],
    ) -> Result<Vec<Option<Document>>, DbError> {
        find_each(&mut self.db.read().await?, tenant, names).await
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
        self.committer.commit(tenant, changes).await
    }

    fn ledger(&self) -> &dyn LedgerStore {
        &self.db
    }
}

/// The document with each of these kinds and keys, in order.
async fn find_each<T: From<FullDocument>, S: AsRef<str>>(
    tx: &mut ReadTx,
    tenant: &Tenant,
    names: &[(S, S)],
) -> Result<Vec<Option<T>>, DbError> {
    #[derive(FromRow)]
    struct Found {
        place: usize,
        #[row(flatten)]
        document: DocumentRow,
    }

    let select = "SELECT column1 AS place, kind, key, version, body, expires_at
                  FROM (VALUES {rows}) AS wanted CROSS JOIN accounts_documents
                  WHERE tenant = column2 AND kind = column3 AND key = column4";
    let wanted = names
        .iter()
        .enumerate()
        .map(|(place, (kind, key))| values![place, tenant, kind.as_ref(), key.as_ref().as_bytes()]);
    let mut found = Vec::from_iter(names.iter().map(|_| None));
    for Found { place, document } in tx.all_for(select, wanted.collect()).await? {
        found[place] = Some(document.parse()?);
    }
    Ok(found)
}

/// As [`find_each`], but it reads only the versions. A missing document's is [`ABSENT`].
async fn versions_of(tx: &mut WriteTx, names: &[(&str, &str)]) -> Result<Vec<u64>, DbError> {
    let select = "SELECT column1 AS place, version
                  FROM (VALUES {rows}) AS wanted CROSS JOIN accounts_documents
                  WHERE tenant = column2 AND kind = column3 AND key = column4";
    let (tenant, wanted) = (tx.tenant().clone(), names.iter().enumerate());
    let wanted = wanted.map(|(place, (kind, key))| values![place, tenant, kind, key.as_bytes()]);
    let mut versions = vec![ABSENT; names.len()];
    for (place, version) in tx.all_for::<(usize, u64), _>(select, wanted.collect()).await? {
        versions[place] = version;
    }
    Ok(versions)
}

async fn put(tx: &mut WriteTx, documents: &[FullDocument]) -> Result<(), DbError> {
    let upsert = "INSERT INTO accounts_documents (tenant, kind, key, version, body, expires_at)
                  VALUES {rows} ON CONFLICT (tenant, kind, key) DO UPDATE
                  SET version = excluded.version, body = excluded.body,
                      expires_at = excluded.expires_at";
    let rows = documents.iter().map(|FullDocument { kind, key, version, body, expires_at }| {
        values![tx.tenant(), kind, key.as_bytes(), version, body, expires_at]
    });
    tx.execute_for(upsert, rows.collect()).await
}

async fn remove(tx: &mut WriteTx, names: &[(&str, &str)]) -> Result<(), DbError> {
    let delete = "DELETE FROM accounts_documents WHERE (tenant, kind, key) IN (
                      SELECT column1, column2, column3 FROM (VALUES {rows}) AS removed)";
    let rows = names.iter().map(|(kind, key)| values![tx.tenant(), kind, key.as_bytes()]);
    tx.execute_for(delete, rows.collect()).await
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
        find_each(&mut self.db.read().await?, tenant, names).await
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
        Edit::Put(document) => put(tx, &[document]).await?,
        Edit::Remove { kind, key } => remove(tx, &[(&kind, &key)]).await?,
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
