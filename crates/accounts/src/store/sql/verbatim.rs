//! The SQL store as a move sees it.

use std::collections::BTreeMap;

use gangway_core::db::{DbError, WriteTx};
use gangway_core::moving::{Scope, verbatim};
use gangway_core::outbox::Message;
use gangway_core::store::Cursor;
use gangway_core::{Id, Tenant, async_trait, sql};

use super::{DocumentRow, SqlStore};
use crate::store::{CommitError, Edit, Filed, Verbatim};

#[async_trait]
impl Verbatim for SqlStore {
    async fn mark(&self) -> Result<String, DbError> {
        Scope::Accounts.mark(&mut self.db.read().await?).await
    }

    async fn tenants(&self) -> Result<Vec<Tenant>, DbError> {
        // One look in the index for each tenant, where DISTINCT would read all of it.
        let query = sql!(
            "WITH RECURSIVE found (tenant) AS (
                 SELECT MIN(tenant) FROM accounts_documents UNION ALL
                 SELECT (SELECT MIN(tenant) FROM accounts_documents WHERE tenant > found.tenant)
                 FROM found WHERE found.tenant IS NOT NULL)
             SELECT tenant FROM found WHERE tenant IS NOT NULL"
        );
        let mut tx = self.db.read().await?;
        let mut tenants = [tx.all(query).await?, verbatim::tenants(&mut tx).await?].concat();
        tenants.sort();
        tenants.dedup();
        Ok(tenants)
    }

    async fn documents_at(
        &self,
        tenant: &Tenant,
        names: &[(String, String)],
    ) -> Result<Vec<Option<Filed>>, DbError> {
        let (mut tx, mut found) = (self.db.read().await?, Vec::new());
        for (kind, key) in names {
            let query = sql!(
                "SELECT * FROM accounts_documents WHERE tenant = $1 AND kind = $2 AND key = $3",
                tenant,
                kind,
                key.as_bytes(),
            );
            found.push(tx.optional(query).await?.map(DocumentRow::parse).transpose()?);
        }
        Ok(found)
    }

    /// A kind at a time, since PostgreSQL's index has the kinds in the order of some language.
    async fn documents(
        &self,
        tenant: &Tenant,
        after: Option<(&str, &str)>,
        limit: u32,
    ) -> Result<Vec<Filed>, DbError> {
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
        verbatim::cursors(&mut self.db.for_tenant(tenant.clone()).read().await?).await
    }

    async fn messages(&self, after: Option<Id>, limit: u32) -> Result<Vec<Message>, DbError> {
        verbatim::messages(&mut self.db.read().await?, after, limit).await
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
            self.scrub().await;
        }
        Ok(())
    }
}

async fn make(tx: &mut WriteTx, edit: Edit) -> Result<(), CommitError> {
    match edit {
        Edit::Put(document) => super::put(tx, &document).await?,
        Edit::Remove { kind, key } => super::remove(tx, &kind, &key).await?,
        Edit::Append { after, entries, personal } => {
            if !verbatim::extend(tx, after, &entries, &personal).await? {
                return Err(CommitError::Conflict);
            }
        }
        Edit::Forget(seq) => verbatim::forget(tx, seq).await?,
        Edit::Cursor { reader, cursor } => {
            verbatim::set_cursor(tx, &reader, cursor.as_ref()).await?;
        }
        Edit::Enqueue(message) => verbatim::enqueue(tx, &message).await?,
        Edit::Dequeue(id) => verbatim::dequeue(tx, id).await?,
    }
    Ok(())
}
