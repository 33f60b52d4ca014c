//! Runs the target that `GANGWAY_FUZZ_TARGET` names, on the corpus in `./corpus`.
//!
//! A target is one or more functions of bytes that panic when a property fails. Each lives beside
//! its parser, in that crate's `fuzzing` module, where property tests drive it too.

#![no_main]

mod seeds;

use std::sync::LazyLock;

use serde_json::Value;

struct Target {
    name: &'static str,
    /// Each gets every input.
    checks: &'static [fn(&[u8])],
    /// Makes a first input of a value in the recordings, if it is of the right kind.
    seed: fn(&Value) -> Option<String>,
}

const TARGETS: [Target; 12] = [
    Target { name: "assets", checks: &[gangway_graphene::fuzzing::assets], seed: seeds::asset },
    Target { name: "keys", checks: &[gangway_graphene::fuzzing::keys], seed: seeds::key },
    Target { name: "blocks", checks: &[gangway_chain::fuzzing::blocks], seed: seeds::block },
    Target { name: "payloads", checks: &[gangway_market::fuzzing::payloads], seed: seeds::payload },
    Target { name: "cursors", checks: &[gangway_market::fuzzing::cursors], seed: seeds::cursor },
    Target { name: "cookies", checks: &[gangway_web::fuzzing::cookies], seed: seeds::cookie },
    Target { name: "requests", checks: &[gangway_web::fuzzing::requests], seed: seeds::request },
    Target {
        name: "uploads",
        checks: &[gangway_web::fuzzing::multipart, gangway_files::fuzzing::files],
        seed: |_| None,
    },
    Target {
        name: "fields",
        checks: &[
            gangway_web::fuzzing::fields,
            gangway_web::fuzzing::accepted_languages,
            gangway_pay::fuzzing::amounts,
            gangway_join::fuzzing::invitation_codes,
        ],
        seed: seeds::asset,
    },
    Target {
        name: "bodies",
        checks: &[gangway_market::fuzzing::gateway, gangway_relay::fuzzing::requests],
        seed: seeds::request_body,
    },
    Target {
        name: "replies",
        checks: &[
            gangway_prices::fuzzing::replies,
            gangway_market::fuzzing::explorers,
            gangway_accounts::fuzzing::claims,
        ],
        seed: seeds::outside_reply,
    },
    Target {
        name: "settings",
        checks: &[
            gangway_core::fuzzing::env_files,
            gangway_web::fuzzing::policies,
            gangway_web::fuzzing::catalogues,
            gangway_join::fuzzing::name_patterns,
        ],
        seed: |_| None,
    },
];

static CHOSEN: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("GANGWAY_FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| {
        eprintln!("`{name}` is none of the targets: {}", TARGETS.map(|it| it.name).join(", "));
        std::process::exit(2)
    })
});

libfuzzer_sys::fuzz_target!(init: seeds::plant(CHOSEN.name, CHOSEN.seed), |bytes: &[u8]| {
    CHOSEN.checks.iter().for_each(|check| check(bytes));
});
