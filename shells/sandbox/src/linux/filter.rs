//! The seccomp filter: what Landlock does not cover. A denied call fails with `EPERM`.

use std::io;
use std::os::fd::OwnedFd;

use libc::{c_long, sock_filter};
use rustix::process::getpid;

use super::bpf::{ABSENT, ALLOW, ASK_BROKER, DENY, Program, has_any, is, is_not};
use super::sys;
use crate::{SandboxError, Tier};

/// Stands for the supervisor's pid, unknown until after the fork. No real pid is this large.
const SUPERVISOR: i32 = 0x5afe_0000;

/// The bits of a socket type that are not flags.
const SOCKET_TYPE_MASK: i32 = 0xf;

/// The `fcntl` command that picks the signal sent when a descriptor is ready.
const F_SETSIG: i32 = 10;

const SYS_OPEN_TREE_ATTR: c_long = 467;

const NEW_NAMESPACES: i32 = libc::CLONE_NEWUSER
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWNET
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUTS
    | libc::CLONE_NEWCGROUP;

#[rustfmt::skip]
const ALWAYS_DENIED: &[c_long] = &[
    // io_uring opens sockets without passing through this filter.
    libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register,
    // The kernel's keyrings hold the user's secrets.
    libc::SYS_add_key, libc::SYS_keyctl, libc::SYS_request_key,
    // No build needs these, and attacks on the kernel often do.
    libc::SYS_bpf, libc::SYS_perf_event_open, libc::SYS_userfaultfd, libc::SYS_fanotify_init,
    libc::SYS_open_by_handle_at,
    // These run the machine.
    libc::SYS_init_module, libc::SYS_finit_module, libc::SYS_delete_module, libc::SYS_kexec_load,
    libc::SYS_reboot, libc::SYS_swapon, libc::SYS_swapoff, libc::SYS_acct, libc::SYS_quotactl,
    libc::SYS_syslog, libc::SYS_settimeofday, libc::SYS_clock_settime, libc::SYS_sethostname,
    libc::SYS_setdomainname, libc::SYS_vhangup,
    libc::SYS_mount, libc::SYS_umount2, libc::SYS_pivot_root, libc::SYS_chroot, libc::SYS_fspick,
    libc::SYS_fsopen, libc::SYS_fsconfig, libc::SYS_fsmount, SYS_OPEN_TREE_ATTR,
];

/// In the full tier a command's process makes its own mounts with these. Once it has dropped its
/// capabilities the kernel refuses them, and it cannot make a user namespace to get new ones.
#[rustfmt::skip]
const MOUNTING: &[c_long] = &[
    libc::SYS_unshare, libc::SYS_setns, libc::SYS_open_tree, libc::SYS_move_mount,
    libc::SYS_mount_setattr,
];

/// Without namespaces, these reach other programs by a number or name that is not a path.
#[rustfmt::skip]
const SHARED_WITH_HOST: &[c_long] = &[
    libc::SYS_shmget, libc::SYS_shmat, libc::SYS_shmctl,
    libc::SYS_msgget, libc::SYS_msgsnd, libc::SYS_msgrcv, libc::SYS_msgctl,
    libc::SYS_semget, libc::SYS_semop, libc::SYS_semtimedop, libc::SYS_semctl,
    libc::SYS_mq_open, libc::SYS_mq_unlink,
    // A filter cannot see whom this signals.
    libc::SYS_pidfd_send_signal,
];

/// Each takes its target as the first argument.
const SIGNAL_SENDERS: [c_long; 5] = [
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
];

/// A tier, and whether the broker runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Unconfined,
    BasicWithoutSockets,
    Basic,
    Full,
}

impl Mode {
    pub fn tier(self) -> Tier {
        match self {
            Self::Unconfined => Tier::Unconfined,
            Self::BasicWithoutSockets | Self::Basic => Tier::Basic,
            Self::Full => Tier::Full,
        }
    }
}

pub struct Filter {
    program: Vec<sock_filter>,
    has_broker: bool,
}

impl Filter {
    /// `None` if commands are not confined.
    pub fn build(mode: Mode) -> Result<Option<Self>, SandboxError> {
        if mode == Mode::Unconfined {
            return Ok(None);
        }
        let mut program = Program::new().ok_or(SandboxError::Unavailable {
            reason: "the system call filter does not support this processor",
            fix: "Use an x86-64, AArch64 or RISC-V 64 machine",
        })?;
        limit_sockets(&mut program, mode);
        shield_kernel(&mut program);
        if mode == Mode::Basic {
            program.rule(libc::SYS_ioctl, &[is(1, libc::TIOCGPTPEER as i32)], ASK_BROKER);
        }
        if mode != Mode::Full {
            shield_host(&mut program);
        }
        Ok(Some(Self { program: program.finish(), has_broker: mode != Mode::BasicWithoutSockets }))
    }

    /// Filters the calling process, which is the supervisor, and returns the broker's queue.
    /// Does not allocate.
    pub fn apply(&mut self) -> io::Result<Option<OwnedFd>> {
        let pid = getpid().as_raw_pid();
        for instruction in &mut self.program {
            let operand = instruction.k.cast_signed();
            if operand == SUPERVISOR || operand == -SUPERVISOR {
                instruction.k = (operand.signum() * pid).cast_unsigned();
            }
        }
        sys::seccomp(&self.program, self.has_broker)
    }
}

fn limit_sockets(program: &mut Program, mode: Mode) {
    let of_type = |kind| is(1, kind).masked(SOCKET_TYPE_MASK);
    // A Unix datagram socket, even one of a pair, can send to any path without connecting.
    let unix =
        [libc::SOCK_STREAM, libc::SOCK_SEQPACKET].map(|it| [is(0, libc::AF_UNIX), of_type(it)]);
    for tests in &unix {
        program.rule(libc::SYS_socketpair, tests, ALLOW);
    }
    program.rule(libc::SYS_socketpair, &[], DENY);
    if mode == Mode::BasicWithoutSockets {
        for call in [libc::SYS_socket, libc::SYS_bind, libc::SYS_connect] {
            program.rule(call, &[], DENY);
        }
        return;
    }

    for tests in &unix {
        program.rule(libc::SYS_socket, tests, ALLOW);
    }
    let tcp = (libc::SOCK_STREAM, libc::IPPROTO_TCP);
    let udp = (mode == Mode::Full).then_some((libc::SOCK_DGRAM, libc::IPPROTO_UDP));
    for (kind, protocol) in [tcp].into_iter().chain(udp) {
        for family in [libc::AF_INET, libc::AF_INET6] {
            for protocol in [0, protocol] {
                let tests = [is(0, family), of_type(kind), is(2, protocol)];
                program.rule(libc::SYS_socket, &tests, ALLOW);
            }
        }
    }
    // Servers list the interfaces as they start, and `ss` lists the servers.
    let diagnostics = (mode == Mode::Full).then_some(libc::NETLINK_SOCK_DIAG);
    for protocol in [libc::NETLINK_ROUTE].into_iter().chain(diagnostics) {
        program.rule(libc::SYS_socket, &[is(0, libc::AF_NETLINK), is(2, protocol)], ALLOW);
    }
    program.rule(libc::SYS_socket, &[], DENY);
    program.rule(libc::SYS_connect, &[], ASK_BROKER);
    program.rule(libc::SYS_listen, &[], ASK_BROKER);

    if mode == Mode::Basic {
        // TCP Fast Open connects as it sends, where the broker would not see it.
        for (call, flags) in
            [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)]
        {
            program.rule(call, &[has_any(flags, libc::MSG_FASTOPEN)], DENY);
        }
        let deferred = [is(1, libc::IPPROTO_TCP), is(2, libc::TCP_FASTOPEN_CONNECT)];
        program.rule(libc::SYS_setsockopt, &deferred, DENY);
    }
}

fn shield_kernel(program: &mut Program) {
    // These type into a terminal.
    for request in [libc::TIOCSTI, libc::TIOCLINUX] {
        program.rule(libc::SYS_ioctl, &[is(1, request as i32)], DENY);
    }
    for &call in ALWAYS_DENIED {
        program.rule(call, &[], DENY);
    }
    program.rule(libc::SYS_clone, &[has_any(0, NEW_NAMESPACES)], DENY);
    program.rule(libc::SYS_unshare, &[has_any(0, NEW_NAMESPACES & !libc::CLONE_NEWNS)], DENY);
    // Its flags are in memory, which a filter cannot read. libc falls back on `clone`.
    program.rule(libc::SYS_clone3, &[], ABSENT);
    // A later broker would be asked in place of ours.
    let listens = has_any(1, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as i32);
    program.rule(libc::SYS_seccomp, &[listens], DENY);
    for sets_a_limit in [is_not(2, 0), is_not(2, 0).upper_half()] {
        program.rule(libc::SYS_prlimit64, &[is_not(0, 0), sets_a_limit], DENY);
    }
}

/// What namespaces do in the full tier.
fn shield_host(program: &mut Program) {
    for &call in SHARED_WITH_HOST.iter().chain(MOUNTING) {
        program.rule(call, &[], DENY);
    }
    // Commands share the supervisor's Landlock domain so that one can signal what another started.
    // That leaves the supervisor to be shielded here, and the host too where Landlock is too old.
    let host = getpid().as_raw_pid();
    for call in SIGNAL_SENDERS {
        for target in [SUPERVISOR, host] {
            program.rule(call, &[is(0, target)], DENY);
        }
    }
    let everyone = -1;
    for group in [everyone, -SUPERVISOR, -host] {
        program.rule(libc::SYS_kill, &[is(0, group)], DENY);
    }
    // The supervisor blocks every other signal.
    for signal in [libc::SIGKILL, libc::SIGSTOP] {
        program.rule(libc::SYS_fcntl, &[is(1, F_SETSIG), is(2, signal)], DENY);
    }
}
