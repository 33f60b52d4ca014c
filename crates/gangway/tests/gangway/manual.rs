//! `gangway manual`, and the pages of the manual that must keep step with the code.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::secrets::{ROOT, files};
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

#[tokio::test]
async fn every_link_and_every_mention_of_a_page_leads_somewhere() {
    let (mut checked, mut broken) = (0, Vec::new());
    for (name, text) in files().await {
        let file = Path::new(ROOT).join(&name);
        let links = if name.ends_with(".md") { relative_links(&text) } else { Vec::new() };
        let links = links.into_iter().map(|link| (file.as_path(), link));
        // A page that is mentioned by its path is relative to the root, as the README's links are.
        let readme = Path::new(ROOT).join("README.md");
        for (from, link) in links.chain(mentioned_pages(&text).map(|it| (readme.as_path(), it))) {
            checked += 1;
            if !leads_somewhere(from, link) {
                broken.push(format!("{name}: {link}"));
            }
        }
    }
    assert!(checked > 100);
    assert_eq!(broken, [""; 0]);
}

/// The lines of a Markdown page that are not in a code block.
fn prose(page: &str) -> impl Iterator<Item = &str> {
    page.split("```").step_by(2).flat_map(str::lines)
}

/// The targets of a page's links and images, without URLs.
fn relative_links(page: &str) -> Vec<&str> {
    let starts = prose(page).flat_map(|line| ["](", "src=\""].map(|it| line.split(it).skip(1)));
    let targets = starts.flatten().filter_map(|rest| rest.split([')', '"']).next());
    targets.filter(|target| !target.contains(':')).collect()
}

/// Each path in `text` that names a page under `docs/`, with its anchor.
fn mentioned_pages(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_ascii_alphanumeric() && !"/._-#".contains(it))
        .map(|word| word.trim_start_matches("../").trim_end_matches('.'))
        .filter(|word| word.starts_with("docs/") && word.contains(".md"))
}

fn leads_somewhere(from: &Path, link: &str) -> bool {
    let (path, wanted) = link.split_once('#').unwrap_or((link, ""));
    let target = if path.is_empty() { from.to_owned() } else { from.with_file_name(path) };
    if wanted.is_empty() {
        return target.exists();
    }
    let page = fs::read_to_string(target).unwrap_or_default();
    prose(&page).filter(|line| line.starts_with('#')).any(|heading| anchor(heading) == wanted)
}

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.chars().filter(|it| it.is_alphanumeric() || "-_".contains(*it)).collect()
}
