//! How a running part is doing, for `/ready`, `/health`, `/status` and `/metrics`.

use std::fmt::Display;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::Serialize;
use utoipa::ToSchema;

/// A named source of [`Reading`]s.
#[derive(Clone)]
#[doc(hidden)]
pub struct Probe {
    pub name: &'static str,
    pub read: Arc<dyn Fn() -> BoxFuture<'static, anyhow::Result<Reading>> + Send + Sync>,
}

/// How well a part works, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    /// It works.
    #[default]
    Ok,
    /// It works only in part. Another instance would have the same problem, so this one stays
    /// ready.
    Degraded,
    /// This instance should get no traffic.
    Down,
}

/// A part's health and metrics at one moment.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct Reading {
    /// The worst health that was reported.
    pub health: Health,
    /// Why it is unhealthy. Only the operator sees these.
    pub reasons: Vec<String>,
    /// Its metrics.
    pub gauges: Vec<Gauge>,
}

/// A metric whose value can go up and down.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub struct Gauge {
    /// The Prometheus name: the app's name first, the unit last.
    pub name: &'static str,
    /// What it counts.
    pub help: &'static str,
    /// Its labels. Each must have only a few possible values.
    pub labels: Vec<(&'static str, String)>,
    /// Its current value.
    pub value: f64,
}

impl Reading {
    /// A healthy reading, with no metrics yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reports [`Health::Degraded`].
    pub fn degraded(self, reason: impl Display) -> Self {
        self.unhealthy(Health::Degraded, reason)
    }

    /// Reports [`Health::Down`].
    pub fn down(self, reason: impl Display) -> Self {
        self.unhealthy(Health::Down, reason)
    }

    /// Adds a metric.
    pub fn gauge(mut self, gauge: Gauge) -> Self {
        self.gauges.push(gauge);
        self
    }

    fn unhealthy(mut self, health: Health, reason: impl Display) -> Self {
        self.health = self.health.max(health);
        self.reasons.push(format!("{reason:#}"));
        self
    }
}

impl Gauge {
    /// A gauge with no labels.
    pub fn new(name: &'static str, help: &'static str, value: impl Into<f64>) -> Self {
        Self { name, help, labels: Vec::new(), value: value.into() }
    }

    /// Adds a label, which distinguishes it from other gauges of the same name.
    pub fn label(mut self, name: &'static str, value: impl Display) -> Self {
        self.labels.push((name, value.to_string()));
        self
    }
}
