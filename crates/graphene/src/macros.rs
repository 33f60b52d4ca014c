//! Declares a protocol type once, so that its bytes and its JSON cannot drift apart.

/// A struct whose fields are listed in wire order. Like a node, its reader ignores unknown members
/// and gives missing ones their default.
macro_rules! record {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $kind:ty),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, serde::Deserialize)]
        #[serde(default)]
        pub struct $name { $($(#[$field_doc])* pub $field: $kind),* }

        impl $crate::Wire for $name {
            fn write(&self, _out: &mut Vec<u8>) {
                $($crate::Wire::write(&self.$field, _out);)*
            }
        }

        impl $crate::ToJson for $name {
            fn write_json(&self, out: &mut $crate::json::Writer) {
                out.object(|_object| { $(_object.member(stringify!($field), &self.$field);)* });
            }
        }
    };
}

/// A tagged union. `condenser` says how that dialect spells the tag: by `number` or by `name`.
/// The typed dialect spells it as the name plus `suffix`.
macro_rules! variant {
    (
        $(#[$doc:meta])* $name:ident, condenser = $spelling:ident, suffix = $suffix:literal
        { $($tag:literal $label:literal $case:ident($body:ty)),* $(,)? }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum $name { $($case($body)),* }

        impl $name {
            /// The number that stands for this case on the wire.
            pub fn tag(&self) -> u8 {
                match self { $(Self::$case(_) => $tag),* }
            }

            pub fn name(&self) -> &'static str {
                match self { $(Self::$case(_) => $label),* }
            }
        }

        impl $crate::Wire for $name {
            fn write(&self, out: &mut Vec<u8>) {
                $crate::wire::write_varint(self.tag().into(), out);
                match self { $(Self::$case(body) => $crate::Wire::write(body, out)),* }
            }
        }

        impl $crate::ToJson for $name {
            fn write_json(&self, out: &mut $crate::json::Writer) {
                let (typed, body): (&str, &dyn $crate::ToJson) = match self {
                    $(Self::$case(body) => (concat!($label, $suffix), body)),*
                };
                out.variant(&variant!(@spell $spelling self), typed, body);
            }
        }

        impl $crate::json::Tagged for $name {
            fn read_body<'de, D: serde::Deserializer<'de>>(
                tag: $crate::json::Tag<'_>,
                body: D,
            ) -> Result<Self, D::Error> {
                use $crate::json::Tag;
                match tag.without_suffix($suffix) {
                    $(Tag::Number($tag) | Tag::Name($label) => {
                        serde::Deserialize::deserialize(body).map(Self::$case)
                    })*
                    unknown => Err(serde::de::Error::custom(format_args!(
                        "unknown {} `{unknown}`",
                        stringify!($name)
                    ))),
                }
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                $crate::json::read_tagged(input)
            }
        }
    };
    (@spell number $value:ident) => { $value.tag() };
    (@spell name $value:ident) => { $value.name() };
}

/// Gives serde and [`crate::ToJson`] to a type whose JSON is its `Display` and `FromStr` text.
macro_rules! json_as_text {
    ($name:ty) => {
        impl $crate::ToJson for $name {
            fn write_json(&self, out: &mut $crate::json::Writer) {
                out.string(self.to_string().as_bytes());
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                out.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                $crate::json::read_text(input)
            }
        }
    };
}

macro_rules! debug_as_display {
    ($name:ty) => {
        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    };
}

/// A fixed run of bytes, written as hex in JSON.
macro_rules! fixed_bytes {
    ($(#[$doc:meta])* $name:ident, $length:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub [u8; $length]);

        impl Default for $name {
            fn default() -> Self {
                Self([0; $length])
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&const_hex::encode(self.0))
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::HexError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                // The library would also take `0x` before the digits.
                let bytes = const_hex::decode_to_array(text).ok().filter(|_| text.len() == 2 * $length);
                bytes.map(Self).ok_or($crate::HexError { digits: 2 * $length })
            }
        }

        impl $crate::Wire for $name {
            fn write(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.0);
            }
        }

        debug_as_display!($name);
        json_as_text!($name);
    };
}
