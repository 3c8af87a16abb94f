//! Opening a tunnel on behalf of a program that knows nothing of the proxy.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use super::Proxy;

/// Longer than the proxy takes to give up on a connection.
const PATIENCE: Duration = Duration::from_secs(40);
const MOST_HEAD_BYTES: usize = 4096;

impl Proxy {
    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// A blocking call that turns a connection to the proxy into one to an address, if the rules allow that.
    pub fn opener(
        &self,
    ) -> impl Fn(&TcpStream, SocketAddr) -> io::Result<()> + Send + Sync + use<> {
        let credential = self.shared.token.clone();
        move |mut stream, to| {
            let request = format!(
                "CONNECT {to} HTTP/1.1\r\nhost: {to}\r\nproxy-authorization: Basic {credential}\r\n\r\n"
            );
            stream.write_all(request.as_bytes())?;
            let its_own = stream.read_timeout()?;
            stream.set_read_timeout(Some(PATIENCE))?;
            let head = read_head(stream);
            stream.set_read_timeout(its_own)?;
            if head?.starts_with(b"HTTP/1.1 200") {
                Ok(())
            } else {
                Err(io::ErrorKind::ConnectionRefused.into())
            }
        }
    }
}

/// A byte at a time, since what follows is the program's.
fn read_head(mut stream: &TcpStream) -> io::Result<Vec<u8>> {
    let (mut head, mut byte) = (Vec::new(), [0]);
    while !head.ends_with(b"\r\n\r\n") && head.len() < MOST_HEAD_BYTES {
        stream.read_exact(&mut byte)?;
        head.extend(byte);
    }
    Ok(head)
}
