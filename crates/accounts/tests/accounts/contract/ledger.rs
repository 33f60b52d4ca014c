//! What every store's ledger must do.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::future::join_all;
use gangway_accounts::store::ChangeSet;
use gangway_core::ledger::{self, Event, Verdict};
use gangway_core::store::{Chain, Cursor};

use super::{Subject, audited, tenant};

/// An entry about each, with a personal value.
pub(super) fn about<'a>(subjects: impl IntoIterator<Item = &'a str>) -> ChangeSet {
    let mut changes = ChangeSet::default();
    let event = |subject| Event::new("note.read", subject).with("n", 7).personal("name", subject);
    changes.events.extend(subjects.into_iter().map(event));
    changes
}

impl Subject {
    pub(super) async fn verdict(&self, name: &str) -> Verdict {
        ledger::verify(&*self.journal, &tenant(name), &[]).await.unwrap()
    }
}

test_on_every_store! {
    async fn instances_that_append_at_once_leave_one_chain_that_is_always_whole(it: Subject) {
        let (rival, is_done) = (it.rival().await, AtomicBool::new(false));
        let appending = async {
            let rivals = [&it, &rival].into_iter().cycle().take(8);
            let won = join_all(rivals.map(|it| it.commit("a", audited([])))).await;
            is_done.store(true, Relaxed);
            won
        };
        let verifying = async {
            while !is_done.load(Relaxed) {
                let verdict = it.verdict("a").await;
                assert!(matches!(verdict, Verdict::Intact(_)), "{verdict}");
            }
        };
        assert_eq!(tokio::join!(appending, verifying).0, [true; 8]);
        assert_eq!((it.verdict("a").await, it.trail("a").await), (Verdict::Intact(8), (8, 8, 8)));
    }

    async fn entries_are_read_forwards_backwards_and_by_subject(it: Subject) {
        assert!(it.commit("a", about(["bo", "cy", "bo", "bo"])).await);
        assert!(it.commit("b", about(["bo"])).await);
        let a = &tenant("a");
        let page = it.journal.page(a, 1, 2).await.unwrap();
        let entries = page.run_from(1).unwrap();
        assert_eq!((entries.len(), &*entries[0].details, page.tip.seq), (2, r#"{"n":7}"#, 4));
        assert_eq!(page.personal_of(2), BTreeMap::from([("name".into(), "cy".into())]));

        let endless = "x".repeat(2_000);
        for (subject, before, limit, expected) in [
            (None, None, 3, &[4, 3, 2][..]),
            (None, Some(3), 9, &[2, 1]),
            (Some("bo"), Some(u64::MAX), 9, &[4, 3, 1]),
            (Some("bo"), Some(4), 1, &[3]),
            (Some(&*endless), None, 9, &[]),
        ] {
            let found = it.journal.latest(a, subject, before, limit).await.unwrap();
            assert_eq!(found.iter().map(|entry| entry.seq).collect::<Vec<_>>(), expected);
        }

        let mut changes = about(["bo"]);
        changes.erasures.push("bo".into());
        assert!(it.commit("a", changes).await);
        let told = it.journal.about(a, "bo", None, 2).await.unwrap();
        let told: Vec<_> = told.iter().map(|(entry, personal)| (entry.seq, personal.len())).collect();
        assert_eq!((told, it.verdict("a").await), (vec![(5, 1), (4, 0)], Verdict::Intact(5)));
    }

    async fn a_cursor_moves_only_from_where_it_was_read(it: Subject) {
        assert!(it.commit("b", about(["bo"])).await && it.commit("a", about(["bo", "cy"])).await);
        let (rival, a, start) = (it.rival().await, tenant("a"), Cursor::default());
        let to = Cursor { seq: 1, note: "so far".into() };
        let moves = [&it, &rival].map(|it| it.journal.move_cursor(&a, "shop/totals", &start, &to));
        let moved: Vec<_> = join_all(moves).await.into_iter().map(Result::unwrap).collect();
        assert!(moved == [true, false] || moved == [false, true]);

        let chain = |name, length, cursor| Chain { tenant: tenant(name), length, cursor };
        let chains = it.journal.chains("shop/totals").await.unwrap();
        assert_eq!(chains, [chain("a", 2, to), chain("b", 1, start.clone())]);
        assert_eq!(it.journal.chains("another").await.unwrap()[0], chain("a", 2, start));
    }
}
