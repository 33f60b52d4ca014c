//! `/openapi.json`, from the declarations that the router serves. Each host describes only what it
//! shows. Assets are left out, since their paths change with every release.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use axum::body::Bytes;
use axum::http::header::CONTENT_TYPE;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::origins::Origin;
use crate::{Cache, Cors, Declaration, Gate, Kind, Route};

const JSON: &str = "application/json";

pub(super) fn route<'a>(origin: &Origin, routes: impl Iterator<Item = &'a Declaration>) -> Route {
    let (origin, routes) = (origin.clone(), Vec::from_iter(routes.cloned()));
    let write = move || Bytes::from(document(&origin, routes.iter()).to_string());
    let document = Arc::new(LazyLock::new(write));
    let serve = move || async move { ([(CONTENT_TYPE, JSON)], Bytes::clone(&document)) };
    Route::get("/openapi.json", Gate::Open, serve)
        .every_service()
        .cors(Cors::Anyone)
        .cache(Cache::Revalidate)
}

fn document<'a>(origin: &Origin, routes: impl Iterator<Item = &'a Declaration>) -> Value {
    let mut paths = BTreeMap::<String, Map<String, Value>>::new();
    let mut schemas = BTreeMap::from_iter(error_schemas());
    for route in routes.filter(|route| route.kind != Kind::Asset) {
        let methods = paths.entry(route.path.replace("{*", "{")).or_default();
        methods.insert(route.method.as_str().to_ascii_lowercase(), operation(route));
        for (name, schema) in route.schemas.components() {
            if schemas.insert(name.clone(), schema.clone()).is_some_and(|other| other != schema) {
                tracing::warn!(
                    schema = name,
                    route = route.path,
                    "Two types have the same name in /openapi.json; rename one with #[schema(as = …)]"
                );
            }
        }
    }
    let version = const_hex::encode(&Sha256::digest(json!([paths, schemas]).to_string())[..6]);
    let header =
        |name, about| json!({"type": "apiKey", "in": "header", "name": name, "description": about});
    json!({
        "openapi": "3.1.0",
        "info": {"title": origin.host, "version": version},
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {
                "origin": header("Origin", format!("Must be {}.", origin.text)),
                "csrfToken": header("X-CSRF-Token", "The page's token, with its cookie.".into()),
                "session": header("Cookie", "The cookies that signing in has set.".into()),
                "bearer": {"type": "http", "scheme": "bearer"},
            },
        },
    })
}

fn operation(route: &Declaration) -> Value {
    let words = route.path.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let id = words.fold(route.method.as_str().to_ascii_lowercase(), |id, word| id + "_" + word);
    let mut operation = json!({
        "operationId": id,
        "tags": Vec::from_iter(route.service.map(|service| service.name())),
        "x-gate": route.gate.to_string(),
        "x-kind": route.kind.to_string(),
        "x-body-limit": route.body_limit,
        "security": security(route),
        "parameters": parameters(route),
        "responses": responses(route),
    });
    if let Some(summary) = route.schemas.summary {
        operation["summary"] = summary.into();
    }
    if let Some(mut body) = route.schemas.body.map(|it| it.to_json()) {
        // The `Json` extractor refuses unknown fields.
        if let Some(object) = body.as_object_mut().filter(|it| it.contains_key("properties")) {
            object.entry("additionalProperties").or_insert(false.into());
        }
        operation["requestBody"] = json!({"required": true, "content": {JSON: {"schema": body}}});
    }
    operation
}

fn security(route: &Declaration) -> Value {
    let signed_in = match route.method.is_safe() {
        true => json!({"session": []}),
        false => json!({"session": [], "origin": [], "csrfToken": []}),
    };
    match (&route.gate, route.method.is_safe()) {
        (Gate::Open | Gate::Anonymous | Gate::Signed(_), _) | (Gate::Form, true) => json!([]),
        (Gate::SameOrigin, _) => json!([{"origin": []}]),
        (Gate::Form, false) => json!([{"origin": [], "csrfToken": []}]),
        (Gate::MaybeSignedIn, true) => json!([{}, signed_in]),
        (Gate::MaybeSignedIn, false) => json!([{"origin": []}, signed_in]),
        (Gate::SignedIn | Gate::Permission(_), _) => json!([signed_in]),
        (Gate::Bearer(_), _) => json!([{"bearer": []}]),
    }
}

fn parameters(route: &Declaration) -> Vec<Value> {
    let mut parameters = route.schemas.parameters();
    let in_path = route.path.split('{').skip(1).filter_map(|rest| rest.split('}').next());
    for name in in_path.map(|name| name.trim_start_matches('*')) {
        let described = parameters.iter().position(|parameter| parameter["name"] == name);
        let plain = json!({"name": name, "schema": {"type": "string"}});
        let mut parameter = described.map_or(plain, |at| parameters.remove(at));
        (parameter["in"], parameter["required"]) = ("path".into(), true.into());
        parameters.push(parameter);
    }
    if route.database.is_some() {
        let schema = json!({"type": "string", "minLength": 16, "maxLength": 128});
        parameters.push(json!({"name": "Idempotency-Key", "in": "header", "schema": schema}));
    }
    parameters
}

fn responses(route: &Declaration) -> Value {
    let described = route.schemas.reply.map(|it| it.to_json());
    let data = described.clone().unwrap_or(json!({}));
    let named = |name| json!({"$ref": format!("#/components/schemas/{name}")});
    let (usual_type, success, (error_type, mut error)) = match route.kind {
        Kind::Page | Kind::Asset => ("text/html", json!({}), ("text/html", json!({}))),
        Kind::Envelope => {
            let error = envelope(json!({"type": "null"}), named("EnvelopeError"));
            (JSON, envelope(data, json!({"type": "null"})), (JSON, error))
        }
        Kind::Stream { .. } => ("text/event-stream", json!({}), (JSON, named("Error"))),
        Kind::Json => (JSON, data, (JSON, named("Error"))),
    };
    // A dialect has its own error format, and a failing probe uses the same shape as a passing one.
    if route.dialect.is_some() || route.is_probe {
        error = json!({});
    }
    let reply = |about, media_type: &str, schema: &Value| json!({"description": about, "content": {media_type: {"schema": schema}}});
    let mut responses = json!({
        "2XX": reply("Success", route.schemas.media_type.unwrap_or(usual_type), &success),
        "4XX": reply("A refusal", error_type, &error),
        "5XX": reply("A failure", error_type, &error),
    });
    if let Kind::Stream { .. } = route.kind {
        let about = "A WebSocket, where the route serves one. `x-message` is what a stream sends.";
        responses["101"] = json!({"description": about, "x-message": described});
    }
    if route.kind == Kind::Page || route.cache != Cache::Never {
        responses["3XX"] = json!({"description": "Elsewhere, or not modified"});
    }
    responses
}

fn envelope(data: Value, error: Value) -> Value {
    let properties = json!({"data": data, "error": error, "request_id": {"type": "string"}});
    json!({"type": "object", "required": ["data", "error", "request_id"], "properties": properties})
}

fn error_schemas() -> [(String, Value); 2] {
    [("Error", &["error"][..]), ("EnvelopeError", &["code", "message"])].map(|(name, fields)| {
        let text = |field: &&str| ((*field).to_owned(), json!({"type": "string"}));
        let properties: Map<_, _> = fields.iter().map(text).collect();
        (name.to_owned(), json!({"type": "object", "required": fields, "properties": properties}))
    })
}
