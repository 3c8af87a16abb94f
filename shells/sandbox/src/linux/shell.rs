use std::io;
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use async_io::Timer;
use futures_lite::future;
use rustix::pipe::{PipeFlags, pipe_with};

use super::broker::{self, Broker};
use super::commands::{Command, Phase};
use super::confinement::{Confinement, Rules};
use super::filter::Mode;
use super::pump::Pump;
use super::scratch::Scratch;
use super::wire::{self, Request, Serial, Start, Target};
use super::{could_not, lock, probe, supervisor};
use crate::host::LAST_WORDS;
use crate::{
    Exit, Extras, Finished, Job, JobId, JobState, Output, Policy, Refusal, SandboxError, Tier,
};

/// Runs confined commands. Dropping it kills them all, and returns once they are gone.
///
/// Its futures run on any executor.
pub struct Shell {
    /// First, so that every process has ended before the rest is cleared away.
    pump: Pump,
    supervisor: i32,
    broker: Option<Broker>,
    confinement: Confinement,
    policy: Policy,
    /// Landlock's rule is on this folder, not on its name.
    workspace_identity: (u64, u64),
    proxy_listener: Mutex<Option<TcpListener>>,
}

impl Shell {
    /// Starts a supervisor process that confines commands by `policy`, or says why this host
    /// cannot.
    ///
    /// The supervisor is a fork, so call this while the host's heap is still small.
    pub fn new(policy: Policy) -> Result<Self, SandboxError> {
        match policy.tier {
            None => Self::full(&policy).or_else(|_| Self::basic(&policy)),
            Some(Tier::Full) => Self::full(&policy),
            Some(Tier::Basic) => Self::basic(&policy),
            Some(Tier::Unconfined) => Self::start(&policy, Mode::Unconfined),
            Some(Tier::Seatbelt) => Err(SandboxError::Unavailable {
                reason: "the Seatbelt tier needs macOS",
                fix: "Ask for no tier, to get the best that Linux has",
            }),
        }
    }

    fn full(policy: &Policy) -> Result<Self, SandboxError> {
        let started = broker::check(Tier::Full).and_then(|()| Self::start(policy, Mode::Full));
        started.map_err(|error| match error {
            SandboxError::System { .. } => probe::explain(&error),
            other => other,
        })
    }

    fn basic(policy: &Policy) -> Result<Self, SandboxError> {
        // The kernel allows one broker over a process, and flynn may itself be under one.
        broker::check(Tier::Basic)
            .and_then(|()| Self::start(policy, Mode::Basic))
            .or_else(|_| Self::start(policy, Mode::BasicWithoutSockets))
    }

    fn start(policy: &Policy, mode: Mode) -> Result<Self, SandboxError> {
        let policy = Policy { tier: Some(mode.tier()), ..policy.clone() };
        let confinement = Confinement::new(&policy)?;
        let plan = &confinement.plan;
        let unusable = |path: &Path, source| SandboxError::Path { path: path.to_owned(), source };
        let workspace_identity =
            identity(&plan.workspace).map_err(|error| unusable(&plan.workspace, error))?;
        let scratch = Scratch::open(&plan.temp).map_err(|error| unusable(&plan.temp, error))?;
        let (link, [queue, listener]) = supervisor::start(&confinement, mode)?;
        let supervisor = link.pid.as_raw_pid();
        let no_thread = could_not("start its threads");
        let pump = Pump::start(link, scratch, policy.limits).map_err(&no_thread)?;
        let broker = queue.map(|queue| Broker::start(queue, plan.tier));
        let broker = broker.transpose().map_err(no_thread)?;
        let proxy_listener = Mutex::new(listener.map(TcpListener::from));
        Ok(Self {
            pump,
            supervisor,
            broker,
            confinement,
            policy,
            workspace_identity,
            proxy_listener,
        })
    }

    /// The tier in use.
    pub fn tier(&self) -> Tier {
        self.confinement.plan.tier
    }

    /// Whether commands can open sockets at all. In the basic tier, some hosts do not allow it.
    pub fn has_sockets(&self) -> bool {
        self.broker.is_some() || self.tier() == Tier::Unconfined
    }

    /// In the full tier, and once only: a listener on the commands' own 127.0.0.1.
    pub fn take_proxy_listener(&self) -> Option<TcpListener> {
        lock(&self.proxy_listener).take()
    }

    /// In the basic tier, lets commands reach what listens now at this port of 127.0.0.1.
    pub fn allow_proxy(&self, port: u16) {
        if let Some(broker) = &self.broker {
            broker.allow(port);
        }
    }

    /// Lets the proxy decide on connections to the host's own servers, which are otherwise refused.
    pub fn set_detour(&self, detour: crate::Detour) {
        if let Some(broker) = &self.broker {
            broker.set_detour(detour);
        }
    }

    /// What a command with `extras` may not do to the host's file at this absolute path.
    pub fn refusal(&self, path: &Path, extras: &Extras) -> Option<Refusal> {
        self.confinement.plan.refusal(&self.policy, path, extras)
    }

    /// Runs `command` in the workspace root until its shell exits. What it put in the background
    /// lives on until [`stop_all`](Self::stop_all).
    ///
    /// If `stop` resolves first, all its processes are killed and the output so far is returned.
    /// Dropping the future kills them too.
    pub async fn run(
        &self,
        command: &str,
        extras: &Extras,
        stop: impl Future<Output = ()> + Send,
    ) -> Result<Finished, SandboxError> {
        let (mut claim, launch) = self.prepare(command, extras)?;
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
        let has_ended = future::or(ended, stopped).await;
        if has_ended {
            let timeout = async {
                Timer::after(LAST_WORDS).await;
            };
            future::or(self.until(serial, |command| command.pipe.is_none()), timeout).await;
        }
        if !has_ended || extras.leaves_nothing {
            self.stop(Target::Command(serial)).await;
        }
        claim.on_drop = OnDrop::Release;

        self.check_started(serial)?;
        let mut commands = self.pump.commands();
        let exceeded = commands.get(serial).and_then(|command| command.exceeded);
        let (exit, output) = match commands.take_output(serial) {
            Some((JobState::Ended(exit), output)) => (exit, output),
            // Killed, but stuck in the kernel.
            other => (Exit::Stopped, other.map(|(_, output)| output).unwrap_or_default()),
        };
        Ok(Finished { exit, output, exceeded })
    }

    /// Starts `command` in the background. At most [`MAX_JOBS`](crate::MAX_JOBS) run at a time.
    pub async fn start_job(&self, command: &str, extras: &Extras) -> Result<JobId, SandboxError> {
        let (mut claim, launch) = self.prepare(command, extras)?;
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

    /// Whether a job is running, or anything that a command left behind.
    pub fn has_background(&self) -> bool {
        self.pump.commands().any_alive() || !super::watchdog::children(self.supervisor).is_empty()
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
    fn prepare(&self, command: &str, extras: &Extras) -> Result<(Claim<'_>, Launch), SandboxError> {
        if command.contains('\0') {
            return Err(SandboxError::NulInCommand);
        }
        let workspace = &self.confinement.plan.workspace;
        if identity(workspace).ok() != Some(self.workspace_identity) {
            return Err(SandboxError::WorkspaceGone(workspace.clone()));
        }
        let (rules, env) = (self.confinement.rules(extras)?, self.confinement.env(extras)?);
        let surplus = self.pump.commands().oldest_surplus();
        if let Some(serial) = surplus {
            self.pump.request_stop(Target::Command(serial));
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
        Ok((
            Claim { shell: self, serial, on_drop: OnDrop::Kill },
            Launch { argument, output, env, rules },
        ))
    }

    fn launch(&self, serial: Serial, launch: Launch) -> Result<(), SandboxError> {
        let Launch { argument, output, env, rules } = &launch;
        let start = Start { serial, command: argument.as_bytes(), env, mounts: &rules.mounts };
        let fds: Vec<_> = [output].into_iter().chain(&rules.ruleset).map(AsFd::as_fd).collect();
        wire::send_request(self.pump.socket(), &Request::Start(start), &fds).map_err(|error| {
            match error.kind() {
                io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset => {
                    SandboxError::SupervisorDied
                }
                _ => could_not("reach its supervisor")(error),
            }
        })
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
        let turn = self.pump.request_stop(target);
        self.pump.until(|commands| commands.stops_done >= turn).await;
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
    env: Vec<u8>,
    rules: Arc<Rules>,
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
            self.shell.pump.request_stop(Target::Command(self.serial));
        }
        if self.on_drop != OnDrop::Keep {
            self.shell.pump.commands().release(self.serial);
        }
    }
}
