//! What a form asks for in one field, and the types that a field can have.

use gangway_core::brand::Brand;

/// A type that a field of a [`TypedForm`](crate::TypedForm) can have.
pub trait FieldValue: Clone {
    /// What the browser shows for it.
    const CONTROL: Control = Control::Text;

    /// Reads `text`, which is trimmed and not empty.
    ///
    /// # Errors
    /// A sentence that tells the sender what to enter.
    fn parse(text: &str, field: &Field, brand: &Brand) -> Result<Self, String>;

    /// The text that [`parse`](Self::parse) reads as this value.
    fn show(&self, field: &Field, brand: &Brand) -> String;

    /// What an empty field means. `None` if it must be filled in.
    fn empty() -> Option<Self> {
        None
    }

    /// A word after the label, such as a currency.
    fn unit(_field: &Field, _brand: &Brand) -> Option<String> {
        None
    }
}

/// What the browser shows for a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Control {
    /// A box for text.
    Text,
    /// A box for a number. It is not `type="number"`, in which some browsers drop a comma.
    Number,
    /// A box for a number that is negative only if `min` allows it.
    Amount,
    /// A box for an e-mail address.
    Email,
    /// A box to tick.
    Checkbox,
    /// A date and a time.
    DateTime,
    /// A date.
    Date,
    /// A time of day.
    Time,
    /// A file. Its text is the id that the [`FileStore`](super::FileStore) gave it.
    File,
}

/// One field of a form, with the options of its `#[field(…)]`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Field {
    /// Its name in the struct and in the request.
    pub name: &'static str,
    /// What the page calls it.
    pub label: &'static str,
    /// A line under the label.
    pub hint: Option<&'static str>,
    /// The lowest number, or the fewest characters.
    pub min: Option<f64>,
    /// The highest number, or the most characters.
    pub max: Option<f64>,
    /// Whether it may have several lines.
    pub is_long: bool,
    /// Whether its file must be a picture.
    pub is_picture: bool,
    /// The only texts that it takes, if there are any.
    pub choices: &'static [&'static str],
    /// What the browser may fill in.
    pub autocomplete: Option<&'static str>,
    /// The code of its currency, if that is not the site's.
    pub currency: Option<&'static str>,
    pub(super) control: Control,
    pub(super) is_required: bool,
    pub(super) unit: fn(&Self, &Brand) -> Option<String>,
}

impl Field {
    /// A field of the type `T`, with no options.
    pub fn new<T: FieldValue>(name: &'static str, label: &'static str) -> Self {
        Self {
            name,
            label,
            hint: None,
            min: None,
            max: None,
            is_long: false,
            is_picture: false,
            choices: &[],
            autocomplete: None,
            currency: None,
            control: T::CONTROL,
            is_required: T::empty().is_none(),
            unit: T::unit,
        }
    }

    /// Holds `number` against `min` and `max`.
    ///
    /// # Errors
    /// A sentence that names the bound.
    pub fn check_bounds(&self, number: f64) -> Result<(), String> {
        match (self.lowest(), self.max) {
            (Some(min), _) if number < min => Err(format!("Enter {min} or more.")),
            (_, Some(max)) if number > max => Err(format!("Enter {max} or less.")),
            _ => Ok(()),
        }
    }

    pub(super) fn lowest(&self) -> Option<f64> {
        self.min.or((self.control == Control::Amount).then_some(0.0))
    }

    /// Reads `text`, which may be empty.
    pub(super) fn read<T: FieldValue>(&self, text: &str, brand: &Brand) -> Result<T, String> {
        const CHOOSE: &str = "Choose one from the list.";
        match (text, self.choices) {
            ("", []) if self.control == Control::File => T::empty().ok_or("Choose a file.".into()),
            ("", []) => T::empty().ok_or("Fill in this field.".into()),
            ("", _) => T::empty().ok_or(CHOOSE.into()),
            (_, [_, ..]) if !self.choices.contains(&text) => Err(CHOOSE.into()),
            _ => T::parse(text, self, brand),
        }
    }
}
