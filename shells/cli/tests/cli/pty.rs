//! The binary on a terminal of its own.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::pty::{self, OpenptFlags};

pub struct Pty {
    master: File,
    unread: String,
}

impl Pty {
    /// `typed` is waiting when it starts. `None` without `setsid`, which makes the terminal the program's own.
    pub fn spawn(command: &Command, typed: &str) -> Option<(Child, Self)> {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = pty::openpt(flags).unwrap();
        pty::unlockpt(&master).unwrap();
        let terminal = pty::ioctl_tiocgptpeer(&master, flags).unwrap();
        let mut pty = Self { master: master.into(), unread: String::new() };
        pty.types(typed);

        let mut owner = Command::new("setsid");
        owner.args(["--ctty", "--wait"]).arg(command.get_program()).args(command.get_args());
        owner.current_dir(command.get_current_dir().unwrap()).env_clear();
        owner.envs(command.get_envs().map(|(name, value)| (name, value.unwrap())));
        owner.stdin(terminal.try_clone().unwrap()).stderr(terminal).stdout(Stdio::piped());
        Some((owner.spawn().ok()?, pty))
    }

    pub fn types(&mut self, keys: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
    }

    /// Reads up to these words, and gives what came before them.
    #[track_caller]
    pub fn expect(&mut self, words: &str) -> String {
        loop {
            if let Some((before, rest)) = self.unread.clone().split_once(words) {
                self.unread = rest.into();
                return before.into();
            }
            let (patience, mut bytes) = (Timespec { tv_sec: 60, tv_nsec: 0 }, [0; 4096]);
            let ready =
                poll(&mut [PollFd::new(&self.master, PollFlags::IN)], Some(&patience)).unwrap();
            let length = if ready > 0 { self.master.read(&mut bytes).unwrap_or(0) } else { 0 };
            assert!(length > 0, "no `{words}` after:\n{}", self.unread);
            self.unread += &String::from_utf8_lossy(&bytes[..length]);
        }
    }
}
