use std::io;
use std::path::PathBuf;

use crate::{MAX_JOBS, Tier};

/// Why a sandbox could not be made, or a command could not be run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SandboxError {
    /// This host cannot confine commands.
    #[error("commands cannot be confined here: {reason}. {fix}")]
    Unavailable {
        /// What the host lacks.
        reason: &'static str,
        /// How to get it.
        fix: &'static str,
    },
    /// The policy asks for the full tier, which this host cannot give.
    #[error("the full sandbox does not work here: {reason}. {fix}")]
    NoFullTier {
        /// The step that failed.
        reason: String,
        /// How to get it.
        fix: &'static str,
    },
    /// The tier in use cannot keep a path denied or read-only.
    #[error(
        "the {} tier cannot protect {path} from commands. Take it off the list, or use the full \
         tier: `flynn doctor` says how",
        tier.name()
    )]
    Unenforceable {
        /// The path, with symlinks resolved.
        path: PathBuf,
        /// The tier.
        tier: Tier,
    },
    /// A hidden path and a writable root lie one inside the other.
    #[error(
        "{hidden} must stay hidden from commands, but it overlaps {writable}, which they may \
         write. Work in a folder apart from it, or move one of the two"
    )]
    Overlap {
        /// The hidden path, as the policy gives it.
        hidden: PathBuf,
        /// The writable root, with symlinks resolved.
        writable: PathBuf,
    },
    /// A path in the policy is missing or cannot be reached.
    #[error("the sandbox cannot use {path}: {source}")]
    Path {
        /// The path at fault.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// The folder that commands were granted is no longer at its path.
    #[error("the workspace {0} was deleted or replaced. Restore it, then resume the run")]
    WorkspaceGone(PathBuf),
    /// The command holds a byte that no shell accepts.
    #[error("the command contains a NUL byte. To produce one, use printf '\\0'")]
    NulInCommand,
    /// [`MAX_JOBS`] jobs are running already.
    #[error("{MAX_JOBS} jobs are running, which is the limit. Stop one first")]
    TooManyJobs,
    /// The process that starts and ends commands was killed.
    #[error("the sandbox's supervisor process died, so no command can run. Resume the run")]
    SupervisorDied,
    /// The system refused something that the sandbox needs.
    #[error("the sandbox could not {action}: {source}")]
    System {
        /// What was being done.
        action: &'static str,
        /// What the system said.
        source: io::Error,
    },
}
