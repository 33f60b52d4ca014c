//! Which crate may use which, and inside a crate, which folder. A crate may also use what those
//! use; dev-dependencies are free.

mod imports;

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use self::imports::Imports;

const ANY: &[&str] = &["*"];
const USES: &[(&str, &[&str])] = &[
    ("core", &["macros"]),
    ("macros", &[]),
    ("web", &["core", "macros"]),
    ("accounts", &["web"]),
    ("files", &["web"]),
    ("firestore", &["accounts"]),
    ("pay", &["web"]),
    ("kernel", &["core", "web", "accounts", "files", "firestore", "pay", "standins"]),
    ("scaffold", &["kernel"]),
    ("graphene", &[]),
    ("chain", &["graphene", "core"]),
    ("devnet", &["graphene"]),
    ("standins", &["core"]),
    ("prices", &["core"]),
    ("join", &["web", "pay", "chain", "prices"]),
    ("market", &["web", "chain", "prices"]),
    ("relay", &["join", "market"]),
    ("demo", ANY),
    ("gangway", ANY),
];

/// A crate's top-level modules, from the top layer down. A module may use those in its own row and
/// in later ones.
const LAYERS: &[(&str, &[&[&str]])] = &[
    (
        "web",
        &[
            &["host"],
            &["app"],
            &["console"],
            &["form"],
            &["page"],
            &["route"],
            &["request"],
            &["encoding", "error"],
        ],
    ),
    // join
    (
        "join",
        &[
            &["app"],
            &["web", "cli"],
            &["workers"],
            &["service"],
            &["settings"],
            &["store"],
            &["domain"],
            &["prices"],
        ],
    ),
    // market
    (
        "market",
        &[
            &["app", "fuzzing"],
            &["web", "cli", "reader"],
            &["indexer"],
            &["features"],
            &["log"],
            &["settings"],
            &["protocol"],
        ],
    ),
    // relay
    (
        "relay",
        &[&["app"], &["web", "workers"], &["service"], &["settings"], &["store"], &["domain"]],
    ),
    // accounts
    (
        "accounts",
        &[
            &["app"],
            &["web", "cli"],
            &["service"],
            &["context"],
            &["settings"],
            &["theme", "projections"],
            &["model"],
            &["store"],
        ],
    ),
    // core
    (
        "core",
        &[
            &["testing"],
            &["siren"],
            &["mail"],
            &["journal"],
            &["jobs"],
            &["db"],
            &["crypto", "log", "outbound"],
            &["config", "file"],
            &["base"],
        ],
    ),
    // kernel
    (
        "kernel",
        &[
            &["cli"],
            &["project", "resource"],
            &["service"],
            &["built_in"],
            &["storage"],
            &["apps", "settings", "text"],
        ],
    ),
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

#[test]
fn each_folder_uses_only_the_layers_below_it() {
    let mut faults = Vec::new();
    for (name, layers) in LAYERS {
        let layer_of = |module: &str| {
            let layer = layers.iter().position(|layer| layer.contains(&module));
            layer.unwrap_or_else(|| panic!("give `{name}::{module}` a place in LAYERS"))
        };
        for ((_, user, used), file) in Imports::of(name).edges.iter().filter(|it| it.0.0.is_empty())
        {
            if layer_of(used) < layer_of(user) {
                faults.push(format!("{name}: {file} uses `{used}`, which is above it"));
            }
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

/// Files in one folder may need each other. A folder and anything outside it may not.
#[test]
fn no_cycle_crosses_the_edge_of_a_folder() {
    assert!(!Imports::of("core").edges.is_empty());
    let faults: Vec<_> = USES.iter().flat_map(|(name, _)| Imports::of(name).cycles()).collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn the_starter_builds_nothing_that_is_optional() {
    let arguments = "tree --offline --package starter --edges normal,build --prefix none --format";
    let output = Command::new(env!("CARGO")).args(arguments.split(' ')).arg("{p} {f}").output();
    let tree = String::from_utf8(output.unwrap().stdout).unwrap();
    let words: Vec<_> = tree.split([' ', ',', '\n']).collect();
    assert!(words.contains(&"gangway-accounts"), "{tree}");
    let optional = ["oidc", "image", "rusty-s3", "gcp_auth", "opentelemetry", "h2"];
    for crate_or_feature in optional {
        assert!(!words.contains(&crate_or_feature), "the starter builds {crate_or_feature}");
    }
}
