//! The checks that every op must pass before its payload's fields are read.

use crate::protocol::json::Document;
use crate::protocol::payload::{Checked, Reason};
use crate::protocol::text::utf16_len;

const MAX_PAYLOAD_UNITS: usize = 16_384;

/// The account that an op with these authorities acts for.
pub(crate) fn signer<'a>(
    may_use_active: bool,
    active: &'a [String],
    posting: &'a [String],
) -> Checked<&'a str> {
    match (active, posting) {
        ([signer], []) if may_use_active => Ok(signer),
        ([_, ..], _) => Err(Reason::of("active_auth_not_allowed")),
        ([], []) => Err(Reason::of("no_posting_auth")),
        ([], [signer]) => Ok(signer),
        ([], _) => Err(Reason::of("multiple_posting_auths")),
    }
}

pub(crate) fn payload(bytes: &[u8]) -> Checked<Document> {
    let text = str::from_utf8(bytes).ok().filter(|text| utf16_len(text) <= MAX_PAYLOAD_UNITS);
    let document = text.and_then(Document::parse).filter(|document| !document.root().is_null());
    document.ok_or(Reason::of("malformed_json"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_payload_has_at_most_16384_utf16_units() {
        let string_of = |letters| format!(r#""😀{}""#, "é".repeat(letters));
        assert!(payload(string_of(16_380).as_bytes()).is_ok());
        assert_eq!(payload(string_of(16_381).as_bytes()).err(), Some(Reason::of("malformed_json")));
    }
}
