//! Performs `listen` and `connect` for commands, so that they reach only the run's own servers.
//!
//! It never lets a call go on after checking it, since the caller could then swap the socket or
//! the address. It copies both and makes the call itself.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::{fs, io, thread};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{AtFlags, Mode, OFlags, ResolveFlags, StatxFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketType, sockopt};
use rustix::process::{self, PidfdFlags, PidfdGetfdFlags};
use rustix::thread::CapabilitySet;

use super::diag::{self, field};
use super::notify::{self, Call};
use super::{could_not, detour, lock};
use crate::{Detour, SandboxError, Tier};

/// How many connects may be under way, each on a thread of the host's. More fail with `EAGAIN`.
const MAX_CONNECTS: usize = 256;

/// How many servers are remembered. Each Unix one costs the host a descriptor.
const MAX_TCP_SERVERS: usize = 65_536;
const MAX_UNIX_SERVERS: usize = 256;

/// Its thread ends with the last process of the run.
pub struct Broker(Arc<Servers>);

struct Servers {
    /// Whether commands have a network of their own, where any address is the run's.
    own_network: bool,
    /// The cookies of listening sockets.
    tcp: Mutex<VecDeque<u64>>,
    proxies: Mutex<Vec<u64>>,
    detour: OnceLock<Detour>,
    /// Socket files, held open so that their inode numbers pass to no other file.
    unix: Mutex<VecDeque<OwnedFd>>,
}

/// Fails if this host would not let the broker do its work in `tier`.
pub fn check(tier: Tier) -> Result<(), SandboxError> {
    let refused = could_not("borrow a command's sockets (needs pidfd_getfd and ptrace)");
    let own = process::pidfd_open(process::getpid(), PidfdFlags::empty()).map_err(&refused)?;
    process::pidfd_getfd(&own, own.as_raw_fd(), PidfdGetfdFlags::empty()).map_err(&refused)?;
    let held = rustix::thread::capabilities(None).map_err(&refused)?.effective;
    let may_trace = tier == Tier::Full || held.contains(CapabilitySet::SYS_PTRACE);
    match fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default().trim() {
        "3" => return Err(refused(Errno::PERM)),
        "2" if !may_trace => return Err(refused(Errno::PERM)),
        _ => {}
    }
    if tier == Tier::Basic {
        diag::listeners(1).map_err(could_not("list the host's servers"))?;
    }
    Ok(())
}

impl Broker {
    pub fn start(queue: OwnedFd, tier: Tier) -> io::Result<Self> {
        let servers = Arc::new(Servers {
            own_network: tier == Tier::Full,
            tcp: Mutex::default(),
            proxies: Mutex::default(),
            detour: OnceLock::new(),
            unix: Mutex::default(),
        });
        let broker = Self(servers.clone());
        spawn(move || serve(&Arc::new(queue), &servers))?;
        Ok(broker)
    }

    pub fn set_detour(&self, detour: Detour) {
        _ = self.0.detour.set(detour);
    }

    /// Counts what listens at this port of 127.0.0.1 now as one of the run's servers.
    pub fn allow(&self, port: u16) {
        let listeners = diag::listeners(port).unwrap_or_default();
        let local = listeners.iter().filter(|listener| listener.address == Ipv4Addr::LOCALHOST);
        lock(&self.0.proxies).extend(local.map(|listener| listener.cookie));
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<thread::JoinHandle<()>> {
    thread::Builder::new().name("flynn-broker".into()).spawn(work)
}

fn serve(queue: &Arc<OwnedFd>, servers: &Arc<Servers>) {
    let mut workers = Vec::<thread::JoinHandle<()>>::new();
    loop {
        let mut watched = [PollFd::new(queue, PollFlags::IN)];
        let polled = retry_on_intr(|| poll(&mut watched, None));
        if polled.is_err() || watched[0].revents().contains(PollFlags::HUP) {
            return;
        }
        // It fails if the caller was interrupted meanwhile.
        let Ok(call) = Call::receive(queue) else { continue };
        if call.number != libc::SYS_connect {
            let outcome = match call.number {
                libc::SYS_listen => servers.listen(&call).map(|()| 0),
                _ => call.open_terminal(),
            };
            call.answer(outcome);
            continue;
        }
        workers.retain(|worker| !worker.is_finished());
        if workers.len() < MAX_CONNECTS {
            // A connect blocks while its server's backlog is full.
            let servers = servers.clone();
            workers.extend(spawn(move || servers.answer_connect(call)));
        }
    }
}

impl Servers {
    fn listen(&self, call: &Call) -> io::Result<()> {
        let socket = call.descriptor()?;
        if sockopt::socket_domain(&socket)? == AddressFamily::UNIX {
            match notify::socket_file(&socket).or_else(|_| find_socket_file(call, &socket)) {
                Ok(file) => self.remember_file(file),
                // Its name is abstract, and any program on the host could connect to it.
                Err(_) if !self.own_network => return Err(Errno::ACCESS.into()),
                Err(_) => {}
            }
        } else if !self.own_network {
            // With SO_REUSEPORT it would be handed some of another program's clients.
            let port = SocketAddr::try_from(net::getsockname(&socket)?)?.port();
            if port != 0 {
                self.own_listeners(port).map_err(|_| Errno::ADDRINUSE)?;
            }
            // Servers often ask for every address, and must not be open to other machines.
            notify::tie_to_loopback(&socket)?;
            remember(&mut lock(&self.tcp), sockopt::socket_cookie(&socket)?, MAX_TCP_SERVERS);
        }
        Ok(net::listen(&socket, call.arguments[1] as i32)?)
    }

    fn remember_file(&self, file: OwnedFd) {
        let mut files = lock(&self.unix);
        files.retain(|file| rustix::fs::fstat(file).is_ok_and(|found| found.st_nlink > 0));
        remember(&mut files, file, MAX_UNIX_SERVERS);
    }

    fn answer_connect(&self, call: Call) {
        let mut pending = None;
        let outcome = self.connect(&call, &mut pending);
        call.answer(outcome.map(|()| 0));
        if let Some((socket, port)) = pending {
            let _ = retry_on_intr(|| poll(&mut [PollFd::new(&socket, PollFlags::OUT)], None));
            let _ = self.confirm(&socket, port);
        }
    }

    /// A handshake on the host's network that has not ended is left in `pending`.
    fn connect(&self, call: &Call, pending: &mut Option<(OwnedFd, u16)>) -> io::Result<()> {
        let (socket, address) = (call.descriptor()?, call.address()?);
        let family = sockopt::socket_domain(&socket)?;
        let name = address.get(2..).unwrap_or_default().split(|&byte| byte == 0).next();
        if let (Some(detour), Ok(to)) = (self.detour.get(), local_address(&address))
            && family != AddressFamily::UNIX
            && sockopt::socket_type(&socket)? == SocketType::STREAM
            && to.port() != detour.port
            && self.is_for_the_host(call, to)
        {
            return detour::take(detour, &socket, to);
        }
        match (family, name.unwrap_or_default()) {
            (AddressFamily::UNIX, path @ [_, ..]) => self.connect_by_path(call, &socket, path),
            _ if self.own_network => notify::connect(&socket, &address),
            (AddressFamily::INET | AddressFamily::INET6, _) => {
                let port = local_address(&address)?.port();
                if self.own_listeners(port)? == 0 {
                    return Err(Errno::CONNREFUSED.into());
                }
                notify::tie_to_loopback(&socket)?;
                let outcome = notify::connect(&socket, &address);
                let is_pending = outcome.is_err() && net::getpeername(&socket).is_err();
                self.confirm(&socket, port)?;
                *pending = is_pending.then_some((socket, port));
                outcome
            }
            _ => Err(Errno::ACCESS.into()),
        }
    }

    fn is_for_the_host(&self, call: &Call, to: SocketAddr) -> bool {
        let is_own = || match self.own_network {
            true => detour::is_served_beside(call.thread, to.port()),
            false => self.own_listeners(to.port()).is_ok(),
        };
        detour::has_server(to) && !is_own()
    }

    fn connect_by_path(&self, call: &Call, socket: &OwnedFd, path: &[u8]) -> io::Result<()> {
        let file = open_as_caller(call, path)?;
        let identity = |file: &OwnedFd| rustix::fs::fstat(file).map(|it| (it.st_dev, it.st_ino));
        let wanted = identity(&file)?;
        if !lock(&self.unix).iter().any(|own| identity(own) == Ok(wanted)) {
            return Err(Errno::ACCESS.into());
        }
        let that_very_file = SocketAddrUnix::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
        Ok(net::connect(socket, &that_very_file)?)
    }

    /// Cuts a connection if our server closed during the handshake and a stranger took its port.
    fn confirm(&self, socket: &OwnedFd, port: u16) -> io::Result<usize> {
        let unspecified = [0; size_of::<libc::sockaddr>()];
        self.own_listeners(port).inspect_err(|_| drop(notify::connect(socket, &unspecified)))
    }

    /// Fails if any listener at `port` is not the run's, since the kernel might pick that one.
    fn own_listeners(&self, port: u16) -> io::Result<usize> {
        let listeners = diag::listeners(port)?;
        let (own, proxies) = (lock(&self.tcp), lock(&self.proxies));
        let is_own = |it: &diag::Listener| proxies.contains(&it.cookie) || own.contains(&it.cookie);
        if listeners.iter().all(is_own) { Ok(listeners.len()) } else { Err(Errno::ACCESS.into()) }
    }
}

/// A socket address, if it is one on loopback.
fn local_address(address: &[u8]) -> Result<SocketAddr, Errno> {
    let host = match i32::from(u16::from_ne_bytes(field(address, 0)?)) {
        libc::AF_INET => IpAddr::from(field::<4>(address, 4)?),
        libc::AF_INET6 => Ipv6Addr::from(field::<16>(address, 8)?).to_canonical(),
        _ => return Err(Errno::ACCESS),
    };
    let port = u16::from_be_bytes(field(address, 2)?);
    match host {
        _ if host.is_loopback() => Ok((host, port).into()),
        _ if host.is_unspecified() => Ok((Ipv4Addr::LOCALHOST, port).into()),
        _ => Err(Errno::ACCESS),
    }
}

fn remember<T>(list: &mut VecDeque<T>, item: T, most: usize) {
    list.truncate(most - 1);
    list.push_front(item);
}

fn open_as_caller(call: &Call, path: &[u8]) -> io::Result<OwnedFd> {
    let path = Path::new(OsStr::from_bytes(path));
    let (start, how) = if path.is_absolute() {
        ("root", ResolveFlags::IN_ROOT)
    } else {
        ("cwd", ResolveFlags::empty())
    };
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let start = rustix::fs::open(format!("/proc/{}/{start}", call.thread), flags, Mode::empty())?;
    Ok(rustix::fs::openat2(start, path, flags, Mode::empty(), how | ResolveFlags::NO_MAGICLINKS)?)
}

/// Opens a socket's file by name, and has the kernel confirm that no other was put in its place.
fn find_socket_file(call: &Call, socket: &OwnedFd) -> io::Result<OwnedFd> {
    let name = SocketAddrUnix::try_from(net::getsockname(socket)?)?;
    let file = open_as_caller(call, name.path_bytes().ok_or(Errno::NOENT)?)?;
    let (major, minor, inode) = diag::bound_file(rustix::fs::fstat(socket)?.st_ino as u32)?;
    let wanted = StatxFlags::INO | StatxFlags::MNT_ID;
    let found = rustix::fs::statx(&file, c"", AtFlags::EMPTY_PATH, wanted)?;
    // On btrfs and overlays `stat` gives another device than the file system's own.
    let (mount, device) = (found.stx_mnt_id.to_string(), format!("{major}:{minor}"));
    let mounts = fs::read("/proc/self/mountinfo")?;
    let is_there = String::from_utf8_lossy(&mounts).lines().any(|line| {
        let mut words = line.split(' ');
        words.next() == Some(&mount) && words.nth(1) == Some(&device)
    });
    if is_there && found.stx_ino as u32 == inode { Ok(file) } else { Err(Errno::ACCESS.into()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn laid_out(host: &str) -> Vec<u8> {
        let (family, padding, octets) = match host.parse().unwrap() {
            IpAddr::V4(host) => (libc::AF_INET, 0, host.octets().to_vec()),
            IpAddr::V6(host) => (libc::AF_INET6, 4, host.octets().to_vec()),
        };
        [&(family as u16).to_ne_bytes()[..], &[0, 80], &vec![0; padding], &octets].concat()
    }

    #[test]
    fn only_loopback_addresses_are_local() {
        for host in ["127.0.0.1", "127.9.9.9", "0.0.0.0", "::1", "::", "::ffff:127.0.0.1"] {
            assert_eq!(local_address(&laid_out(host)).map(|it| it.port()), Ok(80), "{host}");
        }
        for host in [
            "192.0.2.1",
            "10.0.0.1",
            "169.254.169.254",
            "::ffff:10.0.0.1",
            "fe80::1",
            "::127.0.0.1",
        ] {
            assert_eq!(local_address(&laid_out(host)), Err(Errno::ACCESS), "{host}");
        }
        assert_eq!(local_address(&laid_out("::1")[..20]), Err(Errno::INVAL));
    }
}
