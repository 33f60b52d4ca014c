//! The templates and assets that a project's code and templates name. One that is gone fails the
//! build; `doctor` lists them all at once, without compiling.

use std::fs;
use std::path::Path;

use gangway_web::Check;
use walkdir::WalkDir;

/// The folder to search, the text before a quoted name there, and the folder that it is a name in.
const MENTIONS: [(&str, &str, &str); 5] = [
    ("src", "#[template(path = \"", "templates/"),
    ("src", "asset!(\"", ""),
    ("templates", "extends \"", "templates/"),
    ("templates", "include \"", "templates/"),
    ("templates", "import \"", "templates/"),
];

pub(super) fn missing(root: &Path) -> Vec<Check> {
    let mut checks = Vec::new();
    for (folder, before, home) in MENTIONS {
        for file in WalkDir::new(root.join(folder)).sort_by_file_name().into_iter().flatten() {
            let text = fs::read_to_string(file.path()).unwrap_or_default();
            let subject = file.path().strip_prefix(root).unwrap_or(file.path());
            for (name, _) in text.split(before).skip(1).filter_map(|it| it.split_once('"')) {
                let is_beside = folder == "templates" && file.path().with_file_name(name).is_file();
                if !is_beside && !root.join(home).join(name).is_file() {
                    let finding = format!("Its {home}{name} is missing.");
                    let remedy = "Bring it back, or name another.";
                    checks.push(Check::fail(subject.display().to_string(), finding, remedy));
                }
            }
        }
    }
    checks
}
