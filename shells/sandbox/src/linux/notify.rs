//! The calls that seccomp holds for the broker, and those made on their behalf.

#![expect(unsafe_code, reason = "these calls have no safe interface")]

use std::ffi::{c_int, c_long};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::Arc;
use std::{fs, io, mem, ptr};

use rustix::io::Errno;
use rustix::process::{self, Pid, PidfdFlags, PidfdGetfdFlags};

use super::sys::checked;

/// A system call whose thread waits for an answer. Dropping it answers with `EAGAIN`.
pub struct Call {
    queue: Arc<OwnedFd>,
    id: u64,
    outcome: Result<c_int, c_int>,
    /// The caller, as the host numbers it.
    pub thread: i32,
    pub number: c_long,
    pub arguments: [u64; 6],
}

impl Call {
    pub fn receive(queue: &Arc<OwnedFd>) -> io::Result<Self> {
        // SAFETY: it is all integers, and the kernel insists that they be zero.
        let mut call: libc::seccomp_notif = unsafe { mem::zeroed() };
        // SAFETY: the pointer is to a live value of the type that this request fills in.
        checked(unsafe {
            libc::ioctl(queue.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call)
        })?;
        Ok(Self {
            queue: queue.clone(),
            id: call.id,
            outcome: Err(libc::EAGAIN),
            thread: call.pid.cast_signed(),
            number: call.data.nr.into(),
            arguments: call.data.args,
        })
    }

    /// Makes the call return this value, or fail with this error.
    pub fn answer(mut self, outcome: io::Result<c_int>) {
        self.outcome = outcome.map_err(|error| error.raw_os_error().unwrap_or(libc::EACCES));
    }

    /// A copy of the descriptor that is the call's first argument.
    pub fn descriptor(&self) -> io::Result<OwnedFd> {
        let open =
            |pid| process::pidfd_open(Pid::from_raw(pid).ok_or(Errno::SRCH)?, PidfdFlags::empty());
        let process = open(self.thread).or_else(|_| open(self.process().ok_or(Errno::SRCH)?))?;
        self.check_waiting()?;
        Ok(process::pidfd_getfd(process, self.arguments[0] as c_int, PidfdGetfdFlags::empty())?)
    }

    /// A copy of the socket address in the second and third arguments.
    pub fn address(&self) -> io::Result<Vec<u8>> {
        let length = self.arguments[2] as u32 as usize;
        if length > size_of::<libc::sockaddr_storage>() {
            return Err(Errno::INVAL.into());
        }
        let mut address = vec![0_u8; length];
        let ours = libc::iovec { iov_base: address.as_mut_ptr().cast(), iov_len: length };
        let iov_base = ptr::without_provenance_mut(self.arguments[1] as usize);
        let theirs = libc::iovec { iov_base, iov_len: length };
        // SAFETY: `ours` is a live buffer of that length, and only the kernel follows `theirs`.
        let read = unsafe { libc::process_vm_readv(self.thread, &ours, 1, &theirs, 1, 0) };
        self.check_waiting()?;
        if read == length.cast_signed() { Ok(address) } else { Err(Errno::FAULT.into()) }
    }

    /// Carries out `TIOCGPTPEER`, which opens the other end of a terminal that the caller holds.
    /// Returns the caller's number for it.
    pub fn open_terminal(&self) -> io::Result<c_int> {
        let (master, asked) = (self.descriptor()?, self.arguments[2] as c_int);
        // To any other device the request could mean something else.
        if rustix::fs::fstat(&master)?.st_rdev != rustix::fs::makedev(5, 2) {
            return Err(Errno::NOTTY.into());
        }
        let flags = asked & (libc::O_ACCMODE | libc::O_NONBLOCK) | libc::O_NOCTTY | libc::O_CLOEXEC;
        // SAFETY: the request takes no pointer, and returns a new descriptor that nothing else owns.
        let peer = unsafe {
            OwnedFd::from_raw_fd(checked(libc::ioctl(
                master.as_raw_fd(),
                libc::TIOCGPTPEER,
                flags,
            ))?)
        };
        let gift = libc::seccomp_notif_addfd {
            id: self.id,
            flags: 0,
            srcfd: peer.as_raw_fd().cast_unsigned(),
            newfd: 0,
            newfd_flags: (asked & libc::O_CLOEXEC).cast_unsigned(),
        };
        let (queue, request) = (self.queue.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD);
        // SAFETY: the pointer is to a live value of the type that this request reads.
        checked(unsafe { libc::ioctl(queue, request, &raw const gift) })
    }

    fn process(&self) -> Option<i32> {
        let status = fs::read(format!("/proc/{}/status", self.thread)).ok()?;
        let status = String::from_utf8_lossy(&status);
        status.lines().find_map(|line| line.strip_prefix("Tgid:"))?.trim().parse().ok()
    }

    /// While the caller waits, its pid cannot have passed to another process.
    fn check_waiting(&self) -> io::Result<()> {
        let (queue, request) = (self.queue.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID);
        // SAFETY: the pointer is to a live id.
        checked(unsafe { libc::ioctl(queue, request, &raw const self.id) }).map(drop)
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let error = self.outcome.err().map_or(0, |errno| -errno);
        let val = self.outcome.unwrap_or(0).into();
        let answer = libc::seccomp_notif_resp { id: self.id, val, error, flags: 0 };
        let (queue, request) = (self.queue.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND);
        // SAFETY: the pointer is to a live answer. The call fails only if the caller was killed.
        unsafe { libc::ioctl(queue, request, &raw const answer) };
    }
}

/// Connects to an address of any family, as the caller laid it out.
pub fn connect(socket: &OwnedFd, address: &[u8]) -> io::Result<()> {
    let (start, length) = (address.as_ptr().cast(), address.len() as libc::socklen_t);
    // SAFETY: the kernel copies that many bytes, which are live.
    checked(unsafe { libc::connect(socket.as_raw_fd(), start, length) }).map(drop)
}

/// Lets a socket use the loopback interface alone. Undoing that takes a capability.
pub fn tie_to_loopback(socket: &OwnedFd) -> io::Result<()> {
    const SO_BINDTOIFINDEX: c_int = 62;
    const LOOPBACK: c_int = 1;
    let (fd, level) = (socket.as_raw_fd(), libc::SOL_SOCKET);
    let (mut index, mut size): (c_int, _) = (0, size_of::<c_int>() as libc::socklen_t);
    // SAFETY: the pointers are to a live `int` and its size.
    checked(unsafe {
        libc::getsockopt(fd, level, SO_BINDTOIFINDEX, (&raw mut index).cast(), &raw mut size)
    })?;
    if index != LOOPBACK {
        index = LOOPBACK;
        // SAFETY: as above.
        checked(unsafe {
            libc::setsockopt(fd, level, SO_BINDTOIFINDEX, (&raw const index).cast(), size)
        })?;
    }
    Ok(())
}

/// The file that a Unix socket is bound to. Takes `CAP_NET_ADMIN` over the socket's network,
/// which the owner of a user namespace has.
pub fn socket_file(socket: &OwnedFd) -> io::Result<OwnedFd> {
    const SIOCUNIXFILE: u16 = 0x89e0;
    // SAFETY: the request takes no argument.
    let fd = checked(unsafe { libc::ioctl(socket.as_raw_fd(), SIOCUNIXFILE.into(), 0) })?;
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}
