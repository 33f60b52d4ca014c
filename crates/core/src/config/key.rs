//! What a setting is for. `init` writes env files from these descriptions, and a key in a file
//! that no one describes or reads is reported as a likely slip.

/// The description of one setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Key {
    /// As written in an env file.
    pub name: &'static str,
    /// A sentence or two for the operator.
    pub about: &'static str,
    /// Where its value comes from.
    pub source: Source,
    /// The least and the greatest number that it takes, in words.
    pub range: Option<&'static str>,
    /// Whether its value must stay out of sight, and differ between environments.
    pub is_secret: bool,
    /// Whether `init` asks the operator to look at its default.
    pub needs_review: bool,
}

/// Where a setting's value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// The operator must give it.
    Required,
    /// The operator may give it. The text is its default, or empty if it has none.
    Optional(&'static str),
    /// `init` makes it for each env file: 32 random bytes, in hex.
    GeneratedPerFile,
    /// The same, but stored data depends on it, so files that share a database share it too.
    GeneratedPerDatabase,
}

impl Key {
    /// A setting that the operator must give.
    pub const fn required(name: &'static str, about: &'static str) -> Self {
        Self { source: Source::Required, ..Self::optional(name, "", about) }
    }

    /// A setting that may be left out. `default` is empty if there is none.
    pub const fn optional(name: &'static str, default: &'static str, about: &'static str) -> Self {
        Self {
            name,
            about,
            source: Source::Optional(default),
            range: None,
            is_secret: false,
            needs_review: false,
        }
    }

    /// A secret that `init` makes.
    pub const fn generated(name: &'static str, about: &'static str) -> Self {
        Self { source: Source::GeneratedPerFile, ..Self::optional(name, "", about).secret() }
    }

    /// A secret that `init` makes once for each database, such as a pepper.
    pub const fn generated_per_database(name: &'static str, about: &'static str) -> Self {
        Self { source: Source::GeneratedPerDatabase, ..Self::optional(name, "", about).secret() }
    }

    /// Marks a value that the operator gives as a secret.
    pub const fn secret(self) -> Self {
        Self { is_secret: true, ..self }
    }
}
