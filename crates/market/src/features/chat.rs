//! Encrypted messages between two accounts, and the rules that limit spam.

pub(super) mod conversation;
mod inbox;
mod private;
mod streams;

use gangway_core::db::{DbError, FromRow, ReadTx, WriteTx};
use gangway_core::sql;
use gangway_web::Fatal;

use self::private::{ClientSettings, Folders, StoreBlob};
use super::op::{Handler, Op, OpContext, Outcome, Payment, Sent};
use super::{Batch, Feature, Wiring};
use crate::log::table;
use crate::protocol::payload::{Checked, Object, Reason, require};
use crate::protocol::text::{is_base64, is_slug, utf16_len};
use crate::protocol::{DAY, MINUTE, http};

pub(super) const FEATURE: Feature = Feature {
    tables: &[
        table!(derived "market_messages"),
        table!(derived "market_conversations"),
        table!(derived "market_threads"),
        table!(derived "market_blocks"),
        table!(derived "market_stranger_fees"),
        table!(derived "market_chat_keys"),
        table!(derived "market_read_markers"),
        table!(derived "market_blobs"),
    ],
    ops: &[
        Handler::of::<Message>(),
        Handler::of::<Block>(),
        Handler::of::<StrangerFee>(),
        Handler::of::<private::Identity>(),
        Handler::of::<private::MarkRead>(),
        Handler::of::<StoreBlob<Folders>>(),
        Handler::of::<StoreBlob<ClientSettings>>(),
    ],
    hooks: None,
    serve,
};

fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    wiring.routes([
        http::list("/v1/chat/{a}/{b}", conversation::page)
            .summary("The encrypted messages between two accounts"),
        http::report("/v1/conversations/{account}", inbox::threads)
            .summary("An account's newest threads"),
        http::report("/v1/orders/{account}/{permlink}/counterparties", inbox::counterparties)
            .query::<inbox::HowMany>()
            .summary("The accounts that wrote to the owner about an order"),
        http::report("/v1/blocks/{account}", inbox::blocks)
            .summary("The accounts that an account blocks"),
        http::report("/v1/chat-admission/{me}/{peer}", inbox::admission)
            .summary("Whether one account may write to another"),
        http::report("/v1/stranger-fee-quote/{account}", inbox::stranger_fee_quote)
            .summary("What a first message to a stranger costs"),
        http::report("/v1/chat-identity/{account}", private::chat_key)
            .summary("An account's public key for chat"),
        http::report("/v1/chat-read-state/{account}", private::read_state)
            .summary("How far an account has read its threads"),
        http::report("/v1/chat-folders/{account}", private::blob::<Folders>)
            .summary("An account's encrypted folders"),
        http::report("/v1/settings/{account}", private::blob::<ClientSettings>)
            .summary("An account's encrypted settings"),
    ]);
    let routes = [
        http::stream("/v1/chat/{a}/{b}/stream", streams::conversation)
            .summary("A conversation, as it goes on"),
        http::stream("/v1/chat-activity/{account}/stream", streams::activity)
            .summary("An event for each message to or from an account"),
    ];
    wiring.view(streams::ChatStreams::new(wiring.market.clone()), routes);
    Ok(())
}

const MAX_CIPHERTEXT_UNITS: usize = 1536;
const MAX_UNANSWERED_SENDERS: u32 = 20;
const MAX_UNANSWERED_MESSAGES: u32 = 50;

/// `morphit_chat_v1`: sends an encrypted message, if the rules against spam allow it.
pub(crate) struct Message {
    pub recipient: String,
    pub ciphertext: String,
    /// A JSON object.
    pub header: String,
    /// An error here is reported only after the check that the sender is not blocked.
    pub order_permlink: Checked<Option<String>>,
    /// What an early copy cites: any text of 1 to 256 units.
    unchecked_permlink: Option<String>,
}

#[derive(FromRow)]
struct MessageFacts {
    is_sender_blocked: bool,
    /// Whether either party has the cited order.
    is_order_known: bool,
    /// Whether the cited order belongs to the recipient, and is live and not expired.
    is_order_open: bool,
    has_paid_stranger_fee: bool,
    /// The sender's stored messages to the recipient.
    sent_before: u32,
    has_recipient_written: bool,
    /// How many others wrote to the recipient in the last day, and were not answered or blocked.
    other_unanswered_senders: u32,
    /// Whether this transaction holds a stored message already.
    is_duplicate: bool,
}

impl Op for Message {
    const ID: &str = "morphit_chat_v1";

    fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Self> {
        let recipient = payload.field("recipient").account()?;
        require(recipient != sent.signer, "self_chat")?;

        let field = payload.field("ciphertext");
        let ciphertext = field.string()?;
        field.require(!ciphertext.is_empty(), "empty")?;
        field.require(utf16_len(ciphertext) <= MAX_CIPHERTEXT_UNITS, "too_long")?;
        field.require(is_base64(ciphertext), "not_base64")?;

        let header = payload.field("header").compact_object(4096)?;
        check_self_copy(payload.field("header").object()?)?;
        let order_permlink = payload.field("order_permlink").optional(|field| {
            let permlink = field.string()?;
            field.require(permlink.len() <= 256 && is_slug(permlink), "bad_chars")?;
            Ok(permlink.to_owned())
        });
        let sent = payload.field("order_permlink").as_str();
        let unchecked_permlink =
            sent.filter(|it| (1..=256).contains(&utf16_len(it))).map(str::to_owned);
        let ciphertext = ciphertext.to_owned();
        Ok(Self { recipient, ciphertext, header, order_permlink, unchecked_permlink })
    }

    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        let Self { recipient, ciphertext, header, .. } = self;
        let facts =
            self.facts(batch.tx, context.signer, context.time, &context.logged.trx_id).await?;
        self.decide(&facts)?;
        // A duplicate still uses up an id, since other indexers detect it only on inserting it.
        batch.last_ids.message += 1;
        require(!facts.is_duplicate, "duplicate_message")?;

        let insert = sql!(
            "INSERT INTO market_messages
                 (id, sender, recipient, ciphertext, header, order_permlink, trx_id, created_at,
                  changed_block)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            batch.last_ids.message,
            context.signer,
            recipient,
            ciphertext,
            header,
            self.cited(),
            context.logged.trx_id,
            context.time,
            context.location.block,
        );
        batch.tx.execute(insert).await?;
        Ok(self.tally(batch.tx, &facts, context).await?)
    }
}

/// Checks the copy of the message that the sender encrypts to their own key.
fn check_self_copy(header: Object<'_>) -> Checked<()> {
    let copy = (header.field("self_ciphertext").value, header.field("self_nonce").value);
    let (ciphertext, nonce) = match copy {
        (None, None) => return Ok(()),
        (Some(ciphertext), Some(nonce)) => {
            ciphertext.as_str().zip(nonce.as_str()).ok_or(Reason::of("self_copy_not_string"))?
        }
        _ => return Err(Reason::of("self_copy_incomplete")),
    };
    require(
        (1..=MAX_CIPHERTEXT_UNITS).contains(&utf16_len(ciphertext)),
        "self_ciphertext_too_long",
    )?;
    require(is_base64(ciphertext) && is_base64(nonce), "self_copy_not_base64")
}

impl Message {
    pub(crate) fn cited(&self) -> Option<&str> {
        self.order_permlink.as_ref().ok()?.as_deref()
    }

    /// Whether it would be applied to the tables as they stand.
    pub(super) async fn would_apply(
        &self,
        tx: &mut ReadTx,
        sender: &str,
        time: i64,
        trx_id: &str,
    ) -> Result<bool, DbError> {
        Ok(self.decide(&self.facts(tx, sender, time, trx_id).await?).is_ok())
    }

    async fn facts(
        &self,
        tx: &mut ReadTx,
        sender: &str,
        time: i64,
        trx_id: &str,
    ) -> Result<MessageFacts, DbError> {
        let facts = sql!(
            "SELECT
                 EXISTS (SELECT 1 FROM market_blocks
                         WHERE blocker = $2 AND blocked = $1 AND is_blocked = 1) AS is_sender_blocked,
                 EXISTS (SELECT 1 FROM market_orders
                         WHERE account IN ($1, $2) AND permlink = $3) AS is_order_known,
                 EXISTS (SELECT 1 FROM market_orders
                         WHERE account = $2 AND permlink = $3 AND status = 'live'
                           AND (expires_at IS NULL OR expires_at > $4)) AS is_order_open,
                 EXISTS (SELECT 1 FROM market_stranger_fees
                         WHERE sender = $1 AND recipient = $2) AS has_paid_stranger_fee,
                 COALESCE((SELECT messages FROM market_conversations
                           WHERE sender = $1 AND recipient = $2), 0) AS sent_before,
                 EXISTS (SELECT 1 FROM market_conversations
                         WHERE sender = $2 AND recipient = $1) AS has_recipient_written,
                 (SELECT COUNT(*) FROM market_conversations
                  WHERE recipient = $2 AND is_waiting = 1 AND last_at > $5 AND sender <> $1
                 ) AS other_unanswered_senders,
                 EXISTS (SELECT 1 FROM market_messages WHERE trx_id = $6) AS is_duplicate",
            sender, self.recipient, self.cited(), time, time - DAY, trx_id,
        );
        tx.one(facts).await
    }

    fn decide(&self, facts: &MessageFacts) -> Checked<()> {
        require(!facts.is_sender_blocked, "recipient_blocked_sender")?;
        let cited = self.order_permlink.as_ref().map_err(|reason| *reason)?;
        require(cited.is_none() || facts.is_order_known, "order_permlink_not_found")?;

        let is_answered = facts.has_recipient_written;
        let have_talked = is_answered || facts.sent_before > 0;
        let is_admitted = facts.is_order_open || have_talked || facts.has_paid_stranger_fee;
        require(is_admitted, "stranger_fee_required")?;
        let unanswered = facts.other_unanswered_senders + u32::from(!is_answered);
        require(unanswered <= MAX_UNANSWERED_SENDERS, "recipient_fan_in_exceeded")?;
        let has_room = is_answered || facts.sent_before < MAX_UNANSWERED_MESSAGES;
        require(has_room, "sender_no_reply_cap_exceeded")
    }

    /// Adds a stored message to the sums of its conversation and its thread.
    async fn tally(
        &self,
        tx: &mut WriteTx,
        facts: &MessageFacts,
        OpContext { signer, time, .. }: OpContext<'_>,
    ) -> Result<(), DbError> {
        let conversation = sql!(
            "INSERT INTO market_conversations (sender, recipient, messages, first_at, last_at, is_waiting)
             VALUES ($1, $2, 1, $3, $3, $4)
             ON CONFLICT (sender, recipient)
             DO UPDATE SET messages = market_conversations.messages + 1, last_at = $3",
            signer,
            self.recipient,
            time,
            !facts.has_recipient_written,
        );
        tx.execute(conversation).await?;
        if facts.has_recipient_written && facts.sent_before == 0 {
            update_waiting(tx, &self.recipient, signer).await?;
        }
        let threads = sql!(
            "INSERT INTO market_threads
                 (account, order_permlink, peer, messages, last_at, is_last_mine, enquirer)
             VALUES ($1, $3, $2, 1, $4, 1, NULL), ($2, $3, $1, 1, $4, 0, $5)
             ON CONFLICT (account, order_permlink, peer) DO UPDATE
             SET messages = market_threads.messages + 1, last_at = $4,
                 is_last_mine = excluded.is_last_mine,
                 enquirer = COALESCE(excluded.enquirer, market_threads.enquirer)",
            signer,
            self.recipient,
            self.cited().unwrap_or_default(),
            time,
            signer.as_bytes(),
        );
        tx.execute(threads).await.map(drop)
    }
}

/// Notes whether `sender` still waits for `recipient`, who has just answered, blocked or unblocked.
/// The limit on unanswered senders then need not read a busy trader's other conversations.
async fn update_waiting(tx: &mut WriteTx, sender: &str, recipient: &str) -> Result<(), DbError> {
    let update = sql!(
        "UPDATE market_conversations SET is_waiting = CASE
             WHEN EXISTS (SELECT 1 FROM market_conversations WHERE sender = $2 AND recipient = $1)
               OR EXISTS (SELECT 1 FROM market_blocks
                          WHERE blocker = $2 AND blocked = $1 AND is_blocked = 1)
             THEN 0 ELSE 1 END
         WHERE sender = $1 AND recipient = $2",
        sender,
        recipient
    );
    tx.execute(update).await.map(drop)
}

/// `morphit_block_v1`: stops an account's messages to the signer, or lets them through again.
pub(crate) struct Block {
    pub blocked: String,
    pub is_blocked: bool,
}

impl Op for Block {
    const ID: &str = "morphit_block_v1";
    const GOES_FIRST: bool = true;

    fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Self> {
        let blocked = payload.field("blocked").account()?;
        require(blocked != sent.signer, "self_block")?;
        let is_action = |action: &str| matches!(action, "block" | "unblock");
        let action = payload.field("action").matching(is_action, "invalid")?;
        Ok(Self { blocked, is_blocked: action == "block" })
    }

    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        let known = sql!(
            "SELECT COUNT(*) FROM market_blocks WHERE blocker = $1 AND blocked = $2",
            context.signer,
            self.blocked
        );
        self.decide(batch.tx.one(known).await?)?;
        let upsert = sql!(
            "INSERT INTO market_blocks
                 (blocker, blocked, is_blocked, since_block, since_trx_id, created_at)
             VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (blocker, blocked) DO UPDATE
             SET is_blocked = $3, since_block = $4, since_trx_id = $5, created_at = $6
             WHERE market_blocks.is_blocked <> $3",
            context.signer,
            self.blocked,
            self.is_blocked,
            context.location.block,
            context.logged.trx_id,
            context.time,
        );
        batch.tx.execute(upsert).await?;
        Ok(update_waiting(batch.tx, &self.blocked, context.signer).await?)
    }
}

impl Block {
    pub(crate) fn decide(&self, was_ever_blocked: bool) -> Checked<()> {
        require(self.is_blocked || was_ever_blocked, "no_prior_block")
    }
}

/// Fees paid within this time raise the price.
const BURST: i64 = 5 * MINUTE;
const STRANGER_FEE_BLURT: u32 = 5;
const MAX_DOUBLINGS: u32 = 7;

fn stranger_fee_multiplier(fees_in_burst: u32) -> u32 {
    1 << fees_in_burst.min(MAX_DOUBLINGS)
}

/// `morphit_stranger_fee_v1`: pays for a first message to someone. Each recent fee doubles the
/// price.
struct StrangerFee {
    recipient: String,
    /// The price that the signer's client quoted.
    amount_blurt: f64,
}

impl Op for StrangerFee {
    const ID: &str = "morphit_stranger_fee_v1";
    const IS_PAID: bool = true;
    const GOES_FIRST: bool = true;

    fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Self> {
        let recipient = payload.field("recipient").account()?;
        require(recipient != sent.signer, "self_fee")?;
        let amount = payload.field("amount_blurt").as_number().filter(|amount| *amount > 0.0);
        Ok(Self { recipient, amount_blurt: amount.ok_or(Reason::of("amount_blurt_invalid"))? })
    }

    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        let facts = sql!(
            "SELECT EXISTS (SELECT 1 FROM market_stranger_fees WHERE sender = $1 AND recipient = $2),
                 (SELECT COUNT(*) FROM market_stranger_fees WHERE sender = $1 AND paid_at > $3)",
            context.signer, self.recipient, context.time - BURST,
        );
        let (is_paid_already, fees_in_burst): (bool, u32) = batch.tx.one(facts).await?;
        // A repeated fee is applied and changes nothing.
        if is_paid_already {
            return Ok(());
        }
        let price = f64::from(STRANGER_FEE_BLURT * stranger_fee_multiplier(fees_in_burst));
        let least = price * (1.0 - batch.rules.fee_tolerance);
        require(self.amount_blurt <= 1.5 * price, "amount_blurt_out_of_range")?;
        require(self.amount_blurt >= least, "amount_blurt_below_current_quote")?;
        let memo = format!("morphit-stranger:{}", self.recipient);
        let payment = Payment::of(context, &memo, batch.rules).ok_or(Reason::of("fee_missing"))?;
        require(payment.covers(least), "fee_underpaid")?;

        let insert = sql!(
            "INSERT INTO market_stranger_fees (sender, recipient, paid_at) VALUES ($1, $2, $3)",
            context.signer,
            self.recipient,
            context.time
        );
        batch.tx.execute(insert).await?;
        Ok(())
    }
}
