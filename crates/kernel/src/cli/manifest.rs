//! The boot manifest as a dashboard, a route table, a Markdown page and JSON.

use gangway_web::{Cache, Component, ComponentState, Declaration, Manifest};
use serde_json::{Map, Value, json};

use crate::service::boot;
use crate::text::{self, list};

/// A few lines for the person who has just started the service in a terminal.
pub(crate) fn dashboard(title: &str, manifest: &Manifest, origin: &str) -> String {
    let named = |is_wanted: &dyn Fn(&Component) -> bool| {
        let wanted = manifest.components.iter().filter(|component| is_wanted(component));
        list(wanted.map(|it| it.name.trim_start_matches(boot::WORKER)))
    };
    let database = manifest.components.iter().find(|it| it.name == boot::DATABASE);
    let rows = [
        ("Address", origin.to_owned()),
        ("Services", list(&manifest.services)),
        ("Apps", named(&|it| it.details.iter().any(|(name, _)| *name == boot::ROUTES))),
        ("Database", list(database.iter().flat_map(|it| &it.details).map(|(_, value)| value))),
        ("Routes", manifest.routes.len().to_string()),
        ("Workers", named(&|it| it.name.starts_with(boot::WORKER))),
        ("Stand-ins", named(&|it| it.state == ComponentState::StandIn)),
        ("Off", named(&|it| it.state == ComponentState::Off)),
    ];
    let rows = rows.into_iter().flat_map(|(label, value)| {
        let labels = [label].into_iter().chain(std::iter::repeat(""));
        labels.zip(text::wrap(&value, 66)).map(|(label, line)| [String::new(), label.into(), line])
    });
    let rows: Vec<_> = rows.collect();
    format!("\n{title} is serving in {}\n\n{}", manifest.environment, text::plain(&rows))
}

pub(crate) fn routes(manifest: &Manifest) -> String {
    text::plain(&route_rows(manifest))
}

pub(crate) fn markdown(title: &str, manifest: &Manifest) -> String {
    let header = ["Component", "State", "Does", "Uses", "Used by", "Details"].map(String::from);
    let components = manifest.components.iter().map(|it| {
        let details = it.details.iter().map(|(name, value)| format!("{name}: {value}"));
        let (uses, users) = (list(&it.uses), list(manifest.users_of(&it.name)));
        let details = details.collect::<Vec<_>>().join("; ");
        [it.name.clone(), state(it).into(), it.about.clone(), uses, users, details]
    });
    let components: Vec<_> = [header].into_iter().chain(components).collect();
    format!(
        "# Boot manifest of {title}\n\nEnvironment: {}. Services: {}.\n\n\
         ## Components\n\n{}\n## Routes\n\n{}",
        manifest.environment,
        list(&manifest.services),
        text::markdown(&components),
        text::markdown(&route_rows(manifest)),
    )
}

fn state(component: &Component) -> &'static str {
    match component.state {
        ComponentState::Active => "active",
        ComponentState::Off => "off",
        ComponentState::StandIn => "stand-in",
        _ => "failed",
    }
}

fn cache(route: &Declaration) -> String {
    match route.cache {
        Cache::For(time) => format!("{time:?}"),
        other => format!("{other:?}").to_lowercase(),
    }
}

fn route_rows(manifest: &Manifest) -> Vec<[String; 8]> {
    let header = ["Method", "Path", "Gate", "Service", "Kind", "Cache", "Body limit", "Deadline"];
    let row = |route: &Declaration| {
        [
            route.method.to_string(),
            route.path.clone(),
            route.gate.to_string(),
            route.service.map_or("every".to_owned(), |service| service.to_string()),
            route.kind.to_string(),
            cache(route),
            route.body_limit.to_string(),
            format!("{:?}", route.deadline),
        ]
    };
    [header.map(String::from)].into_iter().chain(manifest.routes.iter().map(row)).collect()
}

pub(crate) fn routes_json(manifest: &Manifest) -> Value {
    manifest.routes.iter().map(route_json).collect()
}

pub(crate) fn manifest_json(title: &str, manifest: &Manifest) -> Value {
    json!({
        "program": title,
        "environment": manifest.environment.to_string(),
        "services": Value::from_iter(manifest.services.iter().map(ToString::to_string)),
        "components": Value::from_iter(manifest.components.iter().map(|it| component_json(it, manifest))),
        "routes": routes_json(manifest),
    })
}

fn component_json(component: &Component, manifest: &Manifest) -> Value {
    let details = component.details.iter();
    let details = details.map(|(name, value)| ((*name).to_owned(), value.as_str().into()));
    json!({
        "name": component.name,
        "state": state(component),
        "about": component.about,
        "uses": component.uses,
        "used_by": Value::from_iter(manifest.users_of(&component.name)),
        "details": details.collect::<Map<_, _>>(),
    })
}

fn route_json(route: &Declaration) -> Value {
    json!({
        "method": route.method.as_str(),
        "path": route.path,
        "gate": route.gate.to_string(),
        "service": route.service.map(|service| service.to_string()),
        "kind": route.kind.to_string(),
        "cache": cache(route),
        "body_limit_bytes": route.body_limit,
        "deadline_ms": u64::try_from(route.deadline.as_millis()).unwrap_or(u64::MAX),
    })
}

#[cfg(test)]
mod tests {
    use gangway_core::config::{Environment, Service};

    use super::*;

    #[test]
    fn the_dashboard_is_short_and_names_what_is_not_at_work() {
        let components = vec![
            Component::new("shop", "").detail(boot::ROUTES, 0),
            Component::new("worker:clerk", ""),
            Component::new("mail", "").state(ComponentState::StandIn),
            Component::new("database", "").detail("engine", "PostgreSQL"),
        ];
        let manifest = Manifest::new(Environment::Dev, &[Service::Api], components, &[]);
        let expected = "
shop 1.0 is serving in dev

  Address    http://localhost:4000
  Services   api
  Apps       shop
  Database   PostgreSQL
  Routes     0
  Workers    clerk
  Stand-ins  mail
";
        assert_eq!(dashboard("shop 1.0", &manifest, "http://localhost:4000"), expected);
    }
}
