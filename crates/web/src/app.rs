//! What an app gives the kernel, and what it gets back. Every chosen app is configured before any
//! is started, and all are started before the first request or step.

mod command;
mod context;
mod manifest;
mod parts;
mod probe;

use gangway_core::async_trait;
use gangway_core::config::{Config, Key};
use gangway_core::db::Migrations;
use gangway_core::store::documents::StoreKeys;

pub use self::command::{Command, Output};
pub use self::context::Context;
pub use self::manifest::{Component, ComponentState, Manifest};
pub use self::parts::{BlockList, Contents, Guards, Offer, Parts, SellingApp};
pub use self::probe::{Gauge, Health, Probe, Reading};
use crate::{Check, Fatal};

/// A part of a service that `APPS` can turn on. One that is off is never configured or started.
#[async_trait]
pub trait App: Send + Sync + 'static {
    /// Its name in `APPS`.
    const NAME: &'static str;

    /// What it does, in a few words, for the boot manifest.
    const ABOUT: &'static str = "";

    /// Whether, on SQLite, it keeps its tables, ledger and leases in a file of its own, so that
    /// its writes never hold up another app's. On both engines it is then a tenant of its own.
    const OWN_SQLITE_FILE: bool = false;

    /// The settings that can place its documents outside the shared database. The kernel opens
    /// those stores, gives them to the app in [`Context::document_stores`], and covers their
    /// ledgers and outboxes. At most one app of a binary may have this.
    const DOCUMENT_STORE: Option<StoreKeys> = None;

    /// Its parsed and validated settings.
    type Settings: Send + 'static;

    /// Describes the settings that it reads, in the order in which `init` should write them.
    fn keys(&self) -> Vec<Key> {
        Vec::new()
    }

    /// Reads its settings, with no I/O. Returns `None` only after recording a fault in `config`.
    /// Read every key before the first `?`, so that all faults are reported together.
    fn configure(&self, config: &mut Config) -> Option<Self::Settings>;

    /// Its schema, applied before it starts.
    fn migrations(&self) -> Vec<Migrations> {
        Vec::new()
    }

    /// Checks what needs I/O, such as a node's chain id, and returns the app's routes and jobs. It
    /// must not spawn tasks or change anything that a running instance relies on, because the
    /// `routes` and `doctor` commands call it too.
    ///
    /// # Errors
    /// A [`Fatal`] stops the process before it serves any request.
    async fn start(&self, settings: Self::Settings, context: Context) -> Result<Parts, Fatal>;

    /// Its lines in `doctor`'s table. This may run while `serve` does, so it must change nothing.
    async fn check(&self, _settings: Self::Settings, _context: Context) -> Vec<Check> {
        Vec::new()
    }

    /// Subcommands for the binary. They may run while `serve` does, and [`App::start`] is not
    /// called first.
    fn commands(&self) -> Vec<Command<Self::Settings>> {
        Vec::new()
    }
}
