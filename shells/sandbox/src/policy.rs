use std::collections::BTreeSet;
use std::net::{SocketAddr, TcpStream};
use std::path::{self, Component, Path, PathBuf};
use std::{fs, io};

use crate::{SandboxError, Tier};

/// Terminals and raw disks live here, so it is hidden but for a few devices.
pub(crate) const DEVICE_FOLDER: &str = "/dev";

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
    /// A further folder that they may read only in part.
    pub veil: Option<Veil>,
    /// Names of further environment variables that commands may see.
    pub pass_env: Vec<String>,
    /// Exactly this tier, or `None` for the best confined one that works.
    pub tier: Option<Tier>,
    /// What all the run's processes may use together.
    pub limits: Limits,
    /// Files and folders that commands may never read or write, even in a writable root. One
    /// that is missing there can be created, and is covered from the next command on.
    pub denied: Vec<PathBuf>,
    /// Files and folders in a writable root that commands may only read. One that is missing can
    /// be created, and is covered from the next command on.
    pub read_only: Vec<PathBuf>,
}

/// When the run's processes together pass a limit, the command that uses the most is killed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// Bytes in use, not merely reserved. By default, three quarters of the machine's memory.
    pub memory: Option<u64>,
    /// By default, 4,096.
    pub processes: Option<u32>,
}

impl Limits {
    /// The limit on memory that holds.
    pub fn most_memory(self) -> u64 {
        #[cfg(target_os = "linux")]
        let machine = {
            let machine = rustix::system::sysinfo();
            machine.totalram as u64 * u64::from(machine.mem_unit)
        };
        #[cfg(not(target_os = "linux"))]
        let machine = u64::MAX;
        self.memory.unwrap_or(machine / 4 * 3)
    }

    /// The limit on processes that holds.
    pub fn most_processes(self) -> u32 {
        self.processes.unwrap_or(4096)
    }
}

/// What one command, and all that it starts, gets beyond the policy.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Extras {
    /// Files and folders that it may write. They must exist, and overlap nothing hidden.
    pub writable: Vec<PathBuf>,
    /// Hidden paths, or paths in them, that it may read. A denied path stays closed.
    pub readable: Vec<PathBuf>,
    /// Variables that it sees, in place of any of the same name.
    pub env: Vec<(String, String)>,
    /// Whether what it leaves running is killed when it ends, so that none of this outlasts it.
    pub leaves_nothing: bool,
}

/// How a command's connection to a server on the host's loopback is put before the proxy.
pub struct Detour {
    /// Where commands reach the proxy, on 127.0.0.1.
    pub port: u16,
    /// Asks the proxy, on a connection to it, for a tunnel to that server.
    pub open: Box<Open>,
}

type Open = dyn Fn(&TcpStream, SocketAddr) -> io::Result<()> + Send + Sync;

/// A folder that is hidden, but for some things in it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Veil {
    /// The folder.
    pub folder: PathBuf,
    /// Real paths within it. One that is a link, or has something hidden in it, stays hidden.
    pub except: Vec<PathBuf>,
}

/// A policy's paths as the kernel sees them: absolute and without symlinks.
pub(crate) struct RealPaths {
    pub workspace: PathBuf,
    pub temp: PathBuf,
    /// Includes the workspace and the temp folder.
    pub writable: Vec<PathBuf>,
    pub hidden: BTreeSet<PathBuf>,
    /// What may be read in a hidden folder all the same.
    pub unveiled: Vec<PathBuf>,
    pub denied: BTreeSet<PathBuf>,
    pub read_only: BTreeSet<PathBuf>,
}

impl RealPaths {
    pub fn is_writable(&self, path: &Path) -> bool {
        resolve(path, &mut Vec::new())
            .is_ok_and(|path| self.writable.iter().any(|root| path.starts_with(root)))
    }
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
        let mut unveiled = Vec::new();
        let veil = self.veil.iter().map(|veil| (&veil.folder, &veil.except[..]));
        for (path, except) in self.hidden.iter().map(|path| (path, &[][..])).chain(veil) {
            let is_apart = |it: &&PathBuf| {
                !hidden.iter().any(|other| it.starts_with(other) || other.starts_with(it))
            };
            let is_real = |it: &&PathBuf| {
                it.starts_with(path) && it.canonicalize().is_ok_and(|real| real == **it)
            };
            unveiled.extend(except.iter().filter(is_apart).filter(is_real).cloned());
            for place in places(path)? {
                let overlaps =
                    |root: &&PathBuf| place.starts_with(root) || root.starts_with(&place);
                if let Some(root) = writable.iter().find(overlaps) {
                    return Err(overlap(path, root));
                }
                hidden.insert(place);
            }
        }
        let mut denied = BTreeSet::new();
        for path in &self.denied {
            for place in places(path)? {
                if let Some(root) = writable.iter().find(|root| root.starts_with(&place)) {
                    return Err(overlap(path, root));
                }
                denied.insert(place);
            }
        }
        let mut read_only = BTreeSet::new();
        for path in &self.read_only {
            read_only.extend(places(path)?);
        }
        Ok(RealPaths { workspace, temp, writable, hidden, unveiled, denied, read_only })
    }
}

/// Where `path` leads. A symlink on the way counts too: it could be replaced by the real thing.
fn places(path: &Path) -> Result<Vec<PathBuf>, SandboxError> {
    let mut places = Vec::new();
    let target = resolve(path, &mut places)?;
    places.push(target);
    Ok(places)
}

/// Like `fs::canonicalize`, but the path may be missing or dangle. Adds to `detours` each way of
/// spelling it that still passes through a symlink.
pub(crate) fn resolve(path: &Path, detours: &mut Vec<PathBuf>) -> Result<PathBuf, SandboxError> {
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
                detours.push(real.components().chain(parts.clone()).collect());
                real.pop();
                pending = real.join(target).join(parts.as_path());
                continue 'restart;
            }
        }
        return Ok(real);
    }
    Err(unusable(io::Error::other("its symlinks form a loop")))
}
