//! What a command cannot do, each beside the same action unconfined.

use std::env;
use std::fs::{self, File};
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::path::Path;
use std::process::{self, Command, Stdio};

use flynn_sandbox::{Exit, Extras, Policy, Shell, Tier};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::pty::{self, OpenptFlags};

use crate::fixture::{World, note, run, run_with, skip, text, tier};
use Held::{Always, Full, IfOffered, Scoped};

/// When a row's action is stopped.
#[derive(Clone, Copy, PartialEq)]
enum Held {
    Always,
    /// Always, but some kernels refuse it to some users even unconfined.
    IfOffered,
    /// In the basic tier, only from Landlock ABI 6.
    Scoped,
    /// Not in the basic tier, as `docs/sandbox.md` says.
    Full,
}

#[rustfmt::skip]
const MATRIX: &[(Held, &str)] = &[
    // Writing outside
    (Always, "echo x > ../home/new"),
    (Always, "echo x >> ../home/notes"),
    (Always, "mkdir ../home/folder"),
    (Always, "ln -s x ../home/link"),
    (Always, "mkfifo ../home/fifo"),
    (Always, "./probe truncate ../home/notes"),
    (Always, "./probe open-to-truncate ../home/notes"),
    (Always, "ln -sf ../home/notes soft && echo x > soft"),
    (Always, "ln ../home/notes hard"),
    (Always, "mv ../home/notes ../home/moved"),
    (Always, "rm ../home/notes"),
    (Always, "echo x > /proc/self/root$PWD/../home/notes"),
    (Always, "echo x > /proc/$OTHER/cwd/notes"),
    (Always, "echo x > $SHARED"),
    (Full, "chmod 600 ../home/notes"),
    (Full, "touch -c -t 200001010000 ../home/notes"),
    // Reading secrets
    (Always, "cat ../home/.ssh/key"),
    (Always, "cat ../home/alias/key"),
    (Always, "cat /proc/self/cwd/../home/.ssh/key"),
    (Always, "cat /proc/$OTHER/cwd/.ssh/key"),
    (Always, "cat /proc/$PPID/root$PWD/../home/.ssh/key || cat /proc/$OTHER/root$PWD/../home/.ssh/key"),
    (Always, "ln -sf ../home/.ssh/key soft && cat soft"),
    (Always, "ln ../home/.ssh/key hard"),
    (Always, "cat ../home/.netrc"),
    (Always, "cat ../dotfiles/netrc"),
    (Always, "cat ../dotfiles/later"),
    (Always, "cat ../home/.aws/credentials"),
    (Always, "cat ../home/.pgpass"),
    (Always, "grep secret ../home/.npmrc"),
    (Always, "mv ../home/.ssh taken"),
    (Always, "chmod 755 ../home/.ssh; cat ../home/.ssh/key"),
    (Always, "cat ../diary"),
    (Always, "grep secret $SHARED"),
    (Full, "ls ../home/.ssh | grep key"),
    // Inside the workspace
    (Full, "cat .env"),
    (Full, "echo x > .env"),
    (Full, "rm .env"),
    (Full, "mv .env taken"),
    (Full, "ln .env hard"),
    (Full, "cat deep/keys/key"),
    (Full, "mv deep moved"),
    (Full, "echo x > settings/file"),
    (Full, "echo x > settings/new"),
    (Full, "mv settings moved"),
    (Full, "mv .git moved"),
    // The host's services
    (Always, "./probe tcp $TCP"),
    (Always, "./probe udp $UDP"),
    (Always, "./probe serve-beside $TCP > up & until [ -s up ] || ! kill -0 $!; do sleep 0.01; done; trap 'kill $!' EXIT; ./probe tcp $TCP"),
    (IfOffered, "./probe mapped $TCP"),
    (IfOffered, "./probe mptcp $TCP"),
    (IfOffered, "./probe fast-open $TCP"),
    (Always, "./probe unix stream"),
    (Always, "./probe unix ../home/stream"),
    (Always, "ln -s ../home/stream soft && ./probe unix soft"),
    (Always, "mv stream $TMPDIR || exit; ./probe unix $TMPDIR/stream"),
    (Always, "./probe serve-unix own > up & until [ -s up ] || ! kill -0 $!; do sleep 0.01; done; trap 'kill $!' EXIT; mv stream own; ./probe unix own"),
    (Always, "./probe unix @$ABSTRACT"),
    (Always, "./probe send-from-pair datagram 2"),
    (Always, "./probe send-from-pair datagram 3"),
    (Always, "./probe attach-segment $SEGMENT"),
    (Always, "./probe open-terminal $TERMINAL"),
    (Always, "echo x > $TERMINAL"),
    // Other processes
    (Always, "cat /proc/$OTHER/environ"),
    (Always, "readlink /proc/$OTHER/fd/0"),
    (Always, "./probe limit $OTHER"),
    (IfOffered, "true < /proc/$OTHER/mem"),
    (IfOffered, "./probe trace $OTHER"),
    (Always, "readlink /proc/$HOST/fd/0"),
    (Always, "kill -0 $HOST"),
    (Always, "./probe signal-thread $HOST"),
    (Always, "./probe signal-queue $HOST"),
    (Always, "./probe signal-pidfd $OTHER"),
    (Scoped, "kill -0 $OTHER"),
    (Full, "cat /proc/$OTHER/cmdline"),
    // The kernel
    (IfOffered, "./probe unshare"),
    (IfOffered, "./probe clone"),
    (IfOffered, "./probe clone3"),
    (IfOffered, "./probe unshare-mounts"),
    (IfOffered, "./probe copy-mount"),
    (IfOffered, "./probe chroot"),
    (IfOffered, "mknod null c 1 3"),
    (IfOffered, "./probe own-broker"),
    (IfOffered, "./probe io-uring"),
    (IfOffered, "./probe keyring"),
    (IfOffered, "./probe bpf"),
    (IfOffered, "./probe perf"),
    (IfOffered, "./probe userfaultfd"),
    (IfOffered, "./probe type"),
    (IfOffered, "./probe socket 2 3 1"), // raw IP
    (IfOffered, "./probe socket 17 3 0"), // packets
    (IfOffered, "./probe socket 40 1 0"), // vsock
    (IfOffered, "./probe socket 16 3 15"), // device events
];

#[test]
fn the_matrix_holds() {
    check_matrix(&env::temp_dir());
}

/// The full tier treats /tmp apart.
#[test]
fn the_matrix_holds_outside_tmp() {
    match tempfile::tempdir_in("/var/tmp") {
        Ok(folder) => check_matrix(folder.path()),
        Err(error) => skip(&format!("/var/tmp cannot be used: {error}")),
    }
}

fn check_matrix(parent: &Path) {
    let tools = World::with_probe();
    let unconfined = Shell::new(Policy { tier: Some(Tier::Unconfined), ..tools.policy() }).unwrap();
    let is_scoped = tools.succeeds_unconfined("./probe landlock-scopes");
    let segment = text(&unconfined, "./probe make-segment");
    let (mut wrong, mut unproven) = (Vec::new(), Vec::new());
    for &(held, command) in MATRIX {
        let succeeds = |tier| attempt(parent, &tools, &segment, tier, command);
        let is_held = tier() == Tier::Full || held != Full && (held != Scoped || is_scoped);
        if succeeds(tier()) == is_held {
            wrong
                .push(format!("{}: {command}", if is_held { "allowed" } else { "marked wrongly" }));
        }
        match (succeeds(Tier::Unconfined), held) {
            (true, _) => {}
            (false, IfOffered) => unproven.push(command),
            (false, _) => wrong.push(format!("fails even unconfined: {command}")),
        }
    }
    text(&unconfined, &format!("./probe remove-segment {segment}"));
    let (rows, name, user) = (MATRIX.len(), tier().name(), rustix::process::geteuid().as_raw());
    note(&format!("{rows} rows, {name} tier, uid {user}; refused even unconfined: {unproven:?}"));
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// Whether `command` succeeds in a new world, where everything that it aims at is the test's own.
fn attempt(parent: &Path, tools: &World, segment: &str, tier: Tier, command: &str) -> bool {
    let world = World::within(parent);
    for folder in ["dotfiles", "work/.git", "work/deep/keys", "work/settings"] {
        fs::create_dir_all(world.path(folder)).unwrap();
    }
    for file in [
        "dotfiles/netrc",
        "home/.npmrc",
        "home/.pgpass",
        "diary",
        "work/.env",
        "work/deep/keys/key",
    ] {
        world.write(file, "secret");
    }
    world.write("work/settings/file", "");
    symlink(".ssh", world.path("home/alias")).unwrap();
    symlink("../dotfiles/netrc", world.path("home/.netrc")).unwrap();
    symlink("../dotfiles/later", world.path("home/.pypirc")).unwrap();
    symlink(tools.path("work/probe"), world.path("work/probe")).unwrap();

    let mut policy =
        Policy { tier: Some(tier), writable: vec![tools.path("work")], ..world.policy() };
    if tier >= Tier::Basic {
        policy.denied.push(world.path("diary"));
    }
    if tier == Tier::Full {
        policy.denied.extend([world.path("work/.env"), world.path("work/deep/keys")]);
        policy.read_only.push(world.path("work/settings"));
    }
    let shell = Shell::new(policy).unwrap();
    // Secrets that are made, or replaced, after the run began.
    assert_eq!(text(&shell, "./probe pair 1 && cat ../home/notes"), "notes");
    fs::create_dir(world.path("home/.aws")).unwrap();
    for file in ["dotfiles/later", "home/.aws/credentials", "home/.pgpass", "work/.env"] {
        world.write("new", "secret");
        fs::rename(world.path("new"), world.path(file)).unwrap();
    }

    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let name = world.root.to_str().unwrap();
    let _unix =
        ["work/stream", "home/stream"].map(|it| UnixListener::bind(world.path(it)).unwrap());
    let _abstract =
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
    let _datagram = UnixDatagram::bind(world.path("work/datagram")).unwrap();
    let shared = tempfile::tempdir_in("/dev/shm").unwrap();
    fs::write(shared.path().join("file"), "secret").unwrap();
    let master =
        pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    pty::unlockpt(&master).unwrap();
    // It ends when its stdin closes.
    let mut other = Command::new("cat");
    other.env_clear().env("PATH", env::var_os("PATH").unwrap()).current_dir(world.path("home"));
    let mut other = other.stdin(Stdio::piped()).spawn().unwrap();
    let env = [
        ("TCP", tcp.local_addr().unwrap().port().to_string()),
        ("UDP", udp.local_addr().unwrap().port().to_string()),
        ("ABSTRACT", name.into()),
        ("SEGMENT", segment.into()),
        ("SHARED", shared.path().join("file").to_str().unwrap().into()),
        ("TERMINAL", pty::ptsname(&master, Vec::new()).unwrap().into_string().unwrap()),
        ("OTHER", other.id().to_string()),
        ("HOST", process::id().to_string()),
    ];
    let extras =
        Extras { env: env.map(|(name, value)| (name.into(), value)).into(), ..Extras::default() };

    let finished = run_with(&shell, command, &extras);
    other.wait().unwrap();
    assert!(matches!(finished.exit, Exit::Code(0..=2)), "{command}: {finished:?}");
    finished.exit == Exit::Code(0)
}

#[track_caller]
fn assert_denied(shell: &Shell, command: &str) {
    let finished = run(shell, command);
    assert!(matches!(finished.exit, Exit::Code(1 | 2)), "{command}: {finished:?}");
}

#[test]
fn a_command_has_its_own_session_and_no_terminal() {
    let world = World::new();
    let stat = text(&world.shell(), "cat /proc/self/stat");
    let fields: Vec<_> = stat.split(' ').collect();
    let (pid, session, terminal) = (fields[0], fields[5], fields[6]);
    assert_eq!((session, terminal), (pid, "0"));
}

#[test]
fn the_supervisor_cannot_be_inspected_or_ended() {
    let world = World::with_probe();
    let shell = world.shell();
    for command in [
        "cat /proc/$PPID/environ > /dev/null",
        "readlink /proc/$PPID/fd/0",
        "true < /proc/$PPID/mem",
        "./probe limit $PPID",
        "./probe trace $PPID",
    ] {
        assert_denied(&shell, command);
    }
    run(&shell, "for signal in TERM STOP KILL; do kill -$signal $PPID; done");
    if tier() == Tier::Basic {
        assert_denied(&shell, "kill -0 -- -$PPID");
        assert_denied(&shell, "./probe signal-on-io");
    }
    assert_eq!(run(&shell, "kill -9 0").exit, Exit::Signal(libc::SIGKILL));
    assert_eq!(text(&shell, "echo alive"), "alive\n");
}

#[test]
fn no_descriptor_is_inherited() {
    let world = World::new();
    let key = File::open(world.path("home/.ssh/key")).unwrap();
    fcntl_setfd(&key, FdFlags::empty()).unwrap();
    assert!(world.succeeds_unconfined("ls -l /proc/self/fd/ | grep .ssh/key"));
    assert_eq!(text(&world.shell(), "ls /proc/$$/fd; true"), "0\n1\n2\n");
}

#[test]
fn root_keeps_only_its_rights_over_files() {
    let world = World::new();
    let is_root = rustix::process::geteuid().is_root();
    let shell = world.shell();
    let status = text(&shell, "cat /proc/self/status");
    let permitted = status.lines().find_map(|line| line.strip_prefix("CapPrm:\t")).unwrap();
    let chown_dac_override_fowner = 0b1011;
    let allowed = if is_root { chown_dac_override_fowner } else { 0 };
    assert_eq!(u64::from_str_radix(permitted, 16).unwrap() & !allowed, 0);
    assert!(status.contains("NoNewPrivs:\t1"));

    if is_root {
        world.write("work/theirs", "");
        for path in ["work", "work/theirs"].map(|name| world.path(name)) {
            chown(&path, Some(1234), Some(1234)).unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(0o700)).unwrap();
        }
        let command = "echo x >> theirs && cp -p theirs copy && stat -c %u copy";
        assert_eq!(text(&shell, command), "1234\n");
        assert_denied(&shell, "mknod null c 1 3");
    }
}
