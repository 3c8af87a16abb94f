//! The process that starts and confines the commands, and ends them when the host is gone.
//!
//! It is a fork of a host that may have threads. [`start`] prepares all that it needs, and the
//! methods of [`Supervisor`] never allocate, free, lock or panic.

use std::ffi::{CStr, CString};
use std::io;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{self, OFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{self, AddressFamily, SocketFlags, SocketType};
use rustix::process::{self, DumpableBehavior, Pid, PidfdFlags, Signal, WaitOptions};
use rustix::stdio;
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use super::confinement::Confinement;
use super::filter::{Filter, Mode};
use super::reaper::Reaper;
use super::sys::{self, ChildStack, Program};
use super::wire::{self, Attached, Failure, Report, Request, Start, Step, Target};
use super::{could_not, mounts, ruleset};
use crate::{SandboxError, Tier};

const NAMESPACES: i32 = libc::CLONE_NEWUSER
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWNET
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWNS;

/// Does not contain "flynn", so that `pkill -9 flynn` leaves it to clean up.
const PROCESS_NAME: &CStr = c"sandbox-reaper";

/// What root needs to build in a checkout that another user owns, and to unpack archives there.
/// Landlock's rules hold regardless.
const KEPT_BY_ROOT: CapabilitySet =
    CapabilitySet::CHOWN.union(CapabilitySet::DAC_OVERRIDE).union(CapabilitySet::FOWNER);

/// The host's hold on its supervisor. Dropping it waits until every process has ended.
pub struct Link {
    pub socket: OwnedFd,
    pub pid: Pid,
    /// Whether it heads a PID namespace, which ends with it.
    pub is_init: bool,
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

/// Returns once the supervisor is ready and holds nothing of the host's open, with the broker's
/// queue and the proxy's listener if the mode has them.
pub fn start(confinement: &Confinement, mode: Mode) -> Result<(Link, Attached), SandboxError> {
    let tier = mode.tier();
    let mut filter = Filter::build(mode)?;
    let outer = (tier == Tier::Basic).then(ruleset::for_run).transpose()?;
    let ruleset = outer.as_ref().or(confinement.usual.ruleset.as_ref());
    let (socket, supervisor, mut room) =
        Supervisor::prepare(confinement, ruleset).map_err(could_not("prepare its supervisor"))?;

    let is_init = tier == Tier::Full;
    let (namespaces, action) =
        if is_init { (NAMESPACES, "make its namespaces") } else { (0, "start its supervisor") };
    let pid = sys::fork(namespaces, &mut || supervisor.run(&mut filter, &mut room))
        .map_err(could_not(action))?;
    drop(supervisor);
    let link = Link { socket, pid, is_init };
    loop {
        match (wire::receive_report(&link.socket), &confinement.full) {
            (Some((Report::Unmapped, _)), Some(full)) => full
                .ids
                .give_to(pid)
                .and_then(|()| wire::send_request(&link.socket, &Request::Mapped, &[]))
                .map_err(could_not("map its user into a namespace"))?,
            (Some((Report::Ready(Ok(())), attached)), _) => return Ok((link, attached)),
            (Some((Report::Ready(Err(failure)), _)), _) => return Err(failure.into()),
            _ => return Err(SandboxError::SupervisorDied),
        }
    }
}

struct Supervisor<'a> {
    tier: Tier,
    socket: OwnedFd,
    /// Readable once the host is dead, even if some fork of it still holds the socket open.
    host_death: OwnedFd,
    /// In the basic tier its own. In the full tier the commands' usual one, for it to complete.
    ruleset: Option<OwnedFd>,
    /// The mounts that last for the run.
    mounts: &'a [u8],
    kept: CapabilitySet,
    workspace: CString,
}

/// The memory that the supervisor works in.
struct Room {
    stack: ChildStack,
    shell: Program,
    buffer: Vec<u8>,
}

/// What the supervisor has once it is set up.
struct Serving<'a> {
    reaper: Reaper<'a>,
    /// In the full tier, a mount namespace that is still like the host's.
    host_mounts: Option<OwnedFd>,
}

impl<'a> Supervisor<'a> {
    /// Also returns the host's end of the socket.
    fn prepare(
        confinement: &'a Confinement,
        ruleset: Option<&OwnedFd>,
    ) -> io::Result<(OwnedFd, Self, Room)> {
        let (plan, full) = (&confinement.plan, confinement.full.as_ref());
        let c_string = |path: &Path| CString::new(path.as_os_str().as_bytes());
        let (host_end, socket) = net::socketpair(
            AddressFamily::UNIX,
            SocketType::SEQPACKET,
            SocketFlags::CLOEXEC,
            None,
        )?;
        // Alone in its namespace, a user would need no capability but to open the masks.
        let is_alone = full.is_some_and(|full| full.ids.foreign_group.is_none());
        // A clone is numbered from 3, clear of the standard three even if the host closed those.
        let supervisor = Self {
            tier: plan.tier,
            socket: socket.try_clone()?,
            host_death: process::pidfd_open(process::getpid(), PidfdFlags::empty())?.try_clone()?,
            ruleset: ruleset.map(OwnedFd::try_clone).transpose()?,
            mounts: full.map_or(&[], |full| &full.mounts),
            kept: if is_alone {
                CapabilitySet::empty()
            } else {
                thread::capabilities(None)?.effective & KEPT_BY_ROOT
            },
            workspace: c_string(&plan.workspace)?,
        };
        let room = Room {
            stack: ChildStack::new(),
            shell: Program::new(c_string(&plan.shell)?),
            buffer: vec![0; wire::MAX_REQUEST],
        };
        Ok((host_end, supervisor, room))
    }

    fn run(&self, filter: &mut Option<Filter>, room: &mut Room) {
        match self.set_up(filter) {
            Ok(serving) => {
                self.serve(&serving, room);
                serving.reaper.kill(Target::All);
            }
            Err(failure) => wire::send_report(&self.socket, &Report::Ready(Err(failure)), &[]),
        }
    }

    /// Commands inherit all of this, so it adds nothing to the cost of starting one.
    fn set_up(&self, filter: &mut Option<Filter>) -> Result<Serving<'_>, Failure> {
        self.detach().map_err(|e| Step::Detach.failed(e))?;
        let (mut host_mounts, mut listener) = (None, None);
        if let (Tier::Full, Some(ruleset)) = (self.tier, &self.ruleset) {
            self.await_ids().map_err(|e| Step::Detach.failed(e))?;
            listener = Some(listen_on_loopback().map_err(|e| Step::Loopback.failed(e))?);
            let host = host_mounts.insert(mounts::namespace().map_err(|e| Step::Mount.failed(e))?);
            mounts::apply(self.mounts, (*host).as_fd(), ruleset.as_fd())?;
        }
        let reaper = Reaper::new(self.socket.as_fd()).map_err(|e| Step::WatchChildren.failed(e))?;
        self.lock_down().map_err(|e| Step::DropPrivileges.failed(e))?;
        if let (Tier::Basic, Some(ruleset)) = (self.tier, &self.ruleset) {
            sys::landlock_restrict_self(ruleset.as_fd()).map_err(|e| Step::Landlock.failed(e))?;
        }
        let queue = filter.as_mut().map_or(Ok(None), Filter::apply);
        let ready =
            |fds: &[BorrowedFd]| wire::send_report(&self.socket, &Report::Ready(Ok(())), fds);
        match (queue.map_err(|e| Step::Seccomp.failed(e))?, listener) {
            (Some(queue), Some(listener)) => ready(&[queue.as_fd(), listener.as_fd()]),
            (Some(queue), None) => ready(&[queue.as_fd()]),
            (None, _) => ready(&[]),
        }
        Ok(Serving { reaper, host_mounts })
    }

    /// Lets go of the host's descriptors, terminal, process group, folder and signal handlers.
    fn detach(&self) -> io::Result<()> {
        let ruleset = self.ruleset.as_ref().unwrap_or(&self.socket);
        sys::close_all_but([self.socket.as_fd(), self.host_death.as_fd(), ruleset.as_fd()])?;
        process::setsid()?;
        for _standard_descriptor in 0..3 {
            std::mem::forget(fs::open(c"/dev/null", OFlags::RDWR, fs::Mode::empty())?);
        }
        process::chdir(c"/")?;
        sys::reset_signal_actions();
        Ok(thread::set_name(PROCESS_NAME)?)
    }

    fn await_ids(&self) -> io::Result<()> {
        // The host can write the maps only of a process that is dumpable.
        process::set_dumpable_behavior(DumpableBehavior::Dumpable)?;
        wire::send_report(&self.socket, &Report::Unmapped, &[]);
        let mut watched = [&self.host_death, &self.socket].map(|fd| PollFd::new(fd, PollFlags::IN));
        retry_on_intr(|| poll(&mut watched, None))?;
        let [host_died, _] = watched.map(|fd| !fd.revents().is_empty());
        if host_died || wire::receive_request(&self.socket, &mut [0; 8]).is_none() {
            return Err(Errno::PIPE.into());
        }
        Ok(())
    }

    fn lock_down(&self) -> io::Result<()> {
        if self.tier != Tier::Unconfined {
            // With this set, `exec` does not give root its capabilities back.
            thread::set_no_new_privs(true)?;
        }
        // In the full tier each command needs them to make its mounts, and drops them then.
        if self.tier == Tier::Basic {
            self.drop_capabilities()?;
        }
        // Our memory is a copy of the host's, keys included. This closes it to ptrace and /proc.
        Ok(process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
    }

    fn drop_capabilities(&self) -> io::Result<()> {
        let (kept, inheritable) = (self.kept, CapabilitySet::empty());
        let sets = CapabilitySets { effective: kept, permitted: kept, inheritable };
        Ok(thread::set_capabilities(None, sets)?)
    }

    /// Returns when the host hangs up or dies.
    fn serve(&self, serving: &Serving, room: &mut Room) {
        let (reaper, Room { stack, shell, buffer }) = (&serving.reaper, room);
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
                Some((Request::Start(start), attached)) => {
                    // The child shares our memory, so it can leave its failure here.
                    let mut outcome = Ok(());
                    let pid = sys::spawn(stack, &mut || {
                        outcome = self.become_command(serving, shell, &start, &attached);
                    });
                    let pid = pid.map_err(|e| Step::Spawn.failed(e));
                    Report::Started(start.serial, outcome.and(pid).map(Pid::as_raw_pid))
                }
                Some((Request::Stop(target), _)) => {
                    reaper.kill(target);
                    Report::Stopped
                }
                Some((Request::Mapped, _)) | None => return,
            };
            wire::send_report(&self.socket, &report, &[]);
        }
    }

    /// Returns only on failure.
    fn become_command(
        &self,
        serving: &Serving,
        shell: &mut Program,
        start: &Start,
        [output, ruleset]: &Attached,
    ) -> Result<(), Failure> {
        let command = CStr::from_bytes_with_nul(start.command)
            .map_err(|_| Step::Spawn.failed(Errno::INVAL))?;
        let lost = Step::Spawn.failed(Errno::MFILE);
        isolate(output.as_ref().ok_or(lost)?).map_err(|e| Step::Spawn.failed(e))?;
        serving.reaper.mark_self(start.serial).map_err(|e| Step::Mark.failed(e))?;
        if self.tier != Tier::Unconfined {
            let ruleset = ruleset.as_ref().ok_or(lost)?.as_fd();
            if let Some(host) = &serving.host_mounts {
                mounts::apply(start.mounts, host.as_fd(), ruleset)?;
                self.drop_capabilities().map_err(|e| Step::DropPrivileges.failed(e))?;
            }
            sys::landlock_restrict_self(ruleset).map_err(|e| Step::Landlock.failed(e))?;
        }
        process::chdir(&*self.workspace).map_err(|e| Step::EnterWorkspace.failed(e))?;
        Err(Step::Spawn.failed(shell.exec(command, start.env)))
    }
}

/// Brings up this namespace's loopback, and makes the proxy's listener on it.
fn listen_on_loopback() -> io::Result<OwnedFd> {
    let socket =
        net::socket_with(AddressFamily::INET, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    sys::raise_loopback(socket.as_fd())?;
    net::bind(&socket, &SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0))?;
    net::listen(&socket, libc::SOMAXCONN)?;
    Ok(socket)
}

/// Gives a new command a session of its own, and `output` as its stdout and stderr.
fn isolate(output: &OwnedFd) -> io::Result<()> {
    process::setsid()?;
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    stdio::dup2_stdout(output)?;
    Ok(stdio::dup2_stderr(output)?)
}
