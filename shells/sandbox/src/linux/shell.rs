use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;
use std::{env, io};

use async_io::Timer;
use futures_lite::future;
use rustix::pipe::{PipeFlags, pipe_with};

use super::commands::{Command, Phase};
use super::pump::Pump;
use super::scratch::Scratch;
use super::wire::{self, Request, Serial, Target};
use super::{could_not, lock, supervisor};
use crate::{Exit, Finished, Job, JobId, JobState, Output, Plan, Policy, SandboxError};

/// How long output may trail the shell's exit, as it does through `> >(tee log)`.
const LAST_WORDS: Duration = Duration::from_millis(50);

/// Runs confined commands. Dropping it kills them all, and returns once they are gone.
///
/// Its futures run on any executor.
pub struct Shell {
    pump: Pump,
    workspace: PathBuf,
    /// Landlock's rule is on this folder, not on its name.
    workspace_identity: (u64, u64),
    stops_sent: Mutex<u64>,
}

impl Shell {
    /// Confines a supervisor process by `policy`, or says why this host cannot.
    ///
    /// The supervisor is a fork, so call this while the host's heap is still small.
    pub fn new(policy: Policy) -> Result<Self, SandboxError> {
        let plan = Plan::new(&policy, env::vars_os())?;
        let unusable = |path: &Path, source| SandboxError::Path { path: path.to_owned(), source };
        let workspace_identity =
            identity(&plan.workspace).map_err(|error| unusable(&plan.workspace, error))?;
        let scratch = Scratch::open(&plan.temp).map_err(|error| unusable(&plan.temp, error))?;
        let link = supervisor::start(&plan)?;
        let pump = Pump::start(link, scratch).map_err(could_not("start its thread"))?;
        Ok(Self { pump, workspace: plan.workspace, workspace_identity, stops_sent: Mutex::new(0) })
    }

    /// Runs `command` in the workspace root until its shell exits. What it put in the background
    /// lives on until [`stop_all`](Self::stop_all).
    ///
    /// If `stop` resolves first, all its processes are killed and the output so far is returned.
    /// Dropping the future kills them too.
    pub async fn run(
        &self,
        command: &str,
        stop: impl Future<Output = ()> + Send,
    ) -> Result<Finished, SandboxError> {
        let (mut claim, launch) = self.prepare(command)?;
        let serial = claim.serial;
        self.launch(serial, launch)?;

        let ended = async {
            self.until(serial, |command| command.state() != JobState::Running).await;
            true
        };
        let stopped = async {
            stop.await;
            false
        };
        if future::or(ended, stopped).await {
            let timeout = async {
                Timer::after(LAST_WORDS).await;
            };
            future::or(self.until(serial, |command| command.pipe.is_none()), timeout).await;
        } else {
            self.stop(Target::Command(serial)).await;
        }
        claim.on_drop = OnDrop::Release;

        self.check_started(serial)?;
        Ok(match self.pump.commands().take_output(serial) {
            Some((JobState::Ended(exit), output)) => Finished { exit, output },
            // Killed, but stuck in the kernel.
            other => Finished {
                exit: Exit::Stopped,
                output: other.map(|(_, output)| output).unwrap_or_default(),
            },
        })
    }

    /// Starts `command` in the background. At most [`MAX_JOBS`](crate::MAX_JOBS) run at a time.
    pub async fn start_job(&self, command: &str) -> Result<JobId, SandboxError> {
        let (mut claim, launch) = self.prepare(command)?;
        let id = self.pump.commands().make_job(claim.serial, command)?;
        self.launch(claim.serial, launch)?;
        self.until(claim.serial, |command| !matches!(command.phase, Phase::Starting)).await;
        self.check_started(claim.serial)?;
        claim.on_drop = OnDrop::Keep;
        Ok(id)
    }

    /// The running jobs and the latest that have ended, oldest first.
    pub fn jobs(&self) -> Vec<Job> {
        self.pump.commands().jobs()
    }

    /// Whether a job is running, or something that a command left behind still holds its output.
    pub fn has_background(&self) -> bool {
        self.pump.commands().any_alive()
    }

    /// A job's state and its output since the last read, or `None` if there is no such job.
    pub fn read_job(&self, id: JobId) -> Option<(JobState, Output)> {
        let mut commands = self.pump.commands();
        let serial = commands.find_job(id)?;
        commands.take_output(serial)
    }

    /// Kills all of a job's processes, then reads it.
    pub async fn stop_job(&self, id: JobId) -> Option<(JobState, Output)> {
        let serial = self.pump.commands().find_job(id)?;
        self.stop(Target::Command(serial)).await;
        self.read_job(id)
    }

    /// Kills every command, job and stray, and returns once they are gone. The shell stays usable.
    pub async fn stop_all(&self) {
        self.stop(Target::All).await;
    }

    /// Checks and records a command, without starting it.
    fn prepare(&self, command: &str) -> Result<(Claim<'_>, Launch), SandboxError> {
        if command.contains('\0') {
            return Err(SandboxError::NulInCommand);
        }
        if identity(&self.workspace).ok() != Some(self.workspace_identity) {
            return Err(SandboxError::WorkspaceGone(self.workspace.clone()));
        }
        let surplus = self.pump.commands().oldest_surplus();
        if let Some(serial) = surplus {
            self.request_stop(Target::Command(serial));
        }

        let (pipe, output) = pipe_with(PipeFlags::CLOEXEC).map_err(could_not("make a pipe"))?;
        let mut commands = self.pump.commands();
        if commands.supervisor_died {
            return Err(SandboxError::SupervisorDied);
        }
        let (argument, script) = if command.len() <= wire::MAX_COMMAND {
            (format!("{command}\0"), None)
        } else {
            let script = commands.scratch.create("command", command.as_bytes());
            let script = script.map_err(could_not("save a long command in the temp folder"))?;
            (format!(". \"$TMPDIR/{}\"\0", script.name), Some(script))
        };
        let serial = commands.add(pipe, script).map_err(could_not("watch a pipe"))?;
        Ok((Claim { shell: self, serial, on_drop: OnDrop::Kill }, Launch { argument, output }))
    }

    fn launch(&self, serial: Serial, launch: Launch) -> Result<(), SandboxError> {
        let request = Request::Start { serial, command: launch.argument.as_bytes() };
        wire::send_request(self.pump.socket(), &request, &[launch.output.as_fd()]).map_err(
            |error| match error.kind() {
                io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset => {
                    SandboxError::SupervisorDied
                }
                _ => could_not("reach its supervisor")(error),
            },
        )
    }

    fn check_started(&self, serial: Serial) -> Result<(), SandboxError> {
        let commands = self.pump.commands();
        match commands.get(serial).map(|command| command.phase) {
            _ if commands.supervisor_died => Err(SandboxError::SupervisorDied),
            Some(Phase::Failed(failure)) => Err(failure.into()),
            _ => Ok(()),
        }
    }

    async fn until(&self, serial: Serial, condition: impl Fn(&Command) -> bool) {
        self.pump.until(|commands| commands.get(serial).is_none_or(&condition)).await;
    }

    async fn stop(&self, target: Target) {
        let turn = self.request_stop(target);
        self.pump.until(|commands| commands.stops_done >= turn).await;
    }

    /// Returns the count of answered stops at which this one is done.
    fn request_stop(&self, target: Target) -> u64 {
        self.pump.commands().expect_stop(target);
        let mut sent = lock(&self.stops_sent);
        if wire::send_request(self.pump.socket(), &Request::Stop(target), &[]).is_ok() {
            *sent += 1;
        }
        *sent
    }
}

fn identity(folder: &Path) -> io::Result<(u64, u64)> {
    // With the dot, anything but a folder is an error.
    folder.join(".").metadata().map(|found| (found.dev(), found.ino()))
}

/// What the supervisor needs to start a command.
struct Launch {
    argument: String,
    output: OwnedFd,
}

/// Cleans up after a command however the call that started it ends.
struct Claim<'a> {
    shell: &'a Shell,
    serial: Serial,
    on_drop: OnDrop,
}

#[derive(PartialEq)]
enum OnDrop {
    Kill,
    Release,
    Keep,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if self.on_drop == OnDrop::Kill {
            self.shell.request_stop(Target::Command(self.serial));
        }
        if self.on_drop != OnDrop::Keep {
            self.shell.pump.commands().release(self.serial);
        }
    }
}
