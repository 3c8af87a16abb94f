//! The host's record of its commands, which the shell adds to and the pump keeps up to date.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;

use rustix::event::epoll;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process_group};

use super::capture::Capture;
use super::scratch::{Scratch, ScratchFile};
use super::wire::{Failure, Report, Serial, Target};
use crate::host::{MAX_LINGERING, MAX_LISTED_JOBS};
use crate::{Exceeded, Exit, Job, JobId, JobState, MAX_JOBS, Output, SandboxError};

/// A pipe's usual capacity.
const CHUNK: usize = 64 * 1024;

#[derive(Clone, Copy)]
pub enum Phase {
    Starting,
    Running { pid: i32 },
    Failed(Failure),
    Ended(Exit),
}

pub struct Command {
    pub phase: Phase,
    /// Open until every process of the command has closed its output.
    pub pipe: Option<OwnedFd>,
    /// `None` once nobody will read it. Strays may go on writing, and that is thrown away.
    capture: Option<Capture>,
    job: Option<(JobId, String)>,
    stopping: bool,
    pub exceeded: Option<Exceeded>,
    _script: Option<ScratchFile>,
}

pub struct Commands {
    by_serial: BTreeMap<Serial, Command>,
    last_serial: Serial,
    last_job: u32,
    /// The supervisor answers stops in the order sent, so a count says which are done.
    pub stops_done: u64,
    pub supervisor_died: bool,
    pub scratch: Scratch,
    /// Watches each open pipe under its command's serial.
    epoll: OwnedFd,
    buffer: Vec<u8>,
}

impl Command {
    pub fn state(&self) -> JobState {
        match self.phase {
            Phase::Starting | Phase::Running { .. } => JobState::Running,
            Phase::Failed(_) => JobState::Ended(Exit::Stopped),
            Phase::Ended(exit) => JobState::Ended(exit),
        }
    }

    fn is_running(&self) -> bool {
        self.state() == JobState::Running
    }
}

impl Commands {
    pub fn new(scratch: Scratch, epoll: OwnedFd) -> Self {
        Self {
            by_serial: BTreeMap::new(),
            last_serial: 0,
            last_job: 0,
            stops_done: 0,
            supervisor_died: false,
            scratch,
            epoll,
            buffer: vec![0; CHUNK],
        }
    }

    pub fn get(&self, serial: Serial) -> Option<&Command> {
        self.by_serial.get(&serial)
    }

    /// Starts to watch `pipe`. Serials count from 1.
    pub fn add(&mut self, pipe: OwnedFd, script: Option<ScratchFile>) -> Result<Serial, Errno> {
        self.last_serial = self.last_serial.checked_add(1).ok_or(Errno::OVERFLOW)?;
        let key = epoll::EventData::new_u64(self.last_serial.into());
        rustix::io::ioctl_fionbio(&pipe, true)?;
        epoll::add(&self.epoll, &pipe, key, epoll::EventFlags::IN)?;
        let command = Command {
            phase: Phase::Starting,
            pipe: Some(pipe),
            capture: Some(Capture::default()),
            job: None,
            stopping: false,
            exceeded: None,
            _script: script,
        };
        self.by_serial.insert(self.last_serial, command);
        Ok(self.last_serial)
    }

    /// Lists a command as a job, if there is room for one more.
    pub fn make_job(&mut self, serial: Serial, text: &str) -> Result<JobId, SandboxError> {
        let jobs = || self.by_serial.iter().filter(|(_, command)| command.job.is_some());
        if jobs().filter(|(_, job)| job.is_running()).count() >= MAX_JOBS {
            return Err(SandboxError::TooManyJobs);
        }
        if jobs().count() >= MAX_LISTED_JOBS
            && let Some((&oldest, _)) = jobs().find(|(_, job)| !job.is_running())
        {
            self.release(oldest);
        }
        self.last_job += 1;
        let id = JobId(self.last_job);
        if let Some(command) = self.by_serial.get_mut(&serial) {
            command.job = Some((id, text.to_owned()));
        }
        Ok(id)
    }

    pub fn jobs(&self) -> Vec<Job> {
        let describe = |command: &Command| {
            let (id, text) = command.job.clone()?;
            Some(Job { id, command: text, state: command.state() })
        };
        self.by_serial.values().filter_map(describe).collect()
    }

    pub fn any_alive(&self) -> bool {
        self.by_serial.values().any(|command| command.is_running() || command.pipe.is_some())
    }

    pub fn find_job(&self, id: JobId) -> Option<Serial> {
        let is_it = |command: &Command| command.job.as_ref().is_some_and(|job| job.0 == id);
        self.by_serial.iter().find(|(_, command)| is_it(command)).map(|(&serial, _)| serial)
    }

    /// The command whose strays must go to keep within `MAX_LINGERING`.
    pub fn oldest_surplus(&self) -> Option<Serial> {
        let lingers = |each: &Command| !each.is_running() && !each.stopping && each.pipe.is_some();
        let lingering = self.by_serial.iter().rev().filter(|(_, command)| lingers(command));
        lingering.skip(MAX_LINGERING).last().map(|(&serial, _)| serial)
    }

    /// Notes that the coming death of `target` is our doing.
    pub fn expect_stop(&mut self, target: Target) {
        for (&serial, command) in &mut self.by_serial {
            command.stopping |= target == Target::All || target == Target::Command(serial);
        }
    }

    /// Notes why a command is about to be killed. A job has only its output to say so in.
    pub fn blame(&mut self, serial: Serial, exceeded: Exceeded) {
        self.drain(serial);
        if let Some(command) = self.by_serial.get_mut(&serial)
            && command.exceeded.replace(exceeded).is_none()
            && let (Some(_), Some(capture)) = (&command.job, &mut command.capture)
        {
            capture.push(format!("\n[killed: {exceeded}]\n").as_bytes(), &self.scratch);
        }
    }

    /// A command's state, and its output since the last call.
    pub fn take_output(&mut self, serial: Serial) -> Option<(JobState, Output)> {
        self.drain(serial);
        let command = self.by_serial.get_mut(&serial)?;
        let more_to_come = command.job.is_some() && command.pipe.is_some();
        let output = command.capture.as_mut()?.take(more_to_come, &self.scratch);
        Some((command.state(), output))
    }

    /// Forgets a command, except that its pipe is kept empty for as long as strays hold it.
    pub fn release(&mut self, serial: Serial) {
        if let Some(command) = self.by_serial.get_mut(&serial) {
            command.capture = None;
            command.job = None;
            if command.pipe.is_none() {
                self.by_serial.remove(&serial);
            }
        }
    }

    /// Reads a chunk from a command's pipe, and returns its length.
    pub fn read_pipe(&mut self, serial: Serial) -> usize {
        let Some(command) = self.by_serial.get_mut(&serial) else { return 0 };
        let Some(pipe) = &command.pipe else { return 0 };
        match rustix::io::read(pipe, &mut self.buffer[..]) {
            Ok(length @ 1..) => {
                if let Some(capture) = &mut command.capture {
                    capture.push(&self.buffer[..length], &self.scratch);
                }
                return length;
            }
            Err(Errno::AGAIN | Errno::INTR) => {}
            Ok(0) | Err(_) => {
                // Closing alone would leave it watched while some fork of the host has a copy.
                let _ = epoll::delete(&self.epoll, pipe);
                command.pipe = None;
                if command.capture.is_none() {
                    self.release(serial);
                }
            }
        }
        0
    }

    /// Reads what is in the pipe now, and its end if that is next, but does not chase a writer.
    fn drain(&mut self, serial: Serial) {
        let pipe = self.get(serial).and_then(|command| command.pipe.as_ref());
        let waiting = pipe.and_then(|pipe| rustix::io::ioctl_fionread(pipe).ok()).unwrap_or(0);
        let mut drained = 0;
        while drained <= waiting
            && let length @ 1.. = self.read_pipe(serial)
        {
            drained += length as u64;
        }
    }

    pub fn apply(&mut self, report: Report) {
        match report {
            Report::Unmapped | Report::Ready(_) => {}
            Report::Started(serial, outcome) => {
                if let Some(command) = self.by_serial.get_mut(&serial) {
                    command.phase =
                        outcome.map_or_else(Phase::Failed, |pid| Phase::Running { pid });
                }
            }
            Report::Exited { pid, code } => self.end(pid, Exit::Code(code)),
            Report::Killed { pid, signal } => self.end(pid, Exit::Signal(signal)),
            Report::Stopped => self.stops_done += 1,
        }
    }

    /// The supervisor also reports the deaths of orphans, which match no command.
    fn end(&mut self, dead: i32, exit: Exit) {
        for command in self.by_serial.values_mut() {
            if matches!(command.phase, Phase::Running { pid } if pid == dead) {
                let stopped = command.stopping && exit == Exit::Signal(libc::SIGKILL);
                command.phase = Phase::Ended(if stopped { Exit::Stopped } else { exit });
            }
        }
    }

    /// Kills what can still be found without the supervisor: each running command's group.
    /// In a PID namespace the kernel has done that, and the pids would name strangers here.
    pub fn lose_supervisor(&mut self, had_namespace: bool) {
        self.supervisor_died = true;
        for command in self.by_serial.values_mut().filter(|command| command.is_running()) {
            if !had_namespace
                && let Phase::Running { pid } = command.phase
                && let Some(group) = Pid::from_raw(pid)
            {
                let _ = kill_process_group(group, Signal::KILL);
            }
            command.phase = Phase::Ended(Exit::Stopped);
            command.pipe = None;
        }
    }
}
