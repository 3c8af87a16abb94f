//! Holds the run to its limits by measuring it.
//!
//! Resource limits will not do: root ignores the one on processes, and the one on memory counts
//! address space, of which node, the JVM and ASan reserve far more than they use.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fs, io};

use rustix::process::Pid;

use super::sys;
use super::wire::Serial;
use crate::{Exceeded, Limits};

/// The pause between looks, which grows with the run so that looking stays cheap.
const PAUSE: Duration = Duration::from_millis(50);
const PAUSE_PER_PROCESS: Duration = Duration::from_micros(200);

/// Dropping it ends its thread.
pub struct Watchdog(Option<(Sender<()>, JoinHandle<()>)>);

impl Watchdog {
    /// Calls `kill` with the command that uses the most of whatever the run has too much of.
    pub fn start(
        supervisor: Pid,
        limits: Limits,
        kill: impl Fn(Serial, Exceeded) + Send + 'static,
    ) -> io::Result<Self> {
        let (alive, dropped) = mpsc::channel();
        let thread = thread::Builder::new().name("flynn-limits".into()).spawn(move || {
            let memory = limits.most_memory();
            let most = limits.most_processes();
            let mut pause = PAUSE;
            while dropped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let processes = census(supervisor.as_raw_pid(), most as usize);
                pause = PAUSE + PAUSE_PER_PROCESS * processes.len() as u32;
                if let Some(serial) = worst(&processes, most.into(), |_| 1) {
                    kill(serial, Exceeded::Processes(most));
                } else if worst(&processes, memory, resident).is_some()
                    && let Some(serial) = worst(&processes, memory, proportional)
                {
                    kill(serial, Exceeded::Memory(memory));
                }
            }
        })?;
        Ok(Self(Some((alive, thread))))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        if let Some((alive, thread)) = self.0.take() {
            drop(alive);
            let _ = thread.join();
        }
    }
}

/// The supervisor's descendants, each with its command. Stops once there are more than `most`.
fn census(supervisor: i32, most: usize) -> Vec<(i32, Serial)> {
    let with_owner = |pid| (pid, owner(pid).unwrap_or(0));
    let mut found: Vec<_> = children(supervisor).into_iter().map(with_owner).collect();
    let mut next = 0;
    while found.len() <= most
        && let Some(&(pid, serial)) = found.get(next)
    {
        found.extend(children(pid).into_iter().map(|child| (child, serial)));
        next += 1;
    }
    found
}

/// Reads the reaper's mark. No command has serial 0, and stopping that kills the unmarked.
fn owner(pid: i32) -> Option<Serial> {
    let mark = sys::lock_limit_of(Pid::from_raw(pid)?).ok()?;
    (mark >> Serial::BITS != 0).then_some(mark as Serial)
}

pub fn children(pid: i32) -> Vec<i32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    lists.collect::<String>().split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
}

/// The command that uses the most, if all together use more than `limit`.
fn worst(processes: &[(i32, Serial)], limit: u64, usage: fn(i32) -> u64) -> Option<Serial> {
    let mut totals = BTreeMap::<Serial, u64>::new();
    for &(pid, serial) in processes {
        *totals.entry(serial).or_default() += usage(pid);
    }
    let (&serial, _) = totals.iter().max_by_key(|(_, total)| **total)?;
    (totals.values().sum::<u64>() > limit).then_some(serial)
}

/// Quick to read, but counts a page once for each process that shares it.
fn resident(pid: i32) -> u64 {
    bytes(pid, "status", ["RssAnon:", "RssShmem:", "VmSwap:"]).unwrap_or(0)
}

fn proportional(pid: i32) -> u64 {
    bytes(pid, "smaps_rollup", ["Pss_Anon:", "Pss_Shmem:", "SwapPss:"])
        .unwrap_or_else(|| resident(pid))
}

/// Asks each thread in turn, since the first may have exited and then shows no memory.
fn bytes(pid: i32, file: &str, fields: [&str; 3]) -> Option<u64> {
    fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten().find_map(|thread| {
        // A process names itself, with any bytes.
        let text = fs::read(thread.path().join(file)).ok()?;
        let text = String::from_utf8_lossy(&text);
        let kilobytes = |field| {
            let value = text.lines().find_map(|line| line.strip_prefix(field))?;
            value.split_whitespace().next()?.parse::<u64>().ok()
        };
        Some(fields.into_iter().filter_map(kilobytes).reduce(|a, b| a + b)? << 10)
    })
}
