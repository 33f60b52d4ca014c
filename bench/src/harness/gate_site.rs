//! A site on the kernel with one reply on two routes, which differ only in their gate. Gangway's
//! own binary has no such pair, so this program serves it.

use std::process::ExitCode;

use anyhow::Result;
use gangway_kernel::Kernel;
use gangway_kernel::accounts::Accounts;
use gangway_kernel::core::async_trait;
use gangway_kernel::core::config::Config;
use gangway_kernel::web::{App, Context, Fatal, Gate, Json, Parts, Route};
use serde_json::{Value, json};

use super::service::Setup;
use super::store::Store;

/// If this variable is set, the program runs as that site.
pub(crate) const SWITCH: &str = "BENCH_GATE_SITE";
pub(crate) const OPEN: &str = "/api/open";
pub(crate) const SIGNED_IN: &str = "/api/signed-in";

pub(crate) fn setup(store: &Store) -> Result<Setup> {
    Ok(Setup::new("accounts,gates", store)?.running(std::env::current_exe()?).with(SWITCH, 1))
}

pub(crate) fn run() -> ExitCode {
    Kernel::new().app(Accounts::new()).app(GateSite).run()
}

struct GateSite;

#[async_trait]
impl App for GateSite {
    const NAME: &'static str = "gates";
    const ABOUT: &'static str = "Gives one reply on two routes";
    type Settings = ();

    fn configure(&self, _: &mut Config) -> Option<()> {
        Some(())
    }

    async fn start(&self, (): (), _: Context) -> Result<Parts, Fatal> {
        let routes = [(OPEN, Gate::Open), (SIGNED_IN, Gate::SignedIn)];
        Ok(Parts::new().routes((), routes.map(|(path, gate)| Route::get(path, gate, basket))))
    }
}

/// It runs no query, because a query's cost would hide the cost of the gate.
async fn basket() -> Json<Value> {
    let item = |number| json!({"id": number, "name": "Flatbread", "price": "3.50 EUR", "count": 2});
    Json(json!({"items": [item(1), item(2), item(3)], "total": "21.00 EUR"}))
}
