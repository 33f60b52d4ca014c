//! `store restored`.

use anyhow::bail;
use gangway_accounts::store::Stores;
use gangway_core::moving::{Mark, Stage, mark_of, replace_mark};
use gangway_core::restore;
use gangway_web::Context;

/// Also opens a store whose partner in a move is lost, since that is a backup too.
pub(super) async fn run(context: &Context) -> anyhow::Result<()> {
    let mut was_shut = false;
    for (_, db) in context.databases() {
        let mark = mark_of(db).await?;
        was_shut |= mark.refusal().is_some();
        if let Some(why) = mark.refusal().filter(|_| mark.stage == Stage::Unfinished) {
            bail!("this database {why}");
        }
        restore::mark(db).await?;
        if mark.stage != Stage::Free && !replace_mark(db, &mark, &Mark::default()).await? {
            bail!("a `store copy` is at work on this database");
        }
    }
    match Stores::of(context) {
        Some(Stores::Single(single)) => was_shut |= single.reopen().await?,
        Some(Stores::Dual(dual)) => dual.ensure_configured_is_open().await?,
        None => {}
    }
    println!("Marked as a restored backup.");
    if was_shut {
        println!(
            "A move had shut this store, and it is open again. It lacks what the other store has \
             taken since. Never serve both."
        );
    }
    Ok(())
}
