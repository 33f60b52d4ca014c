//! The parts that every service has. Each is an ordinary [`App`](gangway_web::App), with settings,
//! routes, jobs, checks and commands of its own, that `APPS` cannot turn off.
//!
//! They start after the binary's apps, so they can take what those
//! [offer](gangway_web::Parts::offer).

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
        // Before the outbox, which takes its handler.
        Arc::new(gangway_pay::Checkouts),
        Arc::new(Outbox),
        // After those whose chores it takes.
        Arc::new(Workers),
        // Last, since it takes the probes of all the others.
        Arc::new(Operations),
    ]
}
