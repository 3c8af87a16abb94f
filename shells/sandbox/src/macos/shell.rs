use std::collections::BTreeMap;
use std::env;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use async_io::Timer;
use futures_lite::future;

use super::profile::Profile;
use super::running::{Running, State};
use crate::host::scratch::Scratch;
use crate::host::shim::Shim;
use crate::host::{LAST_WORDS, MAX_LINGERING, MAX_LISTED_JOBS, could_not, lock};
use crate::{
    Detour, Exit, Extras, Finished, Job, JobId, JobState, MAX_JOBS, Output, Plan, Policy, Refusal,
    SandboxError, Tier,
};

/// Never looked up in `PATH`, which may name a folder that commands write.
const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

/// The longest command passed as an argument. The profile shares the kernel's limit.
const MAX_ARGUMENT: usize = 32 * 1024;

/// Runs confined commands. Dropping it kills their process groups, and returns once they are gone.
///
/// Its futures run on any executor.
pub struct Shell {
    launcher: PathBuf,
    policy: Policy,
    plan: Plan,
    scratch: Arc<Scratch>,
    /// Every command that may still have a process, oldest first.
    alive: Mutex<Vec<Arc<Running>>>,
    /// Each with its text. The newest is never forgotten, so it gives the next number.
    jobs: Mutex<BTreeMap<JobId, (String, Arc<Running>)>>,
    _shim: Option<Shim>,
}

impl Shell {
    /// Prepares to confine commands by `policy`, or says why this host cannot.
    pub fn new(policy: Policy) -> Result<Self, SandboxError> {
        Self::with_launcher(policy, SANDBOX_EXEC.into())
    }

    pub(super) fn with_launcher(policy: Policy, launcher: PathBuf) -> Result<Self, SandboxError> {
        let tier = policy.tier.unwrap_or(Tier::Seatbelt);
        let unavailable = |reason, fix| Err(SandboxError::Unavailable { reason, fix });
        if matches!(tier, Tier::Basic | Tier::Full) {
            return unavailable("that tier needs Linux", "Ask for no tier, to get Seatbelt");
        }
        if tier == Tier::Seatbelt && !launcher.is_file() {
            return unavailable("sandbox-exec is missing", "Run flynn in a Linux virtual machine");
        }
        let policy = Policy { tier: Some(tier), ..policy };
        let mut plan = Plan::new(&policy, env::vars_os())?;
        let protected = plan.denied.iter().chain(&plan.read_only).next();
        if let (Tier::Unconfined, Some(path)) = (tier, protected) {
            return Err(SandboxError::Unenforceable { path: path.clone(), tier });
        }
        let unusable = |path: &Path, source| SandboxError::Path { path: path.to_owned(), source };
        plan.workspace.read_dir().map_err(|error| unusable(&plan.workspace, error))?;
        let scratch = Scratch::open(&plan.temp).map_err(|error| unusable(&plan.temp, error))?;
        let shim = Shim::install(&mut plan).map_err(could_not("write in the temp folder"))?;
        Ok(Self {
            launcher,
            policy,
            plan,
            scratch: Arc::new(scratch),
            alive: Mutex::default(),
            jobs: Mutex::default(),
            _shim: shim,
        })
    }

    /// The tier in use.
    pub fn tier(&self) -> Tier {
        self.plan.tier
    }

    /// Whether commands can open sockets at all, which here they always can.
    pub fn has_sockets(&self) -> bool {
        true
    }

    /// Always `None`: commands share the host's 127.0.0.1.
    pub fn take_proxy_listener(&self) -> Option<TcpListener> {
        None
    }

    /// Does nothing: commands reach every port of 127.0.0.1 already.
    pub fn allow_proxy(&self, _port: u16) {}

    /// Does nothing: Seatbelt cannot redirect a connection.
    pub fn set_detour(&self, _detour: Detour) {}

    /// What a command with `extras` may not do to the host's file at this absolute path.
    pub fn refusal(&self, path: &Path, extras: &Extras) -> Option<Refusal> {
        self.plan.refusal(&self.policy, path, extras)
    }

    /// Runs `command` in the workspace root until its shell exits. What it put in the background
    /// lives on until [`stop_all`](Self::stop_all).
    ///
    /// If `stop` resolves first, its process group is killed and the output so far is returned.
    /// Dropping the future kills it too.
    pub async fn run(
        &self,
        command: &str,
        extras: &Extras,
        stop: impl Future<Output = ()> + Send,
    ) -> Result<Finished, SandboxError> {
        let Claim(running) = &Claim(self.start(command, extras)?);
        let ended = async {
            running.until(|state| state.exit.is_some()).await;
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
            future::or(running.until(|state| !state.has_writers), timeout).await;
        }
        if !has_ended || extras.leaves_nothing {
            running.kill();
            running.until(State::is_gone).await;
        }
        let (state, output) = running.take_output(true);
        let exit = if let JobState::Ended(exit) = state { exit } else { Exit::Stopped };
        Ok(Finished { exit, output, exceeded: None })
    }

    /// Starts `command` in the background. At most [`MAX_JOBS`] run at a time.
    pub async fn start_job(&self, command: &str, extras: &Extras) -> Result<JobId, SandboxError> {
        let mut jobs = lock(&self.jobs);
        let is_running = |job: &Running| job.job_state() == JobState::Running;
        if jobs.values().filter(|(_, job)| is_running(job)).count() >= MAX_JOBS {
            return Err(SandboxError::TooManyJobs);
        }
        let id = JobId(jobs.keys().next_back().map_or(1, |newest| newest.0 + 1));
        jobs.insert(id, (command.to_owned(), self.start(command, extras)?));
        if jobs.len() > MAX_LISTED_JOBS
            && let Some((_, (_, oldest))) = jobs.extract_if(.., |_, it| !is_running(&it.1)).next()
        {
            oldest.release();
        }
        Ok(id)
    }

    /// The running jobs and the latest that have ended, oldest first.
    pub fn jobs(&self) -> Vec<Job> {
        let jobs = lock(&self.jobs);
        let listed = jobs.iter().map(|(&id, (text, job))| (id, text.clone(), job.job_state()));
        listed.map(|(id, command, state)| Job { id, command, state }).collect()
    }

    /// Whether a job is running, or anything that a command left in its process group.
    pub fn has_background(&self) -> bool {
        lock(&self.alive).iter().any(|running| !running.is_gone())
    }

    /// A job's state and its output since the last read, or `None` if there is no such job.
    pub fn read_job(&self, id: JobId) -> Option<(JobState, Output)> {
        Some(self.job(id)?.take_output(false))
    }

    /// Kills a job's process group, then reads it.
    pub async fn stop_job(&self, id: JobId) -> Option<(JobState, Output)> {
        let job = self.job(id)?;
        job.kill();
        job.until(State::is_gone).await;
        Some(job.take_output(false))
    }

    /// Kills every command's process group, and returns once they are gone. The shell stays usable.
    pub async fn stop_all(&self) {
        for running in self.kill_all() {
            running.until(State::is_gone).await;
        }
    }

    fn job(&self, id: JobId) -> Option<Arc<Running>> {
        lock(&self.jobs).get(&id).map(|(_, job)| job.clone())
    }

    fn kill_all(&self) -> Vec<Arc<Running>> {
        lock(&self.alive).iter().inspect(|running| running.kill()).cloned().collect()
    }

    fn start(&self, text: &str, extras: &Extras) -> Result<Arc<Running>, SandboxError> {
        if text.contains('\0') {
            return Err(SandboxError::NulInCommand);
        }
        if !self.plan.workspace.is_dir() {
            return Err(SandboxError::WorkspaceGone(self.plan.workspace.clone()));
        }
        let script =
            (text.len() > MAX_ARGUMENT).then(|| self.scratch.create("command", text.as_bytes()));
        let script = script.transpose().map_err(could_not("save a long command"))?;
        let sourced = script.as_ref().map(|script| format!(". \"$TMPDIR/{}\"", script.name));
        let mut command = self.confined_shell(extras)?;
        command.args(["-c", sourced.as_deref().unwrap_or(text)]);

        let mut alive = lock(&self.alive);
        alive.retain(|running| !running.is_gone());
        let lingering = alive.iter().rev().filter(|it| it.job_state() != JobState::Running);
        lingering.skip(MAX_LINGERING).for_each(|oldest| oldest.kill());
        let running = Running::start(command, script, self.scratch.clone())
            .map_err(could_not("start a command"))?;
        alive.push(running.clone());
        Ok(running)
    }

    #[expect(clippy::disallowed_methods, reason = "this crate starts processes")]
    fn confined_shell(&self, extras: &Extras) -> Result<Command, SandboxError> {
        let plan = &self.plan;
        let mut command;
        if plan.tier == Tier::Unconfined {
            command = Command::new(&plan.shell);
        } else {
            command = Command::new(&self.launcher);
            command.args(Profile::new(&plan.widened(extras)?).into_arguments()).arg(&plan.shell);
        }
        command.current_dir(&plan.workspace).env_clear().envs(&plan.env).envs(extras.env.clone());
        Ok(command)
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.kill_all().iter().for_each(|running| running.join());
    }
}

/// Cleans up after a command however the call that started it ends.
struct Claim(Arc<Running>);

impl Drop for Claim {
    fn drop(&mut self) {
        if self.0.job_state() == JobState::Running {
            self.0.kill();
        }
        self.0.release();
    }
}
