//! Reads the times in payloads and query strings.

use jiff::Timestamp;
use jiff::civil::Date;

use super::text::is_made_of;
use super::{DAY, MINUTE};

/// Parses `YYYY-MM-DDTHH:MM:SS`, up to nine decimals, and `Z` or `±HH:MM`, into Unix milliseconds.
/// As in ECMAScript, a day past the end of its month rolls over.
pub(crate) fn parse_time(text: &str) -> Option<i64> {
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

/// Parses a real date and time in UTC: `YYYY-MM-DDTHH:MM`, optional seconds and decimals, and `Z`.
pub(crate) fn parse_utc(text: &str) -> Option<Timestamp> {
    let text = text.strip_suffix('Z')?;
    let (civil, decimals) = match text.split_once('.') {
        Some((civil, decimals)) => (civil.to_owned(), decimals),
        None if text.len() == "0000-00-00T00:00".len() => (format!("{text}:00"), "0"),
        None => (text.to_owned(), "0"),
    };
    let [.., 0..60] = numbers::<6>(&civil, "0000-00-00T00:00:00")? else { return None };
    is_made_of(decimals, 1.., |c| c.is_ascii_digit()).then_some(())?;
    format!("{civil}.{decimals:.3}Z").parse().ok()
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
            assert_eq!(super::parse_time(text), expected, "{text}");
        }
    }

    #[test]
    fn a_time_in_utc_must_be_real() {
        for (text, expected) in [
            ("2026-11-01T12:30Z", Some("2026-11-01T12:30:00Z")),
            ("2026-11-01T12:30:07.12399999999Z", Some("2026-11-01T12:30:07.123Z")),
            ("2026-11-01T12:30.5Z", None),
            ("2026-11-01T12:30:60Z", None),
            ("2026-11-01T24:00Z", None),
            ("2026-02-29T00:00Z", None),
            ("2026-11-01T12:30:07.Z", None),
            ("2026-11-01t12:30:07Z", None),
        ] {
            assert_eq!(super::parse_utc(text), expected.map(|it| it.parse().unwrap()), "{text}");
        }
    }
}
