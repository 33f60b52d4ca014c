//! Opening hours, written as `{"days": "Mon-Fri", "opens": "9:00", "closes": "5:30 pm"}`.

use jiff::civil::{Time, Weekday};
use serde::Deserialize;

const DAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// The same hours on some days of the week.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Written")]
#[non_exhaustive]
pub struct Hours {
    /// From Monday on, each once.
    pub days: Vec<Weekday>,
    /// In local time.
    pub opens: Time,
    /// On the next day, if it is not after `opens`.
    pub closes: Time,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    days: String,
    opens: String,
    closes: String,
}

impl TryFrom<Written> for Hours {
    type Error = &'static str;

    fn try_from(Written { days: spec, opens, closes }: Written) -> Result<Self, Self::Error> {
        Ok(Self {
            days: days(&spec).ok_or("days must look like Mon-Fri or Sat, Sun")?,
            opens: time(&opens).ok_or("opens must look like 09:00 or 9 am")?,
            closes: time(&closes).ok_or("closes must look like 17:30 or 5:30 pm")?,
        })
    }
}

fn days(spec: &str) -> Option<Vec<Weekday>> {
    let mut days = Vec::new();
    for span in spec.split(',') {
        let (first, last) = span.split_once(['-', '–']).unwrap_or((span, span));
        let (first, last) = (day(first)?, day(last)?);
        days.extend(first.cycle_forward().take_while(|&day| day != last).chain([last]));
    }
    days.sort_by_key(|day| day.to_monday_zero_offset());
    days.dedup();
    Some(days)
}

fn day(name: &str) -> Option<Weekday> {
    let name = name.trim().to_ascii_lowercase();
    let mut week = DAYS.into_iter().zip(Weekday::Monday.cycle_forward());
    week.find_map(|(full, day)| (name.len() >= 3 && full.starts_with(&name)).then_some(day))
}

fn time(text: &str) -> Option<Time> {
    let text = text.replace(' ', "");
    ["%H:%M", "%I:%M%p", "%I%p"].into_iter().find_map(|format| Time::strptime(format, &text).ok())
}
