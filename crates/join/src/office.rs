//! What an operator can do about money that has bought nothing. The console and `gangway orders`
//! both come here.
//!
//! Each action reads, decides and writes in one transaction, and writers take turns. So of two
//! operators who act on one payment at once, the second finds it no longer held.

mod accept;
mod books;
mod reclaim;
mod refund;
mod retry;
mod scan;

use gangway_chain::ChainError;
use gangway_core::db::{DbError, ReadTx};

pub use self::books::{Balance, Books, Period};
pub use self::refund::RefundOrder;
use crate::context::Context;
use crate::dossier::Dossier;
use crate::engine::Halt;
use crate::payment::Payment;
use crate::{Desk, Reference, restore, store};

const MAX_PAYMENT_ID_BYTES: usize = 64;

/// One operator's means.
pub struct Office {
    desk: Desk,
    operator: String,
}

/// Why nothing was done.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OfficeError {
    /// In words for the operator.
    #[error("{0}")]
    Refused(String),
    #[error("The chain cannot be read: {0}")]
    Chain(#[from] ChainError),
    #[error(transparent)]
    Database(#[from] DbError),
}

impl From<Halt> for OfficeError {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Chain(error) => Self::Chain(error),
            Halt::Database(error) => Self::Database(error),
        }
    }
}

type Result<T> = std::result::Result<T, OfficeError>;

macro_rules! refuse {
    ($($why:tt)*) => { return Err($crate::OfficeError::Refused(format!($($why)*))) };
}

use refuse;

impl Office {
    /// The ledger names `operator` beside all that they do.
    pub fn new(desk: Desk, operator: impl ToString) -> Self {
        Self { desk, operator: operator.to_string() }
    }

    pub(crate) fn context(&self) -> &Context {
        self.desk.context()
    }
}

/// The held payment that `name` means: its id, or the reference of an order that holds no other.
/// With `is_any_of_a_kind`, the order may hold several in one asset on one rail.
async fn held_payment(tx: &mut ReadTx, name: &str, is_any_of_a_kind: bool) -> Result<Payment> {
    require_caught_up(tx).await?;
    let name = name.trim();
    if let Ok(order) = name.parse::<Reference>() {
        dossier(tx, order).await?;
        let held = store::payments::held_for(tx, order).await?;
        let Some((first, others)) = held.split_first() else {
            refuse!("The order {order} holds no payment.")
        };
        if others.iter().all(|it| is_any_of_a_kind && it.is_like(first)) {
            return Ok(first.clone());
        }
        let choices: Vec<_> =
            held.iter().take(10).map(|it| format!("{} ({})", it.id, it.amount)).collect();
        refuse!("The order holds {} payments. Name one: {}.", held.len(), choices.join(", "));
    }
    let Some(payment) = payment(tx, name).await? else {
        refuse!("There is no payment or order of that name.")
    };
    if !payment.is_held() {
        refuse!("The payment {} is {} already.", payment.id, payment.disposition.as_str());
    }
    Ok(payment)
}

pub(crate) async fn payment(tx: &mut ReadTx, id: &str) -> store::Result<Option<Payment>> {
    if id.len() > MAX_PAYMENT_ID_BYTES || !id.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(None);
    }
    store::payments::get(tx, &id.to_ascii_uppercase()).await
}

async fn require_caught_up(tx: &mut ReadTx) -> Result<()> {
    if restore::is_catching_up(tx).await? {
        refuse!(
            "This database is a restored backup, and the service has not caught up with the chain. Try again once `reconcile` no longer says so."
        );
    }
    Ok(())
}

/// Refuses to let a payment for `order` go elsewhere while it may have bought an account.
async fn require_unspent(tx: &mut ReadTx, order: Option<Reference>) -> Result<()> {
    match (restore::possible_buyer(tx, order).await?, order) {
        (None, _) => Ok(()),
        (Some(_), Some(_)) => refuse!(
            "The chain shows an account funded for this order. Accept the payment, which records that."
        ),
        (Some(funded), None) => refuse!(
            "The chain shows an account funded for the order {funded}, perhaps with this transfer. Record that first: attach and accept its payment, or retry the order if a provider took that."
        ),
    }
}

async fn dossier(tx: &mut ReadTx, reference: Reference) -> Result<Dossier> {
    let Some(order) = store::orders::by_reference(tx, reference).await? else {
        refuse!("There is no order {reference}.")
    };
    Ok(store::dossier(tx, order).await?)
}
