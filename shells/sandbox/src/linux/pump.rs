//! The host thread that reads reports and output, so that a job never blocks on a full pipe
//! while the host's executor is busy elsewhere.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};

use event_listener::Event;
use futures_lite::future;
use rustix::event::epoll;
use rustix::io::Errno;

use super::commands::Commands;
use super::lock;
use super::scratch::Scratch;
use super::supervisor::Link;
use super::watchdog::Watchdog;
use super::wire::{self, Request, Serial, Target};
use crate::Limits;

/// The socket's key in the epoll set, where no command has this serial.
const REPORTS: Serial = 0;

/// Dropping it ends the supervisor, and with it every command.
pub struct Pump {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
    watchdog: Option<Watchdog>,
}

struct Shared {
    link: Link,
    commands: Mutex<Commands>,
    /// Raised after each report, and when a pipe closes.
    changed: Event,
    stops_sent: Mutex<u64>,
}

impl Pump {
    pub fn start(link: Link, scratch: Scratch, limits: Limits) -> io::Result<Self> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let key = epoll::EventData::new_u64(REPORTS.into());
        epoll::add(&epoll, &link.socket, key, epoll::EventFlags::IN)?;
        let commands = Mutex::new(Commands::new(scratch, epoll.try_clone()?));
        let shared =
            Arc::new(Shared { link, commands, changed: Event::new(), stops_sent: Mutex::new(0) });
        let mut pump = Self { shared: shared.clone(), thread: None, watchdog: None };
        pump.watchdog = Some(Watchdog::start(shared.link.pid, limits, {
            let shared = shared.clone();
            move |serial, exceeded| {
                lock(&shared.commands).blame(serial, exceeded);
                let turn = shared.request_stop(Target::Command(serial));
                // Measured again while it dies, it could get another command killed too.
                future::block_on(shared.until(|commands| commands.stops_done >= turn));
            }
        })?);
        pump.thread = Some(thread::Builder::new().name("flynn-sandbox".into()).spawn({
            let shared = shared.clone();
            move || {
                shared.pump(&epoll);
                lock(&shared.commands).lose_supervisor(shared.link.is_init);
                shared.changed.notify(usize::MAX);
            }
        })?);
        Ok(pump)
    }

    pub fn socket(&self) -> &OwnedFd {
        &self.shared.link.socket
    }

    pub fn commands(&self) -> MutexGuard<'_, Commands> {
        lock(&self.shared.commands)
    }

    /// Waits until `condition` holds or the supervisor has died.
    pub async fn until(&self, condition: impl Fn(&Commands) -> bool) {
        self.shared.until(condition).await;
    }

    /// Returns the count of answered stops at which this one is done.
    pub fn request_stop(&self, target: Target) -> u64 {
        self.shared.request_stop(target)
    }
}

impl Drop for Pump {
    fn drop(&mut self) {
        self.shared.link.hang_up();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
        self.watchdog.take();
    }
}

impl Shared {
    async fn until(&self, condition: impl Fn(&Commands) -> bool) {
        loop {
            let changed = {
                let commands = lock(&self.commands);
                if commands.supervisor_died || condition(&commands) {
                    return;
                }
                self.changed.listen()
            };
            changed.await;
        }
    }

    fn request_stop(&self, target: Target) -> u64 {
        lock(&self.commands).expect_stop(target);
        let mut sent = lock(&self.stops_sent);
        if wire::send_request(&self.link.socket, &Request::Stop(target), &[]).is_ok() {
            *sent += 1;
        }
        *sent
    }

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
                let Some((report, _)) = wire::receive_report(&self.link.socket) else { return };
                lock(&self.commands).apply(report);
            } else if lock(&self.commands).read_pipe(serial) > 0 {
                continue;
            }
            self.changed.notify(usize::MAX);
        }
    }
}
