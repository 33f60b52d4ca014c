//! The HTTP side: the JSON API, the pages for users, and the pages in the console. Each handler
//! extracts its input, calls the service layer, and shapes the response.

pub(crate) mod api;
pub(crate) mod console;
pub(crate) mod pages;
