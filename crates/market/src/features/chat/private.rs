//! What an account keeps on the chain for its own clients: its chat key, how far it has read, and
//! its encrypted folders and settings.

use std::marker::PhantomData;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use gangway_core::db::FromRow;
use gangway_core::sql;
use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{Error, Path, State, TypedJson};
use serde::Serialize;

use crate::features::op::{Op, OpContext, Outcome, Sent};
use crate::features::{Batch, MarketState};
use crate::protocol::MINUTE;
use crate::protocol::http::{self, MAX_UNPAGED_ITEMS};
use crate::protocol::payload::{Checked, Object, require};
use crate::protocol::query;
use crate::protocol::text::{is_base64_digit, is_made_of, utf16_len};
use crate::protocol::time::parse_time;
use crate::protocol::wire::Time;

/// `morphit_chat_identity_v1`: publishes the X25519 key that others encrypt messages to.
pub(super) struct Identity {
    chat_pub: String,
}

impl Op for Identity {
    const ID: &str = "morphit_chat_identity_v1";

    fn read(payload: Object<'_>, _: Sent<'_>) -> Checked<Self> {
        let field = payload.field("chat_pub");
        let text = field.string()?;
        field.require(utf16_len(text) <= 64, "too_long")?;
        let bytes = BASE64_STANDARD.decode(text).ok().filter(|bytes| !bytes.is_empty());
        let key = bytes.ok_or(field.fault("not_base64"))?.try_into();
        let key = key.map_err(|_| field.fault("wrong_length"))?;
        field.require(!is_low_order(key), "low_order")?;
        Ok(Self { chat_pub: text.to_owned() })
    }

    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        let upsert = sql!(
            "INSERT INTO market_chat_keys (account, chat_pub, block, trx_id, updated_at)
             VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (account) DO UPDATE SET chat_pub = $2, block = $3, trx_id = $4, updated_at = $5",
            context.signer,
            self.chat_pub,
            context.location.block,
            context.logged.trx_id,
            context.time,
        );
        batch.tx.execute(upsert).await?;
        Ok(())
    }
}

/// Whether the protocol refuses `key`, because anyone could guess a secret that is shared with it.
fn is_low_order(mut key: [u8; 32]) -> bool {
    const WITH_EITHER_TOP_BIT: [&str; 3] = [
        "e0eb7a7c3b41b8ae1656e3faf19fc46ada098deb9c32b1fd866205165f49b800",
        "5f9c95bca3508c24b1d0b1559c83ef5b04445cc4581c8e86d8224eddd09f1157",
        "ecffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
    ];
    let is_zero_or_one = key[0] <= 1 && key[1..] == [0; 31];
    key[31] &= 0x7f;
    is_zero_or_one || WITH_EITHER_TOP_BIT.contains(&const_hex::encode(key).as_str())
}

#[derive(FromRow, Serialize, ToSchema)]
#[schema(as = market::ChatKey)]
pub(super) struct ChatKey {
    account: String,
    chat_pub: String,
    #[row(column = "block")]
    source_block_num: u32,
    #[row(column = "trx_id")]
    source_trx_id: String,
    updated_at: Time,
}

pub(super) async fn chat_key(
    State(market): State<Arc<MarketState>>,
    Path(account): Path<String>,
) -> Result<TypedJson<ChatKey>, Error> {
    let key = sql!("SELECT * FROM market_chat_keys WHERE account = $1", query::account(&account)?);
    let key = market.read_upgraded().await?.optional(key).await?.map(TypedJson);
    key.ok_or_else(|| Error::not_found().message("That account has published no chat key."))
}

/// 2020-01-01, before the chain began.
const EARLIEST_READ: i64 = 1_577_836_800_000;
const EVERY_THREAD: &str = "*";

/// `morphit_chat_read_v1`: says how far the signer has read a thread. A marker only moves forward.
pub(super) struct MarkRead {
    peer: String,
    last_read_at: i64,
    order_permlink: String,
}

impl Op for MarkRead {
    const ID: &str = "morphit_chat_read_v1";

    fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Self> {
        let peer = payload.field("peer").account()?;
        require(peer != sent.signer, "self_chat")?;
        let field = payload.field("last_read_at");
        let last_read_at = parse_time(field.string()?).ok_or(field.fault("invalid"))?;
        field.require(last_read_at <= sent.time + MINUTE, "in_future")?;
        field.require(last_read_at >= EARLIEST_READ, "too_old")?;
        let names_a_thread = |text: &str| utf16_len(text) <= 256 && text != EVERY_THREAD;
        let thread = payload
            .field("order_permlink")
            .optional(|it| it.matching(names_a_thread, "invalid"))?;
        Ok(Self { peer, last_read_at, order_permlink: thread.unwrap_or(EVERY_THREAD).to_owned() })
    }

    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        let upsert = sql!(
            "INSERT INTO market_read_markers (account, peer, order_permlink, last_read_at)
             VALUES ($1, $2, $3, $4)
             ON CONFLICT (account, peer, order_permlink) DO UPDATE SET last_read_at = $4
             WHERE market_read_markers.last_read_at < $4",
            context.signer,
            self.peer,
            self.order_permlink,
            self.last_read_at,
        );
        batch.tx.execute(upsert).await?;
        Ok(())
    }
}

#[derive(FromRow, Serialize, ToSchema)]
#[schema(as = market::ReadMarker)]
struct ReadMarker {
    peer: String,
    /// `*` stands for every thread with the peer.
    order_permlink: String,
    last_read_at: Time,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::ReadState)]
pub(super) struct ReadState {
    account: String,
    items: Vec<ReadMarker>,
}

pub(super) async fn read_state(
    State(market): State<Arc<MarketState>>,
    Path(account): Path<String>,
) -> Result<TypedJson<ReadState>, Error> {
    let newest = sql!(
        "SELECT * FROM market_read_markers WHERE account = $1 ORDER BY last_read_at DESC LIMIT $2",
        query::account(&account)?,
        MAX_UNPAGED_ITEMS
    );
    let items = http::as_many_as_fit(market.read_upgraded().await?.all(newest).await?);
    Ok(TypedJson(ReadState { account, items }))
}

/// One of the blobs that an account can store. Only the account can decrypt it.
pub(super) trait BlobKind: Send + Sync + 'static {
    const OP_ID: &str;
}

pub(super) struct Folders;

impl BlobKind for Folders {
    const OP_ID: &str = "morphit_chat_folders_v1";
}

pub(super) struct ClientSettings;

impl BlobKind for ClientSettings {
    const OP_ID: &str = "morphit_settings_v1";
}

/// Replaces the signer's blob of one kind. Within one block the first op wins, as in Morphit.
pub(super) struct StoreBlob<Kind> {
    enc: String,
    kind: PhantomData<Kind>,
}

impl<Kind: BlobKind> Op for StoreBlob<Kind> {
    const ID: &str = Kind::OP_ID;

    fn read(payload: Object<'_>, _: Sent<'_>) -> Checked<Self> {
        require(payload.field("v").as_number() == Some(1.0), "version_unsupported")?;
        let field = payload.field("enc");
        let enc = field.matching(|enc| !enc.is_empty(), "not_string")?;
        field.require(is_made_of(enc.trim_end_matches('='), 1.., is_base64_digit), "not_base64")?;
        Ok(Self { enc: enc.to_owned(), kind: PhantomData })
    }

    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        let upsert = sql!(
            "INSERT INTO market_blobs (account, kind, enc, block, updated_at)
             VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (account, kind) DO UPDATE SET enc = $3, block = $4, updated_at = $5
             WHERE market_blobs.block < $4",
            context.signer,
            Kind::OP_ID,
            self.enc,
            context.location.block,
            context.time,
        );
        batch.tx.execute(upsert).await?;
        Ok(())
    }
}

/// The last two fields are null if the account has stored none.
#[derive(Serialize, ToSchema)]
#[schema(as = market::Blob)]
pub(super) struct Blob {
    account: String,
    enc: Option<String>,
    updated_at: Option<Time>,
}

pub(super) async fn blob<Kind: BlobKind>(
    State(market): State<Arc<MarketState>>,
    Path(account): Path<String>,
) -> Result<TypedJson<Blob>, Error> {
    let stored = sql!(
        "SELECT enc, updated_at FROM market_blobs WHERE account = $1 AND kind = $2",
        query::account(&account)?,
        Kind::OP_ID
    );
    let (enc, updated_at) = market.read_upgraded().await?.optional(stored).await?.unzip();
    Ok(TypedJson(Blob { account, enc, updated_at }))
}
