//! Writes values as a node prints them.

use std::collections::{BTreeMap, BTreeSet};

/// The two JSON formats that nodes use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// `condenser_api`: `["transfer", {…}]` and `"1.000 BLURT"`.
    Condenser,
    /// Every other API: `{"type": "transfer_operation", "value": {…}}` and amounts as objects.
    Typed,
}

/// A value that a node can print.
pub trait ToJson {
    fn write_json(&self, out: &mut Writer);

    /// Whether an object leaves this member out, as it does an unset option.
    fn is_absent(&self) -> bool {
        false
    }

    /// The result is UTF-8 if every [`crate::Text`] inside is.
    fn to_json(&self, dialect: Dialect) -> Vec<u8> {
        let mut out = Writer::new(dialect);
        self.write_json(&mut out);
        out.finish()
    }
}

/// A buffer of JSON that is being written.
pub struct Writer {
    bytes: Vec<u8>,
    dialect: Dialect,
}

impl Writer {
    pub fn new(dialect: Dialect) -> Self {
        Self { bytes: Vec::new(), dialect }
    }

    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    pub fn finish(self) -> Vec<u8> {
        self.bytes
    }

    /// Appends bytes that are already JSON.
    pub fn raw(&mut self, json: &[u8]) {
        self.bytes.extend_from_slice(json);
    }

    /// Escapes only what must be: nodes do not decode `\u` in requests, and echo invalid UTF-8.
    pub fn string(&mut self, bytes: &[u8]) {
        self.bytes.push(b'"');
        for &byte in bytes {
            match byte {
                b'"' | b'\\' => self.raw(&[b'\\', byte]),
                b'\n' => self.raw(b"\\n"),
                b'\r' => self.raw(b"\\r"),
                b'\t' => self.raw(b"\\t"),
                ..0x20 => self.raw(format!("\\u{byte:04x}").as_bytes()),
                _ => self.bytes.push(byte),
            }
        }
        self.bytes.push(b'"');
    }

    pub fn object(&mut self, members: impl FnOnce(&mut Object<'_>)) {
        self.bytes.push(b'{');
        members(&mut Object { out: self, empty: true });
        self.bytes.push(b'}');
    }

    pub fn array(&mut self, items: impl IntoIterator<Item = impl ToJson>) {
        self.bytes.push(b'[');
        for (position, item) in items.into_iter().enumerate() {
            if position > 0 {
                self.bytes.push(b',');
            }
            item.write_json(self);
        }
        self.bytes.push(b']');
    }

    /// Writes one case of a union: under `tag` in `condenser_api`, and else under `type_name`.
    pub fn variant(&mut self, tag: &dyn ToJson, type_name: &str, body: &dyn ToJson) {
        match self.dialect {
            Dialect::Condenser => self.array([tag, body]),
            Dialect::Typed => self.object(|object| {
                object.member("type", &type_name).member("value", &body);
            }),
        }
    }
}

/// The inside of an object that is being written.
pub struct Object<'a> {
    out: &'a mut Writer,
    empty: bool,
}

impl Object<'_> {
    pub fn dialect(&self) -> Dialect {
        self.out.dialect
    }

    pub fn member(&mut self, name: &str, value: &impl ToJson) -> &mut Self {
        if value.is_absent() { self } else { self.member_with(name, |out| value.write_json(out)) }
    }

    pub fn member_with(&mut self, name: &str, value: impl FnOnce(&mut Writer)) -> &mut Self {
        if !std::mem::take(&mut self.empty) {
            self.out.raw(b",");
        }
        self.out.string(name.as_bytes());
        self.out.raw(b":");
        value(self.out);
        self
    }
}

macro_rules! printed_bare {
    ($($kind:ty),*) => {$(
        impl ToJson for $kind {
            fn write_json(&self, out: &mut Writer) {
                out.raw(self.to_string().as_bytes());
            }
        }
    )*};
}
printed_bare!(bool, u8, u16, i16, u32);

impl ToJson for i64 {
    fn write_json(&self, out: &mut Writer) {
        let digits = self.to_string();
        if *self > u32::MAX.into() {
            out.string(digits.as_bytes())
        } else {
            out.raw(digits.as_bytes())
        }
    }
}

impl ToJson for str {
    fn write_json(&self, out: &mut Writer) {
        out.string(self.as_bytes());
    }
}

impl<T: ToJson + ?Sized> ToJson for &T {
    fn write_json(&self, out: &mut Writer) {
        T::write_json(self, out);
    }
}

impl<T: ToJson> ToJson for Option<T> {
    fn write_json(&self, out: &mut Writer) {
        match self {
            Some(value) => value.write_json(out),
            None => out.raw(b"null"),
        }
    }

    fn is_absent(&self) -> bool {
        self.is_none()
    }
}

impl<A: ToJson, B: ToJson> ToJson for (A, B) {
    fn write_json(&self, out: &mut Writer) {
        out.array([&self.0 as &dyn ToJson, &self.1]);
    }
}

impl<T: ToJson> ToJson for Vec<T> {
    fn write_json(&self, out: &mut Writer) {
        out.array(self);
    }
}

impl<T: ToJson> ToJson for BTreeSet<T> {
    fn write_json(&self, out: &mut Writer) {
        out.array(self);
    }
}

impl<K: ToJson, V: ToJson> ToJson for BTreeMap<K, V> {
    fn write_json(&self, out: &mut Writer) {
        out.array(self);
    }
}
