//! The seccomp filter: what Landlock does not cover. A denied call fails with `EPERM`.

use std::collections::BTreeMap;
use std::env::consts::ARCH;
use std::io;

use libc::c_long;
use rustix::process::getpid;
use seccompiler::SeccompCmpArgLen::{Dword, Qword};
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, TargetArch, sock_filter,
};

use super::could_not;
use crate::SandboxError;

/// Stands for the supervisor's pid, unknown until after the fork. No real pid is this large.
const SUPERVISOR: i32 = 0x5afe_0000;

/// The bits of a socket type that are not flags.
const SOCKET_TYPE_MASK: u64 = 0xf;

/// The `fcntl` command that picks the signal sent when a descriptor is ready.
const F_SETSIG: i32 = 10;

#[rustfmt::skip]
const ALWAYS_DENIED: &[c_long] = &[
    libc::SYS_socket, libc::SYS_bind, libc::SYS_connect,
    // io_uring opens sockets without passing through this filter.
    libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register,
    // The kernel's keyrings hold the user's secrets.
    libc::SYS_add_key, libc::SYS_keyctl, libc::SYS_request_key,
    // These reach other programs by a number or name that is not a path.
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

pub struct Filter(BpfProgram);

impl Filter {
    pub fn build() -> Result<Self, SandboxError> {
        let arch = TargetArch::try_from(ARCH).map_err(|_| SandboxError::Unavailable {
            reason: "the system call filter does not support this processor",
            fix: "Use an x86-64, AArch64 or RISC-V 64 machine",
        })?;
        let denial = SeccompAction::Errno(libc::EPERM as u32);
        let program = denials()
            .and_then(|rules| SeccompFilter::new(rules, SeccompAction::Allow, denial, arch))
            .and_then(BpfProgram::try_from)
            .map_err(io::Error::other)
            .map_err(could_not("build the system call filter"))?;
        Ok(Self([&deny_x32()[..], &program].concat()))
    }

    /// Filters the calling process, which is the supervisor. Does not allocate.
    pub fn apply(&mut self) -> io::Result<()> {
        let pid = getpid().as_raw_pid();
        for instruction in &mut self.0 {
            let operand = instruction.k.cast_signed();
            if operand == SUPERVISOR || operand == -SUPERVISOR {
                instruction.k = (operand.signum() * pid).cast_unsigned();
            }
        }
        seccompiler::apply_filter(&self.0).map_err(|_| io::Error::last_os_error())
    }
}

/// A call is denied if it has no rules, or if all the conditions of any one rule hold.
fn denials() -> Result<BTreeMap<c_long, Vec<SeccompRule>>, BackendError> {
    let mut denials: BTreeMap<_, _> = ALWAYS_DENIED.iter().map(|&call| (call, vec![])).collect();
    let mut deny = |call, conditions| {
        denials.entry(call).or_default().push(SeccompRule::new(conditions)?);
        Ok(())
    };

    // One end of a datagram pair can still send to any address. Unix sockets treat raw as datagram.
    deny(libc::SYS_socketpair, vec![int(0, Ne, libc::AF_UNIX)?])?;
    for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
        deny(libc::SYS_socketpair, vec![int(1, MaskedEq(SOCKET_TYPE_MASK), kind)?])?;
    }

    // Commands share the supervisor's Landlock domain so that one can signal what another started.
    // That leaves the supervisor to be shielded here, and the host too where Landlock is too old.
    let host = getpid().as_raw_pid();
    for call in SIGNAL_SENDERS {
        for target in [SUPERVISOR, host] {
            deny(call, vec![int(0, Eq, target)?])?;
        }
    }
    let everyone = -1;
    for group in [everyone, -SUPERVISOR, -host] {
        deny(libc::SYS_kill, vec![int(0, Eq, group)?])?;
    }
    // The supervisor blocks every other signal.
    for signal in [libc::SIGKILL, libc::SIGSTOP] {
        deny(libc::SYS_fcntl, vec![int(1, Eq, F_SETSIG)?, int(2, Eq, signal)?])?;
    }
    let sets_a_limit = SeccompCondition::new(2, Qword, Ne, 0)?;
    deny(libc::SYS_prlimit64, vec![int(0, Ne, 0)?, sets_a_limit])?;
    Ok(denials)
}

/// A condition on an `int` argument, whose upper half the kernel ignores.
fn int(argument: u8, test: SeccompCmpOp, value: i32) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(argument, Dword, test, value.cast_unsigned().into())
}

/// x32 calls pass for x86-64 ones under other numbers, which the rules would not match.
fn deny_x32() -> [sock_filter; 3] {
    const X32_BIT: u32 = 0x4000_0000;
    let instruction = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    [
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, X32_BIT),
        instruction(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ]
}
