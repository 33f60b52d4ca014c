//! Connections that end while they are idle.

use std::time::Duration;

use futures_util::future::try_join_all;
use gangway_core::db::{Access, Database};
use gangway_core::sql;
use gangway_core::testing::TestDatabase;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use url::Url;

/// What a proxy does to the connections that are open. Later ones work.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Close,
    /// It passes nothing on and closes nothing, like a firewall that has forgotten them.
    Forget,
}

/// Returns the URL that leads to `store` through the proxy.
async fn proxy(store: &TestDatabase, faults: watch::Sender<Fault>) -> Url {
    let mut url = Url::parse(store.url()).unwrap();
    let server = format!("{}:{}", url.host_str().unwrap(), url.port().unwrap_or(5432));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    url.set_host(Some("127.0.0.1")).unwrap();
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let (mut fault, mut server) =
                (faults.subscribe(), TcpStream::connect(&server).await.unwrap());
            tokio::spawn(async move {
                tokio::select! {
                    _ = copy_bidirectional(&mut client, &mut server) => return,
                    _ = fault.changed() => {}
                }
                if *fault.borrow() == Fault::Forget {
                    std::future::pending::<()>().await;
                }
            });
        }
    });
    url
}

async fn read_and_write(db: &Database) {
    let read = async {
        let tips = db.read().await?.one::<u8>(sql!("SELECT COUNT(*) FROM core_ledger_tips")).await;
        tips.map(drop)
    };
    tokio::try_join!(read, async { db.write().await?.commit().await }).unwrap();
}

#[tokio::test]
async fn on_postgres_an_idle_connection_that_is_closed_or_forgotten_costs_no_call() {
    let (store, faults) = (TestDatabase::postgres().await, watch::Sender::new(Fault::Close));
    let url = proxy(&store, faults.clone()).await.as_str().parse().unwrap();
    let db = Database::open(&url, Access::Owner, &[]).await.unwrap();
    read_and_write(&db).await;

    for fault in [Fault::Close, Fault::Forget] {
        // A connection goes back to its pool in the background.
        tokio::time::sleep(Duration::from_millis(200)).await;
        faults.send_replace(fault);
        read_and_write(&db).await;
    }
}

#[tokio::test]
async fn the_connections_of_a_burst_are_closed_once_it_is_over() {
    let store = TestDatabase::sqlite();
    let db = store.open(&[]).await;
    // Opens five transactions at once, marks their connections, and counts the older marks.
    let count_known = async || {
        let mut known = 0;
        for mut tx in try_join_all((0..5).map(|_| db.read())).await.unwrap() {
            known += u8::from(tx.one::<i64>(sql!("PRAGMA cache_size")).await.unwrap() == 77);
            tx.all::<i64>(sql!("PRAGMA cache_size = 77")).await.unwrap();
        }
        known
    };
    assert_eq!((count_known().await, count_known().await), (0, 5));

    for (minutes, kept) in [(2, 1), (31, 0)] {
        tokio::time::pause();
        tokio::time::advance(Duration::from_mins(minutes)).await;
        tokio::time::resume();
        assert_eq!(count_known().await, kept);
    }
}
