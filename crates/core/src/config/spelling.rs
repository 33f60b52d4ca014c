//! Keys in an env file that nothing reads. They stop nothing, since a file may serve other
//! programs too, but a setting that is silently ignored is worse than one that is refused.

use std::fmt;

/// Two slips cover a swapped pair plus a dropped letter, and stay clear of unrelated keys.
const MAX_SLIPS: usize = 2;

/// A key that an env file sets and nothing reads.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UnknownKey {
    /// As written.
    pub name: String,
    /// The real key that it most resembles.
    pub meant: Option<String>,
}

impl UnknownKey {
    pub(super) fn among<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Self {
        let typed = name.to_ascii_uppercase();
        let slips = |key: &'a str| {
            // Also spares a long line the quadratic comparison.
            let is_close = typed.len().abs_diff(key.len()) <= MAX_SLIPS;
            let slips = is_close.then(|| strsim::osa_distance(&typed, key))?;
            (slips <= MAX_SLIPS.min(key.len() / 4)).then_some((slips, key))
        };
        Self {
            name: name.to_owned(),
            meant: known.filter_map(slips).min().map(|(_, key)| key.into()),
        }
    }
}

impl fmt::Display for UnknownKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is no setting, and is ignored", self.name)?;
        self.meant.as_ref().map_or(Ok(()), |meant| write!(f, ". Did you mean {meant}?"))
    }
}
