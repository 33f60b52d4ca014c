//! The markup of a form. The console and the starter style its classes.

use askama::Template;
use askama::filters::HtmlSafe;

use super::entries::{Entries, Entry};
use super::file::size_limit;
use super::{Control, Field, FileStore};
use crate::CsrfToken;

/// A whole form, from [`TypedForm::html`](super::TypedForm::html).
#[derive(Template)]
#[template(path = "form/form.html")]
pub struct FormHtml<'a> {
    pub(super) entries: &'a Entries,
    pub(super) token: &'a CsrfToken,
    pub(super) fields: Vec<FieldHtml<'a>>,
    pub(super) button: &'a str,
}

/// One field with its label and its problem, from [`TypedForm::field`](super::TypedForm::field).
#[derive(Template)]
#[template(path = "form/field.html")]
pub struct FieldHtml<'a> {
    entry: &'a Entry,
    field: &'a Field,
    /// What follows the label, in brackets.
    remark: String,
    /// The page opens at the first field with a problem.
    has_focus: bool,
}

impl HtmlSafe for FormHtml<'_> {}
impl HtmlSafe for FieldHtml<'_> {}

impl<'a> FieldHtml<'a> {
    pub(super) fn new(entry: &'a Entry, all: &Entries, store: Option<&dyn FileStore>) -> Self {
        let field = &entry.field;
        let is_optional = !field.is_required && field.control != Control::Checkbox;
        let remarks = [
            (field.unit)(field, &all.brand),
            store.filter(|_| entry.is_file()).map(|store| format!("up to {}", size_limit(store))),
            is_optional.then(|| "optional".to_owned()),
        ];
        let first_wrong = all.list.iter().find(|entry| entry.problem.is_some());
        Self {
            entry,
            field,
            remark: remarks.into_iter().flatten().collect::<Vec<_>>().join(", "),
            has_focus: first_wrong.is_some_and(|it| it.field.name == field.name),
        }
    }

    fn input_type(&self) -> &'static str {
        match self.field.control {
            Control::Text | Control::Number | Control::Amount => "text",
            Control::Email => "email",
            Control::Checkbox => "checkbox",
            Control::DateTime => "datetime-local",
            Control::Date => "date",
            Control::Time => "time",
            Control::File => "file",
        }
    }

    /// A phone's keypad for numbers has no minus sign.
    fn has_keypad(&self) -> bool {
        matches!(self.field.control, Control::Number | Control::Amount)
            && self.field.lowest().is_some_and(|min| min >= 0.0)
    }

    fn is_chosen(&self, choice: &str) -> bool {
        self.entry.text == choice
    }

    fn is_ticked(&self) -> bool {
        super::values::tick(&self.entry.text) == Some(true)
    }
}
