//! Reads an order for its buyer.

use gangway_core::db::{DbError, ReadTx};

use super::{Orders, opened_by};
use crate::domain::{OrderDetails, OrderFacts, Rail, ScanView, Status, Token, View};
use crate::service::chain::Chain;
use crate::service::change::Change;
use crate::service::idle;
use crate::store;

const MAX_OTHER_ORDERS: u32 = 5;

impl Orders {
    /// The order that `token` opens.
    pub async fn current(&self, token: &Token) -> Result<Option<View>, DbError> {
        Ok(self.read(token).await?.map(|facts| View::of(&facts, self.join.clock.now())))
    }

    /// The same, for a buyer who is looking at it. They may have paid after it ended, or on another
    /// chain than it named, so each idle chain is checked now.
    pub async fn visit(&self, token: &Token) -> Result<Option<View>, DbError> {
        Ok(self.revisit(token).await?.map(|facts| View::of(&facts, self.join.clock.now())))
    }

    pub(crate) async fn revisit(&self, token: &Token) -> Result<Option<OrderFacts>, DbError> {
        let Some(facts) = self.read(token).await? else { return Ok(None) };
        self.look_for_payments().await?;
        Ok(Some(facts))
    }

    pub(super) async fn look_for_payments(&self) -> Result<(), DbError> {
        for chain in self.join.chains.values() {
            idle::request_check(&self.join, chain).await?;
        }
        Ok(())
    }

    pub(super) async fn view(
        &self,
        tx: &mut ReadTx,
        details: &OrderDetails,
    ) -> Result<View, DbError> {
        Ok(View::of(&self.facts(tx, details.clone()).await?, self.join.clock.now()))
    }

    /// Commits `change`, and returns the order as it is in that transaction.
    pub(super) async fn commit_and_view(
        &self,
        mut change: Change<'_>,
        details: &OrderDetails,
    ) -> Result<View, DbError> {
        let view = self.view(&mut change.tx, details).await?;
        change.commit().await?;
        Ok(view)
    }

    async fn read(&self, token: &Token) -> Result<Option<OrderFacts>, DbError> {
        let mut tx = self.join.db.read().await?;
        let Some(details) = opened_by(&mut tx, token, self.join.clock.now()).await? else {
            return Ok(None);
        };
        self.facts(&mut tx, details).await.map(Some)
    }

    async fn facts(&self, tx: &mut ReadTx, details: OrderDetails) -> Result<OrderFacts, DbError> {
        let (order, now) = (&details.order, self.join.clock.now());
        let mut has_unchecked_blocks = false;
        if details.status(now) == Status::Expired {
            for chain in self.unwatched_chains(&details) {
                has_unchecked_blocks |= !idle::is_up_to_date(tx, chain, now).await?;
            }
        }
        Ok(OrderFacts {
            statement: self.join.statement(tx, &details).await?,
            other_orders: store::orders::others_with_money(tx, order, MAX_OTHER_ORDERS).await?,
            scan: self.scan_view(tx, &details).await?,
            has_unchecked_blocks,
            is_referred: order.attribution.referrer != self.join.settings.provisioner,
            details,
        })
    }

    /// The chains that the order has given instructions for, and no longer keeps a scan running on.
    fn unwatched_chains<'a>(&'a self, details: &OrderDetails) -> Vec<&'a Chain> {
        let closed = details.obligations.iter().filter(|it| !it.is_open);
        closed.filter_map(|it| self.join.chain_of(it.rail())).collect()
    }

    async fn scan_view(
        &self,
        tx: &mut ReadTx,
        details: &OrderDetails,
    ) -> Result<ScanView, DbError> {
        let Some(chain) = View::watched_chain(details).and_then(Rail::network) else {
            return Ok(ScanView::default());
        };
        let scan = store::scans::get(tx, chain).await?;
        Ok(scan.map(|scan| self.join.scan_view(chain, &scan)).unwrap_or_default())
    }
}
