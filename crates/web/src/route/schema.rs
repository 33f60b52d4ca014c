//! What a route tells `/openapi.json` about itself.
//!
//! It keeps functions that make the schemas. The schemas themselves would take megabytes, and few
//! services are ever asked for them.

use serde_json::{Value, json};
use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa::{IntoParams, ToSchema};

use super::Route;

#[derive(Clone, Debug, Default)]
pub(crate) struct Schemas {
    pub(crate) summary: Option<&'static str>,
    parameters: Vec<fn() -> Vec<Parameter>>,
    pub(crate) body: Option<Schema>,
    pub(crate) reply: Option<Schema>,
    /// Whether the route was given two different reply schemas, which stops the start.
    pub(crate) has_conflict: bool,
    pub(crate) media_type: Option<&'static str>,
}

impl Schemas {
    pub(crate) fn parameters(&self) -> Vec<Value> {
        self.parameters.iter().flat_map(|make| make()).map(|it| json!(it)).collect()
    }

    /// The named schemas that its body and reply refer to.
    pub(crate) fn components(&self) -> Vec<(String, Value)> {
        let mut named = Vec::new();
        self.body.iter().chain(&self.reply).for_each(|it| (it.add_components)(&mut named));
        named.into_iter().map(|(name, schema)| (name, json!(schema))).collect()
    }
}

type Description = utoipa::openapi::RefOr<utoipa::openapi::Schema>;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Schema {
    describe: fn() -> Description,
    add_components: fn(&mut Vec<(String, Description)>),
}

impl Schema {
    fn of<T: ToSchema>() -> Self {
        Self { describe: T::schema, add_components: T::schemas }
    }

    pub(crate) fn to_json(self) -> Value {
        json!((self.describe)())
    }
}

impl<S> Route<S> {
    /// Sets a one-line description of the route.
    pub fn summary(mut self, summary: &'static str) -> Self {
        self.declaration.schemas.summary = Some(summary);
        self
    }

    /// Describes its query parameters. `T` may also describe path parameters, which are otherwise
    /// text.
    pub fn query<T: IntoParams>(mut self) -> Self {
        self.declaration.schemas.parameters.push(|| T::into_params(|| Some(ParameterIn::Query)));
        self
    }

    /// Describes its JSON request body.
    pub fn body<T: ToSchema>(mut self) -> Self {
        self.declaration.schemas.body = Some(Schema::of::<T>());
        self
    }

    /// Describes the response of a handler whose return type names no schema, such as a stream's
    /// messages or JSON that was rendered earlier. Nothing checks it against the handler, so prefer
    /// [`TypedJson`](crate::TypedJson). If the handler returns that, a different `T` here stops the
    /// start.
    pub fn reply<T: ToSchema>(mut self) -> Self {
        let (schemas, schema) = (&mut self.declaration.schemas, Schema::of::<T>());
        let earlier = schemas.reply.replace(schema);
        schemas.has_conflict |= earlier.is_some_and(|it| it.to_json() != schema.to_json());
        self
    }

    /// Sets the media type of its response, if that is not the usual one for its kind.
    pub fn media_type(mut self, media_type: &'static str) -> Self {
        self.declaration.schemas.media_type = Some(media_type);
        self
    }
}
