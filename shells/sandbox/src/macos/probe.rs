//! Finds out whether Seatbelt works here, and says what it is meant to enforce.

use crate::host::trial::{attempt, report};
use crate::{Probe, Tier};

const ADVICE: &str = "flynn's Seatbelt tier is untested. For a tested sandbox, run flynn in a \
                      Linux virtual machine";

/// Runs a command under Seatbelt, which fails if flynn is itself in a sandbox.
pub fn probe() -> Probe {
    let trial = attempt(Tier::Seatbelt);
    let confined = trial.is_ok();
    let guarantees = [
        (confined, "commands write only the workspace, their temp folder and what is granted"),
        (confined, "well-known credentials and flynn's own data cannot be read"),
        (confined, "paths inside the workspace can be denied or made read-only"),
        (confined, "other machines are reached only through the proxy, or a server on this one"),
        (confined, "the host's Unix sockets, keychain and pasteboard cannot be reached"),
        (confined, "other programs cannot be traced or signalled"),
        (false, "the host's own TCP servers cannot be reached"),
        (false, "other machines cannot reach a command's servers"),
        (false, "a process that leaves its command's process group is ended with it"),
        (false, "memory and the number of processes are limited"),
        (false, "disk space is limited"),
    ];
    let to_improve = trial.map_or_else(|why| why.to_string(), |_| ADVICE.into());
    report(confined.then_some(Tier::Seatbelt), &guarantees, Some(to_improve))
}
