//! The pepper and the seal key that a database was made with, however they are handed over.

use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;

use super::{command, outcome, run, serve};
use crate::support::{Process, Site, gangway};

const CREATE: &str = "user create bo@example.com --role staff";

test_on_both_databases! {
    async fn another_pepper_or_seal_key_stops_the_start_unless_it_is_a_rotation(store: TestDatabase) {
        let (site, new) = (Site::new(store).await, "a".repeat(64));
        serve(&site).await.kill().await;
        for key in ["PASSWORD_PEPPER", "ACCOUNTS_SEAL_KEY"] {
            let refusal = outcome(command(&site, CREATE).env(key, &new)).await.unwrap_err();
            assert!(refusal.contains(key), "{refusal}");
            let record = Process::spawn(command(&site, "serve").env(key, &new)).fatal_record().await;
            assert!(record.contains(&format!("{key}: is not the one")) && !record.contains(&new));
        }

        let mut rotated = command(&site, "serve");
        let record = Process::spawn(rotated.env("PASSWORD_PEPPER", &new)).fatal_record().await;
        let fingerprint = &record.split_once("ROTATED_SECRETS=").unwrap().1[..12];
        Process::listening(rotated.env("ROTATED_SECRETS", fingerprint)).await.kill().await;

        // A rotation that was left in the settings lets no other value in, not even the old one.
        let mut stale = command(&site, "serve");
        let record = Process::spawn(stale.env("ROTATED_SECRETS", fingerprint)).fatal_record().await;
        assert!(record.contains("PASSWORD_PEPPER: is not the one"), "{record}");
        Process::listening(command(&site, "serve").env("PASSWORD_PEPPER", &new)).await;
    }

    async fn a_newline_or_quotes_from_the_environment_change_no_value(store: TestDatabase) {
        let site = Site::new(store).await;
        run(&site, CREATE).await.unwrap();
        for form in ["_\n", "_\r\n", " _ ", "\"_\"", "'_'\n", "\u{feff}_"] {
            let mut link = command(&site, "user link bo@example.com");
            link.env("DATABASE_URL", form.replace('_', site.store.url()));
            link.env("PASSWORD_PEPPER", form.replace('_', &"1".repeat(64)));
            assert!(outcome(&mut link).await.unwrap().contains("token="), "{form:?}");
        }
        for form in ["_ # the main one", "\"_", "“_”"] {
            let mut link = command(&site, "user link bo@example.com");
            link.env("DATABASE_URL", form.replace('_', site.store.url())).env("PS1", "\"");
            let refusal = outcome(&mut link).await.unwrap_err();
            assert!(refusal.contains("DATABASE_URL: has") && !refusal.contains("PS1"), "{refusal}");
        }
    }
}

#[tokio::test]
async fn a_file_that_an_earlier_release_named_with_a_newline_is_not_passed_over() {
    let site = Site::new(TestDatabase::sqlite()).await;
    let url = format!("{}\n", site.store.url());
    std::fs::write(url.strip_prefix("sqlite://").unwrap(), "data").unwrap();
    let refusal = outcome(command(&site, CREATE).env("DATABASE_URL", url)).await.unwrap_err();
    assert!(refusal.contains("DATABASE_URL: ") && refusal.contains("Rename"), "{refusal}");
}

#[tokio::test]
async fn init_says_that_a_secret_was_rotated() {
    let folder = tempfile::tempdir().unwrap();
    let run = async |line: &str| {
        let mut command = gangway(&Vec::from_iter(line.split(' ')));
        outcome(command.env("BLURT_ENV_FILE", "\"dev.env\"\n").current_dir(&folder)).await
    };
    run("init --apps accounts").await.unwrap();
    assert!(folder.path().join("dev.env").exists());
    run(CREATE).await.unwrap();
    for key in ["PASSWORD_PEPPER", "ACCOUNTS_SEAL_KEY"] {
        run(&format!("init --rotate {key}")).await.unwrap();
    }
    run("user link bo@example.com").await.unwrap();
}
