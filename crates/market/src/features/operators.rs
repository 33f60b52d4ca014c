//! Operators, the directory of their instances, and the probes that check those instances.

mod directory;
mod probes;
pub(crate) mod register;

use gangway_core::db::{DbError, WriteTx};
use gangway_core::worker::Job;
use gangway_core::{async_trait, sql, urls};
use gangway_web::Fatal;

use self::probes::Prober;
use super::op::Handler;
use super::wiring::Wiring;
use super::{Feature, Hooks};
use crate::log::table::table;
use crate::protocol::http;

/// Every directory starts with Morphit's first instance, registered on 2026-04-18.
const SEED_INSTANCE: (&str, &str, i64) = ("https://morphit.io", "morphit", 1_776_470_400_000);

pub(super) const FEATURE: Feature = Feature {
    tables: &[
        table!(derived "market_operators"),
        table!(derived "market_instances"),
        table!(local "market_probes"),
    ],
    ops: &[Handler::of::<register::Registration>()],
    hooks: Some(&OperatorHooks),
    serve,
};

fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    let market = wiring.market.clone();
    let routes = [
        http::get("/v1/instances", directory::list)
            .query::<directory::Wanted>()
            .summary("The instances that the chain lists"),
        http::stream("/v1/instances/stream", directory::subscribe)
            .summary("The directory, and then its changes"),
    ];
    wiring.view(directory::Directory::new(market.clone()), routes);
    if market.settings.probes_instances {
        let prober = Prober::new(market, urls::is_public_address).map_err(Fatal::startup)?;
        wiring.job(Job::leased(Prober::LEASE, wiring.context.lease(Prober::LEASE), prober));
    }
    Ok(())
}

struct OperatorHooks;

#[async_trait]
impl Hooks for OperatorHooks {
    async fn seed(&self, tx: &mut WriteTx) -> Result<(), DbError> {
        let (origin, operator, since) = SEED_INSTANCE;
        let insert = sql!(
            "INSERT INTO market_instances (origin, operator_account, registered_at)
             VALUES ($1, $2, $3)",
            origin,
            operator,
            since
        );
        tx.execute(insert).await.map(drop)
    }
}
