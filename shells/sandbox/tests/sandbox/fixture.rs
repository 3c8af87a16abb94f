use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs, future, thread};

use async_io::Timer;
use flynn_sandbox::{Exit, Extras, Finished, Policy, Shell, Tier, credential_paths};
pub use futures_lite::future::block_on;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(5);

/// Leaves a process that has its own session, has lost its parent and ignores SIGTERM. Needs the
/// probe. Its pid goes in the file named by the next word.
pub const DAEMON: &str = "./probe daemon";

pub static NO_EXTRAS: Extras =
    Extras { writable: Vec::new(), readable: Vec::new(), env: Vec::new(), leaves_nothing: false };

/// Set to `basic` when this binary runs itself again for that tier.
pub const TIER: &str = "FLYNN_TEST_TIER";

/// When this is 1, nothing may be skipped.
pub const ALL_TIERS: &str = "FLYNN_TEST_ALL_TIERS";

/// The tier under test: the host's best, unless `TIER` says otherwise.
pub fn tier() -> Tier {
    static CHOSEN: LazyLock<Tier> = LazyLock::new(|| match env::var(TIER).as_deref() {
        Ok("basic") => Tier::Basic,
        Ok("full") => Tier::Full,
        _ => flynn_sandbox::probe().best.unwrap_or(Tier::Basic),
    });
    *CHOSEN
}

/// Says that this host cannot run a test, which is a failure where every test must run.
#[track_caller]
pub fn skip(reason: &str) {
    assert!(env::var(ALL_TIERS).as_deref() != Ok("1"), "cannot skip: {reason}");
    note(&format!("skipped: {reason}"));
}

/// Not `eprintln`, which the harness would swallow.
pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// A workspace, a temp folder and a home with a key in it, side by side.
pub struct World {
    pub root: PathBuf,
    pids: Mutex<BTreeMap<String, i32>>,
    _folder: TempDir,
}

impl World {
    pub fn new() -> Self {
        Self::within(&env::temp_dir())
    }

    pub fn within(parent: &Path) -> Self {
        let folder = tempfile::tempdir_in(parent).unwrap();
        let world = Self {
            root: folder.path().canonicalize().unwrap(),
            pids: Mutex::default(),
            _folder: folder,
        };
        for name in ["work", "temp", "home/.ssh"] {
            fs::create_dir_all(world.path(name)).unwrap();
        }
        world.write("home/.ssh/key", "secret");
        world.write("home/notes", "notes");
        world
    }

    pub fn with_probe() -> Self {
        let world = Self::new();
        world.add_probe();
        world
    }

    /// Puts `probe.c`, built, in the workspace.
    pub fn add_probe(&self) {
        static BUILT: LazyLock<Vec<u8>> = LazyLock::new(|| {
            let world = World::new();
            world.write("work/probe.c", include_str!("probe.c"));
            assert!(world.succeeds_unconfined("cc -pthread -o probe probe.c"));
            fs::read(world.path("work/probe")).unwrap()
        });
        // Were we to write it, a fork on another thread could hold it open, and so unrunnable.
        fs::write(self.path("work/probe.bin"), &*BUILT).unwrap();
        assert!(self.succeeds_unconfined("install probe.bin probe"));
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

    /// Waits for a command to write a pid to this file in the workspace. Returns the host's number
    /// for that process, or 0 if it was gone before anyone asked.
    pub async fn pid_in(&self, name: &str) -> i32 {
        let start = Instant::now();
        loop {
            let text = fs::read_to_string(self.path("work").join(name)).unwrap_or_default();
            if let Some(pid) = text.strip_suffix('\n') {
                let mut pids = self.pids.lock().unwrap();
                return *pids.entry(name.into()).or_insert_with(|| self.host_pid(pid));
            }
            assert!(start.elapsed() < PATIENCE, "no pid in {name}");
            Timer::after(POLL).await;
        }
    }

    /// In the full tier, commands number their processes apart from the host.
    pub fn host_pid(&self, inner: &str) -> i32 {
        let is_it = |pid: &i32| status(*pid, "NSpid:").is_some_and(|last| last == inner);
        self.processes().into_iter().find(is_it).unwrap_or(0)
    }

    /// Goes by working folder, which finds commands whose pids were never written down.
    pub fn processes(&self) -> Vec<i32> {
        let workspace = self.path("work");
        let all = fs::read_dir("/proc").unwrap().flatten();
        all.filter(|each| each.path().join("cwd").read_link().is_ok_and(|at| at == workspace))
            .filter_map(|each| each.file_name().to_str()?.parse().ok())
            .collect()
    }

    pub fn supervisor_of(&self, shell: &Shell) -> i32 {
        let orphan = self.host_pid(&text(shell, "sleep 300 &> /dev/null & printf $!"));
        let supervisor = parent_of(orphan);
        kill_process(Pid::from_raw(orphan).unwrap(), Signal::KILL).unwrap();
        supervisor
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
        tier: Some(tier()),
        ..Policy::default()
    }
}

pub fn run(shell: &Shell, command: &str) -> Finished {
    run_with(shell, command, &NO_EXTRAS)
}

pub fn run_with(shell: &Shell, command: &str, extras: &Extras) -> Finished {
    let timeout = async {
        Timer::after(PATIENCE).await;
    };
    block_on(shell.run(command, extras, timeout)).unwrap()
}

pub fn error_of(shell: &Shell, command: &str) -> String {
    block_on(shell.run(command, &NO_EXTRAS, future::pending())).unwrap_err().to_string()
}

/// The output of a command that must succeed.
#[track_caller]
pub fn text(shell: &Shell, command: &str) -> String {
    text_with(shell, command, &NO_EXTRAS)
}

#[track_caller]
pub fn text_with(shell: &Shell, command: &str, extras: &Extras) -> String {
    let finished = run_with(shell, command, extras);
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

pub fn parent_of(pid: i32) -> i32 {
    status(pid, "PPid:").unwrap().parse().unwrap()
}

/// The last word of a line in a process's status.
fn status(pid: i32, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    Some(status.lines().find(|line| line.starts_with(field))?.split_whitespace().last()?.into())
}
