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
pub const MAX_REQUEST: usize = MAX_COMMAND + MAX_REPORT;
const MAX_REPORT: usize = 32;

/// Numbers the commands of one shell.
pub type Serial = u32;

#[derive(Serialize, Deserialize)]
pub enum Request<'a> {
    /// `command` ends with a NUL. The packet carries the pipe for its output.
    Start {
        serial: Serial,
        command: &'a [u8],
    },
    Stop(Target),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Target {
    Command(Serial),
    All,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    /// The first report: whether the supervisor is confined and ready.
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
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    attached.push(SendAncillaryMessage::ScmRights(fds));
    let parts = [IoSlice::new(&packet)];
    retry_on_intr(|| net::sendmsg(&socket, &parts, &mut attached, SendFlags::NOSIGNAL))?;
    Ok(())
}

/// `None` once the host has hung up.
pub fn receive_request(
    socket: impl AsFd,
    buffer: &mut [u8],
) -> Option<(Request<'_>, Option<OwnedFd>)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    let mut parts = [IoSliceMut::new(buffer)];
    let receive = || net::recvmsg(&socket, &mut parts, &mut attached, RecvFlags::CMSG_CLOEXEC);
    let length = retry_on_intr(receive).ok()?.bytes;
    let fd = attached.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut fds) => fds.next(),
        _ => None,
    });
    Some((postcard::from_bytes(buffer.get(..length)?).ok()?, fd))
}

/// Fails only if the host is gone, which the supervisor notices by itself.
pub fn send_report(socket: impl AsFd, report: &Report) {
    if let Ok(packet) = postcard::to_slice(report, &mut [0; MAX_REPORT]) {
        let _ = retry_on_intr(|| net::send(&socket, packet, SendFlags::NOSIGNAL));
    }
}

/// `None` once the supervisor is gone.
pub fn receive_report(socket: impl AsFd) -> Option<Report> {
    let mut buffer = [0; MAX_REPORT];
    let (length, _) = retry_on_intr(|| net::recv(&socket, &mut buffer, RecvFlags::empty())).ok()?;
    postcard::from_bytes(buffer.get(..length)?).ok()
}
