//! Lets an account's owner remove the posting delegation.
//!
//! The browser signs, and Join only passes the transaction on. Join builds that transaction itself
//! and takes nothing but its validity and its signature, so these routes can broadcast nothing
//! else. They need no order: any account that delegates to the provisioning account can use them.

use std::time::Duration;

use gangway_chain::{Account, Accounts, Answers, BroadcastError, ChainError, Refusal};
use gangway_core::db::DbError;
use gangway_graphene::{AccountAuthorities, AccountName, Network, Signature, SignedTransaction};
use jiff::Timestamp;

use super::error::OrderError;
use super::lookups::Lookup;
use super::state::JoinState;
use crate::domain::Client;
use crate::domain::delegation::{Delegation, Removal, Validity, is_delegated};
use crate::store;

/// The browser signs at once. When this time has passed, it can say that the removal has failed.
const EXPIRATION_SECONDS: u32 = 60;
const FINALITY_LIFETIME: Duration = Duration::from_secs(3);

/// Why a removal was not sent.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RemovalError {
    #[error("the account's referral is not final yet")]
    StillNeeded,
    #[error("the account cannot pay the network's fee")]
    NoFunds,
    #[error("no node took the transaction: {0}")]
    NotTaken(BroadcastError),
    #[error(transparent)]
    Other(#[from] OrderError),
}

impl JoinState {
    /// Where the delegation of `name` stands, by a quorum of nodes.
    pub(crate) async fn delegation(
        &self,
        name: &AccountName,
        client: Option<Client>,
    ) -> Result<Delegation, OrderError> {
        if self.needs_delegation(name).await? {
            return Ok(Delegation::Needed);
        }
        let answers = self.look_up(name, client, Lookup::Binding).await?;
        let Some(AccountAuthorities { posting, .. }) = authorities(&answers, name)? else {
            return Ok(Delegation::NoAccount);
        };
        let provisioner = &self.settings.provisioner;
        let is_active = is_delegated(&posting, provisioner);
        self.note_delegation(name, is_active).await?;

        let (heads, last_final) = self.finality(Network::Blurt, FINALITY_LIFETIME).await?;
        if is_active {
            let (ref_block_num, ref_block_prefix) = last_final.id.tapos();
            let expiration = heads.time().plus_seconds(EXPIRATION_SECONDS);
            let validity = Validity { ref_block_num, ref_block_prefix, expiration };
            return Ok(Delegation::Active(Removal::new(posting, provisioner, validity)));
        }
        // A node dates an update by the block before it, so it is final once a later block is.
        let is_final = |account: &Account| {
            account.posting == posting && account.last_account_update < last_final.time
        };
        let is_final = answers.quorum_says(|accounts| accounts.get(name).is_some_and(is_final));
        Ok(if is_final { Delegation::Removed } else { Delegation::Removing })
    }

    /// Broadcasts the removal that `signature` is for. It is safe to repeat, and does nothing if
    /// the delegation is gone. `Ok` is no proof of the removal: only [`Self::delegation`] gives
    /// that.
    ///
    /// # Errors
    ///
    /// [`OrderError::BadProof`] unless the account's active or owner key has signed the removal
    /// from its present posting authority. After any error, no node has taken the transaction.
    pub(crate) async fn remove_delegation(
        &self,
        name: &AccountName,
        validity: Validity,
        signature: Signature,
        client: Option<Client>,
    ) -> Result<(), RemovalError> {
        if self.needs_delegation(name).await.map_err(OrderError::from)? {
            return Err(RemovalError::StillNeeded);
        }
        let Some(signed) = self.signed_removal(name, validity, signature, client).await? else {
            return Ok(());
        };
        self.wait_to_broadcast().await?;
        match self.pool.broadcast(&signed).await {
            Ok(()) | Err(BroadcastError::Unknown) => Ok(()),
            Err(BroadcastError::Refused(Refusal::FundsForFee)) => Err(RemovalError::NoFunds),
            Err(BroadcastError::Refused(Refusal::MissingAuthority)) => {
                Err(OrderError::BadProof.into())
            }
            Err(error) => Err(RemovalError::NotTaken(error)),
        }
    }

    /// `None` if there is nothing to remove.
    async fn signed_removal(
        &self,
        name: &AccountName,
        validity: Validity,
        signature: Signature,
        client: Option<Client>,
    ) -> Result<Option<SignedTransaction>, OrderError> {
        let answers = self.look_up(name, client, Lookup::Binding).await?;
        let AccountAuthorities { owner, active, posting } =
            authorities(&answers, name)?.ok_or(OrderError::BadProof)?;
        let provisioner = &self.settings.provisioner;
        if !is_delegated(&posting, provisioner) {
            return Ok(None);
        }
        let transaction = Removal::new(posting, provisioner, validity).transaction(name);
        let signer = signature.recover(transaction.signing_digest(self.pool.chain_id()));
        if !signer.is_ok_and(|key| [active, owner].iter().any(|it| it.key_auths.contains_key(&key)))
        {
            return Err(OrderError::BadProof);
        }
        Ok(Some(SignedTransaction { transaction, signatures: vec![signature] }))
    }

    async fn needs_delegation(&self, name: &AccountName) -> Result<bool, DbError> {
        store::delegations::is_needed(&mut self.db.read().await?, name).await
    }

    /// Keeps the console's count up to date. A change may not be final yet, so the account is also
    /// put first in line for the next check.
    async fn note_delegation(&self, name: &AccountName, is_active: bool) -> Result<(), DbError> {
        let recorded = store::delegations::is_delegated(&mut self.db.read().await?, name).await?;
        if recorded != Some(!is_active) {
            return Ok(());
        }
        let mut change = self.change(None).await?;
        store::delegations::put(&mut change.tx, name, is_active, Timestamp::UNIX_EPOCH).await?;
        change.commit().await
    }
}

/// The authorities that a quorum agrees on, or `None` if a quorum has no such account.
fn authorities(
    answers: &Answers<Accounts>,
    name: &AccountName,
) -> Result<Option<AccountAuthorities>, ChainError> {
    let agreed = answers.agreed(|accounts| accounts.get(name).map(Account::authorities));
    agreed.ok_or(ChainError::Undecided("an account's authorities"))
}
