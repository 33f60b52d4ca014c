//! Small components that many pages show. A template writes each as `{{ part }}`. Their text is
//! escaped.

use std::fmt::Display;

use askama::Template;
use askama::filters::HtmlSafe;
use gangway_core::{AsTimestamp, TimeZone, Timestamp};

use super::Icon;

/// A status colour, from calm to urgent. It displays as the value of a `data-tone` attribute.
#[gangway_core::word_enum]
#[derive(Default)]
#[serde(rename_all = "PascalCase")]
pub enum Tone {
    /// Neither good nor bad.
    #[default]
    Neutral,
    /// As it should be.
    Good,
    /// Under way.
    Busy,
    /// Needs a person soon.
    Warning,
    /// Needs a person now.
    Bad,
}

impl Tone {
    /// An icon with the same meaning, for people who cannot tell the colours apart.
    pub fn icon(self) -> Icon {
        match self {
            Self::Neutral | Self::Busy => Icon::Info,
            Self::Good => Icon::Check,
            Self::Warning | Self::Bad => Icon::Alert,
        }
    }
}

/// A state, in a word or two.
#[derive(Clone, Debug, PartialEq, Eq, Template)]
#[template(
    ext = "html",
    source = r#"<span class="badge" data-tone="{{ tone }}">{{ text }}</span>"#
)]
pub struct Badge {
    tone: Tone,
    text: String,
}

impl Badge {
    /// `text`, in the colour of `tone`.
    pub fn new(tone: Tone, text: impl Display) -> Self {
        Self { tone, text: text.to_string() }
    }
}

/// A moment, in UTC. [`Frame::time`](super::Frame::time) makes one that is relative to now.
#[derive(Clone, Debug, PartialEq, Eq, Template)]
#[template(
    ext = "html",
    source = r#"<time datetime="{{ at }}" title="{{ self::in_full(at) }}">{{ text }}</time>"#
)]
pub struct Time {
    at: Timestamp,
    text: String,
}

impl Time {
    /// To the second.
    pub fn exact(at: impl AsTimestamp) -> Self {
        let at = at.as_timestamp();
        Self { at, text: in_full(&at) }
    }

    pub(super) fn in_zone(at: Timestamp, zone: &TimeZone) -> Self {
        Self { at, text: zone.show(at) }
    }

    pub(super) fn seen_from(at: Timestamp, now: Timestamp) -> Self {
        let seconds = now.duration_since(at).as_secs();
        let span = match seconds.unsigned_abs() {
            0..5 => return Self { at, text: "just now".to_owned() },
            seconds @ 5..60 => format!("{seconds} s"),
            seconds @ 60..3_600 => format!("{} min", seconds / 60),
            seconds @ 3_600..172_800 => format!("{} h", seconds / 3_600),
            _ => return Self { at, text: at.strftime("%-d %b %Y").to_string() },
        };
        Self { at, text: if seconds < 0 { format!("in {span}") } else { format!("{span} ago") } }
    }
}

fn in_full(at: &Timestamp) -> String {
    at.strftime("%-d %b %Y, %H:%M:%S UTC").to_string()
}

/// The links under a list, from [`Frame::pager`](super::Frame::pager).
#[derive(Clone, Debug, Template)]
#[template(path = "console/pager.html")]
pub struct Pager {
    pub(super) first: Option<String>,
    pub(super) next: Option<String>,
}

/// The filters over a list, from [`Frame::tabs`](super::Frame::tabs).
#[derive(Clone, Debug, Template)]
#[template(path = "console/tabs.html")]
pub struct Tabs {
    pub(super) name: String,
    /// Each one's label and address, and whether it is current.
    pub(super) tabs: Vec<(String, String, bool)>,
}

impl HtmlSafe for Badge {}
impl HtmlSafe for Time {}
impl HtmlSafe for Pager {}
impl HtmlSafe for Tabs {}

/// A number, or text that starts with one, with commas between its thousands: `1,250.000 BLURT`.
pub fn grouped(number: impl Display) -> String {
    let mut text = number.to_string();
    let start = usize::from(text.starts_with('-'));
    let digits = text[start..].bytes().take_while(u8::is_ascii_digit).count();
    for from_end in (3..digits).step_by(3) {
        text.insert(start + digits - from_end, ',');
    }
    text
}

/// `1 order`, or `1,250 orders`.
pub fn counted(count: impl Display, one: &str, many: &str) -> String {
    let count = grouped(count);
    format!("{count} {}", if count == "1" { one } else { many })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_grouped_and_the_rest_is_left_alone() {
        let texts = ["0", "999", "1000", "-123456", "1234567.8900 BLURT", "none"];
        let expected = ["0", "999", "1,000", "-123,456", "1,234,567.8900 BLURT", "none"];
        assert_eq!(texts.map(grouped), expected);
    }

    #[test]
    fn a_time_is_relative_for_two_days_either_way() {
        let now: Timestamp = "2026-03-10T12:00:00Z".parse().unwrap();
        let ago = |seconds| Time::seen_from(now - jiff::SignedDuration::from_secs(seconds), now);
        let texts = [4, 59, 60, 172_799, 172_800, -90].map(|seconds| ago(seconds).text);
        let expected = ["just now", "59 s ago", "1 min ago", "47 h ago", "8 Mar 2026", "in 1 min"];
        assert_eq!(texts, expected);
    }
}
