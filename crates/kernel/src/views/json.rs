//! The boot manifest as programs read it, with the same facts as the tables.

use gangway_web::{Component, Declaration, Manifest};
use serde_json::{Map, Value, json};

pub(crate) fn routes(manifest: &Manifest) -> Value {
    manifest.routes.iter().map(route).collect()
}

pub(crate) fn manifest(title: &str, manifest: &Manifest) -> Value {
    json!({
        "program": title,
        "environment": manifest.environment.to_string(),
        "services": Value::from_iter(manifest.services.iter().map(ToString::to_string)),
        "components": Value::from_iter(manifest.components.iter().map(|it| component(it, manifest))),
        "routes": routes(manifest),
    })
}

fn component(component: &Component, manifest: &Manifest) -> Value {
    let details = component.details.iter();
    let details = details.map(|(name, value)| ((*name).to_owned(), value.as_str().into()));
    json!({
        "name": component.name,
        "state": super::state(component),
        "about": component.about,
        "uses": component.uses,
        "used_by": Value::from_iter(manifest.users_of(&component.name)),
        "details": details.collect::<Map<_, _>>(),
    })
}

fn route(route: &Declaration) -> Value {
    json!({
        "method": route.method.as_str(),
        "path": route.path,
        "gate": route.gate.to_string(),
        "service": route.service.map(|service| service.to_string()),
        "kind": route.kind.to_string(),
        "cache": super::cache(route),
        "body_limit_bytes": route.body_limit,
        "deadline_ms": u64::try_from(route.deadline.as_millis()).unwrap_or(u64::MAX),
    })
}
