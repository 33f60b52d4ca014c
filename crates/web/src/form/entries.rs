//! What is in each field of a form, and what is wrong with it.

use std::collections::HashMap;
use std::sync::Arc;

use gangway_core::brand::Brand;
use gangway_core::text::is_invisible;
use sha2::{Digest, Sha256};

use super::{Control, Field, FieldValue, FileStore, SentFile, StoredFile};
use crate::Error;

/// The state of a form, apart from its type. The derived code reads from it.
#[doc(hidden)]
pub struct Entries {
    pub(super) list: Vec<Entry>,
    /// A problem that belongs to no field.
    pub(super) problem: Option<String>,
    pub(super) brand: Arc<Brand>,
}

pub(super) struct Entry {
    pub(super) field: Field,
    pub(super) text: String,
    pub(super) problem: Option<String>,
    /// The file that a file field has so far.
    pub(super) file: Option<StoredFile>,
    /// The id of the file beside which "Remove" was ticked.
    pub(super) removed: String,
    /// In a form that edits, the fingerprint of the stored text that its sender has seen.
    pub(super) seen: Option<String>,
}

impl Entries {
    pub(super) fn new(fields: Vec<Field>, brand: Arc<Brand>) -> Self {
        let entry = |field| {
            let (text, problem, file, removed, seen) = Default::default();
            Entry { field, text, problem, file, removed, seen }
        };
        Self { list: fields.into_iter().map(entry).collect(), problem: None, brand }
    }

    pub(super) async fn fill(
        &mut self,
        sent: HashMap<String, String>,
        mut files: Vec<SentFile>,
        store: Option<&dyn FileStore>,
    ) -> Result<(), Error> {
        for entry in &mut self.list {
            let Field { name, is_long, .. } = entry.field;
            match store.filter(|_| entry.is_file()) {
                Some(store) => {
                    let own = files.extract_if(.., |file| file.field == name).collect();
                    entry.receive(&sent, own, store).await?;
                }
                None => {
                    entry.text = tidy(sent.get(name).map_or("", String::as_str), is_long);
                    entry.seen = sent.get(&format!("{name}.seen")).cloned();
                }
            }
        }
        Ok(())
    }

    pub fn show<T: FieldValue>(&self, place: usize, value: &T) -> String {
        value.show(&self.list[place].field, &self.brand)
    }

    /// The value of the field at `place`, or else `None`, with the problem noted.
    pub fn read<T: FieldValue>(
        &mut self,
        place: usize,
        old: Option<&T>,
        check: impl FnOnce(&T) -> Result<(), String>,
    ) -> Option<T> {
        let Entry { field, text, problem: None, .. } = &self.list[place] else { return None };
        let value = field.read(text, &self.brand).and_then(|value: T| {
            // A text can say less than its value does, as in the hour that the clocks repeat.
            let value = old.filter(|old| self.show(place, *old) == *text).cloned().unwrap_or(value);
            check(&value).map(|()| value)
        });
        value.map_err(|problem| self.list[place].problem = Some(problem)).ok()
    }

    pub(super) fn named(&self, name: &str) -> &Entry {
        let entry = self.list.iter().find(|entry| entry.field.name == name);
        entry.unwrap_or_else(|| panic!("the form has no field `{name}`"))
    }

    pub(super) fn has_files(&self) -> bool {
        self.list.iter().any(Entry::is_file)
    }

    pub(super) fn has_problems(&self) -> bool {
        self.problem.is_some() || self.list.iter().any(|entry| entry.problem.is_some())
    }
}

impl Entry {
    pub(super) fn is_file(&self) -> bool {
        self.field.control == Control::File
    }

    /// Refuses to replace a `stored` text that the sender has not seen. The form then shows it, so
    /// the next try passes.
    pub(super) fn compare_with(&mut self, stored: &str) {
        let fingerprint = const_hex::encode(&Sha256::digest(stored)[..8]);
        let is_unseen = self.seen.as_ref().is_some_and(|seen| *seen != fingerprint);
        self.seen = Some(fingerprint);
        if is_unseen && self.text != stored {
            let now = match (self.field.control, stored) {
                (Control::Checkbox, "") => "not ticked".to_owned(),
                (Control::Checkbox, _) => "ticked".to_owned(),
                (_, "") => "empty".to_owned(),
                (Control::DateTime, _) => format!("“{}”", stored.replace('T', " ")),
                _ => format!("“{stored}”"),
            };
            self.problem = Some(format!(
                "This was changed after you opened the form. It is now {now}. \
                 Check it, and send the form again."
            ));
        }
    }
}

/// The text without what came with it unseen: spaces around it, and control characters.
fn tidy(sent: &str, keeps_lines: bool) -> String {
    let plain = |c: char| match c {
        '\n' | '\r' | '\u{b}' | '\u{2028}' | '\u{2029}' if keeps_lines => Some('\n'),
        '\t' if keeps_lines => Some(c),
        '\n' | '\r' | '\u{b}' | '\u{2028}' | '\u{2029}' | '\t' => Some(' '),
        _ => Some(c).filter(|c| !c.is_control()),
    };
    let text: String = sent.replace("\r\n", "\n").chars().filter_map(plain).collect();
    // Other invisible characters at the end may be part of an emoji, or of a word's spelling.
    let is_stray = |c: char| matches!(c, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}');
    let text = text.trim_start_matches(|c: char| c.is_whitespace() || is_invisible(c));
    text.trim_end_matches(|c: char| c.is_whitespace() || is_stray(c)).to_owned()
}
