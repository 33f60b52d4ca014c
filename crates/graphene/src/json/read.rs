//! Reads the shapes that serde's derive cannot: its untagged and adjacently tagged enums buffer
//! their input, which refuses strings that are not UTF-8.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::{self, DeserializeSeed, Error as _, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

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
