//! A node's JSON, which differs from what `serde_json` writes in two ways: it comes in two
//! dialects, and its strings are raw bytes.
//!
//! Some shapes are read by hand. Serde's untagged and adjacently tagged enums buffer their input,
//! which refuses strings that are not UTF-8.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::{self, DeserializeSeed, Error as _, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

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

/// What names the case of a tagged union.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(untagged)]
pub enum Tag<'a> {
    Number(u64),
    Name(&'a str),
}

impl Tag<'_> {
    /// Makes `transfer_operation` and `transfer` the same tag.
    pub fn without_suffix(self, suffix: &str) -> Self {
        match self {
            Self::Name(name) => Self::Name(name.strip_suffix(suffix).unwrap_or(name)),
            number => number,
        }
    }
}

impl Display for Tag<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Name(name) => write!(f, "{name:.64}"),
        }
    }
}

/// A union that can read its body once the tag is known.
pub trait Tagged: Sized {
    fn read_body<'de, D: Deserializer<'de>>(tag: Tag<'_>, body: D) -> Result<Self, D::Error>;
}

/// Reads `[tag, body]` or `{"type": tag, "value": body}`.
pub fn read_tagged<'de, T: Tagged, D: Deserializer<'de>>(input: D) -> Result<T, D::Error> {
    struct Body<'a, T>(Tag<'a>, PhantomData<T>);

    impl<'de, T: Tagged> DeserializeSeed<'de> for Body<'_, T> {
        type Value = T;

        fn deserialize<D: Deserializer<'de>>(self, body: D) -> Result<T, D::Error> {
            T::read_body(self.0, body)
        }
    }

    struct Union<T>(PhantomData<T>);

    impl<'de, T: Tagged> Visitor<'de> for Union<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a [tag, body] pair, or an object of `type` and then `value`")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut pair: A) -> Result<T, A::Error> {
            let tag = pair.next_element()?.ok_or_else(|| A::Error::invalid_length(0, &self))?;
            let body = pair.next_element_seed(Body(tag, PhantomData))?;
            body.ok_or_else(|| A::Error::invalid_length(1, &self))
        }

        fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<T, A::Error> {
            let Some(("type", tag)) = object.next_entry()? else {
                return Err(A::Error::missing_field("type"));
            };
            let Some("value") = object.next_key()? else {
                return Err(A::Error::missing_field("value"));
            };
            object.next_value_seed(Body(tag, PhantomData))
        }
    }

    input.deserialize_any(Union(PhantomData))
}

/// Reads a string through the type's `FromStr`.
pub(crate) fn read_text<'de, T, D>(input: D) -> Result<T, D::Error>
where
    T: FromStr<Err: Display>,
    D: Deserializer<'de>,
{
    struct Parsed<T>(PhantomData<T>);

    impl<T: FromStr<Err: Display>> Visitor<'_> for Parsed<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            text.parse().map_err(E::custom)
        }
    }

    input.deserialize_str(Parsed(PhantomData))
}

/// Reads an integer, which nodes put in quotes when it is large.
pub(crate) fn read_integer<'de, D: Deserializer<'de>>(input: D) -> Result<i64, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a 64-bit integer")]
    enum Printed<'a> {
        Bare(i64),
        Quoted(&'a str),
    }

    match Printed::deserialize(input)? {
        Printed::Bare(number) => Ok(number),
        Printed::Quoted(digits) => digits.parse().map_err(D::Error::custom),
    }
}

pub(crate) fn read_integers<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<BTreeSet<i64>, D::Error> {
    #[derive(Deserialize)]
    struct Integer(#[serde(deserialize_with = "read_integer")] i64);

    Ok(Vec::<Integer>::deserialize(input)?.into_iter().map(|integer| integer.0).collect())
}

/// Reads a map, which nodes print as a list of pairs.
pub(crate) fn read_pairs<'de, K, V, D>(input: D) -> Result<BTreeMap<K, V>, D::Error>
where
    K: Deserialize<'de> + Ord,
    V: Deserialize<'de>,
    D: Deserializer<'de>,
{
    Ok(Vec::<(K, V)>::deserialize(input)?.into_iter().collect())
}
