//! Sends one span for each sampled request to an OpenTelemetry collector. Requests never wait for
//! it: while it is slow or away, spans are dropped.

use std::time::{Duration, UNIX_EPOCH};

use gangway_core::config::Config;
use gangway_core::trace::Trace;
use gangway_core::worker::{Job, Worker};
use gangway_core::{async_trait, urls};
use gangway_web::host::{Exchange, Observer};
use gangway_web::{Context, Declaration, Fatal};
use opentelemetry::trace::{SpanContext, SpanKind, Status, TraceFlags};
use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_otlp::WithExportConfig;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{SpanData, SpanExporter};
use tokio::sync::mpsc;

use super::{OTEL_EXPORTER_OTLP_ENDPOINT, TRACE_SAMPLE_RATIO, method_of};

const MAX_WAITING: usize = 2_048;
const INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Settings {
    endpoint: String,
    ratio: f64,
}

impl Settings {
    pub(super) fn read(config: &mut Config) -> Option<Self> {
        let ratio = TRACE_SAMPLE_RATIO.read(config);
        let endpoint =
            format!("{}/v1/traces", urls::base(&OTEL_EXPORTER_OTLP_ENDPOINT.read(config)?));
        Some(Self { endpoint, ratio })
    }

    pub(super) fn start(self, context: &Context) -> Result<(Spans, Job), Fatal> {
        let builder = opentelemetry_otlp::SpanExporter::builder().with_http();
        let mut exporter = builder.with_endpoint(self.endpoint).build().map_err(Fatal::startup)?;
        let environment =
            KeyValue::new("deployment.environment.name", context.environment.as_str());
        let resource = Resource::builder_empty().with_service_name(context.brand.name.clone());
        exporter.set_resource(&resource.with_attribute(environment).build());
        let (queue, waiting) = mpsc::channel(MAX_WAITING);
        let export = Export { exporter, waiting, is_failing: false };
        Ok((Spans { queue, ratio: self.ratio }, Job::local("operations.traces", export)))
    }
}

pub(super) struct Spans {
    queue: mpsc::Sender<SpanData>,
    ratio: f64,
}

impl Observer for Spans {
    /// Follows the caller's sampling decision, so that a trace is complete or absent. Requests to
    /// health probes are never sampled.
    fn samples(&self, route: &Declaration, trace: &Trace) -> bool {
        let draw = (trace.trace_id % 1_000_000) as f64 / 1e6;
        let is_chosen =
            if trace.parent_id.is_some() { trace.is_sampled } else { draw < self.ratio };
        is_chosen && !route.is_probe
    }

    fn finished(&self, exchange: &Exchange<'_>) {
        if exchange.trace.is_sampled {
            let _ = self.queue.try_send(span(exchange));
        }
    }
}

fn span(Exchange { route, trace, status, arrived, duration }: &Exchange<'_>) -> SpanData {
    let state = trace.state.as_deref().and_then(|state| state.parse().ok()).unwrap_or_default();
    let (trace_id, span_id) = (trace.trace_id.into(), trace.span_id.into());
    let start_time = UNIX_EPOCH + arrived.as_duration().unsigned_abs();
    SpanData {
        span_context: SpanContext::new(trace_id, span_id, TraceFlags::SAMPLED, false, state),
        parent_span_id: trace.parent_id.unwrap_or(0).into(),
        parent_span_is_remote: trace.parent_id.is_some(),
        span_kind: SpanKind::Server,
        name: format!("{} {}", method_of(route), route.path).into(),
        start_time,
        end_time: start_time + *duration,
        attributes: vec![
            KeyValue::new("http.request.method", method_of(route).to_owned()),
            KeyValue::new("http.route", route.path.clone()),
            KeyValue::new("http.response.status_code", i64::from(*status)),
        ],
        dropped_attributes_count: 0,
        events: Default::default(),
        links: Default::default(),
        status: if *status >= 500 { Status::error("") } else { Status::Unset },
        instrumentation_scope: InstrumentationScope::builder(env!("CARGO_PKG_NAME")).build(),
    }
}

struct Export {
    exporter: opentelemetry_otlp::SpanExporter,
    waiting: mpsc::Receiver<SpanData>,
    is_failing: bool,
}

#[async_trait]
impl Worker for Export {
    /// A failed export is logged once, and raises no alert.
    async fn step(&mut self) -> anyhow::Result<Duration> {
        let batch = std::iter::from_fn(|| self.waiting.try_recv().ok()).take(MAX_WAITING);
        let batch: Vec<_> = batch.collect();
        if !batch.is_empty() {
            let was_failing = self.is_failing;
            // The error is left out, since it may quote an address with a key in it.
            self.is_failing = self.exporter.export(batch).await.is_err();
            if self.is_failing && !was_failing {
                tracing::warn!(
                    "Cannot send traces to OTEL_EXPORTER_OTLP_ENDPOINT, so they are dropped"
                );
            }
        }
        Ok(INTERVAL)
    }
}
