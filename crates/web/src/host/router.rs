//! Turns declarations into a router. A bad declaration is an error at start-up, and the replies
//! for an unknown path or method pass the same pipeline as any other.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::routing::{MethodFilter, MethodRouter};

use super::pipeline::{Pipeline, Site};
use crate::route::{Declaration, Kind};
use crate::{Error, Fatal, Gate, Route};

pub(super) fn build(site: &Arc<Site>, routes: Vec<Route>) -> Result<Router, Fatal> {
    let mut by_path = BTreeMap::<String, Vec<Route>>::new();
    for route in routes {
        by_path.entry(route.declaration.path.clone()).or_default().push(route);
    }
    // axum panics on paths that overlap. The matcher that it uses returns the reason instead.
    let mut matcher = matchit::Router::new();
    let mut router = Router::new().without_v07_checks();
    let mut unknown_under = BTreeMap::new();
    for (path, routes) in by_path {
        let refuse = |why| Fatal::startup(format!("the route {path} {why}"));
        if !path.starts_with('/') {
            return Err(refuse("must start with /".to_owned()));
        }
        matcher.insert(&path, ()).map_err(|why| refuse(format!("cannot be added: {why}")))?;
        let kind = routes[0].declaration.kind;
        unknown_under
            .entry(first_segment(&path).to_owned())
            .or_insert_with(|| refusal(site, kind, Error::not_found()));
        router = router.route(&path, methods(site, kind, routes).map_err(refuse)?);
    }
    let unknown = refusal(site, Kind::Page, Error::not_found());
    let unknown_under = Arc::new(unknown_under);
    Ok(router.fallback(move |request: Request| {
        let neighbours = unknown_under.get(first_segment(request.uri().path()));
        neighbours.unwrap_or(&unknown).clone().handle(request)
    }))
}

fn methods(site: &Arc<Site>, kind: Kind, routes: Vec<Route>) -> Result<MethodRouter, String> {
    let not_allowed = Error::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed");
    let not_allowed = refusal(site, kind, not_allowed);
    let mut router = MethodRouter::new().fallback(move |request| not_allowed.handle(request));
    let mut seen = Vec::new();
    for route in routes {
        let Declaration { method, gate, .. } = &route.declaration;
        if seen.contains(method) {
            return Err(format!("is declared twice for {method}"));
        }
        if !method.is_safe() && matches!(gate, Gate::Open) {
            return Err(format!("takes {method} from any origin; give it a gate"));
        }
        seen.push(method.clone());
        let filter = MethodFilter::try_from(method.clone()).map_err(|why| why.to_string())?;
        let pipeline = Pipeline::new(site, route);
        router = router.on(filter, move |request| pipeline.handle(request));
    }
    Ok(router)
}

/// Answers with `error`, in the format of a route of `kind`.
fn refusal(site: &Arc<Site>, kind: Kind, error: Error) -> Arc<Pipeline> {
    let mut route = Route::get("*", Gate::Open, move || async { error });
    route.declaration.kind = if let Kind::Stream { .. } = kind { Kind::Json } else { kind };
    Pipeline::new(site, route)
}

fn first_segment(path: &str) -> &str {
    path.split('/').nth(1).unwrap_or_default()
}
