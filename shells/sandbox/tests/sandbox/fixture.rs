use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, future, thread};

use async_io::Timer;
use flynn_sandbox::{Exit, Finished, Policy, Shell, credential_paths};
pub use futures_lite::future::block_on;
use tempfile::TempDir;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(5);

/// Leaves a process that has its own session, has lost its parent and ignores SIGTERM. Needs the
/// probe. Its pid goes in the file named by the next word.
pub const DAEMON: &str = "./probe daemon";

/// A workspace, a temp folder and a home with a key in it, side by side.
pub struct World {
    pub root: PathBuf,
    _folder: TempDir,
}

impl World {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let world = Self { root: folder.path().canonicalize().unwrap(), _folder: folder };
        for name in ["work", "temp", "home/.ssh"] {
            fs::create_dir_all(world.path(name)).unwrap();
        }
        world.write("home/.ssh/key", "secret");
        world.write("home/notes", "notes");
        world
    }

    /// Also builds `probe.c` in the workspace.
    pub fn with_probe() -> Self {
        let world = Self::new();
        world.write("work/probe.c", include_str!("probe.c"));
        assert!(world.succeeds_unconfined("cc -o probe probe.c"));
        world
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn write(&self, name: &str, content: &str) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn policy(&self) -> Policy {
        policy_at(&self.root)
    }

    pub fn shell(&self) -> Shell {
        Shell::new(self.policy()).unwrap()
    }

    pub fn succeeds_unconfined(&self, command: &str) -> bool {
        let mut bash = Command::new("bash");
        bash.args(["-c", command]).current_dir(self.path("work")).env_clear();
        bash.env("PATH", env::var_os("PATH").unwrap()).env("HOME", self.path("home"));
        bash.output().unwrap().status.success()
    }

    /// Waits for a command to write a pid to this file in the workspace.
    pub async fn pid_in(&self, name: &str) -> i32 {
        let start = Instant::now();
        loop {
            let text = fs::read_to_string(self.path("work").join(name)).unwrap_or_default();
            if let Some(pid) = text.strip_suffix('\n') {
                return pid.parse().unwrap();
            }
            assert!(start.elapsed() < PATIENCE, "no pid in {name}");
            Timer::after(POLL).await;
        }
    }

    pub fn pid(&self, name: &str) -> i32 {
        block_on(self.pid_in(name))
    }
}

pub fn policy_at(root: &Path) -> Policy {
    Policy {
        workspace: root.join("work"),
        temp: root.join("temp"),
        hidden: credential_paths(&root.join("home")),
        ..Policy::default()
    }
}

pub fn run(shell: &Shell, command: &str) -> Finished {
    let timeout = async {
        Timer::after(PATIENCE).await;
    };
    block_on(shell.run(command, timeout)).unwrap()
}

pub fn error_of(shell: &Shell, command: &str) -> String {
    block_on(shell.run(command, future::pending())).unwrap_err().to_string()
}

/// The output of a command that must succeed.
#[track_caller]
pub fn text(shell: &Shell, command: &str) -> String {
    let finished = run(shell, command);
    assert_eq!(finished.exit, Exit::Code(0), "{command:.200}: {}", finished.output.text);
    finished.output.text
}

#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "never happened: {what}");
        thread::sleep(POLL);
    }
}

/// True of a zombie too.
pub fn exists(pid: i32) -> bool {
    Path::new(&format!("/proc/{pid}")).exists()
}

pub fn is_running(pid: i32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

pub fn supervisor_of(shell: &Shell) -> i32 {
    text(shell, "printf $PPID").parse().unwrap()
}
