//! Turns a plan's paths into a Landlock ruleset.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, Scope,
};
use rustix::fs::{Mode, OFlags};

use super::could_not;
use crate::{Plan, SandboxError};

/// The first version that governs truncation.
const REQUIRED: ABI = ABI::V3;

const NO_LANDLOCK: SandboxError = SandboxError::Unavailable {
    reason: "Landlock ABI 3 or later is missing or switched off",
    fix: "Use Linux 6.2 or later with `landlock` in its `lsm=` list. In a container, the seccomp \
          profile must allow the landlock calls",
};

pub fn read() -> BitFlags<AccessFs> {
    AccessFs::from_read(REQUIRED)
}

pub fn write() -> BitFlags<AccessFs> {
    AccessFs::from_all(REQUIRED) & !(AccessFs::MakeChar | AccessFs::MakeBlock)
}

pub fn device() -> BitFlags<AccessFs> {
    AccessFs::ReadFile | AccessFs::WriteFile
}

/// What one command may do to the host's files.
pub fn for_command(plan: &Plan) -> Result<OwnedFd, SandboxError> {
    let mut ruleset = create(AccessFs::from_all(REQUIRED), BitFlags::EMPTY)?;
    // Build tools list the folders above a project, and Landlock cannot allow that for a folder
    // without allowing it for all below.
    allow(&mut ruleset, Path::new("/"), AccessFs::ReadDir.into())?;
    for path in &plan.writable {
        allow(&mut ruleset, path, write())?;
    }
    for (paths, access) in [(&plan.readable, read()), (&plan.devices, device())] {
        for path in paths {
            // One that has vanished or is out of this user's reach just stays closed.
            let _ = allow(&mut ruleset, path, access);
        }
    }
    Option::from(ruleset).ok_or(NO_LANDLOCK)
}

/// The basic tier's outer domain, within which commands can signal each other and nobody else.
pub fn for_run() -> Result<OwnedFd, SandboxError> {
    // Any domain forbids moving a file between folders, unless it says otherwise.
    let mut ruleset = create(AccessFs::Refer.into(), Scope::Signal.into())?;
    allow(&mut ruleset, Path::new("/"), AccessFs::Refer.into())?;
    Option::from(ruleset).ok_or(NO_LANDLOCK)
}

fn create(
    access: BitFlags<AccessFs>,
    scope: BitFlags<Scope>,
) -> Result<RulesetCreated, SandboxError> {
    let ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(access)
        .map_err(|_| NO_LANDLOCK)?
        .set_compatibility(CompatLevel::BestEffort);
    if scope.is_empty() { Ok(ruleset) } else { ruleset.scope(scope) }
        .and_then(Ruleset::create)
        .map_err(io::Error::other)
        .map_err(could_not("create a Landlock ruleset"))
}

fn allow(
    ruleset: &mut RulesetCreated,
    path: &Path,
    access: BitFlags<AccessFs>,
) -> Result<(), SandboxError> {
    let unusable = |source| SandboxError::Path { path: path.to_owned(), source };
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let file = rustix::fs::open(path, flags, Mode::empty()).map_err(|e| unusable(e.into()))?;
    ruleset.add_rule(PathBeneath::new(file, access)).map_err(|e| unusable(io::Error::other(e)))?;
    Ok(())
}
