//! Keeps the entries that have been written. Whatever their filters, most feeds list the same few
//! new orders.

use std::collections::HashMap;
use std::sync::Arc;

use gangway_core::db::ReadTx;
use gangway_web::Error;

use super::document::{Format, entry};
use super::selection::{FeedOrder, read_orders};
use crate::features::orders::book::OrderId;

/// Once it has more entries than this, it starts again. An entry has at most a few kilobytes.
const CAPACITY: usize = 2_000;

/// It shows one version of the tables, and must be dropped when they change.
#[derive(Default)]
pub(super) struct Entries {
    /// The site that the entries link to.
    site: String,
    written: HashMap<(OrderId, Format), Arc<str>>,
}

impl Entries {
    /// The entries of `orders`, in the same order.
    pub(super) async fn of(
        &mut self,
        tx: &mut ReadTx,
        orders: Vec<OrderId>,
        site: &str,
        format: Format,
    ) -> Result<Vec<Arc<str>>, Error> {
        if self.site != site || self.written.len() > CAPACITY {
            *self = Self { site: site.to_owned(), written: HashMap::new() };
        }
        let keys = Vec::from_iter(orders.into_iter().map(|id| (id, format)));
        let missing = keys.iter().filter(|key| !self.written.contains_key(key));
        let missing = Vec::from_iter(missing.map(|(id, _)| id.clone()));
        for order in read_orders::<FeedOrder>(tx, &missing).await? {
            let text = entry(&order, site, format).map_err(Error::internal)?;
            self.written.insert((order.id(), format), text.into());
        }
        Ok(keys.iter().filter_map(|key| self.written.get(key).cloned()).collect())
    }
}
