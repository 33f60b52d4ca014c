//! The settings of a program that an app replaces.

/// One setting of such a program, and what takes its place. `init --from` writes the replacements,
/// and `doctor` names them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FormerSetting {
    /// Its name in that program.
    pub name: String,
    /// The settings that have the same effect here, with their values.
    pub replacements: Vec<(&'static str, String)>,
    /// Why nothing takes its place, if nothing does.
    pub remark: Option<&'static str>,
}

impl FormerSetting {
    /// A setting that `replacements` stand in for. An empty value leaves a replacement unset.
    pub fn replaced(name: &str, replacements: Vec<(&'static str, String)>) -> Self {
        Self { name: name.to_owned(), replacements, remark: None }
    }

    /// A setting that is not carried over. `remark` is a sentence that says why.
    pub fn dropped(name: &str, remark: &'static str) -> Self {
        Self { name: name.to_owned(), replacements: Vec::new(), remark: Some(remark) }
    }
}
