//! A port on loopback that stays a test's own while its server is down.

use std::net::SocketAddr;

use tokio::net::TcpSocket;

/// Bound and never listening, which keeps other tests away and lets a server in.
pub(crate) struct Port(TcpSocket);

impl Port {
    pub(crate) fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        Self(socket)
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }

    pub(crate) fn origin(&self) -> String {
        format!("http://{}", self.address())
    }

    /// What makes `serve` listen here.
    pub(crate) fn settings(&self) -> [(&'static str, String); 2] {
        [("PORT", self.address().port().to_string()), ("PUBLIC_ORIGIN", self.origin())]
    }
}
