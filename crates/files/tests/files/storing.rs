//! What is kept is served and backed up, and what is not leaves no byte behind.

use std::path::Path;
use std::time::Duration;

use gangway_core::config::Env;
use gangway_core::ledger::{Event, USER_ERASED};
use gangway_core::testing::TestDatabase;
use gangway_core::{Id, test_on_both_databases};
use gangway_files::{Accept, Audience};

use crate::site::{Site, header};

/// Tells the whole story of some files. `count` says how many the store holds.
pub(crate) async fn files_come_and_go(site: &Site, count: impl Fn() -> usize) {
    let context = site.running.context();
    let long =
        [b"%PDF-1.7\n".as_slice(), &Vec::from_iter((0..=250).cycle().take(1_200_000))].concat();
    let menu = site.publish("C:\\Users\\bo\\Menü \"1\".pdf", &long).await;
    let response = site.get(&menu.url()).await;
    assert_eq!(header(&response, "content-type"), "application/pdf");
    let disposition = "attachment; filename*=UTF-8''Men%C3%BC%20%221%22%2Epdf";
    assert_eq!(header(&response, "content-disposition"), disposition);
    assert!(response.bytes().await.unwrap() == long);
    assert_eq!(site.get(&menu.thumbnail_url()).await.status(), 404);

    let user = Id::generate(&context.clock, &context.random);
    let private = site.keep(("cv.txt", b"Mine"), Accept::Any, (Audience::Private, Some(user)));
    let private = private.await.unwrap();
    assert_eq!(site.get(&private.url()).await.status(), 404);
    assert_eq!(site.files.download(private).await.unwrap().status(), 200);

    let late = site.files.receive("late.txt", *b"No one kept it", Accept::Any).await.unwrap();
    site.run("files.sweeper").await;
    assert_eq!(count(), 3);
    site.clock.advance(Duration::from_mins(61));
    site.run("files.sweeper").await;
    assert_eq!(count(), 2);
    let mut tx = context.db.write().await.unwrap();
    assert!(late.keep(&mut tx, Audience::Anyone, None).await.is_err());
    site.files.delete(&mut tx, menu).await.unwrap();
    drop(tx);

    let backup = tempfile::tempdir().unwrap();
    assert_eq!(site.files.back_up(&context.db, backup.path()).await.unwrap(), (2, vec![]));
    assert!(std::fs::read(backup.path().join(menu.to_string())).unwrap() == long);

    let mut tx = context.db.write().await.unwrap();
    context.ledger.append(&mut tx, Event::new(USER_ERASED, user)).await.unwrap();
    site.files.delete(&mut tx, menu).await.unwrap();
    tx.commit().await.unwrap();
    assert_eq!(site.get(&menu.url()).await.status(), 404);
    site.run("files.erasures").await;
    assert!(site.files.download(private).await.is_err());
    site.run("files.sweeper").await;
    assert_eq!(count(), 0);
}

pub(crate) fn entries(folder: &Path) -> usize {
    folder.read_dir().unwrap().count()
}

test_on_both_databases! {
    async fn in_a_folder(store: TestDatabase) {
        let folder = tempfile::tempdir().unwrap();
        let site = Site::start(&store, Env::new().with("FILES_FOLDER", folder.path().display())).await;
        files_come_and_go(&site, || entries(folder.path())).await;
    }

    async fn only_sqlite_gives_files_a_default_place(store: TestDatabase) {
        let site = Site::start(&store, Env::new()).await;
        match site.files.receive("a.txt", *b"a", Accept::Any).await {
            Ok(_) => assert!(site.running.context().db.is_sqlite()),
            Err(error) => assert!(error.to_string().contains("set FILES_FOLDER"), "{error}"),
        }
    }
}

#[tokio::test]
async fn nothing_is_served_with_a_type_that_a_browser_runs() {
    let store = TestDatabase::sqlite();
    let site = Site::start(&store, Env::new()).await;
    for (name, text) in [
        ("photo.png", "<!DOCTYPE html><script>alert(1)</script>"),
        ("logo.svg", r#"<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>"#),
        ("feed.xml", r#"<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml"/>"#),
        ("app\u{202e}gnp.js\r\n", "alert(1)"),
    ] {
        let response = site.get(&site.publish(name, text.as_bytes()).await.url()).await;
        assert_eq!(header(&response, "content-type"), "application/octet-stream", "{name}");
        assert_eq!(header(&response, "x-content-type-options"), "nosniff");
        let disposition = header(&response, "content-disposition");
        assert!(disposition.starts_with("attachment;") && !disposition.contains("%E2%80%AE"));
    }
    for path in ["/files/..%2Ftest.db", "/files/1234", "/files/00000000000000000000000000000000"] {
        assert!(site.get(path).await.status().is_client_error(), "{path}");
    }
    for (bytes, complaint) in [(vec![], "is empty"), (vec![1; 2_000_001], "larger than 2 MB")] {
        let refusal = site.files.receive("a", bytes, Accept::Any).await.unwrap_err().to_string();
        assert!(refusal.contains(complaint), "{refusal}");
    }
}

#[tokio::test]
async fn a_file_whose_bytes_are_lost_is_an_error_and_a_finding_of_the_backup() {
    let (store, folder) = (TestDatabase::sqlite(), tempfile::tempdir().unwrap());
    let site = Site::start(&store, Env::new().with("FILES_FOLDER", folder.path().display())).await;
    let file = site.publish("a.txt", b"Soon gone").await;
    std::fs::remove_file(folder.path().join(file.to_string())).unwrap();
    assert_eq!(site.get(&file.url()).await.status(), 500);
    let (copied, lost) =
        site.files.back_up(&site.running.context().db, folder.path()).await.unwrap();
    assert!(copied == 0 && lost[0].contains(&file.to_string()));
}
