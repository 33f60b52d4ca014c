//! Every query that the store makes. Firestore refuses one that lacks its index, but the emulator
//! does not, so a test holds `deploy/firestore.indexes.json` to this list.

use gangway_core::Tenant;
use serde_json::{Value, json};

use crate::fields::Field;
use crate::layout::{self, CURSORS, DOCUMENTS, ENTRIES, OUTBOX, TENANTS};

const RISING: &str = "ASCENDING";
const FALLING: &str = "DESCENDING";

/// What a query filters and orders by. Only this module can make one.
pub(crate) struct Shape {
    pub(crate) collection: &'static str,
    /// The fields that must equal given values.
    pub(crate) equal: &'static [&'static str],
    /// The field that orders the results and may be bounded, and its direction.
    pub(crate) order: Option<(&'static str, &'static str)>,
    _listed: (),
}

macro_rules! shapes {
    ($($name:ident: $collection:ident, $equal:expr, $order:expr;)+) => {
        $(pub(crate) static $name: Shape =
            Shape { collection: $collection, equal: &$equal, order: $order, _listed: () };)+
        pub(crate) static ALL: &[&Shape] = &[$(&$name),+];
    };
}

shapes! {
    DOCUMENTS_RISING: DOCUMENTS, [], Some(("place", RISING));
    DOCUMENTS_FALLING: DOCUMENTS, [], Some(("place", FALLING));
    DOCUMENTS_BY_EXPIRY: DOCUMENTS, [], Some(("expires_at", RISING));
    TIPS: TENANTS, [], None;
    ENTRIES_RISING: ENTRIES, [], Some(("seq", RISING));
    ENTRIES_FALLING: ENTRIES, [], Some(("seq", FALLING));
    ENTRIES_ABOUT: ENTRIES, ["subject"], Some(("seq", FALLING));
    ENTRIES_TO_ERASE: ENTRIES, ["personal_of"], None;
    EVERY_CURSOR: CURSORS, [], None;
    CURSORS_OF: CURSORS, ["tenant"], None;
    MESSAGES_BY_ID: OUTBOX, [], Some(("id", RISING));
    MESSAGES_BY_TENANT: OUTBOX, [], Some(("tenant", RISING));
    MESSAGES_OF: OUTBOX, ["tenant"], Some(("id", RISING));
    MESSAGES_ABOUT: OUTBOX, ["tenant", "subject"], None;
    MESSAGES_WITH_KEY: OUTBOX, ["tenant", "key"], None;
    MESSAGES_OF_TO: OUTBOX, ["tenant", "recipient"], None;
    MESSAGES_TO: OUTBOX, ["state", "recipient"], None;
    MESSAGES_DUE: OUTBOX, [], Some(("due_at", RISING));
    MESSAGES_DUE_IN: OUTBOX, ["channel"], Some(("due_at", RISING));
    MESSAGES_IN_STATE: OUTBOX, ["state"], None;
    MESSAGES_IN_STATE_OF: OUTBOX, ["state", "tenant"], None;
    MESSAGES_BY_EXPIRY: OUTBOX, ["state"], Some(("expires_at", RISING));
}

impl Shape {
    /// The query over a collection that all tenants share.
    pub(crate) fn with(&'static self, values: impl Into<Vec<Value>>) -> Query {
        Query::new(self, None, values.into())
    }

    /// The query over one of `tenant`'s own collections.
    pub(crate) fn of(&'static self, tenant: &Tenant, values: impl Into<Vec<Value>>) -> Query {
        Query::new(self, Some(layout::tenant(tenant)), values.into())
    }

    /// Firestore indexes each field by itself, and can merge those indexes for equalities alone.
    pub(crate) fn needs_an_index(&self) -> bool {
        !self.equal.is_empty() && self.order.is_some()
    }
}

/// A comparison, under Firestore's name for it.
#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum Bound {
    GreaterThan,
    GreaterThanOrEqual,
    LessThan,
    LessThanOrEqual,
}

/// A [`Shape`], with its values.
#[derive(Clone)]
pub(crate) struct Query {
    shape: &'static Shape,
    /// The document that its collection lies under, if any.
    pub(crate) parent: Option<String>,
    filters: Vec<Value>,
}

impl Query {
    fn new(shape: &'static Shape, parent: Option<String>, values: Vec<Value>) -> Self {
        assert_eq!(shape.equal.len(), values.len(), "each field of the shape needs a value");
        let filters = shape.equal.iter().zip(values).map(|(field, it)| filter(field, "EQUAL", it));
        Self { shape, parent, filters: filters.collect() }
    }

    /// Bounds the field that it is ordered by. `None` leaves it open.
    pub(crate) fn bound(mut self, bound: Bound, value: Option<&impl Field>) -> Self {
        let (field, _) = self.shape.order.expect("only an ordered shape is bounded");
        self.filters.extend(value.map(|value| filter(field, bound.into(), value.encode())));
        self
    }

    /// A shape with no order is sorted by document name.
    pub(crate) fn encode(&self) -> Value {
        let (field, direction) = self.shape.order.unwrap_or(("__name__", "ASCENDING"));
        let mut query = json!({
            "from": [{"collectionId": self.shape.collection}],
            "orderBy": [{"field": {"fieldPath": field}, "direction": direction}],
        });
        if !self.filters.is_empty() {
            query["where"] = json!({"compositeFilter": {"op": "AND", "filters": self.filters}});
        }
        query
    }
}

fn filter(field: &str, operator: &str, value: Value) -> Value {
    json!({"fieldFilter": {"field": {"fieldPath": field}, "op": operator, "value": value}})
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shipped() -> Value {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/firestore.indexes.json");
        serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
    }

    /// Each field with the direction in which it is read.
    fn fields(shape: &Shape) -> impl Iterator<Item = (&str, &str)> {
        shape.equal.iter().map(|field| (*field, RISING)).chain(shape.order)
    }

    #[test]
    fn the_shipped_indexes_are_those_that_the_queries_need() {
        let index = |shape: &&Shape| {
            let fields = fields(shape).map(|(it, order)| json!({"fieldPath": it, "order": order}));
            let fields: Vec<_> = fields.collect();
            json!({"collectionGroup": shape.collection, "queryScope": "COLLECTION", "fields": fields})
        };
        let needed: Value = ALL.iter().filter(|it| it.needs_an_index()).map(index).collect();
        assert_eq!(shipped()["indexes"], needed);
    }

    #[test]
    fn no_override_takes_an_index_from_a_query_and_only_documents_expire() {
        let shipped = shipped();
        let overrides = shipped["fieldOverrides"].as_array().unwrap();
        for shape in ALL.iter().filter(|shape| !shape.needs_an_index()) {
            for (field, order) in fields(shape) {
                let covers = |it: &&Value| {
                    it["collectionGroup"] == shape.collection
                        && (it["fieldPath"] == field || it["fieldPath"] == "*")
                };
                let needed = json!({"order": order, "queryScope": "COLLECTION"});
                let keeps = |it: &Value| it["indexes"].as_array().unwrap().contains(&needed);
                assert!(overrides.iter().filter(covers).all(keeps), "{}.{field}", shape.collection);
            }
        }
        let expiring = overrides.iter().filter(|it| it["ttl"] == true);
        let expiring: Value =
            expiring.map(|it| json!([it["collectionGroup"], it["fieldPath"]])).collect();
        assert_eq!(expiring, json!([[DOCUMENTS, DOCUMENTS_BY_EXPIRY.order.unwrap().0]]));
    }
}
