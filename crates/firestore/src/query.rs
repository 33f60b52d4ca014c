//! A query: one of the [shapes](crate::shapes), with its values.

use serde_json::{Value, json};

use crate::fields::Field;
use crate::shapes::Shape;

/// A comparison, under Firestore's name for it.
#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum Bound {
    GreaterThan,
    GreaterThanOrEqual,
    LessThan,
    LessThanOrEqual,
}

#[derive(Clone)]
pub(crate) struct Query {
    shape: &'static Shape,
    /// The document that its collection lies under, if any.
    pub(crate) parent: Option<String>,
    filters: Vec<Value>,
}

impl Query {
    pub(crate) fn new(shape: &'static Shape, parent: Option<String>, values: Vec<Value>) -> Self {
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
