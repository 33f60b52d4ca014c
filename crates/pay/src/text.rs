//! Values that are text in the database and in JSON.

/// Stores and serializes a type through its `Display` and `FromStr`.
macro_rules! as_text {
    ($type:ty) => {
        impl gangway_core::db::ToSql for $type {
            const NULL: gangway_core::db::Value = gangway_core::db::Value::Text(None);

            fn to_sql(&self) -> anyhow::Result<gangway_core::db::Value> {
                self.to_string().to_sql()
            }
        }

        impl gangway_core::db::FromSql for $type {
            fn from_sql(value: gangway_core::db::Value) -> anyhow::Result<Self> {
                String::from_sql(value)?.parse().map_err(anyhow::Error::msg)
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
                String::deserialize(reader)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

/// Declares an enum whose variants each have one word.
macro_rules! words {
    (
        $(#[$attribute:meta])*
        pub enum $type:ident { $($(#[$about:meta])* $variant:ident = $word:literal,)+ }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, utoipa::ToSchema)]
        #[schema(rename_all = "lowercase")]
        pub enum $type {
            $($(#[$about])* $variant,)+
        }

        impl $type {
            /// Its word in JSON, in the ledger and in the database.
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $type {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                match text {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(format!("must be one of {}", [$($word),+].join(", "))),
                }
            }
        }

        $crate::text::as_text!($type);
    };
}

pub(crate) use {as_text, words};
