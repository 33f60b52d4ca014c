//! Market's defaults name real explorers and price sources. No test, benchmark or demo calls them.

use std::collections::BTreeSet;
use std::path::Path;

use gangway_core::config::{Config, Env};
use gangway_market::Settings;
use gangway_testkit::OFFLINE;

use crate::demo;
use crate::secrets::files;

fn outside_urls(env: Env) -> BTreeSet<String> {
    Settings::read(&mut Config::new(env)).unwrap().outside_urls()
}

#[test]
fn the_offline_settings_turn_off_all_that_the_defaults_call() {
    assert_eq!(outside_urls(Env::new()).len(), 20);
    assert_eq!(outside_urls(Env::from_iter(OFFLINE)), BTreeSet::new());
}

#[tokio::test]
async fn the_demo_has_the_offline_settings() {
    let demo = demo::start(&mut demo::command()).await;
    let env = Env::read_file(Path::new(&demo.settings)).unwrap();
    assert_eq!(OFFLINE.map(|(key, _)| (key, env.get(key).unwrap_or_default())), OFFLINE);
}

/// Rust's tests and benchmarks run the binary through one helper each, and Playwright's run the
/// demo. This finds any other way of starting Market.
#[tokio::test]
async fn whatever_starts_market_has_the_offline_settings() {
    const HELPERS: [&str; 2] =
        ["crates/gangway/tests/gangway/support/process.rs", "bench/src/harness/service.rs"];
    let mut checked = 0;
    for (name, text) in files().await {
        let is_test = name.contains("tests") || name.starts_with("e2e/");
        let turns_it_on = text.lines().any(|line| line.contains("APPS") && line.contains("market"));
        let starts_market = match name.rsplit_once('.') {
            Some((_, "rs")) if is_test && !name.ends_with("offline.rs") => {
                text.contains("Market::new()") && text.contains("Launch")
                    || text.contains("CARGO_BIN_EXE_gangway") && turns_it_on
            }
            // That helper starts from the demo's settings.
            Some((_, "ts")) => is_test && turns_it_on && !text.contains("demo.serveInstead("),
            _ => false,
        };
        if starts_market || HELPERS.contains(&name.as_str()) {
            checked += 1;
            let is_offline =
                text.contains("OFFLINE") || OFFLINE.iter().all(|(key, _)| text.contains(key));
            assert!(is_offline, "{name} starts Market without gangway_testkit::OFFLINE");
        }
    }
    assert!(checked > HELPERS.len());
}
