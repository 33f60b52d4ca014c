//! The data just as it is stored, for a move to or from another store.

use std::collections::{BTreeMap, BTreeSet};

use gangway_accounts::store::{CommitError, Edit, Filed, Verbatim};
use gangway_core::db::DbError;
use gangway_core::ledger::Tip;
use gangway_core::outbox::Message;
use gangway_core::store::{Cursor, Journal, LedgerStore};
use gangway_core::{Id, Tenant, async_trait};

use crate::documents::{self, mark_in};
use crate::fields::{Field, Fields};
use crate::query::Bound;
use crate::write::Write;
use crate::{Firestore, layout, ledger, outbox, shapes};

#[async_trait]
impl Verbatim for Firestore {
    async fn mark(&self) -> Result<String, DbError> {
        mark_in(self.client.get(layout::MARK).await?.as_ref())
    }

    async fn tenants(&self) -> Result<Vec<Tenant>, DbError> {
        let paths = self.client.paths_in(layout::TENANTS).await?;
        let mut tenants: BTreeSet<_> =
            paths.iter().filter_map(|it| layout::tenant_at(it)).collect();
        tenants.extend(self.chains("").await?.into_iter().map(|chain| chain.tenant));
        tenants.extend(self.queues().await?);
        Ok(tenants.into_iter().collect())
    }

    async fn documents_at(
        &self,
        tenant: &Tenant,
        names: &[(String, String)],
    ) -> Result<Vec<Option<Filed>>, DbError> {
        let paths: Vec<_> =
            names.iter().map(|(kind, key)| layout::document(tenant, kind, key)).collect();
        let asked: Vec<_> = paths.iter().map(String::as_str).collect();
        let found = self.client.get_all(&asked).await?;
        paths.iter().map(|path| found.get(path).map(documents::filed).transpose()).collect()
    }

    async fn documents(
        &self,
        tenant: &Tenant,
        after: Option<(&str, &str)>,
        limit: u32,
    ) -> Result<Vec<Filed>, DbError> {
        let after = after.map(|(kind, key)| documents::bound(kind, key));
        let query =
            shapes::DOCUMENTS_RISING.of(tenant, []).bound(Bound::GreaterThan, after.as_ref());
        self.client.query(&query, limit).await?.iter().map(documents::filed).collect()
    }

    async fn cursors(&self, tenant: &Tenant) -> Result<BTreeMap<String, Cursor>, DbError> {
        let found = self.client.scan(&shapes::CURSORS_OF.with([tenant.encode()])).await?;
        found.iter().map(|it| Ok((it.fields.get("reader")?, ledger::cursor(it)?))).collect()
    }

    async fn messages(&self, after: Option<Id>, limit: u32) -> Result<Vec<Message>, DbError> {
        let query = shapes::MESSAGES_BY_ID.with([]).bound(Bound::GreaterThan, after.as_ref());
        self.client.query(&query, limit).await?.iter().map(outbox::read).collect()
    }

    async fn apply(
        &self,
        tenant: &Tenant,
        from: &str,
        to: &str,
        edits: Vec<Edit>,
    ) -> Result<(), CommitError> {
        let tip = layout::tenant(tenant);
        let plan = || async {
            let found = self.client.get_all(&[layout::MARK, &tip]).await?;
            let (mark, tip) = (found.get(layout::MARK), found.get(&tip));
            if mark_in(mark)? != from {
                return Err(CommitError::Conflict);
            }
            let mut writes = vec![match from == to {
                true => Write::verify(layout::MARK, mark),
                false => {
                    let fields = Fields::default().with("mark", &to.to_owned());
                    Write::put(layout::MARK, fields).if_still(mark)
                }
            }];
            let start = ledger::tip(tip)?;
            let mut end = start;
            for edit in &edits {
                writes.extend(writes_of(tenant, edit, &mut end)?);
            }
            writes.extend((end != start).then(|| ledger::move_tip(tenant, end).if_still(tip)));
            Ok((writes, ()))
        };
        self.client.change(plan).await
    }
}

/// The writes for one edit. An append also advances `end`.
fn writes_of(tenant: &Tenant, edit: &Edit, end: &mut Tip) -> Result<Vec<Write>, CommitError> {
    Ok(vec![match edit {
        Edit::Append { after, .. } if after != end => return Err(CommitError::Conflict),
        Edit::Append { entries, personal, .. } => {
            *end = entries.last().map_or(*end, |last| Tip { seq: last.seq, hash: last.hash });
            let writes = entries.iter().map(|it| ledger::create(tenant, it, personal));
            return Ok(writes.collect::<Result<_, _>>()?);
        }
        Edit::Put(filed) => documents::put(tenant, filed)?,
        Edit::Remove { kind, key } => Write::delete(layout::document(tenant, kind, key)),
        Edit::Forget(seq) => ledger::forget(layout::entry(tenant, *seq)),
        Edit::Cursor { reader, cursor: Some(cursor) } => ledger::put_cursor(tenant, reader, cursor),
        Edit::Cursor { reader, cursor: None } => Write::delete(layout::cursor(tenant, reader)),
        Edit::Enqueue(queued) => outbox::put(queued)?,
        Edit::Dequeue(id) => Write::delete(layout::message(*id)),
    }])
}
