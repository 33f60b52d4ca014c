//! `morphit_order_cancel_v1` withdraws an order. `morphit_order_complete_v1` closes it as traded,
//! and may name the counterparty.

use gangway_core::db::ReadTx;
use gangway_core::sql;

use crate::features::Batch;
use crate::features::chat::history::Conversation;
use crate::features::op::{Op, OpContext, Outcome, Sent};
use crate::protocol::payload::{Checked, Object, Reason, require};

pub(crate) struct Cancel {
    pub permlink: String,
}

impl Op for Cancel {
    const ID: &str = "morphit_order_cancel_v1";

    fn read(payload: Object<'_>, _: Sent<'_>) -> Checked<Self> {
        Ok(Self { permlink: payload.field("permlink").permlink()? })
    }

    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        ensure_live(batch.tx, context.signer, &self.permlink).await?;
        close_order(batch, &self.permlink, "cancelled", None, context).await
    }
}

pub(crate) struct Complete {
    pub permlink: String,
    pub counterparty: Option<String>,
}

impl Op for Complete {
    const ID: &str = "morphit_order_complete_v1";

    fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Self> {
        let permlink = payload.field("permlink").permlink()?;
        let counterparty = payload.field("counterparty").optional(|it| it.account())?;
        require(counterparty.as_deref() != Some(sent.signer), "counterparty_is_self")?;
        Ok(Self { permlink, counterparty })
    }

    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        ensure_live(batch.tx, context.signer, &self.permlink).await?;
        let conversation = match &self.counterparty {
            Some(counterparty) => {
                Conversation::load(batch.tx, context.signer, counterparty).await?
            }
            None => Conversation::default(),
        };
        // A counterparty that the signer has not talked to is not stored.
        let counterparty = self.counterparty.as_deref().filter(|_| conversation.is_proven());
        close_order(batch, &self.permlink, "completed", counterparty, context).await
    }
}

/// Only a live order can be closed. Its fee status and its expiry do not matter.
async fn ensure_live(tx: &mut ReadTx, owner: &str, permlink: &str) -> Outcome {
    let status = sql!(
        "SELECT status FROM market_orders WHERE account = $1 AND permlink = $2",
        owner,
        permlink
    );
    let status: String = tx.optional(status).await?.ok_or(Reason::of("target_not_found"))?;
    require(status != "cancelled", "target_already_cancelled")?;
    Ok(require(status != "completed", "target_already_completed")?)
}

async fn close_order(
    batch: &mut Batch<'_>,
    permlink: &str,
    status: &str,
    counterparty: Option<&str>,
    context: OpContext<'_>,
) -> Outcome {
    let update = sql!(
        "UPDATE market_orders
         SET status = $3, completed_counterparty = $4, updated_at = $5, changed_block = $6
         WHERE account = $1 AND permlink = $2 RETURNING created_at",
        context.signer,
        permlink,
        status,
        counterparty,
        context.time,
        context.location.block,
    );
    for created_at in batch.tx.all(update).await? {
        batch.new_orders.close(context.signer, created_at);
    }
    Ok(())
}
