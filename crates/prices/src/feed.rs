//! What the sources last said, in memory.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::query::SourcePrices;
use crate::{Number, Query, SourcePrice};

/// An app's queries and their results, which a [`Refresher`](crate::Refresher) keeps current.
/// Clones share them.
#[derive(Clone)]
pub struct Feed<N> {
    pub(crate) queries: Arc<[Query]>,
    /// By the query's id.
    reports: Arc<Mutex<BTreeMap<String, Report<SourcePrices<N>>>>>,
}

/// The last thing that one source gave.
#[derive(Clone, Debug)]
pub struct Report<T> {
    pub source: &'static str,
    pub value: T,
    /// Whether a request has failed since.
    pub is_failing: bool,
    /// How often the source is asked.
    pub interval: Duration,
}

impl<N: Number> Feed<N> {
    /// A feed that knows no price yet.
    pub fn new(queries: &[Query]) -> Self {
        Self { queries: queries.into(), reports: Arc::default() }
    }

    /// Each source's price of `ticker`, in the order of the queries.
    pub fn prices(&self, ticker: &str) -> Vec<Report<SourcePrice<N>>> {
        self.select(|query, readings| {
            let (_, id) = query.coins.iter().find(|(coin, _)| *coin == ticker)?;
            readings.get(id).copied()
        })
    }

    /// Each source's fiat rates, by the code of the currency, in the order of the queries.
    pub fn rates(&self) -> Vec<Report<BTreeMap<String, SourcePrice<N>>>> {
        self.select(|query, readings| {
            (query.coins.is_empty() && !readings.is_empty()).then(|| readings.clone())
        })
    }

    fn select<T>(&self, pick: impl Fn(&Query, &SourcePrices<N>) -> Option<T>) -> Vec<Report<T>> {
        let reports = self.reports.lock();
        let picked = self.queries.iter().filter_map(|query| {
            let &Report { source, ref value, is_failing, interval } = reports.get(&query.id)?;
            Some(Report { source, value: pick(query, value)?, is_failing, interval })
        });
        picked.collect()
    }

    pub(crate) fn remember(&self, query: &Query, readings: &SourcePrices<N>, is_failing: bool) {
        let (source, interval) = (query.endpoint.source.name, query.endpoint.schedule.interval);
        let report = Report { source, value: readings.clone(), is_failing, interval };
        self.reports.lock().insert(query.id.clone(), report);
    }
}
