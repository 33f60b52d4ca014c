//! A copy of the database, and going back to it.

use std::fs;
use std::path::Path;

use gangway_core::db::Database;
use gangway_core::sql;
use gangway_core::testing::TestDatabase;
use gangway_graphene::ChainTime;
use gangway_join::Rail;

use crate::faults::Fault;
use crate::judge::{Rule, Verdict};
use crate::world::World;

pub(crate) struct Backup {
    bytes: Vec<u8>,
    pub taken_at: ChainTime,
    /// The chains that Join had not read yet.
    pub unread: Vec<Rail>,
    block: u32,
    /// A disk's snapshot, which Join cannot tell from its own file. Else `gangway store backup`
    /// made it.
    pub is_snapshot: bool,
}

impl Backup {
    pub(crate) async fn take(
        world: &World,
        db: &Database,
        store: &TestDatabase,
        is_snapshot: bool,
    ) -> Verdict<Self> {
        let read = sql!("SELECT rail FROM join_scans UNION SELECT rail FROM join_rests");
        let read: Vec<String> = db.read().await?.all(read).await?;
        let mut unread = world.scenario.chains.clone();
        unread.retain(|rail| !read.contains(&rail.to_string()));

        let copy = file(store).with_extension("copy");
        if is_snapshot {
            assert!(db.scrub().await?, "no reader is in the way");
            fs::copy(file(store), &copy).expect("there is room for a copy");
        } else {
            match db.back_up(&copy).await {
                Ok(open) => open.close().await,
                Err(why) => {
                    return Rule::NoSurprise.broken(None, format_args!("the backup: {why:#}"));
                }
            }
        }
        let bytes = fs::read(&copy).expect("the copy is readable");
        fs::remove_file(copy).expect("the copy is ours");
        world.note(
            None,
            if is_snapshot { "a snapshot is taken as a backup" } else { "a backup is taken" },
        );
        Ok(Self {
            bytes,
            unread,
            taken_at: world.now(),
            block: world.blurt().head().number,
            is_snapshot,
        })
    }

    /// No process may have `store` open.
    pub(crate) fn restore(&self, world: &World, store: &TestDatabase) {
        for journal in ["db-wal", "db-shm"] {
            _ = fs::remove_file(file(store).with_extension(journal));
        }
        fs::write(file(store), &self.bytes).expect("the database is writable");
        world
            .suffer(Fault::Restore, format_args!("the backup of block {} is restored", self.block));
    }
}

fn file(store: &TestDatabase) -> &Path {
    Path::new(store.url().trim_start_matches("sqlite://"))
}
