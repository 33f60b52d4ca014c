//! The queries.

use gangway_core::db::{DbError, FromRow, Json, ReadTx, Sql, WriteTx};
use gangway_core::text::is_invisible;
use gangway_core::{Id, Timestamp, sql};

use crate::domain::record::CheckoutRecord;
use crate::{Checkout, Money, Provider};

pub(crate) async fn get(tx: &mut ReadTx, id: Id) -> Result<CheckoutRecord, DbError> {
    let record = tx.one(sql!("SELECT * FROM pay_checkouts WHERE id = $1", id)).await?;
    complete(tx, record).await
}

pub(crate) async fn find(
    tx: &mut ReadTx,
    app: &str,
    id: Id,
) -> Result<Option<CheckoutRecord>, DbError> {
    let query = sql!("SELECT * FROM pay_checkouts WHERE app = $1 AND id = $2", app, id);
    Ok(load(tx, query).await?.pop())
}

pub(crate) async fn by_reference(
    tx: &mut ReadTx,
    app: &str,
    reference: &str,
) -> Result<Vec<CheckoutRecord>, DbError> {
    let query = sql!(
        "SELECT * FROM pay_checkouts WHERE app = $1 AND reference = $2 ORDER BY id",
        app,
        reference
    );
    load(tx, query).await
}

pub(crate) async fn by_payment(
    tx: &mut ReadTx,
    app: &str,
    payment: Id,
) -> Result<Option<CheckoutRecord>, DbError> {
    let query = sql!(
        "SELECT * FROM pay_checkouts
         WHERE app = $1 AND id = (SELECT checkout FROM pay_payments WHERE id = $2)",
        app,
        payment
    );
    Ok(load(tx, query).await?.pop())
}

/// Finds the checkout that `name` identifies: our id, the provider's id, or the provider's id of
/// its payment.
pub(crate) async fn named(
    tx: &mut ReadTx,
    app: &str,
    provider: Provider,
    name: &str,
) -> Result<Option<Id>, DbError> {
    // `CROSS JOIN` keeps SQLite from walking all of the app's checkouts.
    tx.optional(sql!(
        "SELECT id FROM (
             SELECT id AS found FROM pay_checkouts WHERE id = $3 OR provider_id = $3
             UNION SELECT checkout FROM pay_payments WHERE provider_id = $3) AS named
         CROSS JOIN pay_checkouts WHERE id = found AND app = $1 AND provider = $2",
        app,
        provider,
        name
    ))
    .await
}

/// The orders of `buyer` for `product` that are reserved or fulfilled, oldest first.
pub(crate) async fn orders_of(
    tx: &mut ReadTx,
    app: &str,
    buyer: Id,
    product: &str,
) -> Result<Vec<CheckoutRecord>, DbError> {
    let query = sql!(
        "SELECT * FROM pay_checkouts
         WHERE app = $1 AND product = $2 AND order_state IN ('reserved', 'fulfilled') AND buyer = $3
         ORDER BY id",
        app,
        product,
        buyer
    );
    load(tx, query).await
}

/// How many orders for `product` are reserved or fulfilled.
pub(crate) async fn taken(tx: &mut ReadTx, app: &str, product: &str) -> Result<u64, DbError> {
    tx.one(sql!(
        "SELECT COUNT(*) FROM pay_checkouts
         WHERE app = $1 AND product = $2 AND order_state IN ('reserved', 'fulfilled')",
        app,
        product
    ))
    .await
}

/// Which checkouts the console lists.
pub(crate) enum Search<'a> {
    /// Those that have a payment, or those that have none.
    Paid(bool),
    /// Those with this id, reference, product or buyer, or with this in their name or amount.
    /// `amount` is the text, if that is a price as people type it.
    Text { text: &'a str, buyer: Option<Id>, amount: Option<Money> },
}

/// Up to `limit` checkouts whose ids come before `before`, newest first.
pub(crate) async fn search(
    tx: &mut ReadTx,
    app: &str,
    search: &Search<'_>,
    before: Option<Id>,
    limit: u32,
) -> Result<Vec<CheckoutRecord>, DbError> {
    let before = before.unwrap_or(Id::from_bytes([u8::MAX; 16]));
    let query = match *search {
        Search::Paid(is_paid) => sql!(
            "SELECT * FROM pay_checkouts
             WHERE app = $1 AND id < $2 AND CASE WHEN state = 'paid' THEN 1 ELSE 0 END = $4
             ORDER BY id DESC LIMIT $3",
            app,
            before,
            limit,
            is_paid,
        ),
        // `REPLACE` finds a text within another on both engines, and has no wildcards to escape.
        Search::Text { text, buyer, amount } => sql!(
            "SELECT * FROM pay_checkouts WHERE app = $1 AND id < $2 AND (
                 $4 IN (reference, product, provider_id) OR $6 IN (id, buyer) OR buyer = $7
                 OR REPLACE(folded_description, $5, '') <> folded_description
                 OR REPLACE(' ' || amount, ' ' || $6, '') <> ' ' || amount OR amount = $8
                 OR id IN (SELECT checkout FROM pay_payments WHERE id = $6 OR provider_id = $4))
             ORDER BY id DESC LIMIT $3",
            app,
            before,
            limit,
            text,
            text.to_lowercase(),
            text.to_uppercase(),
            buyer,
            amount,
        ),
    };
    load(tx, query).await
}

pub(crate) async fn due(
    tx: &mut ReadTx,
    app: &str,
    now: Timestamp,
    limit: usize,
) -> Result<Vec<Id>, DbError> {
    tx.all(sql!(
        "SELECT id FROM pay_checkouts WHERE app = $1 AND due_at <= $2 ORDER BY due_at, id LIMIT $3",
        app,
        now,
        limit
    ))
    .await
}

pub(crate) async fn insert(
    tx: &mut WriteTx,
    app: &str,
    new: &CheckoutRecord,
) -> Result<(), DbError> {
    let checkout = &new.checkout;
    tx.execute(sql!(
        "INSERT INTO pay_checkouts
         (id, app, reference, provider, amount, commission, purchase, return_url, created_at,
          deadline, request, idempotency_key, state, due_at, is_withdrawn, is_disputed, failures,
          description, folded_description, buyer, product, order_state, is_once)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, 0, 0, 0,
                 $15, $16, $17, $18, $19, $20)",
        checkout.id,
        app,
        checkout.reference,
        checkout.provider,
        checkout.amount,
        checkout.commission,
        checkout.purchase.as_ref().map(Json),
        new.return_url,
        checkout.created_at,
        checkout.deadline,
        new.request,
        new.idempotency_key,
        checkout.state,
        new.due_at,
        new.description,
        new.description.replace(is_invisible, "").to_lowercase(),
        new.buyer(),
        new.product,
        new.order_state,
        new.is_once,
    ))
    .await
    .map(drop)
}

/// Writes a record with its payments and refunds. It must have been read in `tx`.
pub(crate) async fn update(tx: &mut WriteTx, record: &CheckoutRecord) -> Result<(), DbError> {
    let id = record.checkout.id;
    tx.execute(sql!(
        "UPDATE pay_checkouts SET state = $2, url = $3, idempotency_key = $4, provider_id = $5,
         is_withdrawn = $6, is_disputed = $7, capturing_at = $8, failures = $9, due_at = $10,
         decline = $11, declined_at = $12, declines = $13, has_returned = $14, order_state = $15
         WHERE id = $1",
        id,
        record.checkout.state,
        record.checkout.url,
        record.idempotency_key,
        record.provider_id,
        record.is_withdrawn,
        record.is_disputed,
        record.capturing_at,
        record.failures,
        record.due_at,
        record.checkout.decline,
        record.declined_at,
        record.declines,
        record.has_returned,
        record.order_state,
    ))
    .await?;
    for (position, payment) in record.payments.iter().enumerate() {
        tx.execute(sql!(
            "INSERT INTO pay_payments (id, checkout, position, provider_id, amount, paid_at, flaw)
             VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (id) DO NOTHING",
            payment.id,
            id,
            position,
            payment.provider_id,
            payment.amount,
            payment.paid_at,
            payment.flaw,
        ))
        .await?;
    }
    for refund in &record.refunds {
        tx.execute(sql!(
            "INSERT INTO pay_refunds (id, checkout, payment, amount, is_outside, state, created_at,
                 sent_at, provider_id, claim_url, failure, has_attempt_ended)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
             ON CONFLICT (id) DO UPDATE
             SET state = $6, sent_at = $8, provider_id = $9, claim_url = $10, failure = $11,
                 has_attempt_ended = $12",
            refund.id,
            id,
            refund.payment,
            refund.amount,
            refund.is_outside,
            refund.state,
            refund.created_at,
            refund.sent_at,
            refund.provider_id,
            refund.claim_url,
            refund.failure,
            refund.has_attempt_ended,
        ))
        .await?;
    }
    Ok(())
}

pub(crate) async fn seller_refusals(tx: &mut ReadTx) -> Result<Vec<SellerRefusal>, DbError> {
    tx.all(sql!(
        "SELECT refusal.provider, reason, refused_at, amount, return_url
         FROM pay_seller_refusals AS refusal JOIN pay_checkouts ON id = checkout"
    ))
    .await
}

pub(crate) async fn put_seller_refusal(
    tx: &mut WriteTx,
    checkout: &Checkout,
    reason: &str,
    now: Timestamp,
) -> Result<(), DbError> {
    tx.execute(sql!(
        "INSERT INTO pay_seller_refusals (provider, checkout, reason, refused_at)
         VALUES ($1, $2, $3, $4)
         ON CONFLICT (provider) DO UPDATE SET checkout = $2, reason = $3, refused_at = $4",
        checkout.provider,
        checkout.id,
        reason,
        now
    ))
    .await
    .map(drop)
}

async fn load(tx: &mut ReadTx, checkouts: Sql) -> Result<Vec<CheckoutRecord>, DbError> {
    let mut records = Vec::new();
    for record in tx.all(checkouts).await? {
        records.push(complete(tx, record).await?);
    }
    Ok(records)
}

async fn complete(tx: &mut ReadTx, record: CheckoutRecord) -> Result<CheckoutRecord, DbError> {
    let id = record.checkout.id;
    let payments = sql!("SELECT * FROM pay_payments WHERE checkout = $1 ORDER BY position", id);
    let refunds = sql!("SELECT * FROM pay_refunds WHERE checkout = $1 ORDER BY id", id);
    Ok(CheckoutRecord {
        payments: tx.all(payments).await?,
        refunds: tx.all(refunds).await?,
        ..record
    })
}

impl Checkout {
    /// The checkouts that the app called `app` has for `reference`, oldest first. It is
    /// [`Pay::checkouts`](crate::Pay::checkouts) for code that has only a transaction.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn of(tx: &mut ReadTx, app: &str, reference: &str) -> Result<Vec<Self>, DbError> {
        let records = by_reference(tx, app, reference).await?;
        Ok(records.into_iter().map(|record| record.checkout).collect())
    }
}

/// The provider's explanation, and enough of the refused checkout to try one like it.
#[derive(Clone, FromRow)]
pub(crate) struct Refusal {
    pub(crate) reason: String,
    pub(crate) amount: Money,
    pub(crate) return_url: String,
}

/// A capture that was refused because of the seller's account.
#[derive(FromRow)]
pub(crate) struct SellerRefusal {
    pub(crate) provider: Provider,
    #[row(flatten)]
    pub(crate) refusal: Refusal,
    pub(crate) refused_at: Timestamp,
}
