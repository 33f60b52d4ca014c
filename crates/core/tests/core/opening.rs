//! Whose database it is: a stranger's is left alone, and an SQLite file has one owner.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use gangway_core::db::{Access, Database, DatabaseUrl, OpenError};
use gangway_core::sql;
use gangway_core::testing::TestDatabase;
use sqlx::{Connection, Executor, PgConnection};
use tempfile::TempDir;

async fn open(path: &Path, access: Access) -> Result<Database, OpenError> {
    Database::open(&format!("sqlite://{}", path.display()).parse().unwrap(), access, &[]).await
}

fn contents(folder: &TempDir) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

#[test]
fn a_misspelt_tls_option_is_refused_and_not_ignored() {
    let parse = |option| format!("postgres://127.0.0.1/shop?{option}").parse::<DatabaseUrl>();
    for option in ["ssl_mode=verify-full", "sslMode=verify-full", "ssl=true", "tls=verify-full"] {
        assert!(parse(option).unwrap_err().contains("sslmode"), "{option}");
    }
    assert!(parse("sslmode=verify-full&sslrootcert=system&connect_timeout=5").is_ok());
}

#[tokio::test]
async fn a_foreign_file_and_its_folder_are_left_byte_for_byte() {
    let (live, folder) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let old = rusqlite::Connection::open(live.path().join("old.db")).unwrap();
    old.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE orders (id TEXT)").unwrap();
    // Copied while open, it is what a crash leaves: the table is in the journal alone.
    for name in ["old.db", "old.db-wal"] {
        fs::copy(live.path().join(name), folder.path().join(name)).unwrap();
    }
    old.close().unwrap();
    fs::copy(live.path().join("old.db"), folder.path().join("closed.db")).unwrap();
    fs::write(folder.path().join("notes.txt"), "not a database").unwrap();
    fs::write(folder.path().join("one-byte"), "\n").unwrap();

    let before = contents(&folder);
    for name in ["old.db", "closed.db", "notes.txt", "one-byte"] {
        let error = open(&folder.path().join(name), Access::Owner).await.unwrap_err();
        assert!(matches!(error, OpenError::Foreign(_)), "{name}: {error}");
        assert!(error.to_string().contains("To switch"));
    }
    assert!(before == contents(&folder));
}

#[tokio::test]
async fn a_foreign_postgres_schema_gains_no_table() {
    let store = TestDatabase::postgres().await;
    let mut old = PgConnection::connect(store.url()).await.unwrap();
    old.execute("CREATE TABLE orders (id TEXT)").await.unwrap();
    let error =
        Database::open(&store.url().parse().unwrap(), Access::Owner, &[]).await.unwrap_err();
    assert!(matches!(&error, OpenError::Foreign(what) if what.contains("`orders`")), "{error}");
    let tables = sqlx::query("SELECT 1 FROM pg_tables WHERE schemaname = current_schema()");
    assert_eq!(old.fetch_all(tables).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_file_has_one_owner_at_a_time_and_any_number_of_guests() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("odd name #1 100%25.db");
    let owner = open(&path, Access::Owner).await.unwrap();
    assert!(matches!(open(&path, Access::Owner).await, Err(OpenError::InUse(_))));
    #[cfg(unix)]
    {
        let alias = folder.path().join("alias.db");
        std::os::unix::fs::symlink(&path, &alias).unwrap();
        assert!(matches!(open(&alias, Access::Owner).await, Err(OpenError::InUse(_))));
        let permissions = path.metadata().unwrap().permissions();
        assert_eq!(std::os::unix::fs::PermissionsExt::mode(&permissions) & 0o777, 0o600);
    }
    open(&path, Access::Guest).await.unwrap();
    owner.close().await;
    open(&path, Access::Owner).await.unwrap();
}

#[tokio::test]
async fn a_file_is_written_ahead_and_synced_in_full() {
    let folder = TempDir::new().unwrap();
    let db = open(&folder.path().join("a.db"), Access::Owner).await.unwrap();
    let mut tx = db.write().await.unwrap();
    let pragmas =
        sql!("SELECT * FROM pragma_journal_mode, pragma_synchronous, pragma_foreign_keys");
    assert_eq!(tx.one::<(String, u8, bool)>(pragmas).await.unwrap(), ("wal".into(), 2, true));
    for pragma in [sql!("PRAGMA fullfsync"), sql!("PRAGMA secure_delete")] {
        assert!(tx.one::<bool>(pragma).await.unwrap());
    }
}

#[tokio::test]
async fn a_file_whose_checkpoint_was_cut_short_is_still_ours() {
    let (live, crashed) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let (from, to) = (live.path().join("a.db"), crashed.path().join("a.db"));
    let db = open(&from, Access::Owner).await.unwrap();
    fs::copy(from.with_extension("db-wal"), to.with_extension("db-wal")).unwrap();
    db.close().await;
    // The first page now counts pages that never reached the file.
    fs::write(&to, &fs::read(from).unwrap()[..4096]).unwrap();
    let mut tx = open(&to, Access::Owner).await.unwrap().read().await.unwrap();
    assert_eq!(tx.one::<u8>(sql!("SELECT COUNT(*) FROM core_ledger_tips")).await.unwrap(), 1);
}

#[tokio::test]
async fn a_missing_folder_is_named() {
    let folder = TempDir::new().unwrap();
    let error = open(&folder.path().join("gone/a.db"), Access::Owner).await.unwrap_err();
    assert!(matches!(error, OpenError::File(path, _) if path.ends_with("gone/a.db")));
}
