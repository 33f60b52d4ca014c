//! Which crate may use which. A crate may also use what those use; dev-dependencies are free.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

const ANY: &[&str] = &["*"];
const USES: &[(&str, &[&str])] = &[
    ("core", &[]),
    ("macros", &[]),
    ("web", &["core", "macros"]),
    ("accounts", &["web"]),
    ("pay", &["web"]),
    ("kernel", &["core", "web", "accounts", "pay", "standins"]),
    ("scaffold", &["kernel"]),
    ("graphene", &[]),
    ("chain", &["graphene", "core"]),
    ("devnet", &["graphene"]),
    ("standins", &["core"]),
    ("join", &["web", "pay", "chain"]),
    ("market", &["web", "chain"]),
    ("demo", ANY),
    ("gangway", ANY),
];

fn may_use(user: &str, used: &str) -> bool {
    let mut direct = USES.iter().filter(|(name, _)| *name == user).flat_map(|(_, uses)| *uses);
    direct.any(|&next| next == "*" || next == used || may_use(next, used))
}

fn folder_name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

#[test]
fn each_crate_uses_only_the_layers_below_it() {
    assert!(may_use("join", "graphene") && !may_use("kernel", "graphene"));
    let arguments = ["metadata", "--no-deps", "--offline", "--format-version=1"];
    let output = Command::new(env!("CARGO")).args(arguments).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let mut edges = Vec::new();
    for package in metadata["packages"].as_array().unwrap() {
        let folder = Path::new(package["manifest_path"].as_str().unwrap()).parent().unwrap();
        if folder_name(folder.parent().unwrap()) != "crates" {
            continue;
        }
        let user = folder_name(folder);
        assert!(USES.iter().any(|(name, _)| *name == user), "give `{user}` a place in USES");
        let dependencies = package["dependencies"].as_array().unwrap().iter();
        let paths = dependencies.filter(|d| d["kind"] != "dev").filter_map(|d| d["path"].as_str());
        edges.extend(paths.map(|path| (user, folder_name(Path::new(path)))));
    }
    assert!(edges.contains(&("web", "core")));
    edges.retain(|(user, used)| !may_use(user, used));
    assert_eq!(edges, [], "these dependencies cross the layers");
}
