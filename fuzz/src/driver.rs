//! Runs the target that `GANGWAY_FUZZ_TARGET` names, on the corpus in `./corpus`.
//!
//! A target is a function of bytes that panics when a property fails. It lives beside its parser,
//! in that crate's `fuzzing` module, where property tests drive it too.

#![no_main]

mod seeds;

use std::sync::LazyLock;

use serde_json::Value;

struct Target {
    name: &'static str,
    check: fn(&[u8]),
    /// Makes a first input of a value in the recordings, if it is of the right kind.
    seed: fn(&Value) -> Option<String>,
}

const TARGETS: [Target; 7] = [
    Target { name: "assets", check: gangway_graphene::fuzzing::assets, seed: seeds::asset },
    Target { name: "keys", check: gangway_graphene::fuzzing::keys, seed: seeds::key },
    Target { name: "blocks", check: gangway_chain::fuzzing::blocks, seed: seeds::block },
    Target { name: "payloads", check: gangway_market::fuzzing::payloads, seed: seeds::payload },
    Target { name: "cursors", check: gangway_market::fuzzing::cursors, seed: seeds::cursor },
    Target { name: "cookies", check: gangway_web::fuzzing::cookies, seed: seeds::cookie },
    Target { name: "requests", check: gangway_web::fuzzing::requests, seed: seeds::request },
];

static CHOSEN: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("GANGWAY_FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| {
        eprintln!("`{name}` is none of the targets: {}", TARGETS.map(|it| it.name).join(", "));
        std::process::exit(2)
    })
});

libfuzzer_sys::fuzz_target!(init: seeds::plant(CHOSEN.seed), |bytes: &[u8]| (CHOSEN.check)(bytes));
