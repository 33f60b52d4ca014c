//! A typed number keeps its digits and its sign on any keyboard, and a form takes back every value
//! that it shows.

use std::sync::LazyLock;

use gangway_core::brand::Brand;
use gangway_core::mail::Address;
use gangway_core::{Date, TimeOfDay, Timestamp};

use crate::form::{Field, FieldValue, decimal};

/// A site whose clocks skip an hour and repeat one.
static BRAND: LazyLock<Brand> = LazyLock::new(|| {
    let mut brand = Brand::named("Shop");
    brand.time_zone = "America/New_York".parse().unwrap();
    brand
});

/// Takes the bytes as the text of a field of each type.
pub fn fields(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim();
    for decimals in [0, 2, 8] {
        keeps_its_digits(text, decimals);
    }
    let (whole, fraction) = (read::<i64>(text), read::<f64>(text));
    assert_eq!(read::<u8>(text), whole.and_then(|number| number.try_into().ok()));
    assert!(text.parse::<i64>().ok().is_none_or(|number| whole == Some(number)));
    // `1.000` is a fraction but no whole number, and `1,000` is the reverse.
    assert!(whole.zip(fraction).is_none_or(|(whole, fraction)| whole as f64 == fraction));

    let (day, moment) = (read::<Date>(text), read::<Timestamp>(text));
    let local_day = moment.map(|moment| BRAND.time_zone.to_local(moment).date());
    assert!(day.or(local_day).is_none_or(|day| text.contains(&day.year().to_string())));
    read::<TimeOfDay>(text);
    read::<Address>(text);
    read::<bool>(text);
}

/// The value of `text`, after a check that the text which it shows as means the same.
fn read<T: FieldValue>(text: &str) -> Option<T> {
    let field = Field::new::<T>("field", "Field");
    let value = T::parse(text, &field, &BRAND).ok()?;
    let shown = value.show(&field, &BRAND);
    let again = if shown.is_empty() { T::empty() } else { T::parse(&shown, &field, &BRAND).ok() };
    assert_eq!(again.map(|it| it.show(&field, &BRAND)), Some(shown));
    Some(value)
}

fn keeps_its_digits(text: &str, decimals: u32) {
    let persian = |c: char| c.to_digit(10).and_then(|it| char::from_u32(0x6f0 + it)).unwrap_or(c);
    let plain = decimal(text, decimals);
    assert_eq!(decimal(&text.chars().map(persian).collect::<String>(), decimals), plain);

    let Ok(plain) = plain else { return };
    assert!(plain.parse::<f64>().is_ok(), "{plain}");
    assert_eq!(decimal(&plain, u32::MAX).as_ref(), Ok(&plain));
    if text.is_ascii() {
        let digits = |text: &str| text.replace(|c: char| !c.is_ascii_digit(), "");
        assert_eq!(digits(&plain).trim_start_matches('0'), digits(text).trim_start_matches('0'));
        assert_eq!(plain.starts_with('-'), text.contains('-'));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const NUMBER: &str =
        "[-+−]?[0-9３]{0,4}([ ',.\u{a0}\u{200b}]?[0-9]{2,3}){0,7}([.,][0-9]{0,4})?";
    const TIME: &str = "((0027|1883|2027|9998)-(2|03|11)-(7|14|18|29)[T ]?)?\
        ((0?[0-2]|12|24)(:[0-6]0(:59(\\.5)?)?)? ?(am|PM)?)?";

    proptest! {
        #[test]
        fn a_number_keeps_its_digits(text in NUMBER) {
            fields(text.as_bytes());
        }

        #[test]
        fn a_date_or_time_is_read_as_it_is_shown(text in TIME) {
            fields(text.as_bytes());
        }

        #[test]
        fn an_address_is_read_as_it_is_shown(text in "<?[aB+é\u{200b}]{1,3}@[aBü\u{ad}]{1,3}[.。]de>?") {
            fields(text.as_bytes());
        }
    }
}
