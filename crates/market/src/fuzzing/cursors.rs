//! Checks that a query is either accepted or a 400, and that an accepted cursor round-trips.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use gangway_web::axum::http::Uri;
use gangway_web::{Error, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::features::orders::HistoryCursor;
use crate::features::orders::book::BookCursor;
use crate::features::orders::search::{Filters, Sorting};
use crate::protocol::query::{Page, Paging, Params, TimeCursor};

/// Takes the bytes as a query string, and as the JSON inside a cursor.
pub fn cursors(bytes: &[u8]) {
    if let Ok(uri) = Uri::try_from([b"/?", bytes].concat()) {
        let params = Params::of(&uri);
        let paging: Paging = params.read().unwrap();
        assert!(taken(paging.limit()).is_none_or(|limit| (1..=100).contains(&limit)));
        taken(params.read::<Filters>().unwrap().check());
        let after: Option<BookCursor> = taken(paging.after()).flatten();
        if let Some(sort) = taken(params.read::<Sorting>().unwrap().check(after.as_ref())) {
            assert!(after.is_none_or(|cursor| cursor.sort == sort));
        }
    }
    let cursor = BASE64_URL_SAFE_NO_PAD.encode(bytes);
    names_one_place::<BookCursor>(&cursor);
    names_one_place::<TimeCursor>(&cursor);
    names_one_place::<HistoryCursor>(&cursor);
}

fn taken<T>(outcome: Result<T, Error>) -> Option<T> {
    outcome.inspect_err(|error| assert_eq!(error.status(), StatusCode::BAD_REQUEST)).ok()
}

fn names_one_place<P: Serialize + DeserializeOwned>(cursor: &str) {
    // Writing a cursor adds the members that were left out, which can make it too long.
    if let Some(ours) = reissued::<P>(cursor).filter(|ours| ours.len() <= 512) {
        assert_eq!(reissued::<P>(&ours), Some(ours));
    }
}

/// The cursor that we would issue for the position that `cursor` names.
fn reissued<P: Serialize + DeserializeOwned>(cursor: &str) -> Option<String> {
    let paging: Paging = Params::of(&format!("/?cursor={cursor}").parse().ok()?).read().unwrap();
    Page::<(), P> { items: Vec::new(), next: taken(paging.after())? }.next_cursor()
}

#[cfg(test)]
mod tests {
    use gangway_core::Timestamp;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_cursor_of_ours_is_taken_back_unchanged(
            millisecond in 0..i64::from(u32::MAX) * 1_000,
            account in "[a-z.-]{3,16}",
            permlink in "[a-z0-9-]{1,32}",
            sort in "recent|rating|trades",
            count: u32,
            rating in r"null|[0-5]|[0-4]\.[0-9]?[1-9]",
        ) {
            let time = Timestamp::from_millisecond(millisecond).unwrap();
            let cursor = BASE64_URL_SAFE_NO_PAD.encode(format!(
                r#"{{"u":"{time:.3}","a":"{account}","p":"{permlink}","s":"{sort}","c":{count},"r":{rating}}}"#
            ));
            prop_assert_eq!(reissued::<BookCursor>(&cursor), Some(cursor));
        }

        #[test]
        fn a_forged_cursor_names_one_place_or_is_refused(
            time in r"(-00)?[0-9]{4}-0[1-9]-[0-2][0-9]T[01][0-9]:00:[0-6]0(\.[0-9]{1,9})?(Z|\+05:30)",
            rest in r#"(,"r":-?[0-9]\.[0-9]{1,3})?(,"s":"(rating|x)")?(,"i":-?[1-9][0-9]{0,19})?"#,
        ) {
            for json in [r#""a":"","p":"\u0000","u""#, r#""c""#] {
                cursors(format!(r#"{{{json}:"{time}"{rest}}}"#).as_bytes());
            }
        }

        #[test]
        fn a_query_is_understood_or_refused(
            query in "((limit|min_trades|sort|side|payment_methods|cursor)=(0x|0b|rating|buy|%C3%A9|%ff|[0-9e.,+-]){0,3}&){0,4}",
        ) {
            cursors(query.as_bytes());
        }
    }
}
