//! `gangway generate`, and what `doctor` says of its files.

use std::path::Path;
use std::{env, fs};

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
async fn no_secret_and_no_data_of_dev_goes_into_git() {
    let workshop = Workshop::new().await;
    let project = workshop.project("site").await;
    std::fs::create_dir(project.path("env/dev.files")).unwrap();
    for file in ["env/dev.db", "env/dev.db-wal", "env/dev.files/upload"] {
        std::fs::write(project.path(file), "").unwrap();
    }

    let added = project.command("git", "add --dry-run env").output().await.unwrap();

    assert_eq!(String::from_utf8_lossy(&added.stdout).matches("env/").count(), 1, "{added:?}");
    assert_eq!(project.read(".dockerignore"), project.read(".gitignore"));
}

/// The kernel's tests compile this resource, and run it on both databases.
#[tokio::test]
async fn a_resource_is_written_as_the_one_that_the_kernel_tests() {
    let workshop = Workshop::new().await;
    let project = workshop.project("site").await;
    project.edit("Cargo.toml", "default = []", "default = ['pictures']");

    let fields = "title:text about:longtext? seats:int weight:float is-open:bool starts_at:time \
                  ends_on:date? price:money plan:file? picture:picture";
    project.gangway(&format!("generate resource sample {fields}")).await.unwrap();

    let tested = Path::new(env!("CARGO_MANIFEST_DIR")).join("../kernel/tests/kernel/resource");
    for (file, copy) in
        [("src/resources/samples.rs", "samples.rs"), ("migrations/001_samples.sql", "samples.sql")]
    {
        if env::var_os("GANGWAY_UPDATE_SNAPSHOT").is_some() {
            fs::copy(project.path(file), tested.join(copy)).unwrap();
        }
        let copy = fs::read_to_string(tested.join(copy)).unwrap();
        assert!(project.read(file) == copy, "{file} differs: set GANGWAY_UPDATE_SNAPSHOT=1");
    }
    project.gangway("doctor").await.unwrap();
}

#[tokio::test]
async fn a_refused_resource_names_its_cause_and_leaves_nothing() {
    let workshop = Workshop::new().await;
    let project = workshop.project("site").await;
    project.gangway("generate resource class title:text").await.unwrap();
    let refuses = async |arguments: &str, cause: &str| {
        let before = project.files();
        let refusal = project.gangway(&format!("generate resource {arguments}")).await;
        let refusal = refusal.expect_err(arguments);
        assert!(refusal.contains(cause), "{refusal}");
        assert!(project.files() == before, "{arguments}");
    };

    let many: Vec<_> = (0..51).map(|number| format!("f{number}:int")).collect();
    for (arguments, cause) in [
        ("room", "<FIELD>"),
        ("Room title:text", "lowercase letters"),
        ("rooms title:text", "`rooms` looks like a plural"),
        ("type title:text", "`type` is a keyword in Rust"),
        ("a title:text", "its plural is `as`"),
        ("user title:text", "the kernel serves /admin/users"),
        ("class seats:int", "001_classes.sql has made the table site_classes already"),
        ("room title", "a field is NAME:TYPE"),
        ("room title:string", "`string` is not a type. The types are text, longtext"),
        ("room title:text??", "`text?` is not a type"),
        ("room 2nd:text", "starts with a letter"),
        ("room type:text", "`type` is a keyword in Rust"),
        ("room order:int", "`order` is a keyword in SQL"),
        ("room id:int", "has an `id` already"),
        ("room is_open:bool?", "takes no `?`"),
        ("room a-b:int a_b:text", "the field `a_b` is given twice"),
        ("room view:picture", "default = [\"pictures\"]"),
        (&format!("room {}", many.join(" ")), "at most 50 fields"),
    ] {
        refuses(arguments, cause).await;
    }
    project.gangway("generate migration later").await.unwrap();
    refuses("room title:text", "_later.sql has no statement yet").await;
    project.edit("migrations/002_later.sql", "-- ", "SELECT 1; -- ");
    project.edit("src/resources/classes.rs", "get(\"/admin/classes\"", "get(\"/admin/rooms\"");
    refuses("room title:text", "src/resources/classes.rs serves /admin/rooms already").await;
    project.edit("src/resources/mod.rs", "ALL", "EVERY");
    refuses("hall title:text", "src/resources/mod.rs was edited by hand").await;
    // The migration is written first, and must be taken back.
    fs::remove_dir_all(project.path("src/resources")).unwrap();
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("nowhere", project.path("src/resources")).unwrap();
        refuses("hall title:text", "cannot write src/resources/halls.rs").await;
    }
    project.edit("src/main.rs", "mod resources;", "");
    refuses("hall title:text", "add `mod resources;` to src/main.rs").await;
    project.gangway("doctor").await.unwrap();
}

#[tokio::test]
async fn no_page_takes_a_path_of_the_kernels() {
    let workshop = Workshop::new().await;
    let project = workshop.project("site").await;
    let settings = Env::new().with("METRICS_TOKEN", "m".repeat(32));
    let site = TestSite::start_with(Kernel::new().app(Accounts::new()), settings).await;

    let paths = site.context().manifest().unwrap().routes.iter().map(|route| &route.path[1..]);
    for name in paths.clone().filter_map(|path| path.strip_prefix("admin/")?.split('/').next()) {
        let arguments = format!("generate resource one a:int --plural {name}");
        let refusal = project.gangway(&arguments).await.expect_err(name);
        assert!(refusal.contains("the kernel serves") || name.contains('.'), "{refusal}");
    }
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
    fs::create_dir_all(project.path("migrations")).unwrap();
    fs::write(project.path("migrations/002_theirs.sql"), "").unwrap();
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
        "migrations/002_theirs.sql is migration 1",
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
