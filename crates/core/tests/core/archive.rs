//! Entries that moved to the archive read as before, and a file that was touched is named.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use gangway_core::alert::Alerts;
use gangway_core::db::Database;
use gangway_core::ledger::{
    self, ArchiveFile, ArchiveFolder, Entry, Event, Ledger, Verdict, Verifier,
};
use gangway_core::store::LedgerStore;
use gangway_core::testing::TestDatabase;
use gangway_core::worker::Worker;
use gangway_core::{Random, Timestamp, sql, test_on_both_databases};
use tempfile::TempDir;

const LENGTH: u64 = 1_300;

/// A chain with an entry a second. Each hundredth is about Bo, and holds his address.
struct Shop {
    db: Database,
    ledger: Ledger,
    opened_at: Timestamp,
    folder: TempDir,
}

impl Shop {
    async fn open(store: &TestDatabase) -> Self {
        let (clock, folder) = (crate::clock(), TempDir::new().unwrap());
        let db = store.open(&[]).await.with_archive(ArchiveFolder::new(folder.path()));
        let (ledger, opened_at) = (Ledger::new(clock.clock(), Random::seeded(1)), clock.now());
        let mut tx = db.write().await.unwrap();
        for seq in 1..=LENGTH {
            let event = match seq % 100 {
                0 => Event::new("shop.paid", "bo").personal("email", "bo@example.com"),
                _ => Event::new("shop.opened", seq).with("note", "é\n\"\u{2028}"),
            };
            ledger.append(&mut tx, event).await.unwrap();
            clock.advance(Duration::from_secs(1));
        }
        tx.commit().await.unwrap();
        Self { db, ledger, opened_at, folder }
    }

    async fn archive_through(&self, seq: u64) -> anyhow::Result<Vec<ArchiveFile>> {
        ledger::archive(&self.db, self.opened_at + Duration::from_secs(seq)).await
    }

    fn path(&self, file: ArchiveFile) -> PathBuf {
        self.folder.path().join("default.ledger").join(file.to_string())
    }

    async fn verify(&self) -> Verdict {
        ledger::verify(&self.db, self.db.tenant(), &[]).await.unwrap()
    }

    async fn rows(&self) -> u64 {
        self.db.read().await.unwrap().one(sql!("SELECT COUNT(*) FROM core_ledger")).await.unwrap()
    }

    /// What each way of reading gives, at places on both sides of every boundary.
    async fn readings(&self) -> Vec<Vec<Entry>> {
        let (ledger, tx) = (&self.ledger, &mut self.db.read().await.unwrap());
        let mut readings = vec![ledger.about(tx, "bo").await.unwrap()];
        for seq in [0, 1, 499, 500, 730, 731, 1_099, 1_100, 1_101, LENGTH] {
            readings.push(ledger.read(tx, seq, 600).await.unwrap());
            readings.push(ledger.latest(tx, None, Some(seq), 600).await.unwrap());
            readings.push(ledger.latest(tx, Some("bo"), Some(seq), 6).await.unwrap());
            readings.push(self.db.page(self.db.tenant(), seq, 500).await.unwrap().entries);
        }
        readings
    }
}

test_on_both_databases! {
    async fn archived_entries_read_as_if_nothing_had_moved(store: TestDatabase) {
        let shop = Shop::open(&store).await;
        let (before, tenant) = (shop.readings().await, shop.db.tenant());
        let anchored = shop.db.page(tenant, 0, 0).await.unwrap().tip;
        for (through, moved) in [(0, None), (730, Some(1)), (1_100, Some(731)), (LENGTH, Some(1_101))] {
            let files = shop.archive_through(through).await.unwrap();
            let ranges: Vec<_> = files.iter().map(|file| (file.first, file.last)).collect();
            assert_eq!(ranges, Vec::from_iter(moved.map(|first| (first, through))));
            assert_eq!(shop.rows().await, LENGTH - through);
            assert!(shop.readings().await == before, "a reading differs at {through}");
            let verdict = ledger::verify(&shop.db, tenant, &[anchored]).await.unwrap();
            assert_eq!(verdict, Verdict::Intact(LENGTH));
        }
        let mut tx = shop.db.write().await.unwrap();
        shop.ledger.append(&mut tx, Event::new("shop.closed", "bo")).await.unwrap();
        tx.commit().await.unwrap();
        assert_eq!(shop.verify().await, Verdict::Intact(LENGTH + 1));
    }

    async fn personal_data_stays_out_of_the_archive_and_can_be_erased(store: TestDatabase) {
        let shop = Shop::open(&store).await;
        let file = shop.archive_through(LENGTH).await.unwrap()[0];
        let text = zstd::decode_all(&fs::read(shop.path(file)).unwrap()[..]).unwrap();
        let text = String::from_utf8(text).unwrap();
        assert!(text.starts_with("{\"gangway_ledger_archive\":1}\n{\"seq\":1,"), "{text:.80}");
        assert!(!text.contains("example.com"));

        let told = shop.db.about(shop.db.tenant(), "bo", Some(101), 5).await.unwrap();
        assert_eq!((told.len(), told[0].1["email"].as_str()), (1, "bo@example.com"));
        let mut tx = shop.db.write().await.unwrap();
        assert_eq!(shop.ledger.erase(&mut tx, "bo").await.unwrap(), 13);
        tx.commit().await.unwrap();
        assert_eq!(shop.verify().await, Verdict::Intact(LENGTH));
    }

    async fn a_missing_or_edited_file_is_named(store: TestDatabase) {
        let shop = Shop::open(&store).await;
        shop.archive_through(200).await.unwrap();
        let file = shop.archive_through(1_100).await.unwrap()[0];
        let (path, whole) = (shop.path(file), fs::read(shop.path(file)).unwrap());
        let flipped = |at: usize| [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat();
        let longer = [&whole[..], b"\n"].concat();
        for bytes in [flipped(9), flipped(whole.len() - 1), longer, whole[..99].into(), vec![]] {
            fs::write(&path, bytes).unwrap();
            assert_eq!(shop.verify().await, Verdict::ArchiveAltered(file));
        }

        fs::remove_file(&path).unwrap();
        let named = format!("archive file {file} is missing");
        assert_eq!(shop.verify().await.to_string(), named);
        let history = shop.ledger.about(&mut shop.db.read().await.unwrap(), "bo").await;
        assert!(history.unwrap_err().to_string().contains(&named));
        assert!(shop.archive_through(LENGTH).await.unwrap_err().to_string().contains(&named));
        let (clock, chains) = (crate::clock().clock(), Arc::new(shop.db.clone()));
        Verifier::new(chains, clock.clone(), Alerts::new(clock)).step().await.unwrap();
        let audits = Verifier::audits(&shop.db).await.unwrap();
        assert_eq!(audits[0].1.fault, Some(Verdict::ArchiveMissing(file)));

        fs::write(&path, whole).unwrap();
        assert_eq!(shop.verify().await, Verdict::Intact(LENGTH));
        let unset = ledger::verify(&shop.db.with_archive(None), shop.db.tenant(), &[]).await;
        assert!(unset.unwrap_err().to_string().contains("LEDGER_ARCHIVE_DIR is not set"));
    }

    async fn a_move_that_is_cut_short_loses_nothing_and_can_be_repeated(store: TestDatabase) {
        let shop = Shop::open(&store).await;
        let run = async |statement| {
            let mut tx = shop.db.write().await.unwrap();
            tx.execute(statement).await.unwrap();
            tx.commit().await.unwrap();
        };
        let tenant_folder = shop.folder.path().join("default.ledger");
        fs::write(&tenant_folder, "in the way").unwrap();
        assert!(shop.archive_through(900).await.unwrap_err().to_string().contains("default.ledger"));
        fs::remove_file(&tenant_folder).unwrap();

        // This row makes the commit fail at its second run, when the file is on disk.
        run(sql!("INSERT INTO core_ledger_run_subjects VALUES ('default', 'bo', 501)")).await;
        shop.archive_through(900).await.unwrap_err();
        assert_eq!(fs::read_dir(&tenant_folder).unwrap().count(), 1);
        assert_eq!((shop.rows().await, shop.verify().await), (LENGTH, Verdict::Intact(LENGTH)));

        run(sql!("DELETE FROM core_ledger_run_subjects")).await;
        let (one, other) = tokio::join!(shop.archive_through(900), shop.archive_through(900));
        assert_eq!(one.unwrap_or_default().len() + other.unwrap_or_default().len(), 1);
        assert_eq!(fs::read_dir(&tenant_folder).unwrap().count(), 1);
        assert_eq!((shop.rows().await, shop.verify().await), (400, Verdict::Intact(LENGTH)));
    }
}
