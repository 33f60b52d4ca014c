//! What an operator can do about held payments and failed orders. The console and `gangway orders`
//! both use this.
//!
//! Each action reads, decides and writes in one transaction, and writers take turns. So if two
//! operators act on one payment at once, the second finds that it is no longer held.

mod accept;
pub(crate) mod books;
mod by_hand;
pub(crate) mod export;
pub(crate) mod invitations;
pub(crate) mod parse;
pub(crate) mod refund;
pub(crate) mod timeline;
mod upkeep;
pub(crate) mod wording;

use std::sync::Arc;
use std::time::Duration;

use gangway_chain::ChainError;
use gangway_core::db::{DbError, ReadTx};
use gangway_core::lease::Lease;
use gangway_core::ledger::Event;
use gangway_graphene::{Asset, Network};

use self::accept::require_restartable;
use super::chain::Chain;
use super::change::Change;
use super::error::ChainOrDbError;
use super::idle::{self, GapReader};
use super::state::JoinState;
use super::{payments, restore};
use crate::domain::{
    ChainTxKey, OrderDetails, OrderState, Outcome, Payment, Purpose, Rail, Reference,
};
use crate::store;
use crate::store::gaps::Gap;

/// About five weeks of a chain.
const MAX_BLOCKS: u32 = 1_000_000;
const SCAN_POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A sweeper that reads nothing for this long is stuck. It retries a failed read after 30 s.
const SWEEPER_PATIENCE: Duration = Duration::from_mins(1);

const ACCEPT_INSTEAD: &str = "The order holds a payment. Accept that, which records the account.";

/// Admin actions, recorded under one operator's name.
pub struct Admin {
    pub(crate) join: Arc<JoinState>,
    operator: String,
}

/// Why an admin action failed. Nothing was changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AdminError {
    /// The action is not allowed. The message is meant for the operator.
    #[error("{0}")]
    Refused(String),
    #[error("The chain cannot be read: {0}")]
    Chain(#[from] ChainError),
    #[error(transparent)]
    Database(#[from] DbError),
}

impl From<ChainOrDbError> for AdminError {
    fn from(error: ChainOrDbError) -> Self {
        match error {
            ChainOrDbError::Chain(error) => Self::Chain(error),
            ChainOrDbError::Database(error) => Self::Database(error),
        }
    }
}

type Result<T> = std::result::Result<T, AdminError>;

macro_rules! refuse {
    ($($why:tt)*) => { return Err($crate::AdminError::Refused(format!($($why)*))) };
}

use refuse;

impl Admin {
    /// The ledger records `operator` with each action.
    pub fn new(join: Arc<JoinState>, operator: impl ToString) -> Self {
        Self { join, operator: operator.to_string() }
    }

    /// Restarts the step of `order` that failed: the creation of its account, or its referral.
    /// After a restore, it records an account that no payment in the database can have bought.
    ///
    /// # Errors
    ///
    /// [`AdminError::Refused`] if no step has failed, if the payment has been refunded, or if a
    /// held payment may have bought the account.
    pub async fn retry(&self, order: Reference) -> Result<()> {
        let is_name_taken = self.is_name_taken(Some(order)).await?;
        let (mut change, details, funded) = self.begin_retry(order).await?;
        match (details.order.state, details.incident(), &details.outbox) {
            _ if let Some(cost) = funded => {
                if details.payments.iter().any(Payment::is_held) {
                    refuse!(
                        "{ACCEPT_INSTEAD} If a provider took another that bought it, run `gangway orders retry {order} --paid-off-chain`."
                    );
                }
                record_account(&mut change, &details, cost).await?;
                if store::payments::unmatched(&mut change.tx).await?.iter().any(Payment::is_held) {
                    refuse!(
                        "An unmatched transfer may have bought this account. If so, attach it. If a provider took the payment, run `gangway orders retry {order} --paid-off-chain`."
                    );
                }
            }
            (_, Some(_), _) if details.order.sponsor().is_some() => {
                refuse!(
                    "A sponsored order that fails uses nothing up, so its newcomer can start again."
                )
            }
            (OrderState::Settled(worth), Some(_), _) => {
                require_restartable(&mut change, &details, None, is_name_taken).await?;
                if !details.receipts.is_whole {
                    refuse!("The order's payment has been refunded or taken back.");
                }
                payments::consume_again(&mut change, &details.order, worth).await?;
            }
            (_, None, Some((_, referral)))
                if referral.outcome == Some(Outcome::AttemptsExhausted) =>
            {
                store::outbox::open(
                    &mut change.tx,
                    &ChainTxKey::of_order(Purpose::Referral, order),
                )
                .await?;
                change.wake(Network::Blurt);
            }
            _ => refuse!("No step of the order has failed that can be tried again."),
        }
        Ok(change.commit().await?)
    }

    /// After a restore, records the account of `order` because the operator says that a provider
    /// took its payment. Nothing is sent, and what else the order holds stays held.
    ///
    /// # Errors
    ///
    /// [`AdminError::Refused`] if the chain shows no unrecorded account for the order, or the order
    /// was settled with a payment that it holds.
    pub async fn record_as_paid_off_chain(&self, order: Reference) -> Result<()> {
        let (mut change, details, funded) = self.begin_retry(order).await?;
        let Some(cost) = funded else {
            refuse!("The chain shows no account for the order that is not recorded.")
        };
        record_account(&mut change, &details, cost).await?;
        Ok(change.commit().await?)
    }

    /// Begins a retry. It also returns the cost of an account that the chain shows for the order
    /// and the database does not.
    async fn begin_retry(
        &self,
        order: Reference,
    ) -> Result<(Change<'_>, OrderDetails, Option<Asset>)> {
        let mut change = self.join.change(None).await?;
        require_caught_up(&mut change.tx).await?;
        let details = details(&mut change.tx, order).await?;
        change.journal(order, "join.order.retried", |it| it.with("by", &*self.operator)).await?;
        let funded = store::movements::unclaimed_funding(&mut change.tx, order).await?;
        Ok((change, details, funded))
    }

    /// Asks the sweeper to read the blocks `first` through `last`. New payments in them are held.
    ///
    /// # Errors
    ///
    /// [`AdminError::Refused`] if `rail` is not a chain that is turned on, or the range is empty,
    /// too long or too new.
    pub async fn order_scan(&self, rail: Rail, first: u32, last: u32) -> Result<()> {
        let chain = self.chain_of(rail)?;
        if first == 0 || first > last {
            refuse!("The first block must be at least 1, and no later than the last.");
        }
        if last - first >= MAX_BLOCKS {
            refuse!("One scan reads at most {MAX_BLOCKS} blocks.");
        }
        let last_final = chain.pool.heads().await?.last_final();
        let mut change = self.join.change(None).await?;
        // Blocks that a running scan has not reached may pay an open order, so only that scan may
        // read them.
        let running = idle::running_scan(&mut change.tx, chain).await?;
        let newest = running.map_or(last_final, |scan| scan.cursor.number());
        if last > newest {
            refuse!("The newest block that can be scanned is {newest}.");
        }
        let gap = Gap { first, last, next: first, balances: None, is_skipped: false };
        store::gaps::insert(&mut change.tx, chain.network, &gap).await?;
        let event = Event::new("join.scan.ordered", rail).with("first", first).with("last", last);
        change.record(event.with("by", &*self.operator)).await?;
        Ok(change.commit().await?)
    }

    fn chain_of(&self, rail: Rail) -> Result<&Chain> {
        let Some(chain) = self.join.chain_of(rail) else {
            refuse!("{rail} is not a chain that is turned on.")
        };
        Ok(chain)
    }

    /// Waits until the gap from `first` to `last` is read, or no sweeper is making progress.
    async fn wait_for_sweeper(&self, network: Network, first: u32, last: u32) -> Result<()> {
        let JoinState { db, clock, .. } = &*self.join;
        let lease = Lease::new(idle::sweeper_lease(network), db.clone(), clock.clone());
        let (mut known, mut give_up_at) = (Vec::new(), clock.after(SWEEPER_PATIENCE));
        while clock.now() < give_up_at && lease.has_fit_holder().await? {
            let gaps = store::gaps::all(&mut db.read().await?, network).await?;
            if !gaps.iter().any(|it| (it.first, it.last) == (first, last)) {
                break;
            }
            if gaps != known {
                (known, give_up_at) = (gaps, clock.after(SWEEPER_PATIENCE));
            }
            tokio::time::sleep(SCAN_POLL_INTERVAL).await;
        }
        Ok(())
    }

    /// As [`Self::order_scan`], but returns once the blocks are read. It leaves them to a running
    /// sweeper, so that no block is fetched twice. If there is none, or it is stuck, they are read
    /// in this process. If that is interrupted, the sweeper reads the rest.
    pub async fn scan(&self, rail: Rail, first: u32, last: u32) -> Result<()> {
        self.order_scan(rail, first, last).await?;
        let (chain, mut reader) = (self.chain_of(rail)?, GapReader::default());
        self.wait_for_sweeper(chain.network, first, last).await?;
        loop {
            let gaps = store::gaps::all(&mut self.join.db.read().await?, chain.network).await?;
            let Some(gap) = gaps.iter().find(|it| (it.first, it.last) == (first, last)) else {
                return Ok(());
            };
            match reader.advance(&self.join, chain, gap, None).await {
                Ok(true) => {}
                Err(ChainOrDbError::Database(error)) => return Err(error.into()),
                Err(why) => refuse!(
                    "The scan stopped before block {}: {why}. The service will do the rest.",
                    gap.next
                ),
                Ok(false) => {
                    refuse!("Block {} is not final yet. The service will do the rest.", gap.next)
                }
            }
        }
    }
}

/// The held payment that `name` means: its id, or the reference of an order that holds no other.
/// With `is_any_of_a_kind`, the order may hold several in one asset on one rail.
pub(crate) async fn held_payment(
    tx: &mut ReadTx,
    name: &str,
    is_any_of_a_kind: bool,
) -> Result<Payment> {
    require_caught_up(tx).await?;
    let name = name.trim();
    if let Ok(order) = name.parse::<Reference>() {
        details(tx, order).await?;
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
    let Some(id) = parse::payment_id(id) else { return Ok(None) };
    store::payments::get(tx, &id).await
}

async fn require_caught_up(tx: &mut ReadTx) -> Result<()> {
    if store::scans::is_catching_up(tx).await? {
        refuse!(
            "This database is a restored backup, and the service has not caught up with the chain. Try again once `reconcile` no longer says so."
        );
    }
    Ok(())
}

/// Refuses to reuse or refund a payment for `order` while it may already have bought an account.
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

async fn details(tx: &mut ReadTx, reference: Reference) -> Result<OrderDetails> {
    let Some(order) = store::orders::by_reference(tx, reference).await? else {
        refuse!("There is no order {reference}.")
    };
    Ok(store::details(tx, order).await?)
}

/// Records the account that the chain shows for an order, though no payment here bought it.
async fn record_account(
    change: &mut Change<'_>,
    details: &OrderDetails,
    cost: Asset,
) -> Result<()> {
    require_restartable(change, details, Some(cost), true).await?;
    if details.payments.iter().any(|it| it.is_held() && it.is_counted) {
        refuse!("{ACCEPT_INSTEAD}");
    }
    Ok(payments::consume_again(change, &details.order, cost).await?)
}
