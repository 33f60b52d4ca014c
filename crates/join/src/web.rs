//! The HTTP side: the API, the newcomer's pages and the operator's console.

pub(crate) mod api;
pub(crate) mod console;
pub(crate) mod funnel;
pub(crate) mod visitor;
