//! What happens around the host process. A test that needs a host to itself starts this test
//! binary again, and plays the host's part there.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use flynn_sandbox::{JobState, Policy, SandboxError, Shell, Tier, probe};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::fixture::{
    ALL_TIERS, DAEMON, NO_EXTRAS, TIER, World, block_on, eventually, is_running, parent_of,
    policy_at, run, text, tier,
};

/// Set in the host to its world's root.
const HOST_ROOT: &str = "FLYNN_TEST_HOST_ROOT";

pub fn host_root() -> Option<PathBuf> {
    env::var_os(HOST_ROOT).map(PathBuf::from)
}

/// Starts the calling test as a host, in a process group of its own. `launcher` is shell text
/// that ends by running the words after it.
pub fn start_host(world: &World, launcher: &str) -> Child {
    Command::new("bash")
        .args(["-c", &format!("{launcher} \"$@\""), "bash"])
        .arg(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .current_dir(world.path("work"))
        .env_clear()
        .env("PATH", env::var_os("PATH").unwrap())
        .env("HOME", world.path("home"))
        .env(HOST_ROOT, &world.root)
        .env(TIER, tier().name())
        .envs(env::var_os(ALL_TIERS).map(|value| (ALL_TIERS, value)))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .process_group(0)
        .spawn()
        .unwrap()
}

#[track_caller]
pub fn assert_passes(host: Child) {
    let said = String::from_utf8(host.wait_with_output().unwrap().stdout).unwrap();
    assert!(said.contains(" 1 passed"), "{said}");
}

#[test]
fn killing_the_host_leaves_no_process() {
    if let Some(root) = host_root() {
        let shell = Shell::new(policy_at(&root)).unwrap();
        text(&shell, &format!("{DAEMON} stray"));
        block_on(shell.start_job(&format!("{DAEMON} job; sleep 300"), &NO_EXTRAS)).unwrap();
        run(&shell, "trap '' TERM HUP; echo $$ > foreground; sleep 300");
        return;
    }
    for kill in [kill_process, kill_process_group] {
        let world = World::with_probe();
        let mut host = start_host(&world, "exec");
        let pids = ["stray", "job", "foreground"].map(|name| world.pid(name));
        let pids = [pids[0], pids[1], pids[2], parent_of(pids[2])];
        assert_eq!(pids.map(is_running), [true; 4]);
        kill(Pid::from_child(&host), Signal::KILL).unwrap();
        host.wait().unwrap();
        eventually("all die", || !pids.into_iter().any(is_running) && world.processes().is_empty());
    }
}

#[test]
fn killing_the_host_at_any_moment_leaves_no_process() {
    if let Some(root) = host_root() {
        for _ in 0..1000 {
            let shell = Shell::new(policy_at(&root)).unwrap();
            for _ in 0..3 {
                block_on(shell.start_job(&format!("{DAEMON} job; sleep 300"), &NO_EXTRAS)).unwrap();
                text(&shell, "true");
            }
        }
        return;
    }
    let world = World::with_probe();
    for delay in 0..20 {
        let mut host = start_host(&world, "exec");
        thread::sleep(Duration::from_millis(2 * delay));
        host.kill().unwrap();
        host.wait().unwrap();
    }
    eventually("all die", || world.processes().is_empty());
}

#[test]
fn an_interrupt_for_the_hosts_group_misses_the_commands() {
    if let Some(root) = host_root() {
        let shell = Shell::new(policy_at(&root)).unwrap();
        let job = block_on(shell.start_job("echo $$ > job; sleep 300", &NO_EXTRAS)).unwrap();
        io::stdin().read_to_end(&mut Vec::new()).unwrap();
        assert_eq!(text(&shell, "echo alive"), "alive\n");
        assert_eq!(shell.read_job(job).unwrap().0, JobState::Running);
        return;
    }
    let world = World::new();
    let host = start_host(&world, "trap '' INT; exec");
    world.pid("job");
    kill_process_group(Pid::from_child(&host), Signal::INT).unwrap();
    assert_passes(host);
}

#[test]
fn commands_inherit_neither_keys_nor_signal_settings() {
    if let Some(root) = host_root() {
        let shell = Shell::new(policy_at(&root)).unwrap();
        assert_eq!(env::var("PROVIDER_API_KEY").unwrap(), "secret");
        assert!(!text(&shell, "env").contains("secret"));
        let status = text(&shell, "cat /proc/self/status");
        assert!(
            status.contains("SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000"),
            "{status}"
        );
        return;
    }
    let world = World::new();
    assert_passes(start_host(&world, "trap '' INT HUP CHLD; PROVIDER_API_KEY=secret exec"));
}

#[test]
fn the_supervisor_holds_none_of_the_hosts_descriptors() {
    if let Some(root) = host_root() {
        let lease = File::create(root.join("lease")).unwrap();
        lease.lock().unwrap();
        let (mut reader, writer) = io::pipe().unwrap();
        let _shell = Shell::new(policy_at(&root)).unwrap();
        drop((lease, writer));
        File::open(root.join("lease")).unwrap().try_lock().unwrap();
        rustix::io::ioctl_fionbio(&reader, true).unwrap();
        assert_eq!(reader.read(&mut [0]).unwrap(), 0);
        return;
    }
    assert_passes(start_host(&World::new(), "exec"));
}

#[test]
fn without_landlock_there_is_no_shell() {
    if let Some(root) = host_root() {
        let policy = Policy { tier: None, ..policy_at(&root) };
        assert_eq!(probe().best, None);
        let message = Shell::new(policy).err().unwrap().to_string();
        assert!(message.contains("Landlock") && message.contains("Linux 6.2"), "{message}");
        return;
    }
    assert_passes(start_host(&World::with_probe(), "exec ./probe without landlock"));
}

#[test]
fn without_user_namespaces_the_basic_tier_is_used_and_the_probe_says_why() {
    if let Some(root) = host_root() {
        let policy = |tier| Policy { tier, ..policy_at(&root) };
        let shell = Shell::new(policy(None)).unwrap();
        assert_eq!(shell.tier(), Tier::Basic);
        assert!(run(&shell, "cat ~/.ssh/key").output.text.contains("Permission denied"));
        assert!(matches!(
            Shell::new(policy(Some(Tier::Full))),
            Err(SandboxError::NoFullTier { .. })
        ));
        let found = probe();
        assert_eq!(found.best, Some(Tier::Basic));
        assert!(found.to_improve.unwrap().contains("the full sandbox does not work here"));
        assert!(found.not_enforced.iter().any(|line| line.contains("inside the workspace")));
        return;
    }
    // Docker refuses the namespace. Ubuntu grants it, and refuses what is done in it.
    for missing in ["namespaces", "mounts"] {
        assert_passes(start_host(&World::with_probe(), &format!("exec ./probe without {missing}")));
    }
}

#[test]
fn where_the_broker_cannot_run_there_are_no_sockets() {
    if let Some(root) = host_root() {
        let shell = Shell::new(Policy { tier: None, ..policy_at(&root) }).unwrap();
        assert_eq!((shell.tier(), shell.has_sockets()), (Tier::Basic, false));
        assert_eq!(
            run(&shell, "./probe socket 2 1 0").output.text,
            "probe: Operation not permitted\n"
        );
        assert_eq!(text(&shell, "./probe pair 1"), "");
        return;
    }
    assert_passes(start_host(&World::with_probe(), "exec ./probe without getfd"));
}

#[test]
fn unconfined_commands_are_still_scrubbed_and_cleaned_up() {
    if let Some(root) = host_root() {
        let shell =
            Shell::new(Policy { tier: Some(Tier::Unconfined), ..policy_at(&root) }).unwrap();
        assert_eq!(text(&shell, "cat ~/.ssh/key; echo $PROVIDER_API_KEY"), "secret\n");
        assert_eq!(shell.refusal(&root.join("home/.ssh/key"), &NO_EXTRAS), None);
        text(&shell, &format!("{DAEMON} stray"));
        return;
    }
    let world = World::with_probe();
    assert_passes(start_host(&world, "PROVIDER_API_KEY=planted exec"));
    assert_eq!(world.processes(), []);
}
