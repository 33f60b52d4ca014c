//! `gangway new`.

use std::fs;
use std::path::Path;

use gangway_core::config::Env;
use walkdir::WalkDir;

use super::workshop::Workshop;

#[tokio::test]
async fn a_new_project_has_the_starter_its_own_secrets_and_no_chain_crate() {
    let workshop = Workshop::new().await;
    let project = workshop.project("corner-shop").await;

    let starter = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../starter");
    for folder in ["assets", "migrations", "src", "templates"] {
        let files = WalkDir::new(starter.join(folder)).into_iter().flatten();
        for file in files.filter(|it| it.file_type().is_file()) {
            let path = file.path().strip_prefix(&starter).unwrap().to_str().unwrap();
            assert_eq!(project.read(path), fs::read_to_string(file.path()).unwrap());
        }
    }
    assert!(project.read("env/customer.json").contains(r#""name": "Corner shop""#));
    assert!(project.read("Dockerfile").contains("target/release/corner-shop"));

    let settings = project.read("env/dev.env") + &project.read("env/prod.env");
    assert!(settings.contains("#SITE_MINUTES_TO_PAY=60"), "{settings}");
    for name in ["JOIN", "join", "BLURT", "ORDER_STORE_FILE"] {
        assert!(!settings.contains(name), "{name} is in: {settings}");
    }

    let [dev, prod] = ["env/dev.env", "env/prod.env"].map(|it| Env::read_file(&project.path(it)));
    let [dev, prod] =
        [dev, prod].map(|env| env.unwrap().get("PASSWORD_PEPPER").unwrap().to_owned());
    assert!(dev.len() == 64 && dev != prod);
    let tracked = project.command("git", "status --porcelain --untracked-files").output().await;
    let tracked = String::from_utf8(tracked.unwrap().stdout).unwrap();
    assert!(tracked.contains("env/customer.json") && !tracked.contains(".env"), "{tracked}");

    let lock = project.read("Cargo.lock");
    let ours: Vec<_> = lock.lines().filter_map(|it| it.strip_prefix("name = \"gangway-")).collect();
    assert_eq!(ours.concat(), r#"accounts"core"files"firestore"kernel"macros"pay"standins"web""#);
    assert!(!lock.contains("secp256k1"));
}

#[tokio::test]
async fn a_refusal_names_its_cause_and_leaves_nothing() {
    let workshop = Workshop::new().await;
    let url = workshop.url();
    workshop.commit("Break", "crates/kernel/Cargo.toml", "[package]", "[package").await;
    let entries = || fs::read_dir(workshop.folder()).unwrap().count();
    let before = entries();

    for (arguments, cause) in [
        (format!("Shop --kernel {url}"), "lowercase letters"),
        (format!("tokio --kernel {url}"), "cannot call a project tokio"),
        (format!("fetcher --kernel {url}"), "fetcher is there already"),
        ("shop --kernel nowhere".to_owned(), "nowhere is not a folder"),
        ("shop --kernel fetcher".to_owned(), "cannot fetch the kernel"),
        ("shop --kernel http://me:hunter2@127.0.0.1:1/k".to_owned(), "credential helper"),
        (format!("shop --kernel {url}"), "shop was not made"),
    ] {
        let refusal = workshop.gangway(&format!("new {arguments}")).await.unwrap_err();
        assert!(refusal.contains(cause) && !refusal.contains("hunter2"), "{refusal}");
        assert_eq!(entries(), before, "{arguments}");
    }
    assert!(workshop.gangway("generate page x").await.unwrap_err().contains("not in a project"));
}
