//! `store backup` in a binary that keeps uploaded files.

use std::fs;
use std::path::Path;

use tokio::process::Command;

use crate::process::stdout;

/// Runs in `folder`, on the database `site.db` there.
fn keeper(folder: &Path, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_keeper-example"));
    command.args(line.split(' ')).current_dir(folder).env_clear().kill_on_drop(true);
    command.env("DATABASE_URL", format!("sqlite://{}/site.db", folder.display()));
    command.env("PUBLIC_ORIGIN", "https://localhost");
    command
}

#[tokio::test]
async fn a_backup_has_the_uploads_where_its_database_looks_for_them_and_names_a_lost_one() {
    let folder = tempfile::tempdir().unwrap();
    let live = |line| {
        let mut command = keeper(folder.path(), line);
        command.env("FILES_FOLDER", folder.path().join("uploads"));
        command
    };
    fs::write(folder.path().join("menu.txt"), "Soup").unwrap();
    let id = stdout(&mut live("file keep menu.txt")).await;

    let printed = stdout(&mut live("store backup monday")).await;
    assert!(printed.contains("uploaded files: 1"), "{printed}");
    fs::remove_file(folder.path().join("uploads").join(&id)).unwrap();
    let mut restored = keeper(&folder.path().join("monday"), &format!("file show {id}"));
    assert_eq!(stdout(&mut restored).await, "Soup");

    let output = live("store backup tuesday").output().await.unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(complaint.contains("lacks 1 of the uploaded files") && complaint.contains(&id));
    assert!(!output.status.success() && folder.path().join("tuesday/site.db").exists());
}
