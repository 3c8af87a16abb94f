//! One command, and the thread that reads its output and waits for its processes.

use std::io::{self, PipeReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use event_listener::{Event, EventListener, Listener};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::group::Group;
use crate::host::capture::Capture;
use crate::host::lock;
use crate::host::scratch::{Scratch, ScratchFile};
use crate::{Exit, JobState, Output};

/// The most that a pipe holds, so one read takes all that was written before it.
const CHUNK: usize = 64 * 1024;

/// How often processes are looked at. Nothing announces that a group has emptied.
const TICK: Duration = Duration::from_millis(20);

/// How long killed processes get to go, in ticks. One may be stuck in the kernel.
const PATIENCE: u32 = 100;

pub struct Running {
    state: Mutex<State>,
    /// Raised when the shell exits, the pipe closes or the group empties.
    changed: Event,
    scratch: Arc<Scratch>,
}

pub struct State {
    pub exit: Option<Exit>,
    /// Whether any process still holds the output open.
    pub has_writers: bool,
    /// `None` once its processes are gone.
    group: Option<Group>,
    /// `None` once nobody will read it.
    capture: Option<Capture>,
    is_stopping: bool,
    _script: Option<ScratchFile>,
}

impl State {
    pub fn is_gone(&self) -> bool {
        self.group.is_none()
    }
}

impl Running {
    pub fn start(
        command: Command,
        script: Option<ScratchFile>,
        scratch: Arc<Scratch>,
    ) -> io::Result<Arc<Self>> {
        let (group, pipe) = Group::start(command)?;
        let state = Mutex::new(State {
            exit: None,
            has_writers: true,
            group: Some(group),
            capture: Some(Capture::default()),
            is_stopping: false,
            _script: script,
        });
        let running = Arc::new(Self { state, changed: Event::new(), scratch });
        let followed = running.clone();
        thread::Builder::new().name("flynn-sandbox".into()).spawn(move || followed.follow(pipe))?;
        Ok(running)
    }

    pub fn job_state(&self) -> JobState {
        lock(&self.state).exit.map_or(JobState::Running, JobState::Ended)
    }

    pub fn is_gone(&self) -> bool {
        lock(&self.state).is_gone()
    }

    /// Its state, and its output since the last call. `is_last` if there will be no other.
    pub fn take_output(&self, is_last: bool) -> (JobState, Output) {
        let job_state = self.job_state();
        let mut state = lock(&self.state);
        let more_to_come = state.has_writers && !is_last;
        let output = state.capture.as_mut().map(|it| it.take(more_to_come, &self.scratch));
        (job_state, output.unwrap_or_default())
    }

    /// What it prints from now on is thrown away.
    pub fn release(&self) {
        lock(&self.state).capture = None;
    }

    pub fn kill(&self) {
        let mut state = lock(&self.state);
        state.is_stopping = true;
        state.group.as_ref().inspect(|group| group.kill());
    }

    pub async fn until(&self, condition: fn(&State) -> bool) {
        while let Some(changed) = self.unless(condition) {
            changed.await;
        }
    }

    /// Blocks until its processes are gone, so kill them first.
    pub fn join(&self) {
        while let Some(changed) = self.unless(State::is_gone) {
            changed.wait();
        }
    }

    fn unless(&self, condition: fn(&State) -> bool) -> Option<EventListener> {
        let state = lock(&self.state);
        (!condition(&state)).then(|| self.changed.listen())
    }

    fn follow(&self, pipe: PipeReader) {
        let (mut pipe, mut buffer) = (Some(pipe), vec![0; CHUNK]);
        let (mut nap, mut patience) = (Duration::from_micros(250), PATIENCE);
        let mut exit = None;
        loop {
            // Looked at before the read, so that no end is told ahead of the output before it.
            let (ended, is_empty, is_stopping) = self.look();
            let is_news = ended != exit;
            exit = ended;
            let wait = if is_news || is_empty { Duration::ZERO } else { TICK };
            let had_writers = pipe.is_some();
            match pipe.as_mut().map(|pipe| read_within(pipe, &mut buffer, wait)) {
                Some(Some(0)) => pipe = None,
                Some(Some(length)) => self.push(&buffer[..length]),
                Some(None) => {}
                // The exit most often follows the pipe's end at once.
                None => {
                    thread::sleep(nap.min(wait));
                    nap = TICK.min(nap * 2);
                }
            }
            patience -= u32::from(is_stopping);
            let is_over = is_empty || patience == 0;

            let mut state = lock(&self.state);
            state.exit = exit.or(is_over.then_some(Exit::Stopped));
            state.has_writers = pipe.is_some() && !is_over;
            let group = state.group.take_if(|_| is_over);
            drop(state);
            if is_news || is_over || had_writers != pipe.is_some() {
                self.changed.notify(usize::MAX);
            }
            if group.is_some() {
                return;
            }
        }
    }

    /// How the shell ended, whether its group is empty, and whether it is being stopped.
    fn look(&self) -> (Option<Exit>, bool, bool) {
        let state = &mut *lock(&self.state);
        let Some(group) = &mut state.group else { return (state.exit, true, false) };
        // Again, in case the last signal missed a child that was being forked.
        if state.is_stopping {
            group.kill();
        }
        let exit = state.exit.or_else(|| match group.leader.try_wait() {
            Ok(status) => status.map(|status| exit_of(status, state.is_stopping)),
            Err(_) => Some(Exit::Stopped),
        });
        (exit, exit.is_some() && group.is_empty(), state.is_stopping)
    }

    fn push(&self, bytes: &[u8]) {
        if let Some(capture) = &mut lock(&self.state).capture {
            capture.push(bytes, &self.scratch);
        }
    }
}

fn exit_of(status: ExitStatus, is_stopping: bool) -> Exit {
    match status.signal() {
        Some(libc::SIGKILL) if is_stopping => Exit::Stopped,
        Some(signal) => Exit::Signal(signal),
        None => status.code().map_or(Exit::Stopped, Exit::Code),
    }
}

/// `None` if nothing came in time, and 0 at the pipe's end.
fn read_within(pipe: &mut PipeReader, buffer: &mut [u8], wait: Duration) -> Option<usize> {
    let timeout = Timespec::try_from(wait).ok()?;
    let ready = poll(&mut [PollFd::new(pipe, PollFlags::IN)], Some(&timeout));
    ready.is_ok_and(|count| count > 0).then(|| pipe.read(buffer).unwrap_or(0))
}
