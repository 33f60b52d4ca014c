//! Proves the configuration against the chain before anything listens, so that no one is ever asked
//! for a payment that could not be honoured.

use anyhow::{Context as _, bail, ensure};
use gangway_graphene::{PrivateKey, Role};

use super::orders::Orders;
use super::state::Context;
use crate::domain::rail::Rail;
use crate::settings::{ACTIVE_KEY, COLLECTOR, POSTING_KEY, PROVISIONER};
use crate::store;

impl Orders {
    /// Fails with a message that names the setting to fix. No other rail can stop the boot by being
    /// down: it is shown as down until it is up.
    pub async fn preflight(&self) -> anyhow::Result<()> {
        let context = self.context();
        let Context { pool, settings, .. } = &**context;
        check_stored_chain(context).await?;
        let pinned = || format!("BLURT_RPC_NODES (for BLURT_CHAIN_ID {})", pool.chain_id());
        pool.check().await.with_context(pinned)?;

        check_key(context, ACTIVE_KEY, &settings.active_key, Role::Active).await?;
        check_key(context, POSTING_KEY, &settings.posting_key, Role::Posting).await?;
        check_collector(context).await?;
        pool.fees().await.context("BLURT_RPC_NODES: the creation fee cannot be read")?;

        if settings.pool().spare_nodes() == 0 {
            tracing::info!("No node is spare: orders will wait while any one is down");
        }
        for rail in &settings.ignored_rails {
            tracing::warn!(rail, "ACTIVATED_PAYMENT_RAILS: an unknown or repeated rail is ignored");
        }
        self.warn_of_low_funds().await?;
        Ok(())
    }
}

pub(crate) async fn check_stored_chain(context: &Context) -> anyhow::Result<()> {
    for (&rail, chain) in &context.chains {
        let scan = store::scans::get(&mut context.db.read().await?, rail).await?;
        if let Some(scan) = scan.filter(|scan| scan.chain_id != chain.pool.chain_id()) {
            bail!("{rail}_CHAIN_ID: this database holds orders of the chain {}", scan.chain_id);
        }
    }
    Ok(())
}

pub(crate) async fn check_collector(context: &Context) -> anyhow::Result<()> {
    let collector = &context.chain(Rail::Blurt).collector;
    let accounts = context.pool.accounts(&[collector]).await.context("BLURT_RPC_NODES")?;
    let exists = accounts.quorum_says(|accounts| accounts.get(collector).is_some());
    ensure!(exists, "{COLLECTOR}: the chain has no account named {collector}");
    Ok(())
}

/// The key must meet `role`, and have no part in a stronger one: a server holds no more than it needs.
pub(crate) async fn check_key(
    context: &Context,
    name: &str,
    key: &PrivateKey,
    role: Role,
) -> anyhow::Result<()> {
    let account = &context.settings.provisioner;
    let reach =
        context.pool.reach_of(key.public_key(), account).await.context("BLURT_RPC_NODES")?;
    let reach = reach
        .with_context(|| format!("{PROVISIONER}: the chain has no account named {account}"))?;
    if let Some(stronger) = reach.meets.iter().chain(&reach.listed_in).find(|&&other| other < role)
    {
        bail!(
            "{name}: is over-privileged, since the {stronger} authority of {account} holds it. Use a key that is only its {role} key"
        );
    }
    ensure!(reach.meets.contains(&role), "{name}: does not meet the {role} authority of {account}");
    Ok(())
}
