//! The lowest layer: small types and rules that do no I/O.

pub(crate) mod backoff;
pub(crate) mod check;
pub(crate) mod clock;
pub(crate) mod id;
pub(crate) mod random;
pub(crate) mod tenant;
pub mod text;
pub mod trace;
pub mod urls;
pub(crate) mod zone;

/// Gives each of these types, in JSON, the text that its `Display` gives and its `FromStr` reads.
/// The calling crate needs `serde`.
#[macro_export]
macro_rules! serde_as_text {
    ($($type:ty),+) => {$(
        impl ::serde::Serialize for $type {
            fn serialize<S: ::serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> ::serde::Deserialize<'de> for $type {
            fn deserialize<D: ::serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let text = <String as ::serde::Deserialize>::deserialize(from)?;
                text.parse().map_err(::serde::de::Error::custom)
            }
        }
    )+};
}
