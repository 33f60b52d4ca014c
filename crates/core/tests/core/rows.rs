//! `#[derive(FromRow)]`, with each of its attributes.

use std::net::IpAddr;

use gangway_core::db::{DbError, FromRow, FromSql, Sql};
use gangway_core::testing::TestDatabase;
use gangway_core::{Timestamp, sql, test_on_both_databases};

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

    async fn an_error_names_its_column(store: TestDatabase) {
        assert_names("seats", read::<Plain>(&store, sql!("SELECT -1 AS seats")).await);
        assert_names("note", read::<Plain>(&store, sql!("SELECT 1 AS seats")).await);
        assert_names("home", read::<Nested<u8>>(&store, parsed("nowhere", None)).await);
        assert_names("other", read::<Parsed>(&store, parsed("192.0.2.1", Some(""))).await);
        assert_names("tags", read::<Decoded>(&store, decoded("{}", None)).await);
        assert_names("other", read::<Decoded>(&store, decoded("[]", Some("[256]"))).await);
    }
}
