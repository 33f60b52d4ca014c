//! Pages from typed templates.

use askama::Template;
use axum::response::{Html, IntoResponse, Response};

use crate::Error;

/// Renders an askama template as the reply. The security policy allows no inline script or style:
/// link an [`Asset`](crate::Asset).
#[derive(Clone, Debug)]
pub struct Page<T>(pub T);

impl<T: Template> IntoResponse for Page<T> {
    fn into_response(self) -> Response {
        self.0.render().map(Html).map_err(Error::internal).into_response()
    }
}
