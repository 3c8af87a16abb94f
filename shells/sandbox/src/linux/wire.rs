//! The messages between the host and its supervisor, one to a packet.
//!
//! Only `send_request` allocates, and only the host calls it.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::retry_on_intr;
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use serde::{Deserialize, Serialize};

use crate::SandboxError;

/// The longest command sent as an argument, well within a packet and the kernel's limit.
pub const MAX_COMMAND: usize = 32 * 1024;
/// Within a socket's default buffer.
pub const MAX_REQUEST: usize = 192 * 1024;
const MAX_REPORT: usize = 32;

/// The descriptors that a packet carries.
pub type Attached = [Option<OwnedFd>; 2];

/// Numbers the commands of one shell.
pub type Serial = u32;

#[derive(Serialize, Deserialize)]
pub enum Request<'a> {
    /// The packet carries the pipe for its output and, if it is confined, its Landlock ruleset.
    Start(#[serde(borrow)] Start<'a>),
    /// Answers `Unmapped`.
    Mapped,
    Stop(Target),
}

#[derive(Serialize, Deserialize)]
pub struct Start<'a> {
    pub serial: Serial,
    /// Ends with a NUL.
    pub command: &'a [u8],
    /// Each `name=value` ends with a NUL.
    pub env: &'a [u8],
    /// Encoded [`Mount`](super::mounts::Mount)s, in the full tier.
    pub mounts: &'a [u8],
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Target {
    Command(Serial),
    All,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    /// The supervisor is in a new user namespace, and waits for its ids.
    Unmapped,
    /// Whether it is ready. The packet carries the broker's queue and the proxy's listener.
    Ready(Result<(), Failure>),
    /// Answers `Start` with the shell's pid.
    Started(Serial, Result<i32, Failure>),
    Exited {
        pid: i32,
        code: i32,
    },
    Killed {
        pid: i32,
        signal: i32,
    },
    /// Answers `Stop`, after the reports of the deaths.
    Stopped,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Failure {
    step: Step,
    errno: i32,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Step {
    Detach,
    WatchChildren,
    Loopback,
    Mount,
    Proc,
    Overlay,
    DropPrivileges,
    Landlock,
    Seccomp,
    Mark,
    EnterWorkspace,
    Spawn,
}

impl Step {
    /// For `map_err`: blames this step.
    pub fn failed(self, error: impl Into<io::Error>) -> Failure {
        Failure { step: self, errno: error.into().raw_os_error().unwrap_or(libc::EIO) }
    }
}

impl From<Failure> for SandboxError {
    fn from(failure: Failure) -> Self {
        let action = match failure.step {
            Step::Detach => "detach its supervisor from the host",
            Step::WatchChildren => "watch child processes (needs /proc and CONFIG_PROC_CHILDREN)",
            Step::Loopback => "set up its own loopback",
            Step::Mount => "arrange its mounts",
            Step::Proc => "mount its own /proc",
            Step::Overlay => "mount an overlay on a cache",
            Step::DropPrivileges => "drop privileges",
            Step::Landlock => "apply its Landlock rules",
            Step::Seccomp => "apply its system call filter (needs CONFIG_SECCOMP_FILTER)",
            Step::Mark => "mark the command (needs `ulimit -Hx` to be unlimited)",
            Step::EnterWorkspace => "enter the workspace",
            Step::Spawn => "start the shell",
        };
        Self::System { action, source: io::Error::from_raw_os_error(failure.errno) }
    }
}

pub fn send_request(socket: impl AsFd, request: &Request, fds: &[BorrowedFd]) -> io::Result<()> {
    let packet = postcard::to_allocvec(request).map_err(|_| io::ErrorKind::InvalidInput)?;
    if packet.len() > MAX_REQUEST {
        return Err(io::ErrorKind::ArgumentListTooLong.into());
    }
    send(socket, &packet, fds)
}

/// `None` once the host has hung up.
pub fn receive_request(socket: impl AsFd, buffer: &mut [u8]) -> Option<(Request<'_>, Attached)> {
    receive(socket, buffer)
}

/// Fails only if the host is gone, which the supervisor notices by itself.
pub fn send_report(socket: impl AsFd, report: &Report, fds: &[BorrowedFd]) {
    if let Ok(packet) = postcard::to_slice(report, &mut [0; MAX_REPORT]) {
        let _ = send(socket, packet, fds);
    }
}

/// `None` once the supervisor is gone.
pub fn receive_report(socket: impl AsFd) -> Option<(Report, Attached)> {
    receive(socket, &mut [0; MAX_REPORT])
}

fn send(socket: impl AsFd, packet: &[u8], fds: &[BorrowedFd]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    if !fds.is_empty() {
        attached.push(SendAncillaryMessage::ScmRights(fds));
    }
    let parts = [IoSlice::new(packet)];
    retry_on_intr(|| net::sendmsg(&socket, &parts, &mut attached, SendFlags::NOSIGNAL))?;
    Ok(())
}

fn receive<'a, T: Deserialize<'a>>(
    socket: impl AsFd,
    buffer: &'a mut [u8],
) -> Option<(T, Attached)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    let mut parts = [IoSliceMut::new(buffer)];
    let receive = || net::recvmsg(&socket, &mut parts, &mut attached, RecvFlags::CMSG_CLOEXEC);
    let length = retry_on_intr(receive).ok()?.bytes;
    let fds = attached.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut fds) => Some([fds.next(), fds.next()]),
        _ => None,
    });
    Some((postcard::from_bytes(buffer.get(..length)?).ok()?, fds.unwrap_or_default()))
}
