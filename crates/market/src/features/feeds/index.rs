//! Finds the orders that may belong in a feed without reading them, so that a filter that matches
//! little does not read the whole table.
//!
//! It holds a short outline of each order that is live and paid, of a bounded size whatever the
//! order's text. The first request builds it, and each later one takes in what has changed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use either::Either;
use gangway_core::db::{DbError, FromRow, ReadTx};
use gangway_core::{Timestamp, sql};

use super::selection::{FeedOrder, Filters, Scope, read_orders, select_orders};
use crate::features::fees::external::verified_since;
use crate::features::orders::book::{OrderId, Side, fold_case, fold_method};
use crate::log::TablesVersion;

/// How much of a region an outline holds.
pub(super) const REGION_BYTES: usize = 48;

#[derive(Default)]
pub(super) struct FeedIndex {
    /// The version of the tables that it shows whole.
    version: Option<TablesVersion>,
    newest_first: BTreeMap<Rank, Outline>,
    updated_at: BTreeMap<OrderId, Timestamp>,
    hidden: HashSet<String>,
    /// For each account, its reviews that cite an order. A flag may keep some from counting.
    reviews: HashMap<String, u32>,
    hasher: RandomState,
}

type Rank = (Reverse<Timestamp>, OrderId);

/// What filters ask of an order. The numbers are hashes.
struct Outline {
    side: Side,
    asset: u64,
    fiat: u64,
    methods: Box<[u64]>,
    region_start: Box<[u8]>,
}

#[derive(FromRow)]
struct ChangedOrder {
    #[row(flatten)]
    order: FeedOrder,
    status: String,
    fee_status: String,
}

impl FeedIndex {
    /// Makes it show the tables as `tx` sees them, and returns whether they had changed. If this is
    /// cut short, the next call repeats it.
    pub(super) async fn update(&mut self, tx: &mut ReadTx) -> Result<bool, DbError> {
        let version = TablesVersion::load(tx).await?;
        if self.version == Some(version) {
            return Ok(false);
        }
        let known = self.version.filter(|known| known.generation == version.generation);
        let after = known.map_or(0, |known| known.block);
        let changed = match known {
            Some(known) => {
                let verified = verified_since(tx, known.fee_revision).await?;
                let ids =
                    verified.iter().map(|(account, permlink)| OrderId::new(account, permlink));
                for order in read_orders(tx, &Vec::from_iter(ids)).await? {
                    self.take_in(order);
                }
                sql!(select_orders!("market_orders WHERE changed_block > $1"), after)
            }
            None => {
                *self = Self::default();
                sql!(select_orders!("market_orders WHERE status = 'live'"))
            }
        };
        tx.for_each(changed, |order| {
            self.take_in(order);
            Ok::<_, DbError>(())
        })
        .await?;

        let reviews = sql!(
            "SELECT subject, COUNT(order_permlink) FROM market_reviews
             WHERE subject IN (SELECT subject FROM market_reviews WHERE changed_block > $1)
             GROUP BY subject",
            after
        );
        self.reviews.extend(tx.all::<(String, u32)>(reviews).await?);
        let hidden = sql!("SELECT blocked FROM market_hidden_accounts");
        self.hidden = tx.all::<String>(hidden).await?.into_iter().collect();
        self.version = Some(version);
        Ok(true)
    }

    fn take_in(&mut self, ChangedOrder { order, status, fee_status }: ChangedOrder) {
        let id = order.id();
        if let Some(before) = self.updated_at.remove(&id) {
            self.newest_first.remove(&(Reverse(before), id.clone()));
        }
        if status != "live" || !matches!(&*fee_status, "verified" | "verified_by_attestation") {
            return;
        }
        let outline = Outline {
            side: Side::of_crypto(&order.side, &order.asset),
            asset: self.hash(&order.asset),
            fiat: self.hash(&order.fiat_currency),
            methods: order.payment_methods.iter().map(|it| self.hash(&fold_method(it))).collect(),
            region_start: region_start(order.location_region.as_deref().unwrap_or_default()),
        };
        self.updated_at.insert(id.clone(), order.updated_at);
        self.newest_first.insert((Reverse(order.updated_at), id), outline);
    }

    /// The orders that match, in the order book's `recent` order. Among them may be some whose
    /// region differs after a long start, or whose owner has too few reviews because of flags.
    pub(super) fn candidates<'a>(
        &'a self,
        scope: Scope<'a>,
        filters: &'a Filters,
    ) -> impl Iterator<Item = &'a OrderId> {
        let hashes =
            |texts: &[String]| HashSet::<u64>::from_iter(texts.iter().map(|it| self.hash(it)));
        let (fiats, methods) = (hashes(&filters.fiats), hashes(&filters.methods));
        let region = region_start(&filters.region);
        let asset = if let Scope::Asset(asset) = scope { Some(self.hash(asset)) } else { None };
        let orders = match scope {
            Scope::Account(account) => Either::Left(self.orders_of(account)),
            Scope::All | Scope::Asset(_) => Either::Right(self.newest_first.iter()),
        };
        orders.filter_map(move |((_, id), order)| {
            let has_reviews = |least| self.reviews.get(&*id.account).is_some_and(|it| *it >= least);
            let matches = asset.is_none_or(|asset| asset == order.asset)
                && filters.side.is_none_or(|side| side == order.side)
                && (fiats.is_empty() || fiats.contains(&order.fiat))
                && order.region_start.starts_with(&region)
                && (methods.is_empty() || order.methods.iter().any(|it| methods.contains(it)))
                && filters.min_reviews.is_none_or(has_reviews)
                && !self.hidden.contains(&*id.account);
            matches.then_some(id)
        })
    }

    pub(super) fn updated_at(&self, id: &OrderId) -> Option<Timestamp> {
        self.updated_at.get(id).copied()
    }

    /// One account's part of `newest_first`.
    fn orders_of(&self, account: &str) -> impl Iterator<Item = (&Rank, &Outline)> + use<'_> {
        let from_first = self.updated_at.range(OrderId::new(account, "")..);
        let own = from_first.take_while(|(id, _)| *id.account == *account);
        let ranks = BTreeSet::from_iter(own.map(|(id, at)| (Reverse(*at), id.clone())));
        ranks.into_iter().filter_map(|rank| self.newest_first.get_key_value(&rank))
    }

    /// The keys are random and the hashes long, so different texts never meet in practice.
    fn hash(&self, text: &str) -> u64 {
        self.hasher.hash_one(text)
    }
}

fn region_start(region: &str) -> Box<[u8]> {
    fold_case(region).bytes().take(REGION_BYTES).collect()
}
