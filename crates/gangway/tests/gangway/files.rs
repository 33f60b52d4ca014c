//! No command replaces anything but a regular file of its own kind.

use std::fs;
use std::os::unix::fs::{FileTypeExt, symlink};
use std::path::Path;

use gangway_core::testing::TestDatabase;
use tokio::process::Command;

use crate::support::{Process, Site, gangway, outcome};

const NOTES: &str = "Someone's notes";

/// Puts a FIFO at `path`, then a link to nothing, and has `command` refuse each.
pub(crate) async fn assert_keeps_special_files(path: &Path, command: &mut Command) {
    outcome(Command::new("mkfifo").arg(path)).await.unwrap();
    let message = Process::spawn(command).only_error_line().await;
    assert!(message.contains("not a regular file"), "{message}");
    assert!(path.metadata().unwrap().file_type().is_fifo());
    fs::remove_file(path).unwrap();

    symlink(path.with_extension("gone").join("file"), path).unwrap();
    Process::spawn(command).only_error_line().await;
    assert!(path.is_symlink());
    fs::remove_file(path).unwrap();
}

async fn assert_keeps_other_files(path: &Path, command: &mut Command) {
    assert_keeps_special_files(path, command).await;
    fs::write(path, NOTES).unwrap();
    Process::spawn(command).only_error_line().await;
    assert_eq!(fs::read_to_string(path).unwrap(), NOTES);
    fs::remove_file(path).unwrap();
}

#[tokio::test]
async fn init_and_the_man_pages_replace_only_their_own_files() {
    for (line, file) in [("init --env-file a.env", "a.env"), ("manual pages .", "gangway-init.1")] {
        let folder = tempfile::tempdir().unwrap();
        let mut command = gangway(&Vec::from_iter(line.split(' ')));
        command.current_dir(&folder);
        assert_keeps_other_files(&folder.path().join(file), &mut command).await;
        for _ in 0..2 {
            assert!(Process::spawn(&mut command).exit().await.success(), "{line}");
        }
    }
}

#[tokio::test]
async fn the_demo_and_the_devnet_replace_only_their_own_files() {
    for (line, file) in [
        ("demo --port 0 --devnet-port 0 --data .", "demo.env"),
        ("devnet --port 0 --data .", "blocks.jsonl"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let mut command = gangway(&Vec::from_iter(line.split(' ')));
        assert_keeps_other_files(&folder.path().join(file), command.current_dir(&folder)).await;
    }
}

#[tokio::test]
async fn a_database_and_its_lock_are_regular_files() {
    let site = Site::new(TestDatabase::sqlite()).await;
    let database = Path::new(site.store.url().strip_prefix("sqlite://").unwrap());
    assert_keeps_other_files(database, &mut site.command()).await;

    let lock = database.with_added_extension("lock");
    assert_keeps_special_files(&lock, &mut site.command()).await;
    fs::write(&lock, NOTES).unwrap();
    site.serve().await;
    assert_eq!(fs::read_to_string(lock).unwrap(), NOTES);
}
