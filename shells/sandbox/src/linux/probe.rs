//! Finds out what this host can enforce, and says how to get more.

use std::fs;
use std::path::Path;

use super::sys;
use crate::host::trial::{attempt, report};
use crate::{Probe, SandboxError, Tier};

/// The first version of Landlock that can keep signals in.
const SCOPED_SIGNALS: i32 = 6;

/// Starts a sandbox in each tier until one runs a command.
pub fn probe() -> Probe {
    let (shell, to_improve) = match attempt(Tier::Full) {
        Ok(full) => (Some(full), None),
        Err(why) => match attempt(Tier::Basic) {
            Ok(basic) => (Some(basic), Some(why.to_string())),
            Err(why) => (None, Some(why.to_string())),
        },
    };
    let best = shell.map(|(tier, _)| tier);
    let (confined, full) = (best.is_some(), best == Some(Tier::Full));
    let has_sockets = shell.is_some_and(|(_, has_sockets)| has_sockets);
    let guarantees = [
        (confined, "commands write only the workspace, their temp folder and what is granted"),
        (confined, "well-known credentials and flynn's own data cannot be read"),
        (confined, "other machines and the host's own services cannot be reached"),
        (has_sockets, "commands reach their own servers, and granted hosts through the proxy"),
        (confined, "other programs cannot be traced, nor their memory or environment read"),
        (
            full || confined && sys::landlock_abi() >= SCOPED_SIGNALS,
            "other programs cannot be signalled",
        ),
        (confined, "mounts, namespaces, bpf, perf, io_uring and keyrings are refused"),
        (confined, "memory and the number of processes are limited"),
        (full, "paths inside the workspace can be denied or made read-only"),
        (full, "the mode, owner and times of the host's files cannot be changed"),
        (full, "other programs, and the names in hidden folders, cannot be seen"),
        (full, "commands have their own /tmp and /dev/shm"),
        (false, "disk space is limited"),
    ];
    report(best, &guarantees, to_improve)
}

/// Adds the likeliest fix to the failure of a step that the full tier needs.
pub fn explain(error: &SandboxError) -> SandboxError {
    let is_set = |name, value| {
        fs::read_to_string(Path::new("/proc/sys").join(name)).is_ok_and(|it| it.trim() == value)
    };
    let in_container =
        ["/.dockerenv", "/run/.containerenv"].iter().any(|it| Path::new(it).exists());
    let reason = error.to_string();
    let fix = if reason.contains("overlay") {
        "Point TMPDIR at a local disk, and keep other mounts out of ~/.cache, ~/.cargo and ~/.npm"
    } else if is_set("kernel/yama/ptrace_scope", "3") {
        "Set kernel.yama.ptrace_scope to 2 or less, and restart the machine"
    } else if in_container {
        "Start the container with `--security-opt seccomp=unconfined --security-opt \
         apparmor=unconfined --security-opt systempaths=unconfined`"
    } else if is_set("user/max_user_namespaces", "0") {
        "Run `sudo sysctl user.max_user_namespaces=15000`"
    } else if is_set("kernel/unprivileged_userns_clone", "0") {
        "Run `sudo sysctl kernel.unprivileged_userns_clone=1`"
    } else if is_set("kernel/apparmor_restrict_unprivileged_userns", "1") {
        "AppArmor restricts user namespaces. Give flynn a profile with the `userns,` rule, or run \
         `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`"
    } else {
        "Run flynn where user namespaces are allowed, outside any other sandbox"
    };
    SandboxError::NoFullTier { reason, fix }
}
