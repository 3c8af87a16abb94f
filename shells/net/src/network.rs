//! The only code that looks up a name or dials an address.

use std::io;
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::pin::Pin;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};

/// Keeps a NAT from forgetting a stream while a model thinks, and finds a dead peer.
const KEEPALIVE: Duration = Duration::from_secs(15);

/// The answer of a [`Network`].
pub type Pending<T> = Pin<Box<dyn Future<Output = io::Result<T>> + Send>>;

/// The resolver and connector behind a [`Gate`](crate::Gate), for a test to replace.
pub trait Network: Send + Sync {
    /// The addresses of a name, the preferred one first.
    fn resolve(&self, name: &str) -> Pending<Vec<IpAddr>>;
    /// A connection to exactly this address.
    fn connect(&self, address: SocketAddr) -> Pending<TcpStream>;
}

pub(crate) struct System;

#[expect(clippy::disallowed_methods, reason = "this is what the gate guards")]
impl Network for System {
    fn resolve(&self, name: &str) -> Pending<Vec<IpAddr>> {
        let name = name.to_owned();
        Box::pin(async {
            Ok(tokio::net::lookup_host((name, 0)).await?.map(|found| found.ip()).collect())
        })
    }

    fn connect(&self, address: SocketAddr) -> Pending<TcpStream> {
        Box::pin(async move {
            let stream = tokio::net::TcpStream::connect(address).await?;
            let probes =
                TcpKeepalive::new().with_time(KEEPALIVE).with_interval(KEEPALIVE).with_retries(3);
            // The connection works without them.
            let _ = SockRef::from(&stream).set_tcp_keepalive(&probes);
            stream.into_std()
        })
    }
}
