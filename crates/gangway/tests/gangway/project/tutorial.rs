//! Follows the tutorial as a reader would.

use std::fs;

use super::workshop::Project;

const TUTORIAL: &str = include_str!("../../../../../docs/build/tutorial.md");
const MAX_LINES: usize = 200;

/// A fenced block, and the paragraph before it.
struct Listing {
    before: &'static str,
    language: &'static str,
    text: &'static str,
}

impl Listing {
    fn all() -> Vec<Self> {
        let parts: Vec<_> = TUTORIAL.split("```").collect();
        let listing = |[prose, block]: &[&'static str; 2]| {
            let (language, text) = block.split_once('\n').unwrap();
            Self { before: prose.trim_end().rsplit("\n\n").next().unwrap(), language, text }
        };
        parts.as_chunks().0.iter().map(listing).collect()
    }

    /// The file that the paragraph names last.
    fn file(&self) -> &'static str {
        let file = self.before.strip_suffix("`:").and_then(|it| it.rsplit('`').next());
        file.unwrap_or_else(|| panic!("no file is named in: {}", self.before))
    }

    fn typed_lines(&self) -> usize {
        match self.language {
            "text" => 0,
            "diff" => self.text.lines().filter(|line| line.starts_with('+')).count(),
            _ => self.text.lines().count(),
        }
    }
}

/// Runs each `gangway generate`, writes each file, and applies each diff.
pub(super) async fn follow(project: &Project) {
    for listing in Listing::all() {
        let lines = listing.text.lines();
        match listing.language {
            "text" => {}
            "sh" => {
                for arguments in lines.filter_map(|it| it.strip_prefix("gangway generate ")) {
                    let arguments = arguments.replace('\'', "");
                    project.gangway(&format!("generate {arguments}")).await.unwrap();
                }
            }
            "diff" => {
                for hunk in listing.text.split("@@\n") {
                    let without = |sign| -> String {
                        let kept = hunk.lines().filter(|line| !line.starts_with(sign));
                        kept.map(|line| format!("{}\n", line.get(1..).unwrap_or(""))).collect()
                    };
                    let (file, old) = (listing.file(), without('+'));
                    assert_eq!(project.read(file).matches(&old).count(), 1, "{file}: {old}");
                    project.edit(file, &old, &without('-'));
                }
            }
            _ if listing.before.contains("to the end of") => {
                project.append(listing.file(), listing.text);
            }
            _ => {
                let file = project.path(listing.file());
                assert_eq!(file.exists(), listing.before.contains("Replace"), "{}", listing.file());
                fs::write(file, listing.text).unwrap();
            }
        }
    }
}

/// Commands, blank lines and the site's test count too.
#[test]
fn it_takes_at_most_200_lines_and_no_script() {
    let listings = Listing::all();
    let lines: usize = listings.iter().map(Listing::typed_lines).sum();
    println!("The tutorial has {lines} lines to type.");

    assert!((1..=MAX_LINES).contains(&lines), "{lines} lines");
    assert!(listings.iter().all(|listing| !listing.text.contains("<script")));
}
