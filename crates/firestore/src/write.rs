//! One write of a commit, and its precondition.

use serde_json::{Value, json};

use crate::client::Snapshot;
use crate::fields::Fields;

pub(crate) struct Write {
    path: String,
    action: Action,
    condition: Option<Value>,
}

enum Action {
    Put(Fields),
    Strip(&'static [&'static str]),
    Delete,
    Verify,
}

impl Write {
    pub(crate) fn put(path: impl Into<String>, fields: Fields) -> Self {
        Self { path: path.into(), action: Action::Put(fields), condition: None }
    }

    /// Takes these fields out of a document that exists.
    pub(crate) fn strip(path: impl Into<String>, fields: &'static [&'static str]) -> Self {
        let condition = Some(json!({"exists": true}));
        Self { path: path.into(), action: Action::Strip(fields), condition }
    }

    pub(crate) fn delete(path: impl Into<String>) -> Self {
        Self { path: path.into(), action: Action::Delete, condition: None }
    }

    /// Changes nothing, but fails the commit unless the document is still as it was `found`.
    pub(crate) fn verify(path: impl Into<String>, found: Option<&Snapshot>) -> Self {
        Self { path: path.into(), action: Action::Verify, condition: None }.if_still(found)
    }

    /// Fails the commit unless the document is still as it was `found`, which may be absent.
    pub(crate) fn if_still(self, found: Option<&Snapshot>) -> Self {
        let condition = match found {
            Some(found) => json!({"updateTime": found.update_time}),
            None => json!({"exists": false}),
        };
        Self { condition: Some(condition), ..self }
    }

    pub(crate) fn encode(&self, root: &str) -> Value {
        let name = format!("{root}/{}", self.path);
        let mut write = match &self.action {
            Action::Put(fields) => json!({"update": {"name": name, "fields": fields}}),
            Action::Strip(fields) => {
                json!({"update": {"name": name}, "updateMask": {"fieldPaths": fields}})
            }
            Action::Delete => json!({"delete": name}),
            // Google's published protocol leaves this out, but its own web SDK commits with it.
            Action::Verify => json!({"verify": name}),
        };
        if let Some(condition) = &self.condition {
            write["currentDocument"] = condition.clone();
        }
        write
    }
}
