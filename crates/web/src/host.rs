//! The machinery that serves what apps declare. Its public items are for `gangway-kernel` alone,
//! and are no part of the stable API.

mod access_log;
pub(crate) mod budget;
mod checks;
mod config;
mod cors;
pub(crate) mod encoding;
mod endpoint;
pub(crate) mod faces;
mod gates;
mod headers;
mod impatient;
mod limits;
pub(crate) mod normalize;
mod observe;
mod openapi;
mod origin;
pub(crate) mod origins;
mod pipeline;
mod proxy;
mod rate;
mod reply;
mod router;
mod server;

use std::sync::Arc;

pub use access_log::masked;
pub use config::HttpConfig;
use futures_util::future::BoxFuture;
use gangway_core::db::Access;
use gangway_core::db::Database;
use gangway_core::outbox::Handler;
use gangway_core::store::Journal;
use gangway_core::store::documents::OpenStores;
use gangway_core::worker::Job;
pub use observe::{Exchange, Observer};
pub use origin::is_loopback;
pub use pipeline::STAGES;
pub use server::{Guards, Server};

pub use crate::app::SellingApp;
use crate::console::Section;
pub use crate::probe::Probe;
pub use crate::transaction::MIGRATIONS;
use crate::{Command, Component, Context, Manifest, Parts, Route};

/// What an app hands over, laid open.
#[derive(Default)]
pub struct Contents {
    pub routes: Vec<Route>,
    pub guards: Guards,
    pub jobs: Vec<Job>,
    pub components: Vec<Component>,
    pub sections: Vec<Section>,
    pub sellers: Vec<Arc<dyn SellingApp>>,
    pub handlers: Vec<(&'static str, Arc<dyn Handler>)>,
    pub chores: Vec<Job>,
    pub probes: Vec<Probe>,
}

impl Contents {
    /// Adds everything that an app has handed over.
    pub fn add(&mut self, parts: Parts) {
        let Parts { routes, guards, jobs, components, sections, sellers, handlers, chores, probes } =
            parts;
        self.routes.extend(routes);
        self.guards.extend(guards);
        self.jobs.extend(jobs);
        self.components.extend(components);
        self.sections.extend(sections);
        self.sellers.extend(sellers);
        self.handlers.extend(handlers);
        self.chores.extend(chores);
        self.probes.extend(probes);
    }
}

/// The console's routes, from the sections of all apps. There are none unless someone can sign in.
pub fn console(context: &Context, sections: Vec<Section>, guards: &Guards) -> Vec<Route> {
    let authenticator = guards.authenticators.first().cloned();
    authenticator.map(|it| crate::console::mount(context, sections, it)).unwrap_or_default()
}

/// Tells `context` of the stores that the kernel has opened for an app's documents.
pub fn set_document_stores(context: &mut Context, stores: OpenStores) {
    context.document_stores = Some(Arc::new(stores));
}

/// Lets every app read `manifest`.
pub fn publish(context: &Context, manifest: Manifest) -> Arc<Manifest> {
    context.manifest.get_or_init(|| Arc::new(manifest)).clone()
}

/// Tells `context` of the databases that apps keep to themselves.
pub fn add_databases(context: &mut Context, own: Vec<(&'static str, Database)>) {
    for (name, db) in &own {
        set_journal(context, name, Arc::new(db.clone()));
    }
    context.databases = context.databases.iter().cloned().chain(own).collect();
}

/// Tells `context` of a ledger and outbox, in place of any that had this name.
pub fn set_journal(context: &mut Context, name: &'static str, journal: Arc<dyn Journal>) {
    let mut journals = context.journals.to_vec();
    match journals.iter_mut().find(|(known, _)| *known == name) {
        Some((_, known)) => *known = journal,
        None => journals.push((name, journal)),
    }
    context.journals = journals.into();
}

/// A command's name, arguments and help.
pub fn definition<S>(command: &Command<S>) -> &clap::Command {
    &command.definition
}

/// On what terms `command` opens the database, given these arguments.
pub fn access<S>(command: &Command<S>, arguments: &clap::ArgMatches) -> Access {
    match arguments.subcommand_name() {
        Some(name) if command.inspecting.contains(&name) => Access::Inspector,
        _ => Access::Guest,
    }
}

/// Runs a command.
pub fn run<S>(
    command: Command<S>,
    arguments: clap::ArgMatches,
    settings: S,
    context: Context,
) -> BoxFuture<'static, anyhow::Result<()>> {
    (command.run)(arguments, settings, context)
}
