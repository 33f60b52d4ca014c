//! `morphit_order_v1`: places an order. It is always stored, but listed only if its fee is paid.

use std::collections::{BTreeSet, HashMap, HashSet};

use gangway_core::db::{DbError, Json, ReadTx, Values, WriteTx};
use gangway_core::{sql, values};

use super::listing::{self, Listing};
use crate::features::Batch;
use crate::features::fees::earnings::NewEarnings;
use crate::features::fees::external::ExternalPayment;
use crate::features::fees::{self, FeeStatus};
use crate::features::op::{Op, OpContext, Outcome, Payment, PendingOp, Sent};
use crate::features::releases::Treasury;
use crate::features::rewards::NewRewards;
use crate::log::LoggedOp;
use crate::protocol::DAY;
use crate::protocol::json::number;
use crate::protocol::payload::{Checked, Object, Reason, require};
use crate::protocol::text::{is_made_of, trim, utf16_len};
use crate::settings::Rules;
use crate::settings::fees::ExternalCoin;

pub(crate) struct Order {
    pub listing: Listing,
    pub fee: Fee,
    /// Names the instance that the order was placed on.
    operator_tag: Option<String>,
}

/// How the listing fee is paid.
#[derive(Debug)]
pub(crate) enum Fee {
    Blurt,
    Waived,
    External(ExternalPayment),
}

impl Fee {
    fn method(&self) -> &'static str {
        match self {
            Self::Blurt => "blurt",
            Self::Waived => "waived_first_buy",
            Self::External(payment) => payment.coin.as_str(),
        }
    }

    fn external_tx_id(&self) -> Option<&str> {
        if let Self::External(payment) = self { Some(&payment.tx_id) } else { None }
    }
}

struct Facts<'a> {
    is_permlink_taken: bool,
    has_any_order: bool,
    /// The signer's orders that are live or at most a day old.
    recent_orders: u32,
    /// Whether another order names the same external payment.
    is_payment_reused: bool,
    payment: Option<Payment>,
    treasury: &'a Treasury,
    logged: &'a LoggedOp,
}

impl Op for Order {
    const ID: &str = "morphit_order_v1";
    const IS_PAID: bool = true;
    const GOES_FIRST: bool = true;

    fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Self> {
        let (listing, fee) = listing::read(payload, sent.time, || fee(payload))?;
        let operator_tag = payload.field("operator_tag").as_str().map(str::to_owned);
        Ok(Self { listing, fee, operator_tag })
    }

    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        let key = (context.signer.to_owned(), self.listing.permlink.clone());
        let mut user_of_payment = None::<(String, String)>;
        if let Some(id) = self.fee.external_tx_id() {
            batch.new_orders.flush(batch.tx).await?;
            let user = sql!(
                "SELECT account, permlink FROM market_orders
                 WHERE fee_method = $1 AND external_tx_id = $2",
                self.fee.method(),
                id
            );
            user_of_payment = batch.tx.optional(user).await?;
        }
        let trader = batch.new_orders.traders.get(context.signer);
        let facts = Facts {
            is_permlink_taken: batch.new_orders.taken.contains(&key),
            has_any_order: trader.is_some(),
            recent_orders: trader.map_or(0, |trader| trader.recent_orders(context.time)),
            is_payment_reused: user_of_payment.is_some_and(|user| user != key),
            payment: Payment::of(
                context,
                &format!("morphit-fee:{}", self.listing.permlink),
                batch.rules,
            ),
            treasury: &batch.treasury,
            logged: context.logged,
        };
        let Some(status) = self.decide(&facts, batch.rules)? else { return Ok(()) };
        let our_tag =
            self.operator_tag.as_deref().filter(|_| self.operator_tag == batch.rules.operator_tag);
        match (&self.fee, status, our_tag) {
            (Fee::Blurt, FeeStatus::Verified(paid), Some(tag)) => {
                batch.new_orders.earnings.add(tag, paid, context.location);
            }
            (Fee::Blurt, ..) => {}
            (Fee::Waived, ..) => {
                batch.activity.ensure_record(batch.tx, context.signer, context.time).await?;
            }
            (Fee::External(payment), ..) => {
                let due = batch.treasury.fee(payment.coin, batch.rules);
                payment.record(batch.tx, &self.listing.permlink, due, context).await?;
            }
        }
        batch.new_orders.add(self, status, our_tag.is_some(), context);
        Ok(())
    }

    fn new_order_permlink(&self) -> Option<&str> {
        Some(&self.listing.permlink)
    }
}

fn fee(payload: Object<'_>) -> Checked<Fee> {
    let method = payload.field("fee_method");
    match method.optional(|it| it.string())? {
        None | Some("blurt") => Ok(Fee::Blurt),
        Some("waived_first_buy") => Ok(Fee::Waived),
        Some("btc") => external_payment(payload, ExternalCoin::Btc).map(Fee::External),
        Some("xmr") => external_payment(payload, ExternalCoin::Xmr).map(Fee::External),
        Some(_) => Err(method.fault("unknown")),
    }
}

fn external_payment(payload: Object<'_>, coin: ExternalCoin) -> Checked<ExternalPayment> {
    let field = payload.field("external_tx_id");
    let id = field.as_str().ok_or(field.fault("required_for_btc_xmr"))?;
    field.require(is_made_of(id, 64..=64, |c| c.is_ascii_hexdigit()), "malformed")?;
    let proof = (coin == ExternalCoin::Xmr).then(|| proof(payload)).transpose()?;
    Ok(ExternalPayment { coin, tx_id: id.to_ascii_lowercase(), proof })
}

fn proof(payload: Object<'_>) -> Checked<String> {
    let field = payload.field("tx_proof");
    let proof = trim(field.as_str().ok_or(field.fault("required_for_xmr"))?);
    let is_known = proof.starts_with("OutProofV1") || proof.starts_with("OutProofV2");
    field.require(is_known, "malformed_prefix")?;
    field.require((64..=4096).contains(&utf16_len(proof)), "malformed_length")?;
    field.require(is_made_of(proof, .., |c| c.is_ascii_alphanumeric()), "malformed_charset")?;
    Ok(proof.to_owned())
}

impl Order {
    /// Returns the fee status to store. `None` means a repeated order, which is applied and changes
    /// nothing.
    fn decide(&self, facts: &Facts<'_>, rules: &Rules) -> Checked<Option<FeeStatus>> {
        let Listing { goods, payment_methods, .. } = &self.listing;
        require(!rules.disabled_assets.contains(&goods.asset), "asset_disabled_on_instance")?;
        let is_off = |it: &String| rules.disabled_payment_methods.contains(&it.to_lowercase());
        require(!payment_methods.iter().all(is_off), "payment_methods_all_disabled")?;

        let status = match &self.fee {
            Fee::Blurt => blurt_status(facts, rules),
            Fee::Waived => {
                require(goods.side == "buy", "waiver_requires_buy")?;
                require(goods.asset == "BLURT", "waiver_requires_blurt")?;
                require(self.listing.meets_waiver_floor(rules), "waiver_requires_min_usd")?;
                require(!facts.has_any_order, "waiver_not_first_order")?;
                FeeStatus::Verified(0)
            }
            Fee::External(payment) => {
                let due = facts.treasury.fee(payment.coin, rules);
                let not_accepted = match payment.coin {
                    ExternalCoin::Btc => "fee_method_not_configured_btc",
                    ExternalCoin::Xmr => "fee_method_not_configured_xmr",
                };
                require(due.address.is_some(), not_accepted)?;
                // A BTC fee of zero has no address.
                require(due.amount > 0, "fee_amount_not_configured_xmr")?;
                payment.status(due, facts.logged)
            }
        };
        if facts.is_payment_reused {
            // The protocol has no code for this case, so use the one that other indexers give.
            return Err(Reason::of("handler_threw"));
        }
        Ok((!facts.is_permlink_taken).then_some(status))
    }
}

fn blurt_status(facts: &Facts<'_>, rules: &Rules) -> FeeStatus {
    let due = facts.treasury.base_blurt(rules) * multiplier(facts.recent_orders.saturating_add(1));
    let least = fees::least_blurt(due, rules);
    match facts.payment {
        None => FeeStatus::Missing,
        Some(payment) if payment.covers(least) => FeeStatus::Verified(payment.units),
        Some(_) => FeeStatus::Underpaid,
    }
}

/// The price of the `nth` order, in base fees. It avoids `powi`, whose rounding varies by host.
fn multiplier(nth: u32) -> f64 {
    // From the 200th order on, the price is more than any transfer can hold.
    (4..=nth.min(200)).map(|step| if step <= 10 { 1.25 } else { 1.5 }).product()
}

/// Places orders in bulk. The facts that a batch's orders need are loaded before the first one
/// runs, and kept current. Their rows are held here until another kind of op runs, since it may
/// read them.
#[derive(Default)]
pub(crate) struct NewOrders {
    /// The counts for each signer in the batch who has an order.
    traders: HashMap<String, OrderCounts>,
    /// The account and permlink of each order in the batch that already exists.
    taken: HashSet<(String, String)>,
    unwritten: Vec<Values<23>>,
    earnings: NewEarnings,
    rewards: NewRewards,
}

#[derive(Default)]
struct OrderCounts {
    live: u32,
    /// The creation times of closed orders that may be less than a day old.
    closed: Vec<i64>,
    /// All its verified BLURT fees, in thousandths.
    fees_paid: i64,
}

impl NewOrders {
    pub(crate) async fn load(
        tx: &mut ReadTx,
        ops: &[PendingOp<'_>],
        since: i64,
    ) -> Result<Self, DbError> {
        let (mut signers, mut keys) = (BTreeSet::new(), Vec::new());
        for PendingOp { context, op, .. } in ops {
            if let Some(permlink) = op.new_order_permlink() {
                signers.insert(context.signer);
                keys.push((context.signer, permlink));
            }
        }
        let mut loaded = Self::default();
        let rows = signers.into_iter().map(|signer| values![signer]).collect();
        let counts = "SELECT account, COUNT(*), COUNT(*) FILTER (WHERE status = 'live'),
                          CAST(SUM(fee_paid) AS BIGINT)
                      FROM market_orders WHERE account IN (VALUES {rows}) GROUP BY account";
        let mut with_closed = Vec::new();
        let counts: Vec<(String, u32, u32, i64)> = tx.all_for(counts, rows).await?;
        for (account, all, live, fees_paid) in counts {
            with_closed.extend((live < all).then(|| values![account, since - DAY]));
            loaded.traders.insert(account, OrderCounts { live, closed: Vec::new(), fees_paid });
        }
        let closed = "SELECT account, created_at FROM (VALUES {rows}) AS wanted CROSS JOIN market_orders
                      WHERE account = wanted.column1 AND created_at >= wanted.column2 AND status <> 'live'";
        for (account, created_at) in tx.all_for::<(String, i64), _>(closed, with_closed).await? {
            loaded.traders.entry(account).or_default().closed.push(created_at);
        }
        keys.retain(|(signer, _)| loaded.traders.contains_key(*signer));
        let rows = keys.into_iter().map(|(signer, permlink)| values![signer, permlink]).collect();
        let taken =
            "SELECT account, permlink FROM (VALUES {rows}) AS wanted CROSS JOIN market_orders
             WHERE account = wanted.column1 AND permlink = wanted.column2";
        loaded.taken.extend(tx.all_for::<(String, String), _>(taken, rows).await?);
        Ok(loaded)
    }

    /// Notes that an order is no longer live.
    pub(crate) fn close(&mut self, account: &str, created_at: i64) {
        if let Some(trader) = self.traders.get_mut(account) {
            trader.live -= 1;
            trader.closed.push(created_at);
        }
    }

    pub(crate) async fn flush(&mut self, tx: &mut WriteTx) -> Result<(), DbError> {
        let insert = "INSERT INTO market_orders (
            account, permlink, status, side, asset, asset_network, fiat_currency, amount_min,
            amount_max, price_model, location_region, payment_methods, accepted_assets,
            specific_barter_title, terms, expires_at, fee_method, fee_status, fee_paid,
            external_tx_id, created_at, updated_at, changed_block) VALUES {rows}";
        tx.execute_for(insert, std::mem::take(&mut self.unwritten)).await?;
        self.rewards.flush(tx).await?;
        self.earnings.flush(tx).await
    }

    fn add(
        &mut self,
        Order { listing, fee, .. }: &Order,
        status: FeeStatus,
        is_ours: bool,
        context: OpContext<'_>,
    ) {
        let goods = &listing.goods;
        let paid = if let FeeStatus::Verified(paid) = status { paid } else { 0 };
        self.unwritten.push(values![
            context.signer,
            listing.permlink,
            "live",
            goods.side,
            goods.asset,
            goods.asset_network,
            goods.fiat_currency,
            listing.amount_min.map(number),
            listing.amount_max.map(number),
            listing.price_model,
            listing.location_region,
            Json(&listing.payment_methods),
            goods.accepted_assets.as_ref().map(Json),
            listing.specific_barter_title,
            listing.terms,
            listing.expires_at,
            fee.method(),
            <&str>::from(status),
            paid,
            fee.external_tx_id(),
            context.time,
            context.time,
            context.location.block,
        ]);
        let trader = self.traders.entry(context.signer.to_owned()).or_default();
        let paid_before = trader.fees_paid;
        trader.live += 1;
        trader.fees_paid = paid_before.saturating_add(paid);
        if is_ours {
            self.rewards.add(&listing.permlink, paid_before, trader.fees_paid, context);
        }
        self.taken.insert((context.signer.to_owned(), listing.permlink.clone()));
    }
}

impl OrderCounts {
    fn recent_orders(&self, time: i64) -> u32 {
        let closed = self.closed.iter().map(|&created| u32::from(created >= time - DAY));
        self.live + closed.sum::<u32>()
    }
}
