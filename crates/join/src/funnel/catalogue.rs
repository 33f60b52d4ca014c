//! Every word of the funnel, in one file that the browser's bundle imports too.

use std::collections::HashMap;
use std::sync::LazyLock;

static MESSAGES: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../templates/funnel/messages.json"))
        .expect("the catalogue is a JSON object of strings")
});

#[derive(Debug, thiserror::Error)]
#[error("the catalogue has no message `{0}`")]
pub(super) struct MissingMessage(String);

/// A message as plain text, with its `{placeholders}` unfilled.
pub(super) fn message(key: &str) -> Result<&'static str, MissingMessage> {
    MESSAGES.get(key).map(String::as_str).ok_or_else(|| MissingMessage(key.to_owned()))
}
