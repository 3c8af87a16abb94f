//! Sends a command's connection to one of the host's own servers through the proxy, which judges it.
//! Programs never use a proxy for `localhost`, and many know of none.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpStream};
use std::os::fd::OwnedFd;

use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, sockopt};

use super::{diag, notify};
use crate::Detour;

/// Whether a server of the host's would take a connection to `address`.
pub fn has_server(address: SocketAddr) -> bool {
    let takes = |at: IpAddr| {
        at == address.ip() || at.is_unspecified() && (at.is_ipv6() || address.is_ipv4())
    };
    diag::listeners(address.port())
        .is_ok_and(|found| found.iter().any(|it| takes(it.address.to_canonical())))
}

/// Whether something listens at `port` on the network that `thread` is on.
pub fn is_served_beside(thread: i32, port: u16) -> bool {
    const LISTENING: &str = "0A";
    let local = format!(":{port:04X}");
    let is_it = |line: &str| matches!(Vec::from_iter(line.split_whitespace())[..], [_, at, _, LISTENING, ..] if at.ends_with(&local));
    let tables =
        ["tcp", "tcp6"].map(|name| std::fs::read_to_string(format!("/proc/{thread}/net/{name}")));
    tables.iter().flatten().any(|table| table.lines().any(is_it))
}

/// The caller's thread waits meanwhile, so its socket can be made to block.
pub fn take(detour: &Detour, socket: &OwnedFd, to: SocketAddr) -> io::Result<()> {
    let proxy = match sockopt::socket_domain(socket)? {
        AddressFamily::INET6 => IpAddr::from(Ipv4Addr::LOCALHOST.to_ipv6_mapped()),
        _ => Ipv4Addr::LOCALHOST.into(),
    };
    let (flags, stream) = (fcntl_getfl(socket)?, TcpStream::from(socket.try_clone()?));
    // A connect that a signal made the caller repeat.
    if stream.peer_addr().is_ok() {
        return Err(Errno::ISCONN.into());
    }
    fcntl_setfl(socket, flags - OFlags::NONBLOCK)?;
    let connected =
        net::connect(socket, &SocketAddr::new(proxy, detour.port)).map_err(io::Error::from);
    let opened = connected.and_then(|()| (detour.open)(&stream, to));
    fcntl_setfl(socket, flags)?;
    opened.map_err(|_| {
        _ = notify::connect(socket, &[0; size_of::<libc::sockaddr>()]);
        Errno::CONNREFUSED.into()
    })
}
