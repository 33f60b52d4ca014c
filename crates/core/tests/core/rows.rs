//! `#[derive(FromRow)]`, with each of its attributes.

use std::net::IpAddr;

use gangway_core::db::{DbError, FromRow, FromSql, Migrations, Sql};
use gangway_core::testing::TestDatabase;
use gangway_core::{Date, TimeOfDay, Timestamp, sql, test_on_both_databases};

async fn read<T: FromRow>(store: &TestDatabase, query: Sql) -> Result<T, DbError> {
    let db = store.open(&[]).await;
    let row = db.read().await.unwrap().one(query).await;
    db.close().await;
    row
}

#[derive(Debug, PartialEq, FromRow)]
struct Plain {
    seats: u32,
    note: Option<String>,
    r#type: String,
    #[row(column = "created_at")]
    placed: Timestamp,
    #[row(skip)]
    unread: Vec<u8>,
}

#[derive(Debug, PartialEq, FromRow)]
struct Parsed {
    #[row(parse)]
    home: IpAddr,
    #[row(parse, column = "other")]
    away: Option<IpAddr>,
}

#[derive(Debug, PartialEq, FromRow)]
struct Decoded {
    #[row(json)]
    tags: Vec<String>,
    #[row(json)]
    #[row(column = "other")]
    sizes: std::option::Option<Vec<u8>>,
}

#[derive(Debug, PartialEq, FromRow)]
struct Nested<T: FromSql> {
    id: T,
    #[row(flatten)]
    addresses: Parsed,
}

fn parsed(home: &str, away: Option<&str>) -> Sql {
    sql!("SELECT 7 AS id, $1 AS home, $2 AS other", home, away)
}

fn decoded(tags: &str, sizes: Option<&str>) -> Sql {
    sql!("SELECT $1 AS tags, $2 AS other", tags, sizes)
}

#[track_caller]
fn assert_names<T: std::fmt::Debug>(column: &str, outcome: Result<T, DbError>) {
    let error = outcome.unwrap_err().to_string();
    assert!(error.contains(column), "{error}");
}

test_on_both_databases! {
    async fn a_field_reads_its_own_column_or_the_one_given_or_none(store: TestDatabase) {
        let query = sql!(
            "SELECT 'spare' AS placed, 1 AS unread,
             1000 AS created_at, 'gift' AS type, $1 AS note, 3 AS seats",
            None::<String>,
        );
        let placed = Timestamp::from_second(1).unwrap();
        let expected = Plain { seats: 3, note: None, r#type: "gift".into(), placed, unread: vec![] };
        assert_eq!(read::<Plain>(&store, query).await.unwrap(), expected);
    }

    async fn parse_reads_text_and_lets_an_option_be_null(store: TestDatabase) {
        let home = IpAddr::from([192, 0, 2, 1]);
        let both = read::<Parsed>(&store, parsed("192.0.2.1", Some("192.0.2.1"))).await;
        assert_eq!(both.unwrap(), Parsed { home, away: Some(home) });
        let one = read::<Parsed>(&store, parsed("192.0.2.1", None)).await;
        assert_eq!(one.unwrap(), Parsed { home, away: None });
    }

    async fn json_is_decoded_and_lets_an_option_be_null(store: TestDatabase) {
        let both = read::<Decoded>(&store, decoded(r#"["new"]"#, Some("[1,2]"))).await;
        assert_eq!(both.unwrap(), Decoded { tags: vec!["new".into()], sizes: Some(vec![1, 2]) });
        let one = read::<Decoded>(&store, decoded("[]", None)).await;
        assert_eq!(one.unwrap(), Decoded { tags: Vec::new(), sizes: None });
    }

    async fn flatten_reads_another_struct_from_the_same_row(store: TestDatabase) {
        let addresses = Parsed { home: [192, 0, 2, 1].into(), away: None };
        let nested = read::<Nested<u8>>(&store, parsed("192.0.2.1", None)).await;
        assert_eq!(nested.unwrap(), Nested { id: 7, addresses });
    }

    async fn floats_dates_and_times_come_back_as_they_were_stored(store: TestDatabase) {
        const WALKS: Migrations = Migrations::new(
            "walks",
            &["CREATE TABLE walks (km DOUBLE PRECISION, day TEXT, start TEXT)"],
        );
        let db = store.open(&[WALKS]).await;
        let mut tx = db.write().await.unwrap();
        let total = sql!("SELECT COALESCE(SUM(km), 0) FROM walks");
        assert_eq!(tx.one::<f64>(total).await.unwrap(), 0.0);

        let (day, start): (Date, TimeOfDay) = ("2027-03-01".parse().unwrap(), "09:30".parse().unwrap());
        let lengths = [None, Some(f64::MIN), Some(5e-324), Some(0.1 + 0.2), Some(3.0)];
        for km in lengths {
            tx.execute(sql!("INSERT INTO walks VALUES ($1, $2, $3)", km, day, start)).await.unwrap();
        }
        let walks = tx.all(sql!("SELECT * FROM walks ORDER BY km NULLS FIRST")).await;
        let walks: Vec<(Option<f64>, Date, TimeOfDay)> = walks.unwrap();
        assert_eq!(walks, lengths.map(|km| (km, day, start)));
        assert_names("km", tx.one::<i64>(sql!("SELECT MAX(km) AS km FROM walks")).await);
        for km in [f64::NAN, f64::INFINITY] {
            assert_names("not a finite number", tx.execute(sql!("UPDATE walks SET km = $1", km)).await);
        }
    }

    async fn an_error_names_its_column(store: TestDatabase) {
        assert_names("seats", read::<Plain>(&store, sql!("SELECT -1 AS seats")).await);
        assert_names("note", read::<Plain>(&store, sql!("SELECT 1 AS seats")).await);
        assert_names("home", read::<Nested<u8>>(&store, parsed("nowhere", None)).await);
        assert_names("other", read::<Parsed>(&store, parsed("192.0.2.1", Some(""))).await);
        assert_names("tags", read::<Decoded>(&store, decoded("{}", None)).await);
        assert_names("other", read::<Decoded>(&store, decoded("[]", Some("[256]"))).await);
    }
}
