//! What a buyer asks of the operator, when their order's page offers nothing that helps.

use gangway_core::db::FromRow;
use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

const MAX_MESSAGE_CHARS: usize = 1_000;
const MAX_CONTACT_CHARS: usize = 200;

/// The length of a private key. A master password is a private key with a `P` before it.
const KEY_CHARS: usize = 51;

/// A buyer's request about their order.
#[derive(Clone, Debug, PartialEq, Eq, FromRow, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RequestView {
    pub message: String,
    /// How to reach the buyer, in their own words.
    pub contact: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    /// Whether it still waits for an operator.
    pub is_open: bool,
}

impl RequestView {
    /// Reads what a buyer has typed.
    ///
    /// # Errors
    ///
    /// What is wrong with it, as a message for the buyer.
    pub(crate) fn new(message: &str, contact: &str, now: Timestamp) -> Result<Self, &'static str> {
        let (message, contact) = (tidy(message), tidy(contact).replace('\n', " "));
        if message.is_empty() || message.chars().count() > MAX_MESSAGE_CHARS {
            return Err("the message must have 1 to 1,000 characters");
        }
        if contact.chars().count() > MAX_CONTACT_CHARS {
            return Err("the contact must have at most 200 characters");
        }
        if holds_a_key(&message) || holds_a_key(&contact) {
            return Err("the request must not hold a private key or a master password");
        }
        let contact = Some(contact).filter(|it| !it.is_empty());
        Ok(Self { message, contact, created_at: now, is_open: true })
    }
}

/// Trims `text`, and leaves no control character in it but line feeds.
fn tidy(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(|line| line.replace(char::is_control, " ")).collect();
    lines.join("\n").trim().to_owned()
}

fn holds_a_key(text: &str) -> bool {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    let mut words = words.map(|word| word.strip_prefix('P').unwrap_or(word));
    words.any(|word| word.len() == KEY_CHARS && word.starts_with('5'))
}
