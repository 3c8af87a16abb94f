//! Compiles seccomp rules to classic BPF.

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
use libc::{c_long, sock_filter};

/// How the kernel names this processor's calling convention. All three are little-endian.
const ARCH: Option<u32> = match () {
    () if cfg!(any(target_endian = "big", target_pointer_width = "32")) => None,
    () if cfg!(target_arch = "x86_64") => Some(0xc000_003e),
    () if cfg!(target_arch = "aarch64") => Some(0xc000_00b7),
    () if cfg!(target_arch = "riscv64") => Some(0xc000_00f3),
    () => None,
};

/// Offsets in `seccomp_data`.
const NUMBER: u32 = 0;
const CONVENTION: u32 = 4;
const ARGUMENTS: u32 = 16;

/// x32 calls pass for x86-64 ones under other numbers, which the rules would not match.
const X32_BIT: u32 = 0x4000_0000;

pub const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
pub const DENY: u32 = libc::SECCOMP_RET_ERRNO | libc::EPERM as u32;
pub const ABSENT: u32 = libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32;
pub const ASK_BROKER: u32 = libc::SECCOMP_RET_USER_NOTIF;

/// A test of half an argument. The kernel ignores the upper half of an `int`.
#[derive(Clone, Copy)]
pub struct Test {
    offset: u32,
    mask: u32,
    value: u32,
    equal: bool,
}

pub fn is(argument: u32, value: i32) -> Test {
    Test { offset: ARGUMENTS + 8 * argument, mask: !0, value: value.cast_unsigned(), equal: true }
}

pub fn is_not(argument: u32, value: i32) -> Test {
    Test { equal: false, ..is(argument, value) }
}

pub fn has_any(argument: u32, bits: i32) -> Test {
    is_not(argument, 0).masked(bits)
}

impl Test {
    pub fn masked(self, mask: i32) -> Self {
        Self { mask: mask.cast_unsigned(), ..self }
    }

    pub fn upper_half(self) -> Self {
        Self { offset: self.offset + 4, ..self }
    }
}

/// The first rule that matches a call decides it. A call that matches none is allowed.
pub struct Program(Vec<sock_filter>);

impl Program {
    /// `None` on a processor that is not supported.
    pub fn new() -> Option<Self> {
        Some(Self(vec![
            load(CONVENTION),
            instruction(BPF_JMP | BPF_JEQ, ARCH?, 1, 0),
            instruction(BPF_RET, libc::SECCOMP_RET_KILL_PROCESS, 0, 0),
            load(NUMBER),
            instruction(BPF_JMP | BPF_JGE, X32_BIT, 0, 1),
            instruction(BPF_RET, ABSENT, 0, 0),
        ]))
    }

    pub fn rule(&mut self, call: c_long, tests: &[Test], action: u32) {
        // Built backwards, so that each test knows how far it is from the end.
        let mut body = vec![instruction(BPF_RET, action, 0, 0)];
        for test in tests {
            let rest = body.len() as u8;
            let (if_equal, if_not) = if test.equal { (0, rest) } else { (rest, 0) };
            body.push(instruction(BPF_JMP | BPF_JEQ, test.value, if_equal, if_not));
            if test.mask != !0 {
                body.push(instruction(BPF_ALU | BPF_AND, test.mask, 0, 0));
            }
            body.push(load(test.offset));
        }
        if !tests.is_empty() {
            body.insert(0, load(NUMBER));
        }
        self.0.push(instruction(BPF_JMP | BPF_JEQ, call as u32, 0, body.len() as u8));
        self.0.extend(body.into_iter().rev());
    }

    pub fn finish(mut self) -> Vec<sock_filter> {
        self.0.push(instruction(BPF_RET, ALLOW, 0, 0));
        self.0
    }
}

fn load(offset: u32) -> sock_filter {
    instruction(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0)
}

fn instruction(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { code: code as u16, jt, jf, k }
}
