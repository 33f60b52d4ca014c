//! Parses what an operator types, on the command line or in the console.

use gangway_graphene::{AccountName, NameError};

use crate::domain::{Rail, Reference};

pub(crate) fn reference(text: &str) -> Result<Reference, &'static str> {
    text.trim().parse().map_err(|_| "an order's reference has 24 hex digits")
}

pub(crate) fn account(text: &str) -> Result<AccountName, NameError> {
    text.trim().trim_start_matches('@').to_ascii_lowercase().parse()
}

pub(crate) fn chain(text: &str) -> Result<Rail, &'static str> {
    let rail = text.to_ascii_uppercase().parse::<Rail>().ok();
    rail.filter(|it| it.network().is_some()).ok_or("must be blurt, hive or steem")
}
