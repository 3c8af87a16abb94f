//! The profile is read as text, and commands run under a launcher that confines nothing.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_io::Timer;
use futures_lite::future::{self, block_on};
use tempfile::TempDir;

use super::profile::Profile;
use super::shell::Shell;
use crate::{
    Detour, Exit, Extras, Finished, JobState, MAX_JOBS, Plan, Policy, Refusal, SandboxError, Tier,
};

struct Scene {
    root: PathBuf,
    policy: Policy,
    _folder: TempDir,
}

impl Scene {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["work", "temp", "granted", "secret/open/inner"] {
            fs::create_dir_all(root.join(name)).unwrap();
        }
        let (workspace, temp) = (root.join("work"), root.join("temp"));
        let policy = Policy { workspace, temp, tier: Some(Tier::Seatbelt), ..Policy::default() };
        Self { root, policy, _folder: folder }
    }

    fn shell(&self) -> Shell {
        let launcher = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/macos/stand-in.sh");
        Shell::with_launcher(self.policy.clone(), launcher).unwrap()
    }

    fn profile(&self, extras: &Extras) -> Profile {
        Profile::new(&Plan::new(&self.policy, []).unwrap().widened(extras).unwrap())
    }

    /// The rules that name the scene's paths, with those written in.
    fn rules(&self, extras: &Extras) -> Vec<String> {
        let Profile { mut text, paths } = self.profile(extras);
        for (index, path) in paths.iter().enumerate() {
            if let Ok(inner) = path.strip_prefix(&self.root) {
                let name = format!("@{}", inner.display());
                text = text.replace(&format!("(param \"P{index}\")"), &name);
            }
        }
        text.lines().filter(|line| line.contains('@')).map(String::from).collect()
    }

    /// Resolves once a command has made this file.
    async fn made(&self, name: &str) {
        for _ in 0..2000 {
            if self.policy.workspace.join(name).exists() {
                return;
            }
            Timer::after(Duration::from_millis(5)).await;
        }
        panic!("{name} was never made");
    }

    /// Whether the process whose pid a command left in `pid` still runs.
    fn stray_runs(&self) -> bool {
        let pid = fs::read_to_string(self.policy.workspace.join("pid")).unwrap();
        let asked = format!("ps -o stat= -p {} | grep -qv Z", pid.trim());
        run(&self.shell(), &asked).exit == Exit::Code(0)
    }
}

const STRAY: &str = "sleep 30 & echo $! > pid; echo begun; touch ready";

fn run(shell: &Shell, command: &str) -> Finished {
    block_on(shell.run(command, &Extras::default(), future::pending())).unwrap()
}

#[test]
fn inner_rules_follow_outer_ones_and_denials_come_last() {
    let mut scene = Scene::new();
    let at = |name| scene.root.join(name);
    scene.policy.hidden = vec![at("secret/open/inner"), at("secret")];
    scene.policy.denied = vec![at("work/keys/env")];
    scene.policy.read_only = vec![at("work/lock")];
    let (writable, readable) = (vec![at("granted")], vec![at("secret/open")]);
    assert_eq!(
        scene.rules(&Extras { writable, readable, ..Extras::default() }).join("\n"),
        "(deny file-read* process-exec (subpath @secret))\n\
         (allow file-read* process-exec (subpath @secret/open))\n\
         (deny file-read* process-exec (subpath @secret/open/inner))\n\
         (allow file-read-metadata (literal @secret))\n\
         (allow file-read* file-write* (subpath @work) (subpath @temp) (subpath @granted))\n\
         (deny file-write* (subpath @work/lock))\n\
         (deny file-read* process-exec file-write* (subpath @work/keys/env))\n\
         (deny file-link (subpath @work/keys/env) (subpath @work/lock) (subpath (param \"P0\")) \
         (subpath @secret) (subpath @secret/open/inner))\n\
         (deny file-write-unlink (literal @granted) (literal @temp) (literal @work) \
         (literal @work/.git) (literal @work/keys) (literal @work/keys/env) (literal @work/lock))\n\
         (allow network-bind network-inbound (local unix-socket (subpath @temp)))\n\
         (allow network-outbound (remote unix-socket (subpath @temp)))"
    );
}

#[test]
fn a_hidden_link_is_closed_in_both_spellings() {
    let mut scene = Scene::new();
    symlink("secret", scene.root.join("link")).unwrap();
    scene.policy.hidden = vec![scene.root.join("link")];
    let rules = scene.rules(&Extras::default());
    for name in ["link", "secret"] {
        assert!(rules.contains(&format!("(deny file-read* process-exec (subpath @{name}))")));
    }
}

#[test]
fn paths_are_only_ever_parameters() {
    let mut scene = Scene::new();
    let odd = scene.root.join("odd \") (allow default) ;\n=");
    scene.policy.denied = vec![odd.clone()];
    let profile = scene.profile(&Extras::default());
    assert!(!profile.text.contains("odd") && !profile.text.contains("allow default"));
    let rules = String::from_iter(profile.text.lines().filter(|line| !line.starts_with(';')));
    assert_eq!(rules.matches('(').count(), rules.matches(')').count());
    assert!(rules.starts_with("(version 1)(deny default)"));
    // An empty list makes no rule.
    assert!(!rules.contains("(deny file-write*") && !rules.contains("file-read-metadata"));
    let index = profile.paths.iter().position(|path| *path == odd).unwrap();
    assert!(profile.into_arguments().contains(&format!("P{index}={}", odd.display()).into()));
}

#[test]
fn a_command_runs_under_the_launcher_with_the_plans_environment() {
    let scene = Scene::new();
    let shell = scene.shell();
    let extras = Extras { env: vec![("EXTRA".into(), "x".into())], ..Extras::default() };
    let command = "echo $LAUNCHED $EXTRA $CARGO_MANIFEST_DIR; cat; pwd >&2; exit 3";
    let finished = block_on(shell.run(command, &extras, future::pending())).unwrap();
    assert_eq!(finished.output.text, format!("yes x\n{}\n", scene.policy.workspace.display()));
    assert_eq!(finished.exit, Exit::Code(3));
    assert_eq!(run(&shell, "kill -TERM $$").exit, Exit::Signal(libc::SIGTERM));
    assert!(!shell.has_background());

    shell.allow_proxy(1);
    shell.set_detour(Detour { port: 1, open: Box::new(|_, _| Ok(())) });
    assert!(shell.has_sockets() && shell.take_proxy_listener().is_none());
    assert_eq!(shell.refusal(&scene.root, &extras), Some(Refusal::ReadOnly));
}

#[test]
fn long_commands_and_outputs_go_through_files() {
    let scene = Scene::new();
    let shell = scene.shell();
    let output = run(&shell, &format!("printf %s {}", "a".repeat(300_000))).output;
    assert_eq!(output.bytes, 300_000);
    assert_eq!(fs::read(output.spill.unwrap()).unwrap().len(), 300_000);
}

#[test]
fn a_command_inherits_no_descriptor() {
    let scene = Scene::new();
    let open = rustix::io::dup(fs::File::open(&scene.root).unwrap()).unwrap();
    let command = format!("test -e /dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&open));
    assert_eq!(run(&scene.shell(), &command).exit, Exit::Code(1));
}

#[test]
fn a_stop_or_a_dropped_call_kills_the_whole_group() {
    let (scene, extras, command) = (Scene::new(), Extras::default(), format!("{STRAY}; wait"));
    let shell = scene.shell();
    let finished = block_on(shell.run(&command, &extras, scene.made("ready"))).unwrap();
    assert_eq!((finished.exit, &*finished.output.text), (Exit::Stopped, "begun\n"));
    assert!(!scene.stray_runs());

    fs::remove_file(scene.policy.workspace.join("ready")).unwrap();
    let call = async { _ = shell.run(&command, &extras, future::pending()).await };
    block_on(future::or(call, scene.made("ready")));
    assert!((0..200).any(|_| !scene.stray_runs()));
}

#[test]
fn a_stray_lives_until_all_are_stopped_or_the_shell_is_dropped() {
    let scene = Scene::new();
    let shell = scene.shell();
    assert_eq!(run(&shell, STRAY).exit, Exit::Code(0));
    assert!(shell.has_background() && scene.stray_runs());
    block_on(shell.stop_all());
    assert!(!shell.has_background() && !scene.stray_runs());
    run(&shell, STRAY);
    drop(shell);
    assert!(!scene.stray_runs());
}

#[test]
fn jobs_are_listed_read_stopped_and_bounded() {
    let scene = Scene::new();
    let shell = scene.shell();
    let start = |command: &str| block_on(shell.start_job(command, &Extras::default()));
    let id = start(&format!("{STRAY}; wait")).unwrap();
    block_on(scene.made("ready"));
    (1..MAX_JOBS).for_each(|_| _ = start("exec sleep 30").unwrap());
    assert!(matches!(start("true"), Err(SandboxError::TooManyJobs)));
    assert_eq!(shell.jobs().len(), MAX_JOBS);

    let (state, output) = block_on(shell.stop_job(id)).unwrap();
    assert_eq!((state, &*output.text), (JobState::Ended(Exit::Stopped), "begun\n"));
    assert_eq!(shell.read_job(id).unwrap().1.text, "");
    assert!(start("true").is_ok());
}

#[test]
fn nothing_runs_unconfined_unless_asked() {
    let scene = Scene::new();
    let with = |tier| Policy { tier, ..scene.policy.clone() };
    let without_launcher = Shell::with_launcher(with(None), scene.root.join("missing"));
    for refused in [without_launcher, Shell::new(with(Some(Tier::Full)))] {
        assert!(matches!(refused, Err(SandboxError::Unavailable { .. })));
    }
    let shell = Shell::new(with(Some(Tier::Unconfined))).unwrap();
    assert_eq!((shell.tier(), run(&shell, "true").exit), (Tier::Unconfined, Exit::Code(0)));
}
