//! What lets an operator watch a service: probes, metrics, traces, and reports from browsers.

mod browser;
mod health;
#[cfg(feature = "otlp")]
mod otlp;
mod pages;
mod prometheus;

use std::sync::Arc;

use gangway_core::config::{Config, Key, Secret};
use gangway_core::trace::Trace;
use gangway_core::worker::Job;
use gangway_core::{async_trait, settings, urls};
use gangway_web::host::{Exchange, Observer, Probe};
use gangway_web::{App, Component, ComponentState, Context, Declaration, Fatal, Parts};
use url::Url;

use self::health::Monitor;
use self::prometheus::Metrics;
use crate::settings::PUBLIC_ORIGIN;

settings! {
    const KEYS;
    /// Prometheus sends this as a bearer token to read /metrics. Without it there is no /metrics.
    METRICS_TOKEN: Secret [generated], with |text| Secret::of_at_least(32, text);
    /// An OpenTelemetry collector's HTTP address, such as http://localhost:4318, to send traces to.
    /// It needs a binary built with the feature `otlp`.
    OTEL_EXPORTER_OTLP_ENDPOINT: Url, with urls::parse_http;
    /// The share of new traces that are sent.
    TRACE_SAMPLE_RATIO: f64 = 0.1, in 0.0..=1.0;
}

pub(crate) struct Operations;

pub(crate) struct Settings {
    metrics_token: Option<Secret>,
    /// A service with no origin serves no pages, so it takes no reports from browsers.
    has_origin: bool,
    #[cfg(not(feature = "otlp"))]
    wants_traces: bool,
    #[cfg(feature = "otlp")]
    traces: Option<otlp::Settings>,
}

#[async_trait]
impl App for Operations {
    const NAME: &'static str = "operations";
    const ABOUT: &'static str = "Probes, metrics, traces and reports from browsers";
    type Settings = Settings;

    fn keys(&self) -> Vec<Key> {
        KEYS.to_vec()
    }

    fn configure(&self, config: &mut Config) -> Option<Settings> {
        Some(Settings {
            #[cfg(not(feature = "otlp"))]
            wants_traces: OTEL_EXPORTER_OTLP_ENDPOINT.is_set(config),
            has_origin: config.is_set(PUBLIC_ORIGIN),
            metrics_token: METRICS_TOKEN.read(config),
            #[cfg(feature = "otlp")]
            traces: otlp::Settings::read(config),
        })
    }

    /// Its parts depend on the other apps, so they come from [`Operations::monitor`].
    async fn start(&self, _: Settings, _: Context) -> Result<Parts, Fatal> {
        Ok(Parts::new())
    }
}

impl Operations {
    /// The routes and pages that report on `probes`, and the observer of every request.
    pub(crate) fn monitor(
        settings: Settings,
        probes: Vec<Probe>,
        context: &Context,
    ) -> Result<(Parts, Arc<dyn Observer>), Fatal> {
        let (monitor, metrics) = (Arc::new(Monitor::new(probes, context)), Metrics::new());
        let component = Component::new("operations.metrics", "Prometheus metrics at /metrics");
        let is_served = settings.metrics_token.is_some();
        let state = if is_served { ComponentState::Active } else { ComponentState::Off };
        let scrape = settings.metrics_token.map(prometheus::route);
        let parts = Parts::new()
            .console(pages::pages((monitor.clone(), context.clone())))
            .routes(monitor.clone(), health::routes())
            .routes((metrics.clone(), monitor), scrape)
            .routes(
                browser::Intake::new(&metrics, context),
                browser::routes().into_iter().filter(|_| settings.has_origin),
            )
            .job(Job::local("operations.upkeep", metrics.clone()))
            .component(component.state(state));

        // Hosting platforms set the endpoint for every program, so this is not an error.
        #[cfg(not(feature = "otlp"))]
        if settings.wants_traces {
            tracing::warn!("No traces are sent: this binary was built without the feature `otlp`");
        }
        #[cfg(feature = "otlp")]
        if let Some(traces) = settings.traces {
            let (spans, export) = traces.start(context)?;
            let watch = RequestObserver { metrics, spans: Some(Box::new(spans)) };
            return Ok((parts.job(export), Arc::new(watch)));
        }
        Ok((parts, Arc::new(RequestObserver { metrics, spans: None })))
    }
}

struct RequestObserver {
    metrics: Metrics,
    spans: Option<Box<dyn Observer>>,
}

impl Observer for RequestObserver {
    fn samples(&self, route: &Declaration, trace: &Trace) -> bool {
        self.spans.as_ref().map_or(trace.is_sampled, |spans| spans.samples(route, trace))
    }

    fn finished(&self, exchange: &Exchange<'_>) {
        self.metrics.count_request(exchange);
        if let Some(spans) = &self.spans {
            spans.finished(exchange);
        }
    }
}

/// An unmatched request's method is chosen by the client, so it must not become a label.
fn method_of(route: &Declaration) -> &str {
    if route.path == "*" { "*" } else { route.method.as_str() }
}
