//! A second name for someone who has paid, and whose first was taken.

use gangway_core::ledger::Event;
use gangway_graphene::AccountName;

use super::lookups::PATIENCE;
use super::{Admission, Desk, DeskError, dossiers_for, opened_by};
use crate::dossier::Dossier;
use crate::order::{OrderState, READ_GRACE};
use crate::{Keys, Token, restore, store, till};

impl Desk {
    /// Spends the order's payment on `username`. Wallets derive keys from the name, so a new name
    /// comes with new keys.
    pub async fn rename(
        &self,
        token: &Token,
        username: &AccountName,
        keys: Keys,
    ) -> Result<Admission, DeskError> {
        let now = self.context.clock.now();
        renamable(opened_by(&mut self.context.db.read().await?, token, now).await?)?;
        if self.lookups.exists(username, self.client, PATIENCE).await? {
            return Err(DeskError::NameTaken);
        }

        let mut change = self.context.change(None).await?;
        let now = change.now;
        let mut order = renamable(opened_by(&mut change.tx, token, now).await?)?.order;
        if restore::is_catching_up(&mut change.tx).await? {
            return Err(DeskError::Busy);
        }
        let OrderState::Settled(worth) = order.state else { return Err(DeskError::NotRenamable) };
        if dossiers_for(&mut change.tx, username, now)
            .await?
            .iter()
            .any(|it| it.hold(now).is_some())
        {
            return Err(DeskError::NameReserved);
        }
        let lost = std::mem::replace(&mut order.username, username.clone());
        (order.keys, order.readable_until) = (keys, order.readable_until.max(now + READ_GRACE));
        store::orders::rename(&mut change.tx, &order, now).await?;
        let details = |it: Event| it.personal("from", lost).personal("to", username);
        change.journal(order.reference, "join.order.renamed", details).await?;
        till::consume_again(&mut change, &order, worth).await?;
        let dossier = opened_by(&mut change.tx, token, now).await?.ok_or(DeskError::NoOrder)?;
        self.admit(change, &dossier, token.clone()).await
    }
}

fn renamable(dossier: Option<Dossier>) -> Result<Dossier, DeskError> {
    Some(dossier.ok_or(DeskError::NoOrder)?)
        .filter(Dossier::can_rename)
        .ok_or(DeskError::NotRenamable)
}
