//! The parts that every service has. Each is an ordinary [`App`](gangway_web::App), with settings,
//! routes, jobs, checks and commands of its own, that `APPS` cannot turn off.
//!
//! They start like any other app. Four of them also serve what the other apps hand over, and
//! the kernel calls them again for that once every app has started.

use std::sync::Arc;

use crate::apps::AnyApp;
use crate::ledger::Ledger;
use crate::operations::Operations;
use crate::outbox::Outbox;
use crate::store::Store;
use crate::workers::Workers;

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
