//! What a text message says.

use serde::{Deserialize, Serialize};

use super::Phone;
use crate::outbox::{Intent, InvalidIntent};

const MAX_CHARS: usize = 1_600;
const MAX_CODE_CHARS: usize = 20;

/// A text message to one number.
#[derive(Clone, Serialize, Deserialize)]
#[must_use]
pub struct Sms {
    pub(super) to: Phone,
    body: Body,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Body {
    Text(String),
    Code(String),
}

impl Sms {
    /// Its channel in the outbox.
    pub const CHANNEL: &str = "sms";

    /// Exactly `text`, of up to 1,600 characters.
    pub fn new(to: Phone, text: impl Into<String>) -> Self {
        Self { to, body: Body::Text(text.into()) }
    }

    /// A verification code of up to 20 characters, in the usual words.
    pub fn code(to: Phone, code: impl Into<String>) -> Self {
        Self { to, body: Body::Code(code.into()) }
    }

    /// What its reader will see, from the site called `name`.
    pub fn render(&self, name: &str) -> String {
        match &self.body {
            Body::Text(text) => text.clone(),
            Body::Code(code) => format!("{code} is your {name} code. Do not share it."),
        }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let (text, limit) = match &self.body {
            Body::Text(text) => (text, MAX_CHARS),
            Body::Code(code) => (code, MAX_CODE_CHARS),
        };
        let fits = !text.trim().is_empty() && text.chars().count() <= limit;
        fits.then_some(()).ok_or(format!("the text message needs 1 to {limit} characters"))
    }
}

impl Intent {
    /// A text message.
    pub fn sms(sms: &Sms) -> Result<Self, InvalidIntent> {
        sms.check().map_err(|why| InvalidIntent::new(&why))?;
        Self::new(Sms::CHANNEL, sms)
    }
}
