//! Gives tests the recordings of real nodes, which live beside the checkout in `../shared/`.
//!
//! A test that reads them belongs in a module named `recorded`, which is how `cargo xtask test`
//! knows what it cannot run without the folder.

use std::path::{Path, PathBuf};

use serde_json::Value;

/// The path of a recording, such as `chain/blocks.jsonl`.
pub fn path(recording: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared").join(recording)
}

/// A recording's exact bytes.
pub fn bytes(recording: &str) -> Vec<u8> {
    let path = path(recording);
    std::fs::read(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
}

/// A `.json` recording.
pub fn json(recording: &str) -> Value {
    serde_json::from_slice(&bytes(recording)).expect("the recording is JSON")
}

/// The lines of a `.jsonl` recording, of which there is at least one.
pub fn lines(recording: &str) -> Vec<Value> {
    let lines = serde_json::Deserializer::from_slice(&bytes(recording))
        .into_iter()
        .collect::<Result<Vec<Value>, _>>()
        .expect("every line of the recording is JSON");
    assert!(!lines.is_empty(), "{recording} is empty");
    lines
}

/// The line of a `.jsonl` recording that has this `name`.
pub fn named(recording: &str, name: &str) -> Value {
    lines(recording)
        .into_iter()
        .find(|line| line["name"] == name)
        .unwrap_or_else(|| panic!("{recording} has no line named {name}"))
}
