//! Asks the kernel about the host's sockets, through `sock_diag`.

use std::io;
use std::net::IpAddr;

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

const BY_FAMILY: u16 = 20;
const HEADER: usize = 16;
const LISTENING: u32 = 1 << 10;

pub struct Listener {
    pub address: IpAddr,
    /// Names a socket until the machine restarts.
    pub cookie: u64,
}

/// Every TCP socket that listens at `port`, on any address.
pub fn listeners(port: u16) -> io::Result<Vec<Listener>> {
    let mut found = Vec::new();
    for family in [libc::AF_INET, libc::AF_INET6] {
        // An `inet_diag_req_v2`, answered by `inet_diag_msg`s.
        let mut request = [0; 56];
        request[..2].copy_from_slice(&[family as u8, libc::IPPROTO_TCP as u8]);
        request[4..8].copy_from_slice(&LISTENING.to_ne_bytes());
        request[8..10].copy_from_slice(&port.to_be_bytes());
        for reply in ask(&request, libc::NLM_F_DUMP)? {
            let address = match family {
                libc::AF_INET => IpAddr::from(field::<4>(&reply, 8)?),
                _ => IpAddr::from(field::<16>(&reply, 8)?),
            };
            let [low, high] = [field(&reply, 44)?, field(&reply, 48)?].map(u32::from_ne_bytes);
            if u16::from_be_bytes(field(&reply, 4)?) == port {
                found.push(Listener { address, cookie: u64::from(high) << 32 | u64::from(low) });
            }
        }
    }
    Ok(found)
}

/// For the Unix socket with this inode: the major and minor number of the file system that it is
/// bound in, and the lower half of its file's inode number.
pub fn bound_file(socket_inode: u32) -> io::Result<(u32, u32, u32)> {
    const SHOW_FILE: u32 = 2;
    const FILE: u16 = 1;
    // A `unix_diag_req` with no cookie, answered by a `unix_diag_msg` and attributes.
    let mut request = [u8::MAX; 24];
    request[..4].copy_from_slice(&[libc::AF_UNIX as u8, 0, 0, 0]);
    request[8..12].copy_from_slice(&socket_inode.to_ne_bytes());
    request[12..16].copy_from_slice(&SHOW_FILE.to_ne_bytes());
    let reply = ask(&request, 0)?.pop().ok_or(Errno::NOENT)?;
    if u16::from_ne_bytes(field(&reply, 18)?) != FILE {
        return Err(Errno::NOENT.into());
    }
    let [inode, device] = [field(&reply, 20)?, field(&reply, 24)?].map(u32::from_ne_bytes);
    Ok((device >> 20, device & 0xf_ffff, inode))
}

fn ask(request: &[u8], flags: i32) -> io::Result<Vec<Vec<u8>>> {
    let (family, protocol) = (AddressFamily::NETLINK, Some(netlink::SOCK_DIAG));
    let socket = net::socket_with(family, SocketType::DGRAM, SocketFlags::CLOEXEC, protocol)?;
    let length = ((HEADER + request.len()) as u32).to_ne_bytes();
    let all_flags = ((flags | libc::NLM_F_REQUEST) as u16).to_ne_bytes();
    let packet = [&length[..], &BY_FAMILY.to_ne_bytes(), &all_flags, &[0; 8], request].concat();
    net::send(&socket, &packet, SendFlags::empty())?;

    let mut replies = Vec::new();
    let mut buffer = [0; 8192];
    loop {
        let (length, _) = retry_on_intr(|| net::recv(&socket, &mut buffer, RecvFlags::empty()))?;
        let mut rest = &buffer[..length];
        while !rest.is_empty() {
            let length = u32::from_ne_bytes(field(rest, 0)?) as usize;
            let body = rest.get(HEADER..length).ok_or(Errno::BADMSG)?;
            if u16::from_ne_bytes(field(rest, 4)?) != BY_FAMILY {
                // The end of a list, or an error. Both carry a status.
                return match i32::from_ne_bytes(field(body, 0)?) {
                    0 => Ok(replies),
                    status => Err(io::Error::from_raw_os_error(-status)),
                };
            }
            replies.push(body.to_vec());
            rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        }
        if flags != libc::NLM_F_DUMP {
            return Ok(replies);
        }
    }
}

/// The bytes at `offset` in a structure of the kernel's.
pub fn field<const N: usize>(bytes: &[u8], offset: usize) -> Result<[u8; N], Errno> {
    bytes.get(offset..).and_then(<[u8]>::first_chunk).copied().ok_or(Errno::INVAL)
}
