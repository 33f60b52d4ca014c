//! A part's own entry in the boot manifest.

use std::fmt::Display;

/// Something that an app has wired up. The kernel adds one for each app, database and job.
///
/// The start fails if a component has no name, has another's name, uses one that does not exist, or
/// has failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Component {
    /// Unique in the process: the app's name, a dot, and its own.
    pub name: String,
    /// What it does, in a few words.
    pub about: String,
    /// The components that it needs.
    pub uses: Vec<String>,
    /// Facts for the operator. Never a secret or a person's data.
    pub details: Vec<(&'static str, String)>,
    /// Whether it works.
    pub state: ComponentState,
}

/// Whether a [`Component`] works.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ComponentState {
    /// It works.
    Active,
    /// It is not configured, and does nothing.
    Off,
    /// A substitute does its job. For example, mail is written to the log.
    StandIn,
    /// It does not work, for this reason.
    Failed(String),
}

impl Component {
    /// An active component that needs no other.
    pub fn new(name: impl Display, about: impl Display) -> Self {
        let (name, about) = (name.to_string(), about.to_string());
        Self { name, about, uses: Vec::new(), details: Vec::new(), state: ComponentState::Active }
    }

    /// Names a component that it needs, such as `database`.
    pub fn uses(mut self, name: impl Display) -> Self {
        self.uses.push(name.to_string());
        self
    }

    /// Adds a fact.
    pub fn detail(mut self, name: &'static str, value: impl Display) -> Self {
        self.details.push((name, value.to_string()));
        self
    }

    /// Sets its state.
    pub fn state(self, state: ComponentState) -> Self {
        Self { state, ..self }
    }
}
