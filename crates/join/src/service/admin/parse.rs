//! Parses what an operator types, on the command line or in the console.

use gangway_graphene::Asset;

use super::refuse;
use crate::domain::{PaymentMatch, Rail, Reference};
use crate::settings;
pub(crate) use crate::settings::typed_account as account;

const MAX_PAYMENT_ID_BYTES: usize = 64;
const MAX_REASON_CHARS: usize = 200;

/// `text` as payments' ids are stored, unless it cannot be one.
pub(crate) fn payment_id(text: &str) -> Option<String> {
    let id = text.trim();
    let is_one = id.len() <= MAX_PAYMENT_ID_BYTES && id.bytes().all(|byte| byte.is_ascii_graphic());
    is_one.then(|| id.to_ascii_uppercase())
}

/// An operator's reason for an action, as one line.
pub(super) fn reason(text: &str) -> super::Result<String> {
    let words = text.split(|it: char| it.is_whitespace() || it.is_control());
    let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    if line.chars().count() > MAX_REASON_CHARS {
        refuse!("A reason has at most {MAX_REASON_CHARS} characters.");
    }
    Ok(line)
}

/// An amount of BLURT that is negative if it went out, such as `-10` or `+2.500 BLURT`.
pub(crate) fn signed_blurt(text: &str) -> Result<Asset, String> {
    let text = text.trim();
    match text.strip_prefix(['-', '−']) {
        Some(size) => settings::blurt(size.trim_start()).map(|it| Asset::blurt(-it.units)),
        None => settings::blurt(text.trim_start_matches('+').trim_start()),
    }
}

pub(crate) fn rail(text: &str) -> Result<Rail, String> {
    text.trim().to_ascii_uppercase().parse()
}

/// Why a payment is held, such as `late`.
pub(crate) fn standing(text: &str) -> Result<PaymentMatch, String> {
    text.trim().to_ascii_lowercase().parse().map_err(|_| {
        let words: Vec<_> = PaymentMatch::ALL.iter().map(|it| it.as_str()).collect();
        format!("must be one of: {}", words.join(", "))
    })
}

pub(crate) fn reference(text: &str) -> Result<Reference, &'static str> {
    text.trim().parse().map_err(|_| "an order's reference has 24 hex digits")
}

pub(crate) fn chain(text: &str) -> Result<Rail, &'static str> {
    rail(text).ok().filter(|it| it.network().is_some()).ok_or("must be blurt, hive or steem")
}
