//! Finds, kills and reaps the supervisor's descendants. Runs after the fork: no allocation.
//!
//! The supervisor is a subreaper, so every orphan becomes its child. To tell whose an orphan is,
//! each command is marked with its own value of `RLIMIT_LOCKS`. Linux no longer enforces that
//! limit, and it survives `fork`, `exec` and `setsid`.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags, SeekFrom};
use rustix::io::retry_on_intr;
use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitOptions};

use super::sys;
use super::wire::{self, Report, Serial, Target};

/// How long to wait for a killed process that is stuck in the kernel. It runs no more code.
const PATIENCE: Timespec = Timespec { tv_sec: 5, tv_nsec: 0 };

pub struct Reaper<'a> {
    host: BorrowedFd<'a>,
    child_signals: OwnedFd,
    child_list: OwnedFd,
    /// The upper half of every mark, which tells ours from any other value.
    brand: u64,
}

impl<'a> Reaper<'a> {
    /// Makes this process a subreaper that reports each death to `host`.
    pub fn new(host: BorrowedFd<'a>) -> io::Result<Self> {
        let pid = process::getpid();
        process::set_child_subreaper(Some(pid))?;
        let flags = OFlags::RDONLY | OFlags::CLOEXEC;
        Ok(Self {
            host,
            child_signals: sys::child_signals()?,
            child_list: rustix::fs::open(c"/proc/thread-self/children", flags, Mode::empty())?,
            brand: pid.as_raw_pid().cast_unsigned().into(),
        })
    }

    /// Readable when there may be something to reap.
    pub fn child_signals(&self) -> BorrowedFd<'_> {
        self.child_signals.as_fd()
    }

    /// Marks the calling process, and so all that it starts, as belonging to `serial`.
    pub fn mark_self(&self, serial: Serial) -> io::Result<()> {
        let mark = self.brand << Serial::BITS | u64::from(serial);
        Ok(process::setrlimit(Resource::Locks, Rlimit { current: Some(mark), maximum: None })?)
    }

    pub fn reap(&self) {
        // Taken first, so that a death during the loop below raises the signal anew.
        let _ =
            rustix::io::read(&self.child_signals, &mut [0; size_of::<libc::signalfd_siginfo>()]);
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            let pid = pid.as_raw_pid();
            if let Some(code) = status.exit_status() {
                wire::send_report(self.host, &Report::Exited { pid, code }, &[]);
            } else if let Some(signal) = status.terminating_signal() {
                wire::send_report(self.host, &Report::Killed { pid, signal }, &[]);
            }
        }
    }

    /// Kills the target's processes a generation at a time: the children of the dead become ours.
    /// A child's pid cannot be reused until we reap it, so no stranger is ever hit.
    pub fn kill(&self, target: Target) {
        loop {
            self.reap();
            let mut found = false;
            self.for_each_child(|child| {
                if self.belongs(child, target) {
                    found = true;
                    // The group goes too, since nothing can outrun that by forking.
                    let _ = process::getpgid(Some(child))
                        .and_then(|group| process::kill_process_group(group, Signal::KILL));
                    let _ = process::kill_process(child, Signal::KILL);
                }
            });
            let mut deaths = [PollFd::new(&self.child_signals, PollFlags::IN)];
            if !found || retry_on_intr(|| poll(&mut deaths, Some(&PATIENCE))) != Ok(1) {
                return;
            }
        }
    }

    /// A process that has wiped its mark belongs to whichever command is stopped next.
    fn belongs(&self, child: Pid, target: Target) -> bool {
        let Target::Command(serial) = target else { return true };
        match sys::lock_limit_of(child) {
            Ok(mark) if mark >> Serial::BITS == self.brand => mark as Serial == serial,
            _ => true,
        }
    }

    fn for_each_child(&self, mut visit: impl FnMut(Pid)) {
        let _ = rustix::fs::seek(&self.child_list, SeekFrom::Start(0));
        let mut buffer = [0; 1024];
        // Each number is followed by a space, and may be split between two reads.
        let mut number = 0;
        while let Ok(length @ 1..) = rustix::io::read(&self.child_list, &mut buffer) {
            for byte in buffer.iter().take(length) {
                if byte.is_ascii_digit() {
                    number = number * 10 + i32::from(byte - b'0');
                } else if let Some(child) = Pid::from_raw(std::mem::take(&mut number)) {
                    visit(child);
                }
            }
        }
    }
}
