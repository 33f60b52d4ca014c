//! What a node, or a list of them, can make us take in.

use std::sync::Arc;
use std::time::Duration;

use gangway_chain::*;
use gangway_core::config::{Config, Env};
use gangway_core::outbound::{Outbound, OutboundError};
use gangway_core::{ManualClock, Timestamp, async_trait};
use gangway_devnet::Genesis;
use gangway_graphene::Network;
use gangway_graphene::operations::CustomJson;
use gangway_testkit::Cluster;
use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

#[tokio::test]
async fn an_endless_reply_is_cut_off_and_a_batch_s_sooner() {
    let settings = HttpSettings::read(&mut Config::new(Env::new().with("RPC_TIMEOUT_MS", 60_000)));
    let clock = ManualClock::new(Timestamp::UNIX_EPOCH).clock();
    let transport = HttpTransport::new(settings, &Outbound::new().unwrap(), clock).unwrap();
    for (request, kibibytes) in [("{}", 32 * 1024), ("[]", 1_536)] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let node = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
        tokio::spawn(async move {
            let (mut stream, spaces) = (listener.accept().await?.0, vec![b' '; 64 * 1024]);
            stream.read_u8().await?;
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            while stream.write_all(&spaces).await.is_ok() {}
            io::Result::Ok(())
        });
        let refusal = transport.post(&node, request.into()).await.err();
        assert_eq!(refusal, Some(OutboundError::TooLarge(kibibytes * 1024)));
    }
}

/// A node that takes a moment to reply, behind the same limit as over HTTP.
struct CuttingOff(Arc<Cluster>);

#[async_trait]
impl Transport for CuttingOff {
    async fn post(&self, node: &NodeUrl, request: Vec<u8>) -> Result<HttpReply, OutboundError> {
        const LIMIT: usize = 1_536 * 1024;
        tokio::time::sleep(Duration::from_millis(50)).await;
        let reply = self.0.post(node, request).await?;
        if reply.body.len() > LIMIT { Err(OutboundError::TooLarge(LIMIT)) } else { Ok(reply) }
    }
}

/// The quiet blocks after the flood arrive first, and leave the flood as a gap below them.
#[tokio::test(start_paused = true)]
async fn a_round_holds_only_part_of_a_flood_between_quiet_blocks() {
    const FLOOD: usize = 600;
    let cluster = Cluster::new(1, Genesis::default());
    let quiet = |blocks| (0..blocks).for_each(|_| _ = cluster.produce());
    quiet(1_000);
    for number in 0..FLOOD {
        let json = format!(r#"["{number:>8000}"]"#).as_str().into();
        let op = CustomJson {
            required_posting_auths: ["alice".into()].into(),
            json,
            ..Default::default()
        };
        cluster.devnet.send(op).unwrap();
        cluster.produce();
    }
    quiet(1_500);
    let settings = PoolSettings::read(&mut Config::new(cluster.env()), Network::Blurt);
    let pool = Pool::new(settings, Arc::new(CuttingOff(cluster.clone())), cluster.clock.clock());

    let (mut scan, mut rounds) = (Scan::of(1..=3_000, Filter::everything()), Vec::new());
    while !scan.is_done() {
        let blocks = scan.read(&pool).await.unwrap();
        rounds.push(blocks.iter().map(|block| block.transactions.len()).sum::<usize>());
    }
    assert_eq!(rounds.iter().sum::<usize>(), FLOOD);
    assert!(rounds.iter().all(|&held| held < FLOOD * 2 / 3), "{rounds:?}");
}
