//! `ledger verify` and `ledger anchor`, as an operator and an auditor run them.

use std::path::Path;
use std::sync::Arc;

use gangway_kernel::core::alert::Alerts;
use gangway_kernel::core::db::{Access, Database, Sql};
use gangway_kernel::core::ledger::{Event, Ledger, Verifier};
use gangway_kernel::core::testing::TestDatabase;
use gangway_kernel::core::worker::Worker;
use gangway_kernel::core::{Clock, Random, sql, test_on_both_databases};
use tokio::process::Command;

use crate::folder::assert_says;
use crate::process::{fatal, on, stdout};

fn ledger(store: &TestDatabase, action: &str) -> Command {
    let mut command = on(store, "ledger");
    command.arg(action).env("LEDGER_ANCHOR_KEY", "an anchor key, long enough to be accepted");
    command
}

fn against(store: &TestDatabase, anchors: &Path) -> Command {
    let mut command = ledger(store, "verify");
    command.arg("--anchor").arg(anchors);
    command
}

async fn write(db: &Database, edits: impl IntoIterator<Item = Sql>, subjects: &[&str]) {
    let ledger = Ledger::new(Clock::system(), Random::system());
    let mut tx = db.write().await.unwrap();
    for edit in edits {
        tx.execute(edit).await.unwrap();
    }
    for subject in subjects {
        ledger.append(&mut tx, Event::new("shop.sold", subject)).await.unwrap();
    }
    tx.commit().await.unwrap();
}

async fn broken(command: &mut Command) -> String {
    let output = command.output().await.unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stdout).unwrap()
}

test_on_both_databases! {
    async fn archived_entries_still_verify_and_a_lost_file_is_named(store: TestDatabase) {
        let (db, folder) = (store.open_as(Access::Guest, &[]).await, tempfile::tempdir().unwrap());
        write(&db, [], &["1", "2", "3"]).await;
        let run = |action: &str, arguments: &[&str]| {
            let mut command = ledger(&store, action);
            command.args(arguments).env("LEDGER_ARCHIVE_DIR", folder.path());
            command
        };
        assert_says(&fatal(&mut ledger(&store, "archive")).await, &["LEDGER_ARCHIVE_DIR is not set"]);
        assert_says(&stdout(&mut run("archive", &[])).await, &["no entry that is older"]);

        let moved = stdout(&mut run("archive", &["--keep-days", "0"])).await;
        let file = moved.trim().strip_prefix("default: moved entries 1 to 3 into ").unwrap();
        write(&db, [], &["4"]).await;
        assert_eq!(stdout(&mut run("verify", &[])).await, "default: intact, 4 entries\n");
        std::fs::remove_file(folder.path().join("default.ledger").join(file)).unwrap();
        let verdict = broken(&mut run("verify", &[])).await;
        assert_eq!(verdict, format!("default: archive file {file} is missing\n"));
    }

    async fn a_database_that_was_never_set_up_is_refused_and_not_created(store: TestDatabase) {
        let file = store.url().strip_prefix("sqlite://");
        for line in ["ledger verify", "ledger anchor", "outbox list", "outbox retry 01ARZ3NDEKTSV4RRFFQ69G5FAV"] {
            let words: Vec<_> = line.split(' ').collect();
            let record = fatal(on(&store, words[0]).args(&words[1..])).await;
            assert_says(&record, &["never set up", file.unwrap_or("PostgreSQL database `")]);
        }
        assert!(file.is_none_or(|file| !Path::new(file).exists()));
    }

    async fn a_row_that_is_unreadable_or_numbered_below_one_is_named(store: TestDatabase) {
        let db = store.open_as(Access::Guest, &[]).await;
        for tenant in ["a", "b", "c", "d", "default"] {
            write(&db.for_tenant(tenant.parse().unwrap()), [], &["1", "2", "3"]).await;
        }
        let edits = [
            sql!("UPDATE core_ledger SET hash = $1 WHERE tenant = 'a' AND seq = 2", [0_u8]),
            sql!("INSERT INTO core_ledger_personal VALUES ('b', 2, 'name', $1, $1, '')", [0_u8]),
            sql!("UPDATE core_ledger_tips SET hash = $1 WHERE tenant = 'c'", [0_u8]),
            sql!("INSERT INTO core_ledger VALUES ('d', -1, 1, 0, 'k', 's', '', '', $1)", [0_u8; 32]),
        ];
        write(&db, edits, &[]).await;
        assert_eq!(
            broken(&mut ledger(&store, "verify")).await,
            "a: entry 2 was edited\nb: entry 2 was edited\nc: entry 3 was edited\n\
             d: an entry numbered below 1 was forged\ndefault: intact, 3 entries\n"
        );

        let (clock, alerts) = (Clock::system(), Alerts::new(Clock::system()));
        Verifier::new(Arc::new(db.clone()), clock, alerts.clone()).step().await.unwrap();
        let codes: Vec<_> = alerts.recent().iter().map(|alert| alert.code).collect();
        assert_eq!(codes, ["LEDGER-BROKEN"; 4]);
        assert_eq!(Verifier::audits(&db).await.unwrap()[4].1.checked_through(), 3);
    }

    async fn verify_names_the_first_fault_of_each_chain(store: TestDatabase) {
        let db = store.open_as(Access::Guest, &[]).await;
        assert_eq!(stdout(&mut ledger(&store, "verify")).await, "default: intact, 0 entries\n");
        for tenant in ["a", "b", "default"] {
            write(&db.for_tenant(tenant.parse().unwrap()), [], &["1", "2", "3"]).await;
        }
        let edits = [
            sql!("UPDATE core_ledger SET subject = '9' WHERE tenant = 'a' AND seq > 1"),
            sql!("DELETE FROM core_ledger WHERE tenant = 'b' AND seq = 3"),
        ];
        write(&db, edits, &[]).await;
        assert_eq!(
            broken(&mut ledger(&store, "verify")).await,
            "a: entry 2 was edited\nb: entry 3 was dropped\ndefault: intact, 3 entries\n"
        );
    }

    async fn an_anchor_catches_a_truncated_or_rewritten_chain(store: TestDatabase) {
        let (db, file) = (store.open_as(Access::Guest, &[]).await, tempfile::NamedTempFile::new().unwrap());
        write(&db, [], &["1", "2", "3"]).await;
        std::fs::write(&file, stdout(&mut ledger(&store, "anchor")).await).unwrap();
        write(&db, [], &["4"]).await;
        let verdict = stdout(&mut against(&store, file.path())).await;
        assert_eq!(verdict, "default: intact, 4 entries, anchored through 3\n");

        for (subjects, verdict) in [
            (&[][..], "default: truncated: the chain once reached entry 3\n"),
            (&["1", "2"], "default: truncated: the chain once reached entry 3\n"),
            (&["1", "x", "3", "4"], "default: rewritten at or before entry 3\n"),
        ] {
            let wipe = [sql!("DELETE FROM core_ledger"), sql!("DELETE FROM core_ledger_tips")];
            write(&db, wipe, subjects).await;
            assert!(stdout(&mut ledger(&store, "verify")).await.contains("intact"));
            assert_eq!(broken(&mut against(&store, file.path())).await, verdict);
        }
    }
}

#[tokio::test]
async fn an_auditor_needs_only_the_public_key_and_no_one_else_can_sign() {
    let (store, file) = (TestDatabase::sqlite(), tempfile::NamedTempFile::new().unwrap());
    write(&store.open(&[]).await, [], &["1", "2"]).await;
    let line = stdout(&mut ledger(&store, "anchor")).await;
    let anchor: serde_json::Value = serde_json::from_str(&line).unwrap();
    let audit = || {
        let mut command = against(&store, file.path());
        let key = anchor["public_key"].as_str().unwrap();
        command.env_remove("LEDGER_ANCHOR_KEY").args(["--public-key", key]);
        command
    };
    std::fs::write(&file, format!("\u{feff}{anchor:#}\r\n\r\n[{anchor}]")).unwrap();
    assert!(stdout(&mut audit()).await.contains("anchored through 2"));

    let forged = stdout(ledger(&store, "anchor").env("LEDGER_ANCHOR_KEY", "x".repeat(32))).await;
    for (text, why) in [
        (line.clone() + &forged, "anchor 2 was changed, or not signed"),
        (line.replace(r#""seq":2"#, r#""seq":1"#), "anchor 1 was changed"),
        (String::new(), "it holds no anchor"),
    ] {
        std::fs::write(&file, text).unwrap();
        assert!(fatal(&mut audit()).await.contains(why), "{why}");
    }
    file.as_file().set_len(32 * 1024 * 1024 + 1).unwrap();
    assert!(fatal(&mut audit()).await.contains("it is over 32768 KiB"));
}

#[tokio::test]
async fn text_in_a_column_of_numbers_is_an_edit() {
    let store = TestDatabase::sqlite();
    let db = store.open(&[]).await;
    write(&db, [], &["1", "2", "3"]).await;
    write(&db, [sql!("UPDATE core_ledger SET at = 'x' WHERE seq = 2")], &[]).await;
    assert_eq!(broken(&mut ledger(&store, "verify")).await, "default: entry 2 was edited\n");
}

#[tokio::test]
async fn doctor_does_not_vouch_for_a_chain_that_was_never_checked() {
    let store = TestDatabase::sqlite();
    let db = store.open(&[]).await;
    write(&db, [], &["1"]).await;
    assert_says(&stdout(&mut on(&store, "doctor")).await, &["default: never checked"]);
    let mut verifier = Verifier::new(Arc::new(db), Clock::system(), Alerts::new(Clock::system()));
    verifier.step().await.unwrap();
    assert_says(&stdout(&mut on(&store, "doctor")).await, &["no fault is known"]);
}
