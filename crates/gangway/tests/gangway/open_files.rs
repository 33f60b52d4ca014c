//! A process that may open few files.

use gangway_core::testing::TestDatabase;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::process::Command;

use crate::support::{Process, Site, eventually, now};

const OPEN_FILES: usize = 256;
const STREAM: &str = "/v1/orderbook/stream";

/// The status of a GET, and its connection, which stays open.
async fn get(site: &Site, path: &str) -> (u16, TcpStream) {
    let origin = site.origin();
    let mut socket = TcpStream::connect(origin.trim_start_matches("http://")).await.unwrap();
    let request = format!("GET {path} HTTP/1.1\r\nhost: 127.0.0.1\r\n\r\n");
    socket.write_all(request.as_bytes()).await.unwrap();
    let mut start = [0; 12];
    let reply =
        tokio::time::timeout(std::time::Duration::from_secs(60), socket.read_exact(&mut start));
    reply.await.unwrap_or_else(|_| panic!("{path} does not answer")).unwrap();
    (str::from_utf8(&start[9..]).unwrap().parse().unwrap(), socket)
}

/// Serves under `ulimit FLAG`, and asks for more streams than that. Returns how many opened.
async fn streams_under(flag: &str) -> usize {
    let site = Site::brisk(TestDatabase::sqlite()).await;
    (0..6).for_each(|_| _ = site.devnet.produce_block(now()));
    let serve = site.with_market("serve");
    let mut limited = Command::new("/bin/sh");
    limited.args(["-c", &format!("ulimit {flag} {OPEN_FILES} && exec \"$0\" serve")]);
    limited.arg(serve.as_std().get_program()).env_clear().kill_on_drop(true);
    limited.envs(serve.as_std().get_envs().filter_map(|(key, value)| Some((key, value?))));
    let _process = Process::listening(&mut limited).await;
    eventually("the catch-up", async || (get(&site, STREAM).await.0 == 200).then_some(())).await;

    let mut held = Vec::new();
    for _ in 0..OPEN_FILES + 50 {
        held.push(get(&site, STREAM).await);
    }
    for path in ["/live", "/ready", "/api/payment/capability"] {
        assert_eq!(get(&site, path).await.0, 200, "{path}");
    }
    assert!(held.iter().all(|(status, _)| [200, 503].contains(status)));
    held.iter().filter(|(status, _)| *status == 200).count()
}

#[tokio::test]
async fn the_soft_limit_is_raised() {
    assert_eq!(streams_under("-Sn").await, OPEN_FILES + 50);
}

#[tokio::test]
async fn at_the_hard_limit_streams_are_refused_and_all_else_is_answered() {
    assert!((OPEN_FILES / 4..OPEN_FILES).contains(&streams_under("-n").await));
}
