//! What a node, or a list of them, can make us take in.

use gangway_chain::{HttpSettings, HttpTransport, Transport};
use gangway_core::config::{Config, Env};
use gangway_core::outbound::{Outbound, OutboundError};
use gangway_core::{ManualClock, Timestamp};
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
