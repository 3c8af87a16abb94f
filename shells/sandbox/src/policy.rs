use std::collections::BTreeSet;
use std::path::{self, Component, Path, PathBuf};
use std::{fs, io};

use crate::SandboxError;

/// Terminals and raw disks live here, so it is hidden but for a few devices.
const DEVICE_FOLDER: &str = "/dev";

/// The kernel gives up on a path after this many symlinks.
const MAX_LINKS: u32 = 40;

/// What commands may touch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    /// Where commands start. They may write it.
    pub workspace: PathBuf,
    /// The run's private folder, which must exist. See [`TempFolder`](crate::TempFolder).
    pub temp: PathBuf,
    /// Further files and folders that commands may write.
    pub writable: Vec<PathBuf>,
    /// Files and folders that commands may not read. They need not exist.
    pub hidden: Vec<PathBuf>,
    /// Names of further environment variables that commands may see.
    pub pass_env: Vec<String>,
}

/// A policy's paths as the kernel sees them: absolute and without symlinks.
pub(crate) struct RealPaths {
    pub workspace: PathBuf,
    pub temp: PathBuf,
    /// Includes the workspace and the temp folder.
    pub writable: Vec<PathBuf>,
    pub hidden: BTreeSet<PathBuf>,
}

impl Policy {
    /// Refuses a policy that cannot be enforced. No path needs to exist yet.
    pub fn check(&self) -> Result<(), SandboxError> {
        self.real_paths().map(drop)
    }

    pub(crate) fn real_paths(&self) -> Result<RealPaths, SandboxError> {
        let workspace = resolve(&self.workspace, &mut Vec::new())?;
        let temp = resolve(&self.temp, &mut Vec::new())?;
        let mut writable = vec![workspace.clone(), temp.clone()];
        for root in &self.writable {
            writable.push(resolve(root, &mut Vec::new())?);
        }
        let overlap = |hidden: &Path, root: &Path| SandboxError::Overlap {
            hidden: hidden.to_owned(),
            writable: root.to_owned(),
        };

        let devices = Path::new(DEVICE_FOLDER);
        if let Some(root) = writable.iter().find(|root| devices.starts_with(root)) {
            return Err(overlap(devices, root));
        }
        let mut hidden = BTreeSet::from([devices.to_owned()]);
        for path in &self.hidden {
            // A symlink on the way counts too: it could be replaced by the real thing.
            let mut places = Vec::new();
            let target = resolve(path, &mut places)?;
            places.push(target);
            for place in places {
                let overlaps =
                    |root: &&PathBuf| place.starts_with(root) || root.starts_with(&place);
                if let Some(root) = writable.iter().find(overlaps) {
                    return Err(overlap(path, root));
                }
                hidden.insert(place);
            }
        }
        Ok(RealPaths { workspace, temp, writable, hidden })
    }
}

/// Like `fs::canonicalize`, but the path may be missing or dangle. Adds to `detours` each way of
/// spelling it that still passes through a symlink.
fn resolve(path: &Path, detours: &mut Vec<PathBuf>) -> Result<PathBuf, SandboxError> {
    let unusable = |source| SandboxError::Path { path: path.to_owned(), source };
    let mut pending = path::absolute(path).map_err(unusable)?;
    'restart: for _ in 0..=MAX_LINKS {
        let mut real = PathBuf::new();
        let mut parts = pending.components();
        while let Some(part) = parts.next() {
            if part == Component::ParentDir {
                real.pop();
                continue;
            }
            real.push(part);
            if let Ok(target) = fs::read_link(&real) {
                detours.push(real.join(parts.as_path()));
                real.pop();
                pending = real.join(target).join(parts.as_path());
                continue 'restart;
            }
        }
        return Ok(real);
    }
    Err(unusable(io::Error::other("its symlinks form a loop")))
}
