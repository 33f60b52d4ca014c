//! A SOCKS5 proxy for tests, which leads every host name to one server on loopback.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

const VERSION: u8 = 5;
const HOST_NAME: u8 = 3;

/// A proxy on loopback, stopped when this is dropped. Like Tor with `SafeSocks`, it refuses a
/// client that has resolved the name itself. Its methods panic on failure.
#[derive(Debug)]
pub struct SocksServer {
    address: SocketAddr,
    targets: Arc<Mutex<Vec<String>>>,
    _accepting: JoinSet<()>,
}

impl SocksServer {
    /// Connects each client to the server at `url`, whichever host it asks for.
    pub async fn start(url: &str) -> Self {
        let server = url.trim_start_matches("http://").trim_end_matches('/');
        let server: SocketAddr = server.parse().expect("a URL of an address and a port");
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let (address, targets) = (listener.local_addr().expect("an address"), Arc::default());
        let seen = Arc::clone(&targets);
        let accept = async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, server, Arc::clone(&seen)));
            }
        };
        Self { address, targets, _accepting: JoinSet::from_iter([accept]) }
    }

    /// The value for `SOCKS_PROXY`.
    pub fn url(&self) -> String {
        format!("socks5://{}", self.address)
    }

    /// The `host:port` of each connection so far.
    pub fn targets(&self) -> Vec<String> {
        self.targets.lock().clone()
    }
}

async fn relay(
    mut client: TcpStream,
    server: SocketAddr,
    targets: Arc<Mutex<Vec<String>>>,
) -> io::Result<()> {
    client.read_u8().await?;
    read_counted(&mut client).await?;
    client.write_all(&[VERSION, 0]).await?;
    if client.read_u32().await?.to_be_bytes() != [VERSION, 1, 0, HOST_NAME] {
        return Ok(());
    }
    let (host, port) = (read_counted(&mut client).await?, client.read_u16().await?);
    targets.lock().push(format!("{}:{port}", String::from_utf8_lossy(&host)));
    let mut server = TcpStream::connect(server).await?;
    client.write_all(&[VERSION, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}

async fn read_counted(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; stream.read_u8().await?.into()];
    stream.read_exact(&mut bytes).await.map(|_| bytes)
}
