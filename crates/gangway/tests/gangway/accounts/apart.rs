//! An operator's commands, when accounts have a store of their own.

use std::fs;

use gangway_core::ledger::{Event, Ledger};
use gangway_core::testing::{TestDatabase, TestFirestore};
use gangway_core::{Clock, Random};

use super::{command, file, outcome};
use crate::support::Site;

const STORE_URL: &str = "ACCOUNTS_STORE_URL";

/// Gives what `store backup` said.
async fn commands_cover(store: &[(&str, &str)]) -> String {
    let site = Site::new(TestDatabase::sqlite()).await;
    let run = async |line: &str| {
        let mut command = command(&site, line);
        outcome(command.envs(store.to_vec()).env("LEDGER_ANCHOR_KEY", "4".repeat(64))).await
    };
    run("user create bo@example.org --role admin").await.unwrap();
    // The same tenant's other chain.
    let db = site.store.open(&[]).await;
    let (mut tx, ledger) =
        (db.write().await.unwrap(), Ledger::new(Clock::system(), Random::system()));
    ledger.append(&mut tx, Event::new("shop.opened", "shop")).await.unwrap();
    tx.commit().await.unwrap();
    db.close().await;

    let anchors = run("ledger anchor").await.unwrap();
    let verify = async |anchors: &str| {
        let file = file(anchors);
        run(&format!("ledger verify --anchor {}", file.path().display())).await
    };
    let verdicts = verify(&anchors).await.unwrap();
    assert!(
        verdicts
            .starts_with("default: intact, 1 entry, anchored through 1\naccounts/default: intact")
    );
    assert_eq!(verdicts.matches("anchored").count(), 2, "{verdicts}");
    let moved = verify(&anchors.replace(r#""store":"accounts","#, "")).await.unwrap_err();
    assert!(moved.contains("anchor 2 was changed"), "{moved}");

    let findings = run("doctor").await.unwrap();
    assert!(
        findings.contains("accounts store") && findings.contains("accounts/default"),
        "{findings}"
    );
    let folder = tempfile::tempdir().unwrap();
    run(&format!("store backup {}/new", folder.path().display())).await.unwrap()
}

#[tokio::test]
async fn the_commands_cover_firestore() {
    let project = TestFirestore::new();
    let store = [(STORE_URL, project.url()), ("FIRESTORE_EMULATOR_HOST", project.host())];
    assert!(commands_cover(&store).await.contains("accounts: NOT COPIED"));
}

#[tokio::test]
async fn the_commands_cover_a_second_file() {
    let own = TestDatabase::sqlite();
    let backup = commands_cover(&[(STORE_URL, own.url())]).await;
    assert!(
        backup.contains("test.accounts.db") && backup.contains("ledger accounts/default: intact")
    );
}

#[tokio::test]
async fn a_backup_names_the_mirror_as_what_it_left_out() {
    let [mirror, store] = [(); 2].map(|()| TestDatabase::sqlite());
    let (site, folder) = (Site::new(store).await, tempfile::tempdir().unwrap());
    outcome(&mut command(&site, "user create bo@example.org --role admin")).await.unwrap();
    let mut backup = command(&site, &format!("store backup {}/new", folder.path().display()));
    let told = outcome(backup.env("ACCOUNTS_MIRROR_URL", mirror.url())).await.unwrap();
    assert!(told.contains("accounts.mirror: NOT COPIED") && !told.contains(STORE_URL), "{told}");
}

#[tokio::test]
async fn a_backup_says_that_the_accounts_have_moved_on() {
    let [store, new] = [(); 2].map(|()| TestDatabase::sqlite());
    let (site, folder) = (Site::new(store).await, tempfile::tempdir().unwrap());
    let run = async |line: &str| outcome(&mut command(&site, line)).await;
    run("user create bo@example.org --role admin").await.unwrap();
    let switch = format!("store switch --accounts --from {} --to {}", site.store.url(), new.url());
    run(&switch).await.unwrap();

    let told = run(&format!("store backup {}/new", folder.path().display())).await.unwrap_err();
    assert!(told.contains("the accounts' store was closed"), "{told}");
}

#[tokio::test]
async fn doctor_warns_if_prod_shares_its_accounts_with_another_environment() {
    let (site, folder) = (Site::new(TestDatabase::sqlite()).await, tempfile::tempdir().unwrap());
    let folder = folder.path().display();
    for name in ["prod", "stage"] {
        let text = format!("APP_ENV={name}\n{STORE_URL}=sqlite://{folder}/accounts.db\n");
        fs::write(format!("{folder}/{name}.env"), text).unwrap();
    }
    let line = format!("doctor --json --env-file {folder}/prod.env");
    let report = command(&site, &line).output().await.unwrap().stdout;
    let report: Vec<serde_json::Value> = serde_json::from_slice(&report).unwrap();
    let check = report.iter().find(|check| check["check"] == STORE_URL).unwrap();
    assert_eq!(check["result"], "warning");
    assert_eq!(check["finding"], format!("It is the database of {folder}/stage.env too."));
}
