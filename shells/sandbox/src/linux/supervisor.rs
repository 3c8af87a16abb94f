//! The process that confines itself, starts the commands, and ends them when the host is gone.
//!
//! It is a fork of a host that may have threads. [`start`] prepares all that it needs, and the
//! methods of [`Supervisor`] never allocate, free, lock or panic.

use std::ffi::{CStr, CString, OsStr};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{self, AddressFamily, SocketFlags, SocketType};
use rustix::process::{self, DumpableBehavior, Pid, PidfdFlags, Signal, WaitOptions};
use rustix::stdio;
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use super::filter::Filter;
use super::reaper::Reaper;
use super::sys::{self, ChildStack, Program};
use super::wire::{self, Failure, Report, Request, Serial, Step, Target};
use super::{could_not, ruleset};
use crate::{Plan, SandboxError};

/// Does not contain "flynn", so that `pkill -9 flynn` leaves it to clean up.
const PROCESS_NAME: &CStr = c"sandbox-reaper";

/// What root needs to build in a checkout that another user owns, and to unpack archives there.
/// Landlock's rules hold regardless.
const KEPT_BY_ROOT: CapabilitySet =
    CapabilitySet::CHOWN.union(CapabilitySet::DAC_OVERRIDE).union(CapabilitySet::FOWNER);

/// The host's hold on its supervisor. Dropping it waits until every process has ended.
pub struct Link {
    pub socket: OwnedFd,
    pid: Pid,
}

impl Link {
    /// Tells the supervisor to kill everything and exit.
    pub fn hang_up(&self) {
        let _ = net::shutdown(&self.socket, net::Shutdown::Write);
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.hang_up();
        let _ = retry_on_intr(|| process::waitpid(Some(self.pid), WaitOptions::empty()));
    }
}

/// Returns once the supervisor is confined by `plan` and holds nothing of the host's open.
pub fn start(plan: &Plan) -> Result<Link, SandboxError> {
    let ruleset = ruleset::build(plan)?;
    let mut filter = Filter::build()?;
    let (socket, supervisor) =
        Supervisor::prepare(plan, &ruleset).map_err(could_not("prepare its supervisor"))?;
    let mut stack = ChildStack::new();
    let mut buffer = vec![0; wire::MAX_REQUEST];

    let pid = sys::fork(&mut || supervisor.run(&mut filter, &mut stack, &mut buffer))
        .map_err(could_not("start its supervisor"))?;
    drop(supervisor);
    let link = Link { socket, pid };
    match wire::receive_report(&link.socket) {
        Some(Report::Ready(Ok(()))) => Ok(link),
        Some(Report::Ready(Err(failure))) => Err(failure.into()),
        _ => Err(SandboxError::SupervisorDied),
    }
}

struct Supervisor {
    socket: OwnedFd,
    /// Readable once the host is dead, even if some fork of it still holds the socket open.
    host_death: OwnedFd,
    ruleset: OwnedFd,
    workspace: CString,
    shell: Program,
}

impl Supervisor {
    /// Also returns the host's end of the socket.
    fn prepare(plan: &Plan, ruleset: &OwnedFd) -> io::Result<(OwnedFd, Self)> {
        let c_string = |text: &OsStr| CString::new(text.as_bytes());
        let variables = plan.env.iter().map(|(name, value)| {
            c_string(&[name.as_os_str(), value.as_os_str()].join(OsStr::new("=")))
        });
        let (host_end, socket) = net::socketpair(
            AddressFamily::UNIX,
            SocketType::SEQPACKET,
            SocketFlags::CLOEXEC,
            None,
        )?;
        // A clone is numbered from 3, clear of the standard three even if the host closed those.
        let supervisor = Self {
            socket: socket.try_clone()?,
            host_death: process::pidfd_open(process::getpid(), PidfdFlags::empty())?.try_clone()?,
            ruleset: ruleset.try_clone()?,
            workspace: c_string(plan.workspace.as_os_str())?,
            shell: Program::new(
                c_string(plan.shell.as_os_str())?,
                variables.collect::<Result<_, _>>()?,
            ),
        };
        Ok((host_end, supervisor))
    }

    fn run(&self, filter: &mut Filter, stack: &mut ChildStack, buffer: &mut [u8]) {
        match self.set_up(filter) {
            Ok(reaper) => {
                wire::send_report(&self.socket, &Report::Ready(Ok(())));
                self.serve(&reaper, stack, buffer);
                reaper.kill(Target::All);
            }
            Err(failure) => wire::send_report(&self.socket, &Report::Ready(Err(failure))),
        }
    }

    /// Commands inherit all of this, so starting one costs little more than its `exec`.
    fn set_up(&self, filter: &mut Filter) -> Result<Reaper<'_>, Failure> {
        self.detach().map_err(|e| Step::Detach.failed(e))?;
        let reaper = Reaper::new(self.socket.as_fd()).map_err(|e| Step::WatchChildren.failed(e))?;
        drop_privileges().map_err(|e| Step::DropPrivileges.failed(e))?;
        sys::landlock_restrict_self(self.ruleset.as_fd()).map_err(|e| Step::Landlock.failed(e))?;
        filter.apply().map_err(|e| Step::Seccomp.failed(e))?;
        Ok(reaper)
    }

    /// Lets go of the host's descriptors, terminal, process group, folder and signal handlers.
    fn detach(&self) -> io::Result<()> {
        sys::close_all_but([self.socket.as_fd(), self.host_death.as_fd(), self.ruleset.as_fd()])?;
        process::setsid()?;
        for _standard_descriptor in 0..3 {
            std::mem::forget(rustix::fs::open(c"/dev/null", OFlags::RDWR, Mode::empty())?);
        }
        process::chdir(c"/")?;
        sys::reset_signal_actions();
        Ok(thread::set_name(PROCESS_NAME)?)
    }

    /// Returns when the host hangs up or dies.
    fn serve(&self, reaper: &Reaper, stack: &mut ChildStack, buffer: &mut [u8]) {
        loop {
            let watched = [self.host_death.as_fd(), reaper.child_signals(), self.socket.as_fd()];
            let mut watched = watched.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            let polled = retry_on_intr(|| poll(&mut watched, None));
            let [host_died, child_died, requested] = watched.map(|fd| !fd.revents().is_empty());
            if polled.is_err() || host_died {
                return;
            }
            if child_died {
                reaper.reap();
            }
            if !requested {
                continue;
            }
            let report = match wire::receive_request(&self.socket, buffer) {
                Some((Request::Start { serial, command }, output)) => {
                    Report::Started(serial, self.spawn(reaper, stack, serial, command, output))
                }
                Some((Request::Stop(target), _)) => {
                    reaper.kill(target);
                    Report::Stopped
                }
                None => return,
            };
            wire::send_report(&self.socket, &report);
        }
    }

    fn spawn(
        &self,
        reaper: &Reaper,
        stack: &mut ChildStack,
        serial: Serial,
        command: &[u8],
        output: Option<OwnedFd>,
    ) -> Result<i32, Failure> {
        let command =
            CStr::from_bytes_with_nul(command).map_err(|_| Step::Spawn.failed(Errno::INVAL))?;
        let output = output.ok_or(Step::Spawn.failed(Errno::MFILE))?;
        let become_command = || {
            isolate(&output).map_err(|e| Step::Spawn.failed(e))?;
            reaper.mark_self(serial).map_err(|e| Step::Mark.failed(e))?;
            process::chdir(&*self.workspace).map_err(|e| Step::EnterWorkspace.failed(e))?;
            Err(Step::Spawn.failed(self.shell.exec(command)))
        };
        // The child shares our memory, so it can leave its failure here.
        let mut outcome = Ok(());
        let pid = sys::spawn(stack, &mut || outcome = become_command())
            .map_err(|e| Step::Spawn.failed(e))?;
        outcome.map(|()| pid.as_raw_pid())
    }
}

fn drop_privileges() -> io::Result<()> {
    // With this set, `exec` does not give root its capabilities back.
    thread::set_no_new_privs(true)?;
    let kept = thread::capabilities(None)?.effective & KEPT_BY_ROOT;
    let inheritable = CapabilitySet::empty();
    thread::set_capabilities(
        None,
        CapabilitySets { effective: kept, permitted: kept, inheritable },
    )?;
    // Our memory is a copy of the host's, keys included. This closes it to ptrace and /proc.
    Ok(process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

/// Gives a new command a session of its own, and `output` as its stdout and stderr.
fn isolate(output: &OwnedFd) -> io::Result<()> {
    process::setsid()?;
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    stdio::dup2_stdout(output)?;
    Ok(stdio::dup2_stderr(output)?)
}
