//! Reading a small file that a person wrote, however their editor saved it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const MAX_BYTES: u64 = 256 * 1024;

/// Reads a file of up to 256 KiB, in UTF-8 or UTF-16. The result has no byte order mark, and its
/// lines end in `\n`.
///
/// # Errors
///
/// If the file cannot be read, is too large, or is in another encoding.
pub fn read(path: &Path) -> io::Result<String> {
    read_up_to(path, MAX_BYTES)
}

pub(crate) fn read_up_to(path: &Path, max_bytes: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    let mut file = File::open(path)?.take(max_bytes + 1);
    file.read_to_end(&mut bytes)?;
    if file.limit() == 0 {
        return Err(io::Error::other(format!("it is over {} KiB", max_bytes / 1024)));
    }
    decode(&bytes).map_err(|why| io::Error::other(format!("it {why}")))
}

pub(super) fn decode(bytes: &[u8]) -> Result<String, &'static str> {
    // PowerShell's `>` and Notepad's "Unicode" write UTF-16.
    let text = match bytes {
        [0xff, 0xfe, ..] => utf16(bytes, u16::from_le_bytes),
        [0xfe, 0xff, ..] => utf16(bytes, u16::from_be_bytes),
        _ => String::from_utf8(bytes.to_vec()).ok(),
    };
    let text = text.ok_or("must be UTF-8 or UTF-16 text")?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, []) = bytes.as_chunks() else { return None };
    char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().ok()
}
