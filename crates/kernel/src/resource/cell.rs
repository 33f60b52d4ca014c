//! How each type of column is shown in a list.

use gangway_core::{Date, TimeOfDay, TimeZone, Timestamp};
use gangway_files::FileId;
use gangway_pay::Money;

const MAX_SHOWN_CHARS: usize = 80;

/// One value in a list. Each type that a column can have converts into it, and so does an `Option`
/// of one. Its text is escaped.
#[derive(Clone, Debug)]
pub struct Cell(pub(super) Content);

#[derive(Clone, Debug)]
pub(super) enum Content {
    Text(String),
    /// It lines up on the right.
    Number(String),
    Time(Timestamp),
    File(FileId),
    Picture(FileId),
}

impl Cell {
    /// A thumbnail, in place of the link that a file gets. The file must be a picture.
    pub fn picture(file: impl Into<Option<FileId>>) -> Self {
        file.into().map_or_else(|| "".into(), |file| Self(Content::Picture(file)))
    }

    /// All that a search looks at: its text, and the other way in which people type it.
    pub(super) fn searched(&self, zone: &TimeZone) -> String {
        let text = self.text(zone);
        match &self.0 {
            Content::Number(_) => format!("{text} {}", text.replace('.', ",")),
            Content::Time(at) => format!("{text} {}", zone.to_local(*at).date()),
            _ => text,
        }
    }

    fn text(&self, zone: &TimeZone) -> String {
        match &self.0 {
            Content::Text(text) | Content::Number(text) => text.clone(),
            Content::Time(at) => zone.show(at),
            Content::File(_) | Content::Picture(_) => String::new(),
        }
    }

    /// As much of its text as a list has room for.
    pub(super) fn excerpt(&self, zone: &TimeZone) -> String {
        let text = self.text(zone);
        match text.char_indices().nth(MAX_SHOWN_CHARS) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text,
        }
    }

    pub(super) fn is_number(&self) -> bool {
        matches!(self.0, Content::Number(_))
    }
}

macro_rules! displayed_as {
    ($content:ident: $($type:ty),+) => {$(
        impl From<$type> for Cell {
            fn from(value: $type) -> Self {
                Self(Content::$content(value.to_string()))
            }
        }
    )+};
}

displayed_as!(Text: String, &str, Date, TimeOfDay);
displayed_as!(Number: i32, i64, u8, u16, u32, u64, f64, Money);

impl From<bool> for Cell {
    fn from(is_so: bool) -> Self {
        if is_so { "Yes" } else { "No" }.into()
    }
}

impl From<Timestamp> for Cell {
    fn from(at: Timestamp) -> Self {
        Self(Content::Time(at))
    }
}

impl From<FileId> for Cell {
    fn from(file: FileId) -> Self {
        Self(Content::File(file))
    }
}

impl<T: Into<Self>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or_else(|| "".into(), Into::into)
    }
}
