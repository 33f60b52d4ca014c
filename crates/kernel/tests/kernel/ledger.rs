//! `ledger verify` and `ledger anchor`, as an operator and an auditor run them.

use std::path::Path;

use gangway_kernel::core::db::{Access, Database, Sql};
use gangway_kernel::core::ledger::{Event, Ledger};
use gangway_kernel::core::testing::TestDatabase;
use gangway_kernel::core::{Clock, Random, sql, test_on_both_databases};
use tokio::process::Command;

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
    async fn verify_names_the_first_fault_of_each_chain(store: TestDatabase) {
        assert_eq!(stdout(&mut ledger(&store, "verify")).await, "default: intact, 0 entries\n");
        let db = store.open_as(Access::Guest, &[]).await;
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
}
