//! The parts that every service has. Each is an ordinary [`App`](gangway_web::App), with settings,
//! routes, jobs, checks and commands of its own, that `APPS` cannot turn off.
//!
//! They start like any other app. Four of them also serve what the other apps hand over, and
//! the kernel calls them again for that once every app has started.

mod console;
mod ledger;
pub(crate) mod operations;
pub(crate) mod outbox;
mod outbox_pages;
pub(crate) mod store;
pub(crate) mod workers;

use std::sync::Arc;

use gangway_core::config::{Config, parse_list};

use self::ledger::Ledger;
use self::operations::Operations;
use self::outbox::Outbox;
use self::store::Store;
use self::workers::Workers;
use crate::Kernel;
use crate::apps::AnyApp;
use crate::settings::APPS;

pub(crate) fn all() -> Vec<Arc<dyn AnyApp>> {
    vec![
        Arc::new(Store),
        Arc::new(Ledger),
        Arc::new(gangway_pay::Checkouts),
        Arc::new(Outbox),
        Arc::new(Workers),
        Arc::new(Operations),
    ]
}

impl Kernel {
    /// The binary's apps, on or off, then the built-in ones.
    pub(crate) fn all_apps(&self) -> Vec<Arc<dyn AnyApp>> {
        self.apps.iter().cloned().chain(all()).collect()
    }

    /// The apps that `APPS` names, then the built-in ones.
    pub(crate) fn chosen_apps(&self, config: &mut Config) -> Vec<Arc<dyn AnyApp>> {
        let known: Vec<_> = self.apps.iter().map(|app| app.name()).collect();
        let choices = known.join(",");
        let default = || parse_list(self.default_apps.unwrap_or(&choices)).ok();
        let names = APPS.read(config).or_else(default).unwrap_or_default();
        if names.is_empty() {
            APPS.fault(config, format!("names no app; choose from {choices}"));
        }
        if self.apps.iter().filter(|app| app.store_keys().is_some()).count() > 1 {
            APPS.fault(config, "this binary has more than one app with a DOCUMENT_STORE");
        }
        for name in &names {
            match known.iter().filter(|known| *known == name).count() {
                0 => APPS.fault(config, format!("there is no app `{name}`; choose from {choices}")),
                1 => {}
                _ => APPS.fault(config, format!("this binary has two apps named `{name}`")),
            }
        }
        self.apps
            .iter()
            .filter(|app| names.iter().any(|name| name == app.name()))
            .cloned()
            .chain(all())
            .collect()
    }
}
