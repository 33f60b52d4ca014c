//! The HTTP server, which serves the routes that apps declare. Start reading at `pipeline.rs`. Its
//! public items are only for `gangway-kernel`, and are not part of the stable API.

mod call;
mod cors;
mod endpoint;
mod form;
mod gates;
mod headers;
pub mod html;
mod isolated;
mod limits;
pub(crate) mod multipart;
pub(crate) mod normalize;
mod observe;
mod openapi;
pub(crate) mod origins;
mod pipeline;
pub(crate) mod policy;
mod proxy;
mod queue;
mod rate;
mod refusals;
mod response;
mod router;
mod server;
mod settings;
mod watch;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use gangway_core::db::{Access, Database};
use gangway_core::store::Journal;
use gangway_core::store::documents::OpenStores;
pub use observe::{Exchange, Observer, masked};
pub use pipeline::STAGES;
pub use policy::POLICY_KEYS;
pub use rate::client_key;
pub use server::Server;
pub use settings::{HTTP_KEYS, HttpConfig};

pub use crate::app::{Contents, Guards, Probe, SellingApp, for_every_tenant, job_name};
use crate::console::Section;
pub use crate::page::offer_layout;
pub use crate::request::transaction::MIGRATIONS;
use crate::{Command, Context, Manifest, Route};

/// The console's routes, from the sections of all apps. There are none unless someone can sign in.
pub fn console(context: &Context, sections: Vec<Section>, guards: &Guards) -> Vec<Route> {
    let authenticator = guards.authenticators.first().cloned();
    authenticator
        .map(|it| crate::console::mount(&context.brand, context.environment, sections, it))
        .unwrap_or_default()
}

/// Lets `context` find the users of the app that signs people in.
pub fn share_people(context: &Context, guards: &Guards) {
    if let Some(authenticator) = guards.authenticators.first() {
        context.people.ask(authenticator.clone());
    }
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

/// How `command` opens the database, given these arguments.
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
