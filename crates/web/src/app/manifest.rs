//! The boot manifest: everything that a process has wired up, as the parts describe themselves.
//! It is sorted, so that the same wiring always gives the same manifest.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use gangway_core::config::{Environment, Service};

use crate::Declaration;

/// The components and routes of one process.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Manifest {
    /// Dev, stage or prod.
    pub environment: Environment,
    /// The services that this process serves.
    pub services: Vec<Service>,
    /// The components, sorted by name.
    pub components: Vec<Component>,
    /// The live routes, by path and method.
    pub routes: Vec<Declaration>,
}

impl Manifest {
    /// Sorts the components and routes into a manifest.
    pub fn new(
        environment: Environment,
        services: &[Service],
        mut components: Vec<Component>,
        routes: &[Declaration],
    ) -> Self {
        components.sort_by(|a, b| a.name.cmp(&b.name));
        let mut routes = routes.to_vec();
        routes.sort_by_key(|route| (route.path.clone(), route.method.to_string(), route.service));
        Self { environment, services: services.to_vec(), components, routes }
    }

    /// The components that use the one called `name`.
    pub fn users_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let users =
            self.components.iter().filter(move |it| it.uses.iter().any(|used| used == name));
        users.map(|user| user.name.as_str())
    }

    /// Describes each wiring error. The process starts only if there are none.
    pub fn faults(&self) -> Vec<String> {
        let (mut faults, mut by_name) = (Vec::new(), BTreeMap::new());
        for component @ Component { name, about, .. } in &self.components {
            if name.trim().is_empty() {
                faults.push(format!("the component \"{about}\" has no name"));
            } else if by_name.insert(name.as_str(), component).is_some() {
                faults.push(format!("two components are named {name}"));
            }
        }
        for Component { name, uses, state, .. } in &self.components {
            let absent = uses.iter().filter(|used| !by_name.contains_key(used.as_str()));
            faults.extend(absent.map(|used| format!("{name} uses {used}, which is not wired")));
            if let ComponentState::Failed(why) = state {
                faults.push(format!("{name} has failed: {why}"));
                let blocked = self.depending_on(name).into_iter();
                faults.extend(blocked.map(|user| format!("{user} is blocked by {name}")));
            }
        }
        faults.dedup();
        faults
    }

    /// The components that use `name`, directly or through others.
    fn depending_on<'a>(&'a self, name: &'a str) -> BTreeSet<&'a str> {
        let (mut found, mut to_visit) = (BTreeSet::new(), vec![name]);
        while let Some(next) = to_visit.pop() {
            to_visit.extend(self.users_of(next).filter(|&user| user != name && found.insert(user)));
        }
        found
    }
}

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
