//! The system calls that have no safe wrapper.
//!
//! Apart from the constructors, nothing here allocates or takes a lock.

#![expect(unsafe_code, reason = "these calls have no safe interface")]

use std::ffi::{CStr, CString, c_char, c_int, c_long, c_uint, c_void};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::{io, ptr};

use rustix::process::Pid;

/// A set of signals as the kernel takes it. libc's wrappers skip the two that it reserves.
type SignalSet = u64;

pub fn checked(result: impl Into<c_long>) -> io::Result<c_int> {
    match result.into() {
        -1 => Err(io::Error::last_os_error()),
        value => Ok(value as c_int),
    }
}

fn checked_pid(result: c_int) -> io::Result<Pid> {
    Pid::from_raw(checked(result)?).ok_or_else(|| io::ErrorKind::InvalidData.into())
}

/// Runs `child` in a copy of this process, with every signal blocked, and then ends that copy.
/// `namespaces` are the `CLONE_NEW` flags of those that it gets for itself.
///
/// Other threads are not copied and their locks stay held, so `child` must not allocate, free,
/// lock or panic.
pub fn fork(namespaces: c_int, child: &mut dyn FnMut()) -> io::Result<Pid> {
    // A panic aborts at this boundary, and so cannot unwind into the host's code.
    extern "C" fn run(child: &mut &mut dyn FnMut()) -> ! {
        child();
        // SAFETY: `_exit` has no preconditions, and runs none of the host's exit handlers.
        unsafe { libc::_exit(0) }
    }

    let blocked_before = set_blocked_signals(SignalSet::MAX);
    let (flags, none) = (c_long::from(namespaces | libc::SIGCHLD), ptr::null_mut::<c_void>());
    // SAFETY: with no stack this is a fork. The copy runs only `child`, which keeps to
    // async-signal-safe calls, and no handler.
    let result = unsafe { libc::syscall(libc::SYS_clone, flags, none, none, none, none) } as c_int;
    if result == 0 {
        run(&mut &mut *child);
    }
    let pid = checked_pid(result);
    set_blocked_signals(blocked_before);
    pid
}

/// Room for a child's frames between `spawn` and `exec`.
pub struct ChildStack(Box<[MaybeUninit<u128>]>);

impl ChildStack {
    pub fn new() -> Self {
        Self(Box::new_uninit_slice(256 * 1024 / size_of::<u128>()))
    }
}

/// Runs `child` in a new process that borrows this one's memory, and returns once it has called
/// `exec` or ended. No page table is copied, so the cost does not depend on this process's size.
pub fn spawn(stack: &mut ChildStack, mut child: &mut dyn FnMut()) -> io::Result<Pid> {
    extern "C" fn run(child: *mut c_void) -> c_int {
        // SAFETY: this is the pointer passed below, whose owner is suspended meanwhile.
        unsafe { (*child.cast::<&mut dyn FnMut()>())() };
        127
    }

    let top = stack.0.as_mut_ptr_range().end.cast();
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: the stack is aligned and ours alone, and CLONE_VFORK suspends the caller for as long
    // as the child uses its memory.
    checked_pid(unsafe { libc::clone(run, top, flags, (&raw mut child).cast()) })
}

/// A shell, and room to lay out its environment for `execve`.
pub struct Program {
    path: CString,
    environment: Box<[*const c_char]>,
}

impl Program {
    const MAX_VARIABLES: usize = 1024;

    pub fn new(path: CString) -> Self {
        Self { path, environment: vec![ptr::null(); Self::MAX_VARIABLES + 1].into() }
    }

    /// Becomes `shell -c -- command`, with no signal blocked. Each variable in `env` ends with a
    /// NUL. Returns only on failure.
    pub fn exec(&mut self, command: &CStr, mut env: &[u8]) -> io::Error {
        let mut slots = self.environment.iter_mut();
        loop {
            let Some(slot) = slots.next() else { return io::Error::from_raw_os_error(libc::E2BIG) };
            let Ok(variable) = CStr::from_bytes_until_nul(env) else {
                *slot = ptr::null();
                break;
            };
            *slot = variable.as_ptr();
            env = env.get(variable.count_bytes() + 1..).unwrap_or_default();
        }
        let path = self.path.as_ptr();
        let arguments = [path, c"-c".as_ptr(), c"--".as_ptr(), command.as_ptr(), ptr::null()];
        set_blocked_signals(0);
        // SAFETY: both arrays end with a null, and hold C strings that outlive the call.
        unsafe { libc::execve(path, arguments.as_ptr(), self.environment.as_ptr()) };
        io::Error::last_os_error()
    }
}

/// Returns the set that this thread blocked before.
fn set_blocked_signals(blocked: SignalSet) -> SignalSet {
    let mut before: SignalSet = 0;
    let (new, old, size) = (&raw const blocked, &raw mut before, size_of::<SignalSet>());
    // SAFETY: both pointers are to live sets of the size given.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_SETMASK, new, old, size) };
    before
}

/// Forgets the host's handlers and what it ignores, which `exec` would pass on.
pub fn reset_signal_actions() {
    // The kernel's `sigaction` is at most this large, and all zeroes means the default action.
    let default = [0_u64; 4];
    let (new, old, size) = (default.as_ptr(), ptr::null_mut::<c_void>(), size_of::<SignalSet>());
    for signal in 1..=SignalSet::BITS {
        // SAFETY: `new` is live and large enough. The call fails harmlessly for KILL and STOP.
        unsafe { libc::syscall(libc::SYS_rt_sigaction, signal, new, old, size) };
    }
}

/// A non-blocking descriptor that is readable while the blocked `SIGCHLD` is pending.
pub fn child_signals() -> io::Result<OwnedFd> {
    let set: SignalSet = 1 << (libc::SIGCHLD - 1);
    let (size, flags) = (size_of::<SignalSet>(), libc::SFD_CLOEXEC | libc::SFD_NONBLOCK);
    // SAFETY: the pointer is to a live set of the size given.
    let fd =
        checked(unsafe { libc::syscall(libc::SYS_signalfd4, -1, &raw const set, size, flags) })?;
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}

/// For the child of [`fork`] alone, where the owners of the other descriptors never run again.
pub fn close_all_but<const N: usize>(kept: [BorrowedFd; N]) -> io::Result<()> {
    let mut kept = kept.map(|fd| fd.as_raw_fd().cast_unsigned());
    kept.sort_unstable();
    let mut first = 0;
    for end in kept.into_iter().chain([c_uint::MAX]) {
        if first < end {
            // SAFETY: nothing in this process uses or drops these descriptors afterwards.
            checked(unsafe { libc::syscall(libc::SYS_close_range, first, end - 1, 0) })?;
        }
        first = end.saturating_add(1);
    }
    Ok(())
}

/// The `landlock` crate's own call frees its ruleset, which the child of a fork should not do.
pub fn landlock_restrict_self(ruleset: BorrowedFd) -> io::Result<()> {
    // SAFETY: the call takes no pointer.
    checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) })?;
    Ok(())
}

/// Another process's soft `RLIMIT_LOCKS`. rustix can only read a limit by also setting it.
pub fn lock_limit_of(pid: Pid) -> io::Result<u64> {
    let mut limits = [0_u64; 2];
    let (pid, new, old) = (pid.as_raw_pid(), ptr::null::<c_void>(), limits.as_mut_ptr());
    // SAFETY: `old` has room for the soft and hard limits, and a null `new` sets nothing.
    checked(unsafe { libc::syscall(libc::SYS_prlimit64, pid, libc::RLIMIT_LOCKS, new, old) })?;
    Ok(limits[0])
}

/// Lets `ruleset` allow `access`, a set of Landlock's bits, on all that is beneath `file`.
pub fn landlock_allow(ruleset: BorrowedFd, file: BorrowedFd, access: u64) -> io::Result<()> {
    #[repr(C, packed)]
    struct PathBeneath(u64, c_int);
    const PATH_BENEATH: c_int = 1;
    let (ruleset, rule) = (ruleset.as_raw_fd(), PathBeneath(access, file.as_raw_fd()));
    // SAFETY: the pointer is to a live rule of the kind named.
    checked(unsafe {
        libc::syscall(libc::SYS_landlock_add_rule, ruleset, PATH_BENEATH, &raw const rule, 0)
    })?;
    Ok(())
}

/// The kernel's version of Landlock, or 0.
pub fn landlock_abi() -> c_int {
    const VERSION: c_int = 1;
    let none = ptr::null::<c_void>();
    // SAFETY: with this flag the call reads nothing.
    checked(unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, none, 0_usize, VERSION) })
        .unwrap_or(0)
}

/// Adds a seccomp filter to the calling thread. With `notifies`, returns its queue of calls.
pub fn seccomp(program: &[libc::sock_filter], notifies: bool) -> io::Result<Option<OwnedFd>> {
    // A signal must not restart a call that the broker has begun to carry out.
    let listen =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    let flags = if notifies { listen } else { 0 };
    let program =
        libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    // SAFETY: the kernel only reads the program, which is live and of the length given.
    let fd = checked(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program)
    })?;
    // SAFETY: with the flag the result is a new descriptor, so nothing else owns it.
    Ok(notifies.then(|| unsafe { OwnedFd::from_raw_fd(fd) }))
}

/// Moves the calling process to a copy of its mount namespace.
pub fn copy_mounts() -> io::Result<()> {
    // SAFETY: the call takes no pointer, and this flag leaves the descriptors as they are.
    checked(unsafe { libc::unshare(libc::CLONE_NEWNS) }).map(drop)
}

/// Sets `MOUNT_ATTR` flags on a tree of mounts, and cuts it off from the host's later mounts.
pub fn restrict_mounts(tree: BorrowedFd, flags: u64) -> io::Result<()> {
    const PRIVATE: u64 = 1 << 18;
    let attributes: [u64; 4] = [flags, 0, PRIVATE, 0];
    let (tree, how) = (tree.as_raw_fd(), libc::AT_EMPTY_PATH | libc::AT_RECURSIVE);
    let (new, size) = (attributes.as_ptr(), size_of_val(&attributes));
    // SAFETY: the path is a C string, and `new` is a live `mount_attr` of the size given.
    checked(unsafe { libc::syscall(libc::SYS_mount_setattr, tree, c"".as_ptr(), how, new, size) })?;
    Ok(())
}

/// Brings up the loopback of the network namespace that `socket` is in.
pub fn raise_loopback(socket: BorrowedFd) -> io::Result<()> {
    /// An `ifreq`: a name, flags, and the rest of its union.
    #[repr(C, align(8))]
    struct Request([u8; 16], i16, [u8; 22]);
    let request = Request(*b"lo\0\0\0\0\0\0\0\0\0\0\0\0\0\0", libc::IFF_UP as i16, [0; 22]);
    // SAFETY: the pointer is to a live request of the size that this call reads.
    checked(unsafe {
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request)
    })?;
    Ok(())
}
