//! What every store must do to be moved.

use std::collections::BTreeMap;

use gangway_accounts::store::{ABSENT, CommitError, Edit, FullDocument};
use gangway_core::ledger::{Tip, Verdict};
use gangway_core::store::Cursor;
use gangway_core::testing::TestDatabase;

use super::{Home, Subject, audited, put, tenant};

impl Subject {
    async fn apply(&self, name: &str, (from, to): (&str, &str), edits: Vec<Edit>) -> bool {
        match self.store.apply(&tenant(name), from, to, edits).await {
            Err(CommitError::Conflict) => false,
            outcome => outcome.map(|()| true).unwrap(),
        }
    }
}

const UNMARKED: (&str, &str) = ("", "");

test_on_every_store! {
    async fn nothing_is_written_under_another_mark(it: Subject) {
        assert!(it.apply("a", ("", "moving"), vec![]).await);
        assert!(!it.apply("a", ("", "moved"), vec![]).await);
        assert!(!it.commit("b", audited([put("k", ABSENT, "1")])).await);
        assert_eq!(it.store.mark().await.unwrap(), "moving");

        let mut changes = audited([put("k", ABSENT, "1")]);
        changes.mark = "moving".into();
        assert!(it.commit("b", changes).await);
    }

    async fn documents_and_cursors_read_back_as_they_were_given(it: Subject) {
        let filed = [("a", "z"), ("a_b", ""), ("a_b", "é")].map(|(kind, key)| FullDocument {
            kind: kind.into(),
            key: key.into(),
            version: 7,
            body: "{}".into(),
            expires_at: "2030-01-02T03:04:05.678Z".parse().ok(),
        });
        assert!(it.apply("a", UNMARKED, filed.iter().rev().cloned().map(Edit::Put).collect()).await);
        assert!(it.store.documents(&tenant("a"), None, 2).await.unwrap() == filed[..2]);
        assert!(it.store.documents(&tenant("a"), Some(("a", "z")), 9).await.unwrap() == filed[1..]);

        let cursor = Cursor { seq: 3, note: "so far".into() };
        let set = |cursor| vec![Edit::Cursor { reader: "totals".into(), cursor }];
        assert!(it.apply("b", UNMARKED, set(Some(cursor.clone()))).await);
        let cursors = it.store.cursors(&tenant("b")).await.unwrap();
        assert_eq!(cursors, BTreeMap::from([("totals".into(), cursor)]));
        let tenants = it.store.tenants().await.unwrap();
        assert!(["a", "b"].iter().all(|name| tenants.contains(&tenant(name))), "{tenants:?}");
        assert!(it.apply("b", UNMARKED, set(None)).await);
        assert!(it.store.cursors(&tenant("b")).await.unwrap().is_empty());
    }

    async fn a_chain_and_a_message_from_another_store_arrive_whole(it: Subject) {
        let source = Subject::new(Home::Sql(TestDatabase::sqlite())).await;
        assert!(source.commit("a", audited([])).await && source.commit("a", audited([])).await);
        let page = source.journal.page(&tenant("a"), 0, 9).await.unwrap();
        let messages = source.store.messages(None, 9).await.unwrap();
        let (after, entries) = (Tip::default(), page.entries.clone());
        let append = Edit::Append { after, entries, personal: page.personal };
        let edits = messages.iter().cloned().map(Edit::Enqueue).chain([append.clone()]);
        assert!(it.apply("a", UNMARKED, edits.collect()).await);
        assert!(!it.apply("a", UNMARKED, vec![append]).await);
        assert_eq!(it.journal.page(&tenant("a"), 0, 9).await.unwrap().entries, page.entries);
        assert!(it.store.messages(Some(messages[0].id), 9).await.unwrap() == messages[1..]);

        assert!(it.apply("a", UNMARKED, vec![Edit::Forget(1), Edit::Dequeue(messages[0].id)]).await);
        assert_eq!((it.verdict("a").await, it.trail("a").await), (Verdict::Intact(2), (2, 1, 1)));
    }
}
