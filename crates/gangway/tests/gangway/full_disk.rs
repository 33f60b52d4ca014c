//! SQLite with no room. A limit on the size of the process's files takes no privilege, and like a
//! full disk it cuts one write short and refuses those that follow.

use gangway_core::testing::TestDatabase;
use tokio::process::Command;

use crate::support::{Crowd, Process, Site, Visitor, eventually, outcome};

/// Ends inside the second page of a commit.
const ROOM: u64 = 6_000;
/// A write-ahead log gets longer than this before it starts over.
const SURELY_REACHED: u64 = 3_000_000;

/// With the signal ignored that a write past the limit brings, and a full disk does not.
async fn serve(site: &Site) -> Process {
    let (serve, mut shell) = (site.with_market("serve"), Command::new("/bin/sh"));
    let settings = serve.as_std().get_envs().filter_map(|(key, value)| Some((key, value?)));
    shell.args(["-c", r#"trap '' XFSZ; exec "$0" serve"#]).arg(serve.as_std().get_program());
    Process::listening(shell.env_clear().envs(settings).kill_on_drop(true)).await
}

async fn limit_files(server: &Process, bytes: impl std::fmt::Display) {
    let arguments = [format!("--pid={}", server.id()), format!("--fsize={bytes}:")];
    outcome(Command::new("prlimit").args(arguments)).await.unwrap();
}

/// Lets a commit run out of room half way, and then leaves none for any file, the log included.
async fn fill_the_disk(site: &Site, server: &Process) {
    let failures = || server.stderr().matches("disk I/O error").count();
    let (before, file) = (failures(), site.store.url().strip_prefix("sqlite://").unwrap());
    let written = std::fs::metadata(format!("{file}-wal")).unwrap().len();
    limit_files(server, SURELY_REACHED.min(written + ROOM)).await;
    eventually("a failed write", async || (failures() > before).then_some(())).await;
    limit_files(server, 0).await;
}

#[tokio::test]
async fn a_full_disk_refuses_orders_and_loses_nothing() {
    let site = Site::brisk(TestDatabase::sqlite()).await;
    let mut server = serve(&site).await;
    let crowd = Crowd::gather(&site.devnet, vec![site.origin()]);
    let earlier = Visitor::order_at(&site.origin()).await;

    crowd.pays_more().await;
    fill_the_disk(&site, &server).await;
    let refusal = Visitor::try_to_order(&site.origin(), "dave").await.err().unwrap();
    assert!(refusal.to_string().starts_with("/api/orders: 50"), "{refusal}");
    assert!(earlier.try_for_instructions().await.is_err());
    assert_eq!(earlier.order().await["status"], "awaiting_payment");
    // The payments that were under way become final meanwhile.
    let head = site.devnet.head().number;
    eventually("finality", async || (site.devnet.head().last_final > head).then_some(())).await;
    limit_files(&server, "unlimited").await;

    crowd.pays_more().await;
    fill_the_disk(&site, &server).await;
    server.kill().await;
    let mut server = serve(&site).await;

    crowd.pays_more().await;
    crowd.finds_nothing_lost_or_doubled(&site, |line| site.with_market(line)).await;
    assert!(server.terminate().await.success());
}
