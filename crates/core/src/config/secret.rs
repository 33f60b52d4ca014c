//! A setting that must not leak.

use std::fmt;

use secrecy::{ExposeSecret, SecretString};

/// Text that never prints, and is wiped when dropped.
#[derive(Clone)]
pub struct Secret(SecretString);

impl Secret {
    /// Wraps `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into().into())
    }

    /// Wraps `text`, unless it has fewer than `min_chars` characters.
    pub fn of_at_least(min_chars: usize, text: &str) -> Result<Self, String> {
        let secret = (text.chars().count() >= min_chars).then(|| Self::new(text));
        secret.ok_or_else(|| format!("must be at least {min_chars} characters long"))
    }

    /// The secret text. Check each call of this for leaks.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[redacted]")
    }
}
