//! The usual types of fields.

use gangway_core::brand::Brand;
use gangway_core::mail::Address;
use gangway_core::{Date, TimeOfDay, Timestamp};
use jiff::civil::DateTime;

use super::{Control, Field, FieldValue, decimal};

const MAX_LINE_CHARS: f64 = 200.0;
const MAX_LONG_CHARS: f64 = 10_000.0;
/// A browser sends the year 27 if someone types only two digits.
const YEARS: std::ops::RangeInclusive<i16> = 1000..=9998;

impl<T: FieldValue> FieldValue for Option<T> {
    const CONTROL: Control = T::CONTROL;

    fn parse(text: &str, field: &Field, brand: &Brand) -> Result<Self, String> {
        T::parse(text, field, brand).map(Some)
    }

    fn show(&self, field: &Field, brand: &Brand) -> String {
        self.as_ref().map(|value| value.show(field, brand)).unwrap_or_default()
    }

    fn empty() -> Option<Self> {
        Some(T::empty())
    }

    fn unit(field: &Field, brand: &Brand) -> Option<String> {
        T::unit(field, brand)
    }
}

impl FieldValue for String {
    fn parse(text: &str, field: &Field, _: &Brand) -> Result<Self, String> {
        let max = field.max.unwrap_or(if field.is_long { MAX_LONG_CHARS } else { MAX_LINE_CHARS });
        match (text.chars().count() as f64, field.min) {
            (count, _) if count > max => {
                Err(format!("Use at most {max} characters. This has {count}."))
            }
            (count, Some(min)) if count < min => Err(format!("Use at least {min} characters.")),
            _ => Ok(text.to_owned()),
        }
    }

    fn show(&self, _: &Field, _: &Brand) -> String {
        self.clone()
    }
}

impl FieldValue for Address {
    const CONTROL: Control = Control::Email;

    fn parse(text: &str, _: &Field, _: &Brand) -> Result<Self, String> {
        text.parse().map_err(|_| "Enter one e-mail address, such as bo@example.com.".to_owned())
    }

    fn show(&self, _: &Field, _: &Brand) -> String {
        self.to_string()
    }
}

impl FieldValue for bool {
    const CONTROL: Control = Control::Checkbox;

    fn parse(text: &str, _: &Field, _: &Brand) -> Result<Self, String> {
        tick(text).ok_or_else(|| "Tick the box, or leave it empty.".to_owned())
    }

    fn show(&self, _: &Field, _: &Brand) -> String {
        if *self { "on" } else { "" }.to_owned()
    }

    /// A browser sends nothing for a box that is not ticked.
    fn empty() -> Option<Self> {
        Some(false)
    }
}

pub(super) fn tick(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "on" | "true" | "yes" | "1" => Some(true),
        "off" | "false" | "no" | "0" => Some(false),
        _ => None,
    }
}

impl FieldValue for f64 {
    const CONTROL: Control = Control::Number;

    fn parse(text: &str, field: &Field, _: &Brand) -> Result<Self, String> {
        let number = match decimal(text, u32::MAX) {
            Ok(plain) => plain.parse(),
            Err(Some(problem)) => return Err(problem),
            // A spreadsheet writes a small number as `1.5E-07`.
            Err(None) => text.parse(),
        };
        let number = number.ok().filter(|number: &Self| number.is_finite());
        let number = number.ok_or("Enter a number, such as 12.5.")?;
        field.check_bounds(number).map(|()| number)
    }

    fn show(&self, _: &Field, _: &Brand) -> String {
        self.to_string()
    }
}

fn whole_number<T: TryFrom<i64>>(text: &str, field: &Field) -> Result<T, String> {
    const SHAPE: &str = "Enter a whole number, such as 12.";
    let plain = decimal(text, 0).map_err(|problem| problem.unwrap_or(SHAPE.to_owned()))?;
    let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
    if fraction.bytes().any(|digit| digit != b'0') {
        return Err(SHAPE.to_owned());
    }
    field.check_bounds(whole.parse().map_err(|_| SHAPE)?)?;
    // Even a `u64` is held to what a column can store.
    let number = whole.parse::<i64>().ok().and_then(|number| T::try_from(number).ok());
    number.ok_or_else(|| {
        let problem = match (whole.starts_with('-'), T::try_from(-1)) {
            (true, Ok(_)) => "This number is too low.",
            (true, Err(_)) => "Enter 0 or more.",
            (false, _) => "This number is too large.",
        };
        problem.to_owned()
    })
}

macro_rules! whole_numbers {
    ($($type:ty),+) => {$(
        impl FieldValue for $type {
            const CONTROL: Control = Control::Number;

            fn parse(text: &str, field: &Field, _: &Brand) -> Result<Self, String> {
                whole_number(text, field)
            }

            fn show(&self, _: &Field, _: &Brand) -> String {
                self.to_string()
            }
        }
    )+};
}

whole_numbers!(i32, i64, u8, u16, u32, u64, usize);

impl FieldValue for Timestamp {
    const CONTROL: Control = Control::DateTime;

    fn parse(text: &str, _: &Field, brand: &Brand) -> Result<Self, String> {
        const SHAPE: &str = "Enter a date and a time, such as 2027-03-01 18:00.";
        let (day, time) = text.split_once(['T', 't', ' ']).ok_or(SHAPE)?;
        let (day, time) = date(day).zip(time_of_day(time)).ok_or(SHAPE)?;
        let zone = &brand.time_zone;
        zone.to_timestamp(DateTime::from_parts(day, time)).ok_or_else(|| {
            format!("The clocks in {zone} skip this time when they go forward. Choose another.")
        })
    }

    /// A browser would refuse any time whose seconds differ from those that it was given.
    fn show(&self, _: &Field, brand: &Brand) -> String {
        brand.time_zone.to_local(*self).strftime("%Y-%m-%dT%H:%M").to_string()
    }

    fn unit(_: &Field, brand: &Brand) -> Option<String> {
        Some(brand.time_zone.to_string())
    }
}

impl FieldValue for Date {
    const CONTROL: Control = Control::Date;

    fn parse(text: &str, _: &Field, _: &Brand) -> Result<Self, String> {
        date(text).ok_or_else(|| "Enter a date, such as 2027-03-01.".to_owned())
    }

    fn show(&self, _: &Field, _: &Brand) -> String {
        self.to_string()
    }
}

impl FieldValue for TimeOfDay {
    const CONTROL: Control = Control::Time;

    fn parse(text: &str, _: &Field, _: &Brand) -> Result<Self, String> {
        time_of_day(text).ok_or_else(|| "Enter a time, such as 18:00.".to_owned())
    }

    fn show(&self, _: &Field, _: &Brand) -> String {
        self.strftime("%H:%M").to_string()
    }
}

/// Only with the year first, since `01/03/2027` is another day in each of two countries.
fn date(text: &str) -> Option<Date> {
    Date::strptime("%Y-%m-%d", text).ok().filter(|day| YEARS.contains(&day.year()))
}

fn time_of_day(text: &str) -> Option<TimeOfDay> {
    let text = text.replace(char::is_whitespace, "");
    let formats = ["%H:%M", "%H:%M:%S%.f", "%I:%M%p", "%I%p"];
    formats.into_iter().find_map(|format| TimeOfDay::strptime(format, &text).ok())
}
