//! The host thread that reads reports and output, so that a job never blocks on a full pipe
//! while the host's executor is busy elsewhere.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};

use event_listener::Event;
use rustix::event::epoll;
use rustix::io::Errno;

use super::commands::Commands;
use super::lock;
use super::scratch::Scratch;
use super::supervisor::Link;
use super::wire::{self, Serial};

/// The socket's key in the epoll set, where no command has this serial.
const REPORTS: Serial = 0;

/// Dropping it ends the supervisor, and with it every command.
pub struct Pump {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    link: Link,
    commands: Mutex<Commands>,
    /// Raised after each report, and when a pipe closes.
    changed: Event,
}

impl Pump {
    pub fn start(link: Link, scratch: Scratch) -> io::Result<Self> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let key = epoll::EventData::new_u64(REPORTS.into());
        epoll::add(&epoll, &link.socket, key, epoll::EventFlags::IN)?;
        let commands = Mutex::new(Commands::new(scratch, epoll.try_clone()?));
        let shared = Arc::new(Shared { link, commands, changed: Event::new() });
        let thread = thread::Builder::new().name("flynn-sandbox".into()).spawn({
            let shared = shared.clone();
            move || {
                shared.pump(&epoll);
                lock(&shared.commands).lose_supervisor();
                shared.changed.notify(usize::MAX);
            }
        })?;
        Ok(Self { shared, thread: Some(thread) })
    }

    pub fn socket(&self) -> &OwnedFd {
        &self.shared.link.socket
    }

    pub fn commands(&self) -> MutexGuard<'_, Commands> {
        lock(&self.shared.commands)
    }

    /// Waits until `condition` holds or the supervisor has died.
    pub async fn until(&self, condition: impl Fn(&Commands) -> bool) {
        loop {
            let changed = {
                let commands = self.commands();
                if commands.supervisor_died || condition(&commands) {
                    return;
                }
                self.shared.changed.listen()
            };
            changed.await;
        }
    }
}

impl Drop for Pump {
    fn drop(&mut self) {
        self.shared.link.hang_up();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

impl Shared {
    /// Returns when the supervisor is gone.
    fn pump(&self, epoll: &OwnedFd) {
        // One at a time, so that the lock is free between chunks. epoll takes turns fairly.
        let mut events = [MaybeUninit::uninit(); 1];
        loop {
            let serial = match epoll::wait(epoll, &mut events, None) {
                Ok(([event], _)) => { event.data }.u64() as Serial,
                Ok(_) | Err(Errno::INTR) => continue,
                Err(_) => return,
            };
            if serial == REPORTS {
                let Some(report) = wire::receive_report(&self.link.socket) else { return };
                lock(&self.commands).apply(report);
            } else if lock(&self.commands).read_pipe(serial) > 0 {
                continue;
            }
            self.changed.notify(usize::MAX);
        }
    }
}
