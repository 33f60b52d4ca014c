//! `gangway generate`, and what `doctor` says of its files.

use std::fs;

use gangway_kernel::Kernel;
use gangway_kernel::accounts::Accounts;
use gangway_kernel::core::config::Env;
use gangway_kernel::project::TestSite;

use super::workshop::Workshop;

#[tokio::test]
async fn no_file_and_no_edit_is_ever_overwritten() {
    let workshop = Workshop::new().await;
    let project = workshop.project("site").await;
    project.edit("src/routes/mod.rs", "#[rustfmt", "fn mine() {}\n#[rustfmt");
    let before = project.files();

    for (piece, cause) in [
        ("page home", "src/pages/home.rs is there already"),
        ("page layout", "templates/layout.html is there already"),
        ("route hours", "src/routes/mod.rs was edited by hand"),
        ("index", "src/routes/mod.rs was edited by hand"),
        ("worker ../up", "a name starts with a letter"),
    ] {
        let refusal = project.gangway(&format!("generate {piece}")).await.unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
        assert!(project.files() == before, "{piece}");
    }
}

#[tokio::test]
async fn no_page_takes_a_path_of_the_kernels() {
    let workshop = Workshop::new().await;
    let project = workshop.project("site").await;
    let settings = Env::new().with("METRICS_TOKEN", "m".repeat(32));
    let site = TestSite::start_with(Kernel::new().app(Accounts::new()), settings).await;

    let paths = site.context().manifest().unwrap().routes.iter().map(|route| &route.path[1..]);
    let names: Vec<_> =
        paths.filter(|path| !path.is_empty() && !path.contains(['/', '.'])).collect();
    assert!(names.contains(&"sign-in"));
    for name in names {
        let refusal = project.gangway(&format!("generate page {name}")).await.expect_err(name);
        assert!(refusal.contains("the kernel serves"), "{refusal}");
    }
}

#[tokio::test]
async fn doctor_finds_each_generated_file_that_is_missing_or_has_drifted() {
    let workshop = Workshop::new().await;
    let project = workshop.project("site").await;
    let saved_on_windows =
        format!("\u{feff}{}", project.read("src/pages/mod.rs").replace('\n', "\r\n"));
    fs::write(project.path("src/pages/mod.rs"), saved_on_windows).unwrap();
    project.gangway("doctor").await.unwrap();

    fs::rename(project.path("src/pages/shop.rs"), project.path("src/pages/store.rs")).unwrap();
    fs::remove_file(project.path("src/workers/mod.rs")).unwrap();
    project.gangway("doctor").await.unwrap_err();
    project.gangway("generate index").await.unwrap();
    project.gangway("doctor").await.unwrap();

    fs::rename(project.path("src/pages/store.rs"), project.path("src/pages/shop.rs")).unwrap();
    fs::remove_file(project.path("src/workers/mod.rs")).unwrap();
    for file in ["templates/home.html", "templates/layout.html", "assets/logo.svg"] {
        fs::remove_file(project.path(file)).unwrap();
    }
    fs::write(project.path("migrations/001_theirs.sql"), "").unwrap();
    project.edit("src/routes/mod.rs", "ALL", "EVERY");
    let findings = project.gangway("doctor").await.unwrap_err();
    let findings = findings.split_whitespace().collect::<Vec<_>>().join(" ");
    for finding in [
        "It lists src/pages/store.rs, which is missing.",
        "It does not list src/pages/shop.rs.",
        "FAILED src/workers/mod.rs Missing.",
        "Its templates/home.html is missing.",
        "Its templates/layout.html is missing.",
        "Its assets/logo.svg is missing.",
        "migrations/001_theirs.sql is migration 2",
        "src/routes/mod.rs was edited by hand",
    ] {
        assert!(findings.contains(finding), "{finding}\n{findings}");
    }
}

#[tokio::test]
async fn a_command_for_the_projects_own_binary_is_sent_there() {
    let workshop = Workshop::new().await;
    let project = workshop.project("site").await;
    let before = project.files();

    for command in ["init --env dev", "routes", "doctor --env-file env/dev.env"] {
        let refusal = project.gangway(command).await.unwrap_err();
        assert!(refusal.contains("`cargo run -- "), "{refusal}");
    }
    assert!(project.files() == before);
}
