//! What users, staff and other apps can do with accounts. The API, the pages and the commands all
//! call these functions.

pub(crate) mod admin;
pub(crate) mod directory;
pub(crate) mod flows;
pub(crate) mod key_check;
pub(crate) mod session;
