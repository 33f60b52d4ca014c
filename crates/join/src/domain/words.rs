//! Enums that are the same word in the database, the API and the ledger.

macro_rules! words {
    ($(#[$doc:meta])* $visibility:vis enum $name:ident {
        $($(#[$case_doc:meta])* $case:ident = $word:literal),* $(,)?
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        $visibility enum $name { $($(#[$case_doc])* #[serde(rename = $word)] $case),* }

        impl $name {
            $visibility fn as_str(self) -> &'static str {
                match self { $(Self::$case => $word),* }
            }
        }

        impl std::str::FromStr for $name {
            type Err = anyhow::Error;

            fn from_str(word: &str) -> anyhow::Result<Self> {
                match word {
                    $($word => Ok(Self::$case),)*
                    _ => anyhow::bail!("must be one of: {}", [$($word),*].join(", ")),
                }
            }
        }

        impl utoipa::ToSchema for $name {}

        impl utoipa::PartialSchema for $name {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                let text = utoipa::openapi::Object::builder().schema_type(utoipa::openapi::Type::String);
                text.enum_values(Some([$($word),*])).into()
            }
        }

        impl gangway_core::db::ToSql for $name {
            const NULL: gangway_core::db::Value = <str as gangway_core::db::ToSql>::NULL;

            fn to_sql(&self) -> anyhow::Result<gangway_core::db::Value> {
                self.as_str().to_sql()
            }
        }
    };
}

pub(crate) use words;
