//! The `join_invitations` table.

use gangway_core::db::{FromRow, ReadTx, Row, WriteTx};
use gangway_core::sql;
use gangway_graphene::Asset;
use jiff::Timestamp;

use super::Result;
use super::listing::ListCursor;
use super::sponsored::paid_for_by;
use crate::domain::{Attribution, Campaign, Grant, Invitation, InvitationCode, Reference};

macro_rules! invitations {
    ($rest:literal) => {
        concat!(
            "SELECT i.*, (SELECT COUNT(*)",
            paid_for_by!("CASE WHEN i.is_gift = 1 THEN 'gift:' ELSE 'invitation:' END || i.id"),
            ") AS used FROM join_invitations i WHERE ",
            $rest,
        )
    };
}

impl FromRow for Invitation {
    fn from_row(row: &Row) -> Result<Self> {
        let grant = if row.get("is_gift")? { Grant::Gift } else { Grant::StartingBalance };
        Ok(Self {
            id: row.get("id")?,
            grant: grant(Asset::blurt(row.get("amount")?)),
            uses: row.get("uses")?,
            used: row.get("used")?,
            attribution: Attribution::from_row(row)?,
            note: row.get("note")?,
            created_at: row.get("created_at")?,
            expires_at: row.get("expires_at")?,
            is_revoked: row.get::<Option<Timestamp>>("revoked_at")?.is_some(),
        })
    }
}

/// Stores it as not revoked. A gift that is paid for a second time loses its earlier code.
pub(crate) async fn put(
    tx: &mut WriteTx,
    invitation: &Invitation,
    code: Option<&InvitationCode>,
) -> Result<()> {
    let upsert = sql!(
        "INSERT INTO join_invitations (id, is_gift, code_hash, uses, amount, referrer, campaign, note,
             created_at, expires_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
         ON CONFLICT (id) DO UPDATE SET code_hash = $3, amount = $5, revoked_at = NULL",
        invitation.id,
        invitation.is_gift(),
        code.map(InvitationCode::hash),
        invitation.uses,
        invitation.amount().units,
        invitation.attribution.referrer.as_str(),
        invitation.attribution.campaign.as_ref().map(Campaign::as_str),
        &invitation.note,
        invitation.created_at,
        invitation.expires_at,
    );
    tx.execute(upsert).await.map(drop)
}

pub(crate) async fn by_id(tx: &mut ReadTx, id: Reference) -> Result<Option<Invitation>> {
    tx.optional(sql!(invitations!("id = $1"), id)).await
}

pub(crate) async fn by_code(tx: &mut ReadTx, code: &InvitationCode) -> Result<Option<Invitation>> {
    tx.optional(sql!(invitations!("code_hash = $1"), code.hash())).await
}

/// Newest first.
pub(crate) async fn list(
    tx: &mut ReadTx,
    after: &ListCursor,
    limit: u32,
) -> Result<Vec<Invitation>> {
    tx.all(sql!(
        invitations!("(created_at, id) < ($1, $2) ORDER BY created_at DESC, id DESC LIMIT $3"),
        after.millis,
        after.key,
        limit,
    ))
    .await
}

/// How many codes the gift has had.
pub(crate) async fn count_codes(tx: &mut ReadTx, gift: Reference) -> Result<u32> {
    tx.one(sql!("SELECT codes FROM join_invitations WHERE id = $1", gift)).await
}

/// Gives the gift its next code, in place of the last.
pub(crate) async fn set_code(
    tx: &mut WriteTx,
    gift: Reference,
    code: &InvitationCode,
) -> Result<()> {
    let update = sql!(
        "UPDATE join_invitations SET code_hash = $2, codes = codes + 1 WHERE id = $1",
        gift,
        code.hash()
    );
    tx.execute(update).await.map(drop)
}

/// Returns whether there is such an invitation, and it was not revoked already.
pub(crate) async fn revoke(tx: &mut WriteTx, id: Reference, now: Timestamp) -> Result<bool> {
    let update = sql!(
        "UPDATE join_invitations SET revoked_at = $2 WHERE id = $1 AND revoked_at IS NULL",
        id,
        now,
    );
    Ok(tx.execute(update).await? == 1)
}
