//! Checks the configuration against the chain before the server listens, so that no one is asked
//! for a payment that could not be honoured.

use anyhow::{Context as _, bail, ensure};
use gangway_graphene::{Network, PrivateKey, Role};

use super::state::JoinState;
use crate::settings::{BLURT_PAYMENT_ACCOUNT, BLURT_PROVISIONING_ACCOUNT, key_setting};
use crate::store;

impl JoinState {
    /// Checks Blurt's nodes, our keys and the collector. Another rail that is down does not stop
    /// the start: it stays closed until it is up.
    ///
    /// # Errors
    ///
    /// The message names the setting to fix.
    pub async fn preflight(&self) -> anyhow::Result<()> {
        let JoinState { pool, settings, .. } = self;
        check_stored_chain(self).await?;
        let pinned = || format!("BLURT_RPC_NODES (for BLURT_CHAIN_ID {})", pool.chain_id());
        pool.check().await.with_context(pinned)?;

        for (role, key) in settings.keys() {
            check_key(self, role, key).await?;
        }
        check_collector(self).await?;
        pool.fees().await.context("BLURT_RPC_NODES: the creation fee cannot be read")?;

        if settings.pool().spare_nodes() == 0 {
            tracing::info!("There is no spare node, so orders will wait whenever one node is down");
        }
        for rail in &settings.ignored_rails {
            tracing::warn!(rail, "ACTIVATED_PAYMENT_RAILS: an unknown or repeated rail is ignored");
        }
        self.warn_of_low_funds().await?;
        Ok(())
    }
}

pub(crate) async fn check_stored_chain(join: &JoinState) -> anyhow::Result<()> {
    for (&network, chain) in &join.chains {
        let rail = chain.rail();
        let scan = store::scans::get(&mut join.db.read().await?, network).await?;
        if let Some(scan) = scan.filter(|scan| scan.chain_id != chain.pool.chain_id()) {
            bail!("{rail}_CHAIN_ID: this database holds orders of the chain {}", scan.chain_id);
        }
    }
    Ok(())
}

pub(crate) async fn check_collector(join: &JoinState) -> anyhow::Result<()> {
    let collector = &join.chain(Network::Blurt).collector;
    let accounts = join.pool.accounts(&[collector]).await.context("BLURT_RPC_NODES")?;
    let exists = accounts.quorum_says(|accounts| accounts.get(collector).is_some());
    ensure!(exists, "{BLURT_PAYMENT_ACCOUNT}: the chain has no account named {collector}");
    Ok(())
}

/// The key must meet `role`, and must not be part of a stronger authority, so that the server holds
/// no more power than it needs.
pub(crate) async fn check_key(
    join: &JoinState,
    role: Role,
    key: &PrivateKey,
) -> anyhow::Result<()> {
    let (name, account) = (key_setting(role), &join.settings.provisioner);
    let reach = join.pool.reach_of(key.public_key(), account).await.context("BLURT_RPC_NODES")?;
    let reach = reach.with_context(|| {
        format!("{BLURT_PROVISIONING_ACCOUNT}: the chain has no account named {account}")
    })?;
    if let Some(stronger) = reach.meets.iter().chain(&reach.listed_in).find(|&&other| other < role)
    {
        bail!(
            "{name}: is over-privileged, since the {stronger} authority of {account} holds it. Use a key that is only its {role} key"
        );
    }
    ensure!(reach.meets.contains(&role), "{name}: does not meet the {role} authority of {account}");
    Ok(())
}
