//! What a route tells `/openapi.json` about itself.

use serde_json::{Map, Value, json};
use utoipa::openapi::path::ParameterIn;
use utoipa::{IntoParams, ToSchema};

use super::Route;

#[derive(Clone, Debug, Default)]
pub(crate) struct Schemas {
    pub(crate) summary: Option<&'static str>,
    pub(crate) parameters: Vec<Value>,
    pub(crate) body: Option<Value>,
    pub(crate) reply: Option<Value>,
    /// Whether the route was given two different reply schemas, which stops the start.
    pub(crate) has_conflict: bool,
    pub(crate) media_type: Option<&'static str>,
    /// The named schemas that the others refer to.
    pub(crate) components: Map<String, Value>,
}

impl Schemas {
    fn of<T: ToSchema>(&mut self) -> Value {
        let mut named = Vec::new();
        T::schemas(&mut named);
        self.components.extend(named.into_iter().map(|(name, schema)| (name, json!(schema))));
        json!(T::schema())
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
        let parameters = T::into_params(|| Some(ParameterIn::Query));
        self.declaration.schemas.parameters.extend(parameters.iter().map(|it| json!(it)));
        self
    }

    /// Describes its JSON request body.
    pub fn body<T: ToSchema>(mut self) -> Self {
        self.declaration.schemas.body = Some(self.declaration.schemas.of::<T>());
        self
    }

    /// Describes the response of a handler whose return type names no schema, such as a stream's
    /// messages or JSON that was rendered earlier. Nothing checks it against the handler, so prefer
    /// [`TypedJson`](crate::TypedJson). If the handler returns that, a different `T` here stops the
    /// start.
    pub fn reply<T: ToSchema>(mut self) -> Self {
        let schemas = &mut self.declaration.schemas;
        let schema = schemas.of::<T>();
        schemas.has_conflict |= *schemas.reply.get_or_insert_with(|| schema.clone()) != schema;
        self
    }

    /// Sets the media type of its response, if that is not the usual one for its kind.
    pub fn media_type(mut self, media_type: &'static str) -> Self {
        self.declaration.schemas.media_type = Some(media_type);
        self
    }
}
