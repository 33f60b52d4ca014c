//! `init`, as a process.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::folder::{Folder, assert_says};

const PEPPER: &str = "PASSWORD_PEPPER";
const TOKEN: &str = "METRICS_TOKEN";

#[test]
fn a_new_file_is_private_commented_and_for_dev_complete() {
    let folder = Folder::new();
    let printed = folder.run("init --env dev").unwrap();
    assert!(!printed.contains(&folder.value("env/dev.env", PEPPER)));
    assert_eq!(folder.path("env/dev.env").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_says(
        &folder.read("env/dev.env"),
        &["\nAPP_ENV=dev\n", "on.\n#PORT=4000\n", "#COUNTER_STEP=1"],
    );
    assert_eq!(fs::read_dir(folder.path("env")).unwrap().count(), 1);
    folder.run("routes --env-file env/dev.env").unwrap();

    assert_says(&folder.run("init").unwrap(), &["Fill in by hand: PUBLIC_ORIGIN DATABASE_URL"]);
    for key in [PEPPER, TOKEN] {
        assert_eq!(folder.value("env/prod.env", key).len(), 64);
        assert_ne!(folder.value("env/prod.env", key), folder.value("env/dev.env", key));
    }
}

#[test]
fn filling_in_what_it_lists_is_enough_for_prod() {
    let folder = Folder::new();
    assert!(!folder.run("init --env dev").unwrap().contains("Fill in"));
    let list = "by hand: PUBLIC_ORIGIN DATABASE_URL ALLOWED_HOSTS Check";
    assert_says(&folder.run("init").unwrap(), &[list]);
    let text = folder
        .read("env/prod.env")
        .replace("\nPUBLIC_ORIGIN=", "\nPUBLIC_ORIGIN=https://shop.example")
        .replace("\nDATABASE_URL=", "\nDATABASE_URL=sqlite://DIR/prod.db")
        .replace("\nALLOWED_HOSTS=", "\nALLOWED_HOSTS=shop.example");
    folder.write("env/prod.env", &text);
    folder.run("routes --env-file env/prod.env").unwrap();
}

#[test]
fn an_old_file_keeps_its_lines_and_gains_what_it_lacks() {
    let folder = Folder::new();
    let mine = "# Mine\nORDER_STORE_FILE=/srv/a.db\nPASSWORD_PEPPER='my own' # keep\n";
    let saved = format!("\u{feff}{mine}export METRICS_TOKEN= # later").replace('\n', "\r\n");
    folder.write("a.env", &saved);
    assert_says(&folder.run("init --env-file a.env").unwrap(), &["PEPPER kept", "TOKEN generated"]);
    let (text, token) = (folder.read("a.env"), folder.value("a.env", TOKEN));
    assert!(text.starts_with(&format!("{mine}export METRICS_TOKEN={token} # later\n")), "{text}");
    assert!(text.contains("\nPUBLIC_ORIGIN=\n") && !text.contains("DATABASE_URL"));

    assert_says(&folder.run("init --env-file a.env").unwrap(), &["Nothing to change"]);
    assert_eq!(folder.read("a.env"), text);
}

#[test]
fn rotation_spares_a_pepper_that_is_not_named() {
    let folder = Folder::new();
    let run = |flags: &str| {
        folder.run(&format!("init --env-file a.env{flags}")).unwrap();
        [PEPPER, TOKEN].map(|key| folder.value("a.env", key))
    };
    let (first, second, third) = (run(""), run(" --rotate"), run(" --rotate PASSWORD_PEPPER"));
    assert!(first[0] == second[0] && first[1] != second[1]);
    assert!(second[0] != third[0] && second[1] == third[1]);
}

#[test]
fn files_that_share_a_database_share_its_pepper_and_nothing_else() {
    let folder = Folder::new();
    folder.run("init --env-file dev.env --database sqlite://DIR/a.db").unwrap();
    folder.run("init --env-file stage.env --database sqlite://DIR/./a.db").unwrap();
    folder.run("init --env-file prod.env --database sqlite://DIR/b.db").unwrap();
    let all = |key| ["dev.env", "stage.env", "prod.env"].map(|file| folder.value(file, key));
    let [dev, stage, prod] = all(PEPPER);
    assert!(dev == stage && dev != prod && all(TOKEN)[0] != all(TOKEN)[1]);

    folder.write("stage.env", &folder.read("stage.env").replace(&stage, &"b".repeat(64)));
    let disagreement = "stage.env uses the same database with another";
    assert_says(&folder.run("init --env-file dev.env").unwrap_err(), &[disagreement]);
    assert_says(&folder.run("doctor --env-file dev.env").unwrap(), &[disagreement]);
    assert_eq!(all(PEPPER), [dev.clone(), "b".repeat(64), prod.clone()]);

    folder.run("init --env-file dev.env --rotate PASSWORD_PEPPER").unwrap();
    let after = all(PEPPER);
    assert!(after[0] == after[1] && after[0] != dev && after[2] == prod);
}

#[test]
fn a_refusal_leaves_the_file_as_it_was() {
    let folder = Folder::new();
    for (text, flags, expected) in [
        ("PORT=1\nPORT=2\n", "", "PORT in a.env: is set twice"),
        ("PORT=1\n", " --rotate PORT", "the secrets that can be made are"),
        ("PORT=1\n", " --apps blog", "there is no app `blog`"),
        ("PORT=1\n", " --database shop.db", "DATABASE_URL: must start with"),
        ("APP_ENV=prod\n", " --env dev", "has another value for APP_ENV"),
    ] {
        folder.write("a.env", text);
        assert_says(
            &folder.run(&format!("init --env-file a.env{flags}")).unwrap_err(),
            &[expected],
        );
        assert_eq!(folder.read("a.env"), text);
    }
    folder.write(".init.lock", "");
    assert_says(&folder.run("init --env-file b.env").unwrap_err(), &["another `init`"]);
    assert!(!folder.path("b.env").exists());
}
