//! What this instance's operator hides, and which flags they have cleared.
//!
//! A block is an op on the chain, or a local decision. A cleared flag is always local. Local
//! decisions change what this instance shows. They change no verdict, stay out of the digest, and
//! are kept through a rebuild.

pub(crate) mod blocks;
pub(crate) mod flags;

use std::sync::Arc;

use gangway_core::db::{DbError, ReadTx};
use gangway_core::sql;
use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{Error, Fatal, Path, State, TypedJson};
use serde::Serialize;
use serde_json::json;

use self::blocks::{BlockTerms, HiddenAccount, MAX_LISTED, MAX_REASON_UNITS, clean_reason};
use super::chat::Block;
use super::memo::Memo;
use super::op::{Handler, Op, OpContext, Outcome, Sent};
use super::{Batch, Feature, MarketState, Wiring};
use crate::log::table;
use crate::protocol::payload::{Checked, Object, Reason, require};
use crate::protocol::text::utf16_len;
use crate::protocol::wire::Raw;
use crate::protocol::{http, query};

pub(super) const FEATURE: Feature = Feature {
    tables: &[
        table!(derived "market_operator_blocks"),
        table!(local "market_local_blocks"),
        table!(local "market_cleared_flags"),
    ],
    ops: &[Handler::of::<OperatorBlock>()],
    hooks: None,
    serve,
};

fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    let route = http::report("/v1/operator-blocks/by-blocked/{account}", by_blocked)
        .summary("Whether this instance hides an account's orders, and why");
    wiring.routes([route]);
    let route = http::report("/v1/operator-blocks/by-operator/{operator}", by_operator)
        .summary("The accounts whose orders this instance hides");
    wiring.add(Memo::new(&wiring.market), [route]);
    Ok(())
}

/// `morphit_operator_block_v1`: this instance's operator hides an account's orders.
struct OperatorBlock {
    /// It follows the same rules as a block in chat.
    block: Block,
    reason: String,
}

impl Op for OperatorBlock {
    const ID: &str = "morphit_operator_block_v1";
    const IS_OPERATOR_ONLY: bool = true;

    fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Self> {
        require(payload.field("v").as_number() == Some(1.0), "unsupported_version")?;
        let block = Block::read(payload, sent)?;
        let reason = payload.field("reason").as_str().ok_or(Reason::of("reason_invalid"))?;
        require(utf16_len(reason) <= MAX_REASON_UNITS, "reason_too_long")?;
        Ok(Self { block, reason: clean_reason(reason) })
    }

    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        let Self { block, reason } = self;
        let before =
            sql!("SELECT is_blocked FROM market_operator_blocks WHERE blocked = $1", block.blocked);
        let was_blocked: Option<bool> = batch.tx.optional(before).await?;
        block.decide(was_blocked.is_some())?;
        let change = if block.is_blocked && was_blocked != Some(true) {
            sql!(
                "INSERT INTO market_operator_blocks
                     (blocked, is_blocked, reason, changed_block, since_block, since_trx_id,
                      created_at, updated_at)
                 VALUES ($1, 1, $2, $3, $3, $4, $5, $5)
                 ON CONFLICT (blocked) DO UPDATE SET is_blocked = 1, reason = $2, changed_block = $3,
                     since_block = $3, since_trx_id = $4, created_at = $5, updated_at = $5",
                block.blocked,
                reason,
                context.location.block,
                context.logged.trx_id,
                context.time,
            )
        } else {
            sql!(
                "UPDATE market_operator_blocks
                 SET is_blocked = $2, reason = $3, changed_block = $4, updated_at = $5
                 WHERE blocked = $1",
                block.blocked,
                block.is_blocked,
                reason,
                context.location.block,
                context.time,
            )
        };
        batch.tx.execute(change).await?;
        Ok(())
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::BlockStatus)]
struct BlockStatus {
    account: String,
    blocked: bool,
    /// It and the block's fields are there only while the account is blocked.
    #[serde(skip_serializing_if = "Option::is_none")]
    operator: Option<String>,
    #[serde(flatten)]
    #[schema(schema_with = crate::protocol::wire::optional_fields::<BlockTerms>)]
    terms: Option<BlockTerms>,
}

async fn by_blocked(
    State(market): State<Arc<MarketState>>,
    Path(account): Path<String>,
) -> Result<TypedJson<BlockStatus>, Error> {
    query::account(&account)?;
    let terms = blocks::find(&mut market.read().await?, &account).await?.map(|it| it.terms);
    let operator = terms.as_ref().map(|_| market.settings.rules.operator_account.clone());
    Ok(TypedJson(BlockStatus { account, blocked: terms.is_some(), operator, terms }))
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::BlockList)]
struct BlockList {
    operator: String,
    /// Those that changed last, up to 10,000 and 2 MiB. Empty for any account but this instance's
    /// operator.
    #[schema(value_type = Vec<HiddenAccount>)]
    items: Raw,
}

async fn by_operator(
    State(memo): State<Arc<Memo<Raw>>>,
    Path(operator): Path<String>,
) -> Result<TypedJson<BlockList>, Error> {
    let is_ours = query::account(&operator)? == memo.market.settings.rules.operator_account;
    let ours = memo.get(|tx, _| hidden_accounts(tx)).await?;
    let items = if is_ours { ours } else { Raw::of(&json!([])) };
    Ok(TypedJson(BlockList { operator, items }))
}

async fn hidden_accounts(mut tx: ReadTx) -> Result<Raw, DbError> {
    Ok(Raw::of(&http::as_many_as_fit(blocks::latest(&mut tx, 0, MAX_LISTED).await?)))
}
