//! `new`, `generate`, `dev` and `sync`, outside the checkout, against a git repository that holds
//! the kernel as it is in the working tree.

mod generate;
mod new;
mod tutorial;
mod workshop;

use std::fs;

use gangway_kernel::project::{Visitor, eventually};

use self::workshop::{Project, Workshop};
use crate::support::{Port, Process, client, outcome};

const DESCRIBED: &str = "A kernel that has been changed";

/// One story, since each commit of the kernel has to be compiled. The syncs come first, so that
/// only the last commit is. The one that succeeds runs the project's tests, the tutorial's among
/// them.
#[tokio::test]
async fn a_project_is_made_grown_run_and_moved_to_a_newer_kernel() {
    let workshop = Workshop::new().await;
    let project = workshop.project("studio").await;
    project.reuse_compiled_dependencies().await;

    tutorial::follow(&project).await;
    for piece in [
        "page price-list",
        "route hours",
        "worker tidy",
        "resource event name:text fields:int field:int entries:int row:int form:int",
        "resource site is_up:bool a_field_with_a_name_as_long_as_any_name_may_be:date?",
        "migration later",
    ] {
        project.gangway(&format!("generate {piece}")).await.unwrap();
    }
    project.cargo("fmt --check").await.unwrap();
    project.append("src/pages/classes.rs", include_str!("project/studio.rs.in"));

    a_sync_that_fails_changes_nothing(&workshop, &project).await;
    a_sync_brings_the_kernels_change(&workshop, &project).await;
    a_project_that_0_1_0_made_builds_unedited(&workshop, &project).await;
    cargo_run_serves_someone_who_signs_up(&project).await;
    dev_shows_a_failed_build_and_then_the_change(&project).await;
}

/// It shares the build folder and the features of `neighbour`, so only its own code is compiled.
async fn a_project_that_0_1_0_made_builds_unedited(workshop: &Workshop, neighbour: &Project) {
    let project = workshop.project_made_by("0.1.0", neighbour).await;
    let tested = project.cargo("test --features gangway-kernel/pictures").await.unwrap();
    assert!(
        tested.contains("test result: ok. 5 passed") && !tested.contains("warning"),
        "{tested}"
    );
}

async fn cargo_run_serves_someone_who_signs_up(project: &Project) {
    let port = Port::reserve();
    let mut site = Process::listening(project.command("cargo", "run").envs(port.settings())).await;
    let mut bo = Visitor::new(&port.origin());
    assert!(bo.get("/").await.text.contains("<h1>Studio</h1>"));
    assert!(bo.get("/price-list").await.text.contains("<h1>Price list</h1>"));
    assert!(bo.get("/api/hours").await.text.contains("now"));
    assert_eq!(bo.get("/shop").await.url.path(), "/sign-in");

    bo.sign_up("bo@example.com", async {
        let mail = client().get(site.printed(" read=").await).send().await.unwrap();
        let mail = mail.text().await.unwrap();
        mail.split("href=\"").nth(1).unwrap().split('"').next().unwrap().to_owned()
    })
    .await;
    let checkout = bo.submit("/shop", &[("provider", "stripe")]).await;
    assert!(bo.pay(&checkout).await.shows("You are a member"));
    assert_eq!(bo.get("/admin/pay").await.status, 403);

    let mut create = project.command("cargo", "run -- user create o@example.com --role admin");
    let created = outcome(create.envs(port.settings())).await.unwrap();
    let link = created.split_whitespace().find(|word| word.starts_with("http")).unwrap();
    let mut owner = Visitor::new(&port.origin());
    owner.submit(link, &[("token", link.split_once("token=").unwrap().1)]).await;
    assert!(owner.get("/admin/pay").await.text.contains("12.00 USD"));
    site.terminate().await;

    let findings = project.cargo("run -- doctor").await.unwrap();
    assert!(findings.contains("src/pages/mod.rs") && findings.contains("start-up"), "{findings}");
}

async fn dev_shows_a_failed_build_and_then_the_change(project: &Project) {
    let mut dev = Process::spawn(&mut project.command(workshop::GANGWAY, "dev --port 0"));
    let mut visitor = Visitor::new(&dev.printed("Open ").await);
    let mut shows = async |text: &str| {
        let page =
            async || Some(visitor.get("/price-list").await).filter(|it| it.text.contains(text));
        eventually(page).await
    };
    assert!(shows("<h1>Price list</h1>").await.text.contains("/.gangway/reload.js"));

    project.edit("templates/price_list.html", "<h1>Price list", "<h1>{{ heading }}");
    let failure = shows("The build failed").await;
    assert_eq!(failure.status, 500);
    assert!(failure.text.contains("templates/price_list.html:4"), "{}", failure.text);

    project.edit("templates/price_list.html", "{{ heading }}", "Our prices");
    shows("<h1>Our prices</h1>").await;
    let sent = [("name", "Bo"), ("email", "bo@example.com"), ("message", "Hello")];
    assert!(visitor.submit("/contact", &sent).await.text.contains("Thank you"));
    dev.printed("to=owner@example.com").await;
    assert!(dev.terminate().await.success());
}

async fn a_sync_that_fails_changes_nothing(workshop: &Workshop, project: &Project) {
    let macros = "crates/macros/src/lib.rs";
    workshop.commit("Break the build", macros, "mod compress;", "mod missing;").await;
    let before = project.files();

    let refusal = project.gangway("sync").await.unwrap_err();

    assert!(refusal.contains("Break the build"), "{refusal}");
    assert!(refusal.contains("the project is as it was"), "{refusal}");
    assert!(project.files() == before);

    let mut sync = Process::spawn(&mut project.command(workshop::GANGWAY, "sync"));
    let manifest = &before[&project.path("Cargo.toml")];
    eventually(async || (project.read("Cargo.toml").as_bytes() != manifest).then_some(())).await;
    sync.signal("HUP").await;
    assert!(!sync.exit().await.success() && project.files() == before);
    workshop.commit("Mend the build", macros, "mod missing;", "mod compress;").await;
}

async fn a_sync_brings_the_kernels_change(workshop: &Workshop, project: &Project) {
    let cli = "crates/kernel/src/cli.rs";
    let commit = workshop.commit("Describe serve anew", cli, "Run the service", DESCRIBED).await;

    let report = project.gangway("sync").await.unwrap();

    for told in [
        "Mend the build",
        "Describe serve anew",
        "booked_and_refunded ... ok",
        "stops_the_reminder ... ok",
    ] {
        assert!(report.contains(told) && !report.to_lowercase().contains("warning"), "{report}");
    }
    assert!(project.read("Cargo.toml").contains(&commit));
    assert!(project.cargo("run -- --help").await.unwrap().contains(DESCRIBED));
    assert!(project.gangway("sync").await.unwrap().contains("is at its newest commit"));
}

#[tokio::test]
async fn sync_warns_of_a_patch_to_the_kernel() {
    let workshop = Workshop::new().await;
    let project = workshop.project("patched").await;
    let (url, copy) = (workshop.url(), workshop.kernel().join("crates/kernel"));
    let patch = format!("[patch.'{url}']\ngangway-kernel.path = '{}'\n", copy.display());
    fs::create_dir(project.path(".cargo")).unwrap();
    fs::write(project.path(".cargo/config.toml"), patch).unwrap();
    let before = project.files();

    let report = project.gangway("sync").await.unwrap();

    assert!(report.contains("Warning: gangway-kernel is patched"), "{report}");
    assert!(report.contains("fixed upstream"), "{report}");
    assert!(project.files() == before);
}
