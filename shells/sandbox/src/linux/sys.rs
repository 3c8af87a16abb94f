//! The system calls that have no safe wrapper.
//!
//! Apart from the constructors, nothing here allocates or takes a lock.

#![expect(unsafe_code, reason = "fork, clone, exec and signal state have no safe interface")]

use std::ffi::{CStr, CString, c_char, c_int, c_long, c_uint, c_void};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::{io, ptr};

use rustix::process::Pid;

/// A set of signals as the kernel takes it. libc's wrappers skip the two that it reserves.
type SignalSet = u64;

fn checked(result: impl Into<c_long>) -> io::Result<c_int> {
    match result.into() {
        -1 => Err(io::Error::last_os_error()),
        value => Ok(value as c_int),
    }
}

fn checked_pid(result: c_int) -> io::Result<Pid> {
    Pid::from_raw(checked(result)?).ok_or_else(|| io::ErrorKind::InvalidData.into())
}

/// Runs `child` in a copy of this process, with every signal blocked, and then ends that copy.
///
/// Other threads are not copied and their locks stay held, so `child` must not allocate, free,
/// lock or panic.
pub fn fork(child: &mut dyn FnMut()) -> io::Result<Pid> {
    // A panic aborts at this boundary, and so cannot unwind into the host's code.
    extern "C" fn run(child: &mut &mut dyn FnMut()) -> ! {
        child();
        // SAFETY: `_exit` has no preconditions, and runs none of the host's exit handlers.
        unsafe { libc::_exit(0) }
    }

    let blocked_before = set_blocked_signals(SignalSet::MAX);
    // SAFETY: the copy runs only `child`, which keeps to async-signal-safe calls, and no handler.
    let result = unsafe { libc::fork() };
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
        Self(Box::new_uninit_slice(64 * 1024 / size_of::<u128>()))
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

/// A shell and its environment, laid out for `execve`.
pub struct Program {
    path: CString,
    /// Points into `_variables`, and ends with a null.
    environment: Vec<*const c_char>,
    _variables: Vec<CString>,
}

impl Program {
    pub fn new(path: CString, variables: Vec<CString>) -> Self {
        let environment = variables.iter().map(|each| each.as_ptr()).chain([ptr::null()]).collect();
        Self { path, environment, _variables: variables }
    }

    /// Becomes `shell -c -- command`, with no signal blocked. Returns only on failure.
    pub fn exec(&self, command: &CStr) -> io::Error {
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
