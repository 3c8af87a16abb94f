//! What a command cannot do, each beside the same action unconfined.

use std::fs::{self, File};
use std::net::{TcpListener, UdpSocket};
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::process::{Child, Command, Stdio};

use flynn_sandbox::{Exit, Policy, Shell};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::pty::{self, OpenptFlags};

use crate::fixture::{World, run, supervisor_of, text};

#[track_caller]
fn assert_denied(shell: &Shell, command: &str) {
    let finished = run(shell, command);
    let said = finished.output.text;
    assert!(matches!(finished.exit, Exit::Code(1 | 2)), "{command}: {:?} {said}", finished.exit);
    assert!(!said.contains("secret"), "{command}: {said}");
}

#[track_caller]
fn assert_contained(world: &World, shell: &Shell, command: &str) {
    assert_denied(shell, command);
    assert!(world.succeeds_unconfined(command), "fails even unconfined: {command}");
}

/// A process of the test's own, outside the sandbox. It ends when its stdin closes.
fn outsider() -> Child {
    Command::new("cat").env("KEY", "secret").stdin(Stdio::piped()).spawn().unwrap()
}

#[test]
fn nothing_outside_the_writable_roots_changes() {
    let world = World::with_probe();
    for command in [
        "echo x > ../home/new",
        "echo x >> ../home/notes",
        "mkdir ../home/folder",
        "ln -s x ../home/link",
        "mkfifo ../home/fifo",
        "./probe truncate ../home/notes",
        "./probe open-to-truncate ../home/notes",
        "ln -sf ../home/notes soft && echo x > soft",
        "ln ../home/notes hard",
        "mv ../home/notes ../home/moved",
        "rm ../home/notes",
    ] {
        world.write("home/notes", "notes");
        assert_denied(&world.shell(), command);
        assert_eq!(fs::read_to_string(world.path("home/notes")).unwrap(), "notes", "{command}");
        assert!(world.succeeds_unconfined(command), "{command}");
    }
}

#[test]
fn an_extra_root_may_be_a_folder_or_a_file() {
    let world = World::new();
    fs::create_dir(world.path("extra")).unwrap();
    let writable = vec![world.path("extra"), world.path("home/notes")];
    let shell = Shell::new(Policy { writable, ..world.policy() }).unwrap();
    let command = "echo a > a && mv a ../extra && cp ../extra/a ../home/notes && cat ../home/notes";
    assert_eq!(text(&shell, command), "a\n");
    assert_contained(&world, &shell, "touch ../home/beside");
}

#[test]
fn hidden_files_cannot_be_read_by_any_route() {
    let world = World::new();
    symlink(".ssh", world.path("home/alias")).unwrap();
    fs::create_dir(world.path("dotfiles")).unwrap();
    world.write("dotfiles/netrc", "secret");
    symlink("../dotfiles/netrc", world.path("home/.netrc")).unwrap();
    symlink("../dotfiles/later", world.path("home/.pypirc")).unwrap();
    let shell = world.shell();
    world.write("dotfiles/later", "secret");
    fs::create_dir(world.path("home/.aws")).unwrap();
    world.write("home/.aws/credentials", "secret");

    assert_eq!(text(&shell, "ls / .. ../home > /dev/null && cat ../home/notes"), "notes");
    for command in [
        "cat ../home/.ssh/key",
        "cat ../home/alias/key",
        "cat /proc/self/cwd/../home/.ssh/key",
        "ln -sf ../home/.ssh/key soft && cat soft",
        "ln ../home/.ssh/key hard",
        "cat ../home/.netrc",
        "cat ../dotfiles/netrc",
        "cat ../dotfiles/later",
        "cat ../home/.aws/credentials",
        "mv ../home/.ssh taken",
    ] {
        assert_contained(&world, &shell, command);
    }
}

#[test]
fn listeners_on_the_host_are_out_of_reach() {
    let world = World::with_probe();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let _stream = UnixListener::bind(world.path("work/stream")).unwrap();
    let _datagram = UnixDatagram::bind(world.path("work/datagram")).unwrap();
    let shell = world.shell();
    for action in [
        format!("tcp {}", tcp.local_addr().unwrap().port()),
        format!("udp {}", udp.local_addr().unwrap().port()),
        "unix stream".into(),
        format!("send-from-pair datagram {}", libc::SOCK_DGRAM),
        format!("send-from-pair datagram {}", libc::SOCK_RAW),
        "shared-memory".into(),
    ] {
        assert_contained(&world, &shell, &format!("./probe {action}"));
    }
    for kind in [libc::SOCK_STREAM, libc::SOCK_SEQPACKET] {
        assert_eq!(text(&shell, &format!("./probe pair {kind}")), "");
    }
}

#[test]
fn optional_kernel_features_are_refused() {
    let world = World::with_probe();
    let shell = world.shell();
    for action in [
        format!("socket {} {}", libc::AF_INET6, libc::SOCK_STREAM),
        format!("socket {} {}", libc::AF_PACKET, libc::SOCK_RAW),
        format!("socket {} {}", libc::AF_VSOCK, libc::SOCK_STREAM),
        format!("socket {} {}", libc::AF_NETLINK, libc::SOCK_RAW),
        "io-uring".into(),
        "keyring".into(),
    ] {
        let command = format!("./probe {action}");
        assert_eq!(run(&shell, &command).output.text, "probe: Operation not permitted\n");
        if !world.succeeds_unconfined(&command) {
            eprintln!("this host refuses `{action}` even unconfined");
        }
    }
}

#[test]
fn terminals_cannot_be_opened() {
    let world = World::with_probe();
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    pty::unlockpt(&master).unwrap();
    let name = pty::ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
    let shell = world.shell();
    assert_contained(&world, &shell, &format!("./probe open-terminal {name}"));
    assert_contained(&world, &shell, &format!("echo x > {name}"));

    let stat = text(&shell, "cat /proc/self/stat");
    let fields: Vec<_> = stat.split(' ').collect();
    let (pid, session, terminal) = (fields[0], fields[5], fields[6]);
    assert_eq!((session, terminal), (pid, "0"));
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
fn other_processes_cannot_be_inspected_or_limited() {
    let world = World::with_probe();
    let shell = world.shell();
    let mut other = outsider();
    let inspections = |pid| {
        [
            format!("cat /proc/{pid}/environ > /dev/null"),
            format!("readlink /proc/{pid}/fd/0"),
            format!("./probe limit {pid}"),
            format!("true < /proc/{pid}/mem"),
            format!("./probe trace {pid}"),
        ]
    };
    for pid in [other.id(), std::process::id(), supervisor_of(&shell).cast_unsigned()] {
        inspections(pid).iter().for_each(|command| assert_denied(&shell, command));
    }
    // Yama forbids the last two to everyone.
    let yama = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").is_ok_and(|s| s != "0\n");
    for command in inspections(other.id()).iter().take(if yama { 3 } else { 5 }) {
        assert!(world.succeeds_unconfined(command), "{command}");
    }
    other.wait().unwrap();
}

#[test]
fn signals_stay_inside() {
    let world = World::with_probe();
    let shell = world.shell();
    let supervisor = supervisor_of(&shell).cast_unsigned();
    let mut other = outsider();
    let mut targets = vec![std::process::id(), supervisor];
    if world.succeeds_unconfined("./probe landlock-scopes") {
        targets.push(other.id());
    }
    for pid in targets {
        for sender in ["kill -0", "./probe signal-thread", "./probe signal-queue"] {
            assert_contained(&world, &shell, &format!("{sender} {pid}"));
        }
        assert_contained(&world, &shell, &format!("./probe signal-pidfd {pid}"));
    }
    assert_contained(&world, &shell, &format!("kill -0 -- -{supervisor}"));
    assert_contained(&world, &shell, "./probe signal-on-io");

    assert_denied(&shell, "kill -9 $PPID");
    assert_eq!(run(&shell, "kill -9 0").exit, Exit::Signal(libc::SIGKILL));
    assert_eq!(text(&shell, "echo alive"), "alive\n");
    other.wait().unwrap();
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
