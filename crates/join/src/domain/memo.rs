//! How a memo is shown to an operator.

const MAX_MEMO_CHARS: usize = 200;

/// A private key has 51 characters, and a master password 52.
const KEY_CHARS: usize = 50;

/// A memo, made safe to display. People sometimes paste a private key into a memo, so one that may
/// hold a key is hidden.
pub(crate) fn shown_memo(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    if text.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| word.len() >= KEY_CHARS) {
        return "(hidden, since it may hold a key)".to_owned();
    }
    let mut shown = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let start: String = shown.by_ref().take(MAX_MEMO_CHARS).collect();
    if shown.next().is_some() { start + "…" } else { start }
}
