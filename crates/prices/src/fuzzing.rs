//! The fuzz target for the sources' responses. A price is the number that `serde_json` finds at the
//! same place, is plausible, and is never dated in the future.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use serde_json::Value;

use crate::reply::Body;
use crate::sources::{self, Content, Source};
use crate::{Decimal, Number};

/// One source for each way of reading a response.
const SOURCES: [&Source; 10] = [
    &sources::BLURT_PRICE_FEED,
    &sources::COINGECKO_DATED,
    &sources::COINPAPRIKA_DATED,
    &sources::KRAKEN,
    &sources::CRYPTOCOMPARE,
    &sources::OKX,
    &sources::COINLORE,
    &sources::COINCAP,
    &sources::FRANKFURTER,
    &sources::CURRENCY_API,
];
const PLAUSIBLE: RangeInclusive<f64> = 1e-6..=1e6;
const NOW: Timestamp = Timestamp::constant(1_793_491_200, 0);

/// Takes the bytes as each source's response, and as a number.
pub fn replies(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    if let Some(exact) = Decimal::from_json(&text) {
        assert_close(exact, text.parse().unwrap());
        assert_eq!(Decimal::from_json(&exact.to_string()), Some(exact));
    }
    let reference = serde_json::from_slice(bytes).ok();
    for source in SOURCES {
        let Ok(body) = Body::new(source, bytes, NOW) else { continue };
        match source.content {
            Content::Rates(pointer) => check_rates(&body, pointer),
            _ => check_price(&body, source, reference.as_ref()),
        }
    }
}

fn fill(pointer: &str) -> String {
    pointer.replace("{id}", "blurt").replace("{fiat}", "usd").replace("{FIAT}", "USD")
}

fn check_price(body: &Body<'_>, source: &Source, reference: Option<&Value>) {
    let Ok(exact) = body.price::<Decimal>(fill, Some(&PLAUSIBLE)) else { return };
    let float = body.price::<f64>(fill, Some(&PLAUSIBLE)).unwrap().price;
    assert!(PLAUSIBLE.contains(&float) && exact.as_of <= NOW);
    if let (Content::Number(pointer) | Content::Numeric(pointer), Some(reference)) =
        (&source.content, reference)
        && !pointer.contains('*')
    {
        let found = reference.pointer(&fill(pointer)).unwrap();
        let found = found.as_f64().or_else(|| found.as_str()?.trim().parse().ok());
        assert_close(exact.price, found.unwrap());
    }
}

fn check_rates(body: &Body<'_>, pointer: &str) {
    let Ok(rates) = body.rates::<Decimal>(pointer) else { return };
    assert!((0.499..=2.0).contains(&size(rates["EUR"].price)));
    // Amounts are divided by these.
    assert!(rates.values().all(|rate| size(rate.price) > 0.0));
}

fn size(number: Decimal) -> f64 {
    number.to_string().parse().unwrap()
}

/// A [`Decimal`] drops what follows its twelfth decimal.
fn assert_close(exact: Decimal, float: f64) {
    assert!((size(exact) - float).abs() <= 1.001e-12 + float * 1e-14, "{exact} is not {float}");
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    /// Responses that are used when `?` is 1.
    const FORMS: [&str; 7] = [
        "?",
        r#"{"blurt": {"usd": ?, "last_updated_at": 1900000000}}"#,
        r#"{"quotes": {"USD": {"price": 7, "price": ?}}, "last_updated": "2026-01-01T00:00:00Z"}"#,
        r#"{"error": [], "result": {"XXBTZUSD": {"c": ["?"]}}}"#,
        r#"{"code": "0", "data": [{"last": " ?"}]}"#,
        r#"[{"price_usd": "?"}]"#,
        r#"{"rates": {"eur":1,"A1":?,"A2":1,"A3":1,"A4":1,"A5":1,"A6":1,"A7":1,"A8":1,"A9":1}}"#,
    ];

    #[test]
    fn each_form_gives_a_price_or_rates() {
        for form in FORMS.map(|form| form.replace('?', "1")) {
            let is_used = |body: Body<'_>| {
                body.price::<Decimal>(fill, None).is_ok() || body.rates::<Decimal>("/rates").is_ok()
            };
            let mut bodies = SOURCES.iter().flat_map(|it| Body::new(it, form.as_bytes(), NOW));
            assert!(bodies.any(is_used), "{form}");
        }
    }

    proptest! {
        #[test]
        fn a_price_is_the_number_that_was_sent(
            form in select(&FORMS),
            number in r"-?(0|[1-9][0-9]{0,7})(\.[0-9]{1,20})?([eE][-+]?1?[0-9])?",
        ) {
            replies(form.replace('?', &number).as_bytes());
        }
    }
}
