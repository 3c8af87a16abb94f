//! Opening a tunnel on behalf of a program that knows nothing of the proxy.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::Proxy;

/// It is for servers on this machine, which answer at once.
const PATIENCE: Duration = Duration::from_secs(3);
const WHEN_FULL: Duration = Duration::from_millis(20);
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
        let shared = self.shared.clone();
        move |mut stream, to| {
            // The program is held up meanwhile, and may be the only one that could make room.
            let patience =
                if shared.is_full.load(Ordering::Relaxed) { WHEN_FULL } else { PATIENCE };
            let credential = &shared.token;
            let request = format!(
                "CONNECT {to} HTTP/1.1\r\nhost: {to}\r\nproxy-authorization: Basic {credential}\r\n\r\n"
            );
            stream.write_all(request.as_bytes())?;
            let its_own = stream.read_timeout()?;
            stream.set_read_timeout(Some(patience))?;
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
