//! This process in the console: the health of its parts, its alerts, and its boot manifest.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use gangway_core::alert::{Alert, Severity};
use gangway_web::console::{self, Badge, Figure, Frame, Icon, Screen, Section, Summary, Tone};
use gangway_web::{
    Component, ComponentState, Context, Error, Health, Manifest, Permission, Role, State,
};

use super::health::{Monitor, Readings};
use crate::built_in::console::section;
use crate::built_in::outbox_pages::Failure;
use crate::text::list;

const VIEW_HEALTH: Permission = Permission::new("health.view", Role::Staff);
const VIEW_MANIFEST: Permission = Permission::new("manifest.view", Role::Admin);
const HEALTH: &str = "/admin/health";
const MANIFEST: &str = "/admin/manifest";
/// An alert whose cause lasts is raised again within this time, in either mode.
const OPEN_FOR: Duration = Duration::from_mins(65);
const SHOWN_ALERTS: usize = 100;

type Process = (Arc<Monitor>, Context);

pub(super) fn pages(process: Process) -> Section {
    let routes = [
        console::get(HEALTH, VIEW_HEALTH, health),
        console::get(MANIFEST, VIEW_MANIFEST, manifest),
    ];
    section()
        .link("Health", Icon::Pulse, HEALTH, VIEW_HEALTH)
        .link("Boot manifest", Icon::Blocks, MANIFEST, VIEW_MANIFEST)
        .routes(process.clone(), routes)
        .overview(VIEW_HEALTH, move |frame| summary(process.clone(), frame))
}

async fn summary((monitor, context): Process, frame: Frame) -> anyhow::Result<Summary> {
    let (mut summary, readings) = (Summary::new(), monitor.readings().await);
    // The ledger adds its own task to the overview, which links to the fault.
    for (part, reading) in readings.iter().filter(|(part, _)| **part != "ledger") {
        for reason in &reading.reasons {
            summary = summary.task(Tone::Bad, format!("Problem in {part}: {reason}"), HEALTH);
        }
    }
    let mut open = context.alerts.uncleared();
    open.retain(|alert| alert.severity > Severity::Info && alert.at + OPEN_FOR > frame.now);
    let codes: BTreeSet<_> = open.iter().map(|alert| alert.code).collect();
    let alerts = Figure::new("Open alerts", codes.len()).note("Raised in the last hour");
    let urgency = open.iter().map(|alert| tone_of(alert.severity)).max();
    if let Some(tone) = urgency {
        summary = summary.task(tone, format!("Alerts in the last hour: {}", list(codes)), HEALTH);
    }
    let well = readings.values().filter(|reading| reading.health == Health::Ok).count();
    let parts = Figure::new("Health", format!("{well} of {}", readings.len()))
        .note("Parts that are healthy")
        .tone(if well == readings.len() { Tone::Good } else { Tone::Bad });
    Ok(summary
        .figure(parts.link(HEALTH))
        .figure(alerts.tone(urgency.unwrap_or(Tone::Good)).link(HEALTH)))
}

#[derive(Template)]
#[template(path = "health.html")]
struct HealthPage<'a> {
    frame: &'a Frame,
    readings: &'a Readings,
    alerts: Vec<Alert>,
    failures: Vec<Failure>,
}

async fn health(State((monitor, context)): State<Process>, frame: Frame) -> Screen {
    let alerts = context.alerts.recent().into_iter().rev().take(SHOWN_ALERTS).collect();
    // This page must open while a store is down, which its parts then show.
    let failures = Failure::visible(&frame, &context).await.unwrap_or_default();
    let readings = &*monitor.readings().await;
    let content = HealthPage { frame: &frame, readings, alerts, failures };
    let since = monitor.started.strftime("%-d %b %Y, %H:%M UTC");
    frame
        .page("Health", &content)
        .about(format!("The health of this process, which started on {since}."))
}

#[derive(Template)]
#[template(path = "manifest.html")]
struct ManifestPage<'a> {
    manifest: &'a Manifest,
}

async fn manifest(State((_, context)): State<Process>, frame: Frame) -> Result<Screen, Error> {
    let manifest = context.manifest().ok_or_else(|| Error::internal("there is no manifest"))?;
    let (environment, services) = (manifest.environment, list(&manifest.services));
    let about =
        format!("What this process is made of. It runs in {environment}, and serves: {services}.");
    Ok(frame.page("Boot manifest", &ManifestPage { manifest }).about(about))
}

fn tone_of(severity: Severity) -> Tone {
    match severity {
        Severity::Info => Tone::Neutral,
        Severity::Warning => Tone::Warning,
        Severity::Critical => Tone::Bad,
    }
}

fn urgency(alert: &Alert) -> Badge {
    Badge::new(tone_of(alert.severity), format!("{:?}", alert.severity))
}

fn fitness(health: &Health) -> Badge {
    match health {
        Health::Ok => Badge::new(Tone::Good, "Healthy"),
        Health::Degraded => Badge::new(Tone::Warning, "Degraded"),
        Health::Down => Badge::new(Tone::Bad, "Down"),
    }
}

fn state(component: &Component) -> Badge {
    match component.state {
        ComponentState::Active => Badge::new(Tone::Good, "Active"),
        ComponentState::Off => Badge::new(Tone::Neutral, "Off"),
        ComponentState::StandIn => Badge::new(Tone::Warning, "Stand-in"),
        _ => Badge::new(Tone::Bad, "Failed"),
    }
}
