//! A provider's own description of its API, as a check on requests and replies.

use boon::{Compiler, Schemas};
use gangway_standins::Call;
use serde_json::{Map, Value, json};

/// An OpenAPI 3.0 document.
pub(super) struct Spec(pub(super) Value);

impl Spec {
    pub(super) fn read(name: &str) -> Self {
        Self(gangway_testkit::json(&format!("provider-specs/{name}.json")))
    }

    /// The operation that `call` asks for.
    pub(super) fn operation(&self, call: &Call) -> Option<&Value> {
        let matches = |template: &str| {
            let (ours, theirs) = (call.path.split('/'), template.split('/'));
            ours.clone().count() == theirs.clone().count()
                && ours.zip(theirs).all(|(ours, theirs)| ours == theirs || theirs.starts_with('{'))
        };
        let (_, methods) = self.0["paths"].as_object()?.iter().find(|(path, _)| matches(path))?;
        methods.get(call.method.as_str().to_lowercase())
    }

    /// Checks the query's names, the headers that the operation declares, and the body.
    pub(super) fn check_request(&self, call: &Call) -> Result<(), String> {
        let operation = self.operation(call).ok_or("there is no such operation")?;
        let parameters = operation["parameters"].as_array().into_iter().flatten();
        let parameters: Vec<_> = parameters.map(|it| self.resolve(it)).collect();
        for (name, _) in url::form_urlencoded::parse(call.query.as_bytes()) {
            if !parameters.iter().any(|it| it["in"] == "query" && it["name"] == *name) {
                return Err(format!("there is no query parameter {name}"));
            }
        }
        for header in parameters.iter().filter(|it| it["in"] == "header") {
            let name = header["name"].as_str().unwrap();
            if let Some(value) = call.header(name) {
                self.check(&header["schema"], &value.into())?;
            }
        }
        let Some(kind) = call.header("content-type") else { return Ok(()) };
        let schema = &operation["requestBody"]["content"][kind]["schema"];
        let mut body = call.fields();
        // A form has only text, so its numbers are read first.
        for (name, value) in
            body.as_object_mut().filter(|_| kind != "application/json").into_iter().flatten()
        {
            if schema["properties"][name]["type"] == "integer" {
                *value = serde_json::from_str(value.as_str().unwrap()).unwrap_or_default();
            }
        }
        self.check(schema, &body)
    }

    pub(super) fn check_reply(&self, call: &Call, status: u16, body: &Value) -> Result<(), String> {
        let operation = self.operation(call).ok_or("there is no such operation")?;
        let response = self.resolve(&operation["responses"][status.to_string()]);
        self.check(&response["content"]["application/json"]["schema"], body)
    }

    /// Checks `value` against the schema called `name`.
    pub(super) fn check_as(&self, name: &str, value: &Value) -> Result<(), String> {
        self.check(&json!({"$ref": format!("#/components/schemas/{name}")}), value)
    }

    fn check(&self, schema: &Value, value: &Value) -> Result<(), String> {
        if schema.is_null() {
            return Err("the document has no schema for it".to_owned());
        }
        let mut root = closed(schema);
        root["components"] =
            json!({"schemas": map_values(&self.0["components"]["schemas"], convert)});
        validate(root, value)
    }

    fn resolve<'a>(&'a self, object: &'a Value) -> &'a Value {
        object["$ref"].as_str().and_then(|it| self.0.pointer(&it[1..])).unwrap_or(object)
    }
}

pub(super) fn validate(schema: Value, value: &Value) -> Result<(), String> {
    let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
    compiler.add_resource("urn:schema", schema).unwrap();
    let index =
        compiler.compile("urn:schema", &mut schemas).unwrap_or_else(|why| panic!("{why:#}"));
    schemas.validate(value, index).map_err(|why| format!("{why:#}"))
}

/// A schema that allows only the members which `sample` has, with their types. A null in the sample
/// says nothing of the type, and an empty object nothing of the members.
pub(super) fn schema_of_sample(sample: &Value) -> Value {
    match sample {
        Value::Null => json!({}),
        Value::Bool(_) => json!({"type": "boolean"}),
        Value::Number(_) => json!({"type": "integer"}),
        Value::String(_) => json!({"type": ["string", "null"]}),
        Value::Array(_) => json!({"type": "array"}),
        Value::Object(members) => json!({
            "type": "object",
            "properties": map_values(sample, schema_of_sample),
            "additionalProperties": members.is_empty(),
        }),
    }
}

/// The schema of a whole value, which also refuses any member that none of its parts declares.
fn closed(schema: &Value) -> Value {
    json!({"allOf": [convert(schema)], "unevaluatedProperties": false})
}

/// Turns OpenAPI 3.0 into JSON Schema.
fn convert(schema: &Value) -> Value {
    let mut converted = Map::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let value = match keyword.as_str() {
            "properties" => map_values(value, closed),
            "items" => closed(value),
            "allOf" | "anyOf" | "oneOf" => value.as_array().unwrap().iter().map(convert).collect(),
            // Inside `allOf` this refuses the other parts' members. `closed` does its job.
            "additionalProperties" if *value == false => continue,
            // The validator's patterns have no lookahead.
            "pattern" if value.as_str().is_some_and(|it| it.contains("(?!")) => continue,
            _ => value.clone(),
        };
        converted.insert(keyword.clone(), value);
    }
    let has_parts =
        ["properties", "allOf", "anyOf", "oneOf"].iter().any(|it| converted.contains_key(*it));
    if schema["type"] == "object" && !has_parts {
        converted.insert("additionalProperties".to_owned(), true.into());
    }
    match schema["nullable"] == true {
        true => json!({"anyOf": [converted, {"type": "null"}]}),
        false => converted.into(),
    }
}

fn map_values(object: &Value, change: fn(&Value) -> Value) -> Value {
    let members = object.as_object().into_iter().flatten();
    Value::Object(members.map(|(name, value)| (name.clone(), change(value))).collect())
}
