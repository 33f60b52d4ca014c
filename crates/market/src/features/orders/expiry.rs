//! Reads an order's expiry as an ECMAScript engine does, which is laxer than a calendar.

use jiff::civil::Date;

use crate::protocol::{DAY, MINUTE};

/// Parses `YYYY-MM-DDTHH:MM:SS`, up to nine decimals, and `Z` or `±HH:MM`, into Unix milliseconds.
/// As in ECMAScript, a day past the end of its month rolls over.
pub(crate) fn parse(text: &str) -> Option<i64> {
    let (civil, rest) = text.split_at_checked(19)?;
    let [year, month, day @ 1..=31, hour, minute @ ..60, second @ ..60] =
        numbers(civil, "0000-00-00T00:00:00")?
    else {
        return None;
    };
    let (fraction, zone) = rest.split_at(rest.find(['Z', '+', '-'])?);
    let nanoseconds = match fraction {
        "" => 0,
        _ if !(2..=10).contains(&fraction.len()) => return None,
        _ => numbers::<1>(&format!("{fraction:0<10}"), ".000000000")?[0],
    };
    if (hour, minute, second, nanoseconds) > (24, 0, 0, 0) {
        return None;
    }
    let month = Date::new(year.try_into().ok()?, month.try_into().ok()?, 1).ok()?;
    let days = month.duration_since(Date::constant(1970, 1, 1)).as_hours() / 24 + day - 1;
    let minutes = hour * 60 + minute - minutes_east(zone)?;
    Some(days * DAY + minutes * MINUTE + second * 1_000 + nanoseconds / 1_000_000)
}

fn minutes_east(zone: &str) -> Option<i64> {
    let (sign, offset) = match zone.split_at(1) {
        ("Z", "") => return Some(0),
        ("+", offset) => (1, offset),
        ("-", offset) => (-1, offset),
        _ => return None,
    };
    let [hours @ ..24, minutes @ ..60] = numbers(offset, "00:00")? else { return None };
    Some(sign * (hours * 60 + minutes))
}

/// The numbers in `text`, if it has a digit wherever `shape` has `0`, and is the same elsewhere.
fn numbers<const N: usize>(text: &str, shape: &str) -> Option<[i64; N]> {
    let blanked = text.chars().map(|c| if c.is_ascii_digit() { '0' } else { c });
    if !blanked.eq(shape.chars()) {
        return None;
    }
    let runs = text.split(|c: char| !c.is_ascii_digit()).filter_map(|run| run.parse().ok());
    runs.collect::<Vec<_>>().try_into().ok()
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    #[test]
    fn days_roll_over_and_decimals_are_cut() {
        for (text, expected) in [
            ("2027-02-31T00:00:00Z", Some("2027-03-03T00:00:00Z")),
            ("2026-12-31T24:00:00.0Z", Some("2027-01-01T00:00:00Z")),
            ("2026-01-01T00:00:00.123999999-01:30", Some("2026-01-01T01:30:00.123Z")),
            ("0000-01-01T00:00:00Z", Some("0000-01-01T00:00:00Z")),
            ("2026-12-31T24:00:01Z", None),
            ("2026-13-01T00:00:00Z", None),
            ("2026-01-32T00:00:00Z", None),
            ("2026-01-01T00:00:60Z", None),
            ("2026-01-01T00:00:00", None),
            ("2026-01-01T00:00:00.Z", None),
            ("2026-01-01T00:00:00.1234567890Z", None),
            ("2026-01-01T00:00:00+24:00", None),
            ("2026-01-01T00:00:0é+01:00", None),
        ] {
            let expected = expected.map(|it| it.parse::<Timestamp>().unwrap().as_millisecond());
            assert_eq!(super::parse(text), expected, "{text}");
        }
    }
}
