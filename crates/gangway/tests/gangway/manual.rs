//! `gangway manual`, and the pages of the manual that must keep step with the code.

use std::fs;

use tempfile::TempDir;

use crate::support::{gangway, outcome};

#[tokio::test]
async fn the_page_of_settings_is_what_the_declarations_give() {
    let printed = outcome(&mut gangway(&["manual", "settings"])).await.unwrap();
    assert!(printed.contains("| `PORT` | `4000` |") && printed.contains("\n## Market\n"));
    assert!(
        printed == include_str!("../../../../docs/look-up/configuration.md"),
        "run `cargo run -- manual settings > docs/look-up/configuration.md`"
    );
}

#[tokio::test]
async fn completions_and_man_pages_reach_the_subcommands() {
    let script = outcome(&mut gangway(&["manual", "completions", "bash"])).await.unwrap();
    assert!(script.contains("reconcile") && script.contains("--env-file"));

    let folder = TempDir::new().unwrap();
    let pages = folder.path().join("man1");
    outcome(gangway(&["manual", "pages"]).arg(&pages)).await.unwrap();
    let read = |page| fs::read_to_string(pages.join(page)).unwrap();
    assert!(read("gangway.1").contains(r"gangway\-serve(1)"));
    assert!(read("gangway-orders-refund.1").contains("Give a held payment back"));
}
