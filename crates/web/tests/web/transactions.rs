//! A reply tells the truth about its write, and a retry writes once.

use std::time::Duration;

use futures_util::future::join_all;
use gangway_core::db::{Database, Migrations};
use gangway_core::testing::TestDatabase;
use gangway_core::{Timestamp, sql, test_on_both_databases};
use gangway_web::{Cookies, Error, Gate, Route, StatusCode, Transaction, host};

use crate::site::{OUR_ORIGIN, Site};

const NOTES: Migrations = Migrations::new("notes", &["CREATE TABLE notes (text TEXT)"]);
const OPERATION: &str = "idempotency-key: 0123456789abcdef";

/// Writes a note and sets a cookie, then does as the note says.
async fn write(
    mut transaction: Transaction,
    cookies: Cookies,
    text: String,
) -> Result<(StatusCode, String), Error> {
    cookies.set("wrote", "yes", Timestamp::MAX)?;
    let mut tx = transaction.begin().await?;
    tx.execute(sql!("INSERT INTO notes VALUES ($1)", text)).await?;
    let count: i64 = tx.one(sql!("SELECT COUNT(*) FROM notes")).await?;
    match &*text {
        "refuse" => return Err(Error::bad_request("refused")),
        "panic" => panic!("a bug"),
        "hang" => std::future::pending().await,
        "ramble" => return Ok((StatusCode::CREATED, " ".repeat(1024 * 1024 + 1))),
        "spoil" => _ = tx.execute(sql!("INSERT INTO nowhere VALUES (1)")).await,
        _ => {}
    }
    Ok((StatusCode::CREATED, format!("note {count}")))
}

async fn start(database: &TestDatabase) -> (Site, Database) {
    let db = database.open(&[host::MIGRATIONS, NOTES]).await;
    let route = |path, millis| {
        let route = Route::post(path, Gate::SameOrigin, write).transaction(&db);
        route.deadline(Duration::from_millis(millis))
    };
    (Site::start([route("/notes", 60_000), route("/hasty", 200)]).await, db)
}

async fn notes(db: &Database) -> Vec<String> {
    db.read().await.unwrap().all(sql!("SELECT text FROM notes")).await.unwrap()
}

test_on_both_databases! {
    async fn no_success_or_cookie_leaves_without_its_commit(database: TestDatabase) {
        let (site, db) = start(&database).await;
        for (path, text, status, code) in [
            ("/notes", "refuse", 400, "refused"),
            ("/notes", "panic", 500, "internal"),
            ("/notes", "spoil", 500, "internal"),
            ("/hasty", "hang", 503, "timeout"),
        ] {
            let reply = site.post(path, &[OUR_ORIGIN], text).await;
            reply.assert_error(status, code);
            assert_eq!(reply.header("set-cookie"), None, "{text}");
        }
        let reply = site.post("/notes", &[OUR_ORIGIN], "kept").await;
        assert_eq!(reply.text(), "201 note 1");
        assert!(reply.header("set-cookie").is_some());
        assert_eq!(notes(&db).await, ["kept"]);
    }
}

test_on_both_databases! {
    async fn retries_of_one_operation_write_once(database: TestDatabase) {
        let (site, db) = start(&database).await;
        let post = async |operation, text| site.post("/notes", &[OUR_ORIGIN, operation], text).await;
        post(OPERATION, "refuse").await.assert_error(400, "refused");
        post(OPERATION, "ramble").await.assert_error(500, "internal");

        let mut replies = join_all((0..10).map(|_| post(OPERATION, "once"))).await;
        replies.push(post(OPERATION, "once").await);
        assert!(replies.iter().all(|reply| reply.text() == "201 note 1"));
        let with = |name| replies.iter().filter(|reply| reply.header(name).is_some()).count();
        assert_eq!([with("content-type"), with("idempotent-replayed"), with("set-cookie")], [11, 10, 1]);

        post(OPERATION, "other").await.assert_error(422, "operation_id_reused");
        post("idempotency-key: 1", "once").await.assert_error(400, "invalid_operation_id");
        let long = format!("idempotency-key: {:x<129}", "");
        site.post("/notes", &[OUR_ORIGIN, &long], "once").await.assert_error(400, "invalid_operation_id");
        assert_eq!(notes(&db).await, ["once"]);
        for expected in ["201 note 2", "201 note 3"] {
            assert_eq!(post("idempotency-key: ", "no id").await.text(), expected);
        }
        site.clock.advance(Duration::from_hours(24));
        assert_eq!(post(OPERATION, "a day later").await.text(), "201 note 4");
    }
}
