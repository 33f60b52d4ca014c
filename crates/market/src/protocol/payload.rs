//! Reads the fields of an op's payload, and gives the reason when one is invalid.

use std::fmt;

use super::json::Json;
use super::text::{is_account, is_forbidden, is_slug, nfc, utf16_len};

/// Why an op is rejected. It prints as `field_code`, or as the code alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reason {
    field: Option<&'static str>,
    code: &'static str,
}

pub(crate) type Checked<T> = Result<T, Reason>;

impl Reason {
    pub(crate) const fn of(code: &'static str) -> Self {
        Self { field: None, code }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.field {
            Some(field) => write!(f, "{field}_{}", self.code),
            None => f.write_str(self.code),
        }
    }
}

pub(crate) fn require(holds: bool, code: &'static str) -> Checked<()> {
    if holds { Ok(()) } else { Err(Reason::of(code)) }
}

#[derive(Clone, Copy)]
pub(crate) struct Object<'a>(Json<'a>);

/// A member of an object, which may be absent.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    name: &'static str,
    pub value: Option<Json<'a>>,
}

impl<'a> Object<'a> {
    pub(crate) fn new(json: Json<'a>) -> Option<Self> {
        json.is_object().then_some(Self(json))
    }

    pub(crate) fn field(self, key: &'static str) -> Field<'a> {
        Field { name: key, value: self.0.get(key) }
    }
}

impl<'a> Field<'a> {
    /// Uses `name` in rejection reasons, in place of the field's key.
    pub(crate) fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    pub(crate) fn fault(self, code: &'static str) -> Reason {
        Reason { field: Some(self.name), code }
    }

    pub(crate) fn require(self, holds: bool, code: &'static str) -> Checked<()> {
        if holds { Ok(()) } else { Err(self.fault(code)) }
    }

    /// Reads it unless it is absent or null.
    pub(crate) fn optional<T>(self, read: impl FnOnce(Self) -> Checked<T>) -> Checked<Option<T>> {
        self.value.filter(|value| !value.is_null()).map(|_| read(self)).transpose()
    }

    pub(crate) fn as_str(self) -> Option<&'a str> {
        self.value?.as_str()
    }

    pub(crate) fn as_number(self) -> Option<f64> {
        self.value?.as_number()
    }

    pub(crate) fn as_array(self) -> Option<Vec<Json<'a>>> {
        self.value?.as_array()
    }

    pub(crate) fn string(self) -> Checked<&'a str> {
        self.as_str().ok_or(self.fault("not_string"))
    }

    /// Requires a string that passes `test`. Anything else is rejected with `code`.
    pub(crate) fn matching(
        self,
        test: impl FnOnce(&str) -> bool,
        code: &'static str,
    ) -> Checked<&'a str> {
        self.as_str().filter(|text| test(text)).ok_or(self.fault(code))
    }

    pub(crate) fn account(self) -> Checked<String> {
        self.matching(is_account, "invalid").map(str::to_owned)
    }

    pub(crate) fn permlink(self) -> Checked<String> {
        let permlink = self.string()?;
        self.require((1..=32).contains(&utf16_len(permlink)), "bad_length")?;
        self.require(is_slug(permlink), "bad_chars")?;
        Ok(permlink.to_owned())
    }

    /// One line of text in NFC, no longer than `max` as `length` measures it.
    pub(crate) fn line(self, length: fn(&str) -> usize, max: usize) -> Checked<String> {
        let text = nfc(self.string()?);
        self.require(length(&text) <= max, "too_long")?;
        self.require(!text.contains(is_forbidden), "forbidden_char")?;
        Ok(text)
    }

    pub(crate) fn object(self) -> Checked<Object<'a>> {
        self.value.and_then(Object::new).ok_or(self.fault("not_object"))
    }

    /// An object as compact JSON of at most `max` bytes.
    pub(crate) fn compact_object(self, max: usize) -> Checked<String> {
        let json = self.object()?.0.compact();
        self.require(json.len() <= max, "too_large")?;
        Ok(json)
    }
}
