//! `store copy`, `store switch`, `store compare`, and the accounts' mirror.

mod accounts;
mod database;
mod live;
mod mirror;
mod tables;

use std::time::Duration;

use gangway_kernel::accounts::store::{ABSENT, ChangeSet, Store, Write};
use gangway_kernel::core::Tenant;
use gangway_kernel::core::ledger::Event;
use gangway_kernel::core::moving::Progress;
use tokio::process::Command;

use crate::process::counter;

/// `store <action>`, with no setting but the emulator's.
fn command(action: &str, from: &str, to: &str) -> Command {
    let mut command = counter(&["store"]);
    command.args(action.split(' ')).args(["--from", from, "--to", to]);
    let emulator = std::env::var("GANGWAY_TEST_FIRESTORE_HOST");
    command.envs(emulator.map(|host| ("FIRESTORE_EMULATOR_HOST", host)));
    command
}

/// All that it printed, either way.
async fn outcome(command: &mut Command) -> Result<String, String> {
    let output = command.output().await.unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    match output.status.code() {
        Some(0) => Ok(text),
        Some(1) => Err(text),
        status => panic!("it ended with {status:?}: {text}"),
    }
}

async fn store(action: &str, from: &str, to: &str) -> Result<String, String> {
    outcome(&mut command(action, from, to)).await
}

async fn eventually(what: &str, mut is_so: impl AsyncFnMut() -> bool) {
    let waited = tokio::time::timeout(Duration::from_secs(120), async {
        while !is_so().await {
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    });
    waited.await.unwrap_or_else(|_| panic!("never saw {what}"));
}

fn write(kind: &'static str, key: &str, body: Option<&str>) -> Write {
    Write { kind, key: key.into(), expected: None, body: body.map(Into::into), expires_at: None }
}

/// A guest's document, and an entry that holds their address.
fn arrival(name: &str) -> ChangeSet {
    let (mut changes, address) = (ChangeSet::default(), format!("{name}@example.com"));
    changes.writes.push(Write { expected: Some(ABSENT), ..write("guest", &address, Some("{}")) });
    changes.events.push(Event::new("guest.came", name).personal("address", address));
    changes
}

fn erasure(name: &str) -> ChangeSet {
    let mut changes = ChangeSet::default();
    changes.writes.push(write("guest", &format!("{name}@example.com"), None));
    changes.erasures.push(name.to_owned());
    changes.events.push(Event::new("guest.erased", name));
    changes
}

/// Whether `store` has the guest's document, and whether its ledger has their address.
async fn traces(store: &dyn Store, name: &str) -> [bool; 2] {
    let tenant = &Tenant::default();
    let document = store.get(tenant, "guest", &format!("{name}@example.com")).await.unwrap();
    let told = store.ledger().about(tenant, name, None, 10).await.unwrap();
    [document.is_some(), told.iter().any(|(_, personal)| !personal.is_empty())]
}

struct Quiet;

impl Progress for Quiet {
    fn begin(&self, _: &str, _: Option<u64>) {}
    fn advance(&self, _: u64) {}
    fn end(&self, _: u64) {}
}
