use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::policy::{DEVICE_FOLDER, resolve};
use crate::{Cache, Extras, Policy, SandboxError, Tier, caches, environment};

/// A command has no terminal for `/dev/tty` to name, unless it makes one.
const HARMLESS_DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

/// Everything that a [`Policy`] allows on this host. Paths are absolute and free of symlinks,
/// except that a closed path is also listed in each spelling that passes through one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    /// The tier that it is for.
    pub tier: Tier,
    /// The program that runs each command, as `shell -c command`.
    pub shell: PathBuf,
    /// Where commands start.
    pub workspace: PathBuf,
    /// The run's private folder.
    pub temp: PathBuf,
    /// Files and trees that may be read and executed: all that is not hidden or denied, for a
    /// system that can only allow.
    pub readable: Vec<PathBuf>,
    /// Files and trees that may also be changed.
    pub writable: Vec<PathBuf>,
    /// Files and trees that may not be read. None overlaps a writable one.
    pub hidden: BTreeSet<PathBuf>,
    /// What may be read although it is, or is in, a hidden path. Hidden paths below it stay so.
    pub opened: Vec<PathBuf>,
    /// Files and trees that may be neither read nor changed, whatever else is said here.
    pub denied: BTreeSet<PathBuf>,
    /// Files and trees that may not be changed, although they are in a writable one.
    pub read_only: BTreeSet<PathBuf>,
    /// The user's caches that commands use in place.
    pub caches: Vec<Cache>,
    /// The only devices of the host's that may be opened.
    pub devices: Vec<PathBuf>,
    /// A command's whole environment.
    pub env: BTreeMap<OsString, OsString>,
}

/// Why a command may not use a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// This entry of [`Policy::hidden`], or the veil's folder, covers it.
    Hidden(PathBuf),
    /// This entry of [`Policy::denied`] covers it.
    Denied(PathBuf),
    /// It may be read, but not changed.
    ReadOnly,
}

impl Plan {
    /// Plans `policy` for a host whose environment is `host_env`, in the full tier unless the
    /// policy names another.
    pub fn new(
        policy: &Policy,
        host_env: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Self, SandboxError> {
        let tier = policy.tier.unwrap_or(Tier::Full);
        let paths = policy.real_paths()?;
        let mut env = environment::scrub(host_env, &policy.pass_env, &paths.temp);
        let caches = caches::arrange(tier, &paths, &policy.pass_env, &mut env);
        let shell = find_shell(env.get(&OsString::from("PATH")));
        env.insert("SHELL".into(), shell.clone().into());
        let mut plan = Self {
            tier,
            shell,
            workspace: paths.workspace,
            temp: paths.temp,
            readable: Vec::new(),
            writable: paths.writable,
            hidden: paths.hidden,
            opened: paths.unveiled,
            denied: paths.denied,
            read_only: paths.read_only,
            caches,
            devices: HARMLESS_DEVICES.map(PathBuf::from).into(),
            env,
        };
        plan.list_readable();
        Ok(plan)
    }

    /// The plan for one command that has the paths in `extras` as well.
    pub fn widened(&self, extras: &Extras) -> Result<Self, SandboxError> {
        let mut plan = self.clone();
        for path in &extras.writable {
            let unusable = |source| SandboxError::Path { path: path.clone(), source };
            let root = path.canonicalize().map_err(unusable)?;
            let overlaps = |hidden: &&PathBuf| {
                hidden.starts_with(&root) || root.starts_with(hidden) && *hidden != DEVICE_FOLDER
            };
            let covers = |denied: &&PathBuf| root.starts_with(denied);
            let closed = self.hidden.iter().find(overlaps).or(self.denied.iter().find(covers));
            if let Some(hidden) = closed {
                return Err(SandboxError::Overlap { hidden: hidden.clone(), writable: root });
            }
            plan.writable.push(root);
        }
        plan.opened.extend(real(&extras.readable).filter(|path| !path.starts_with(DEVICE_FOLDER)));
        plan.list_readable();
        Ok(plan)
    }

    /// Whether `path` is in a writable tree, before anything is taken out of those.
    pub fn is_in_writable(&self, path: &Path) -> bool {
        self.writable.iter().any(|root| path.starts_with(root))
    }

    /// What a command with `extras` may not do to the host's file at `path`. `policy` is the one
    /// that was planned.
    pub fn refusal(&self, policy: &Policy, path: &Path, extras: &Extras) -> Option<Refusal> {
        if self.tier == Tier::Unconfined {
            return None;
        }
        let path = resolve(path, &mut Vec::new()).unwrap_or_else(|_| path.to_owned());
        let holds = |root: &PathBuf| path.starts_with(root);
        let as_given = |place: &PathBuf| {
            let veil = policy.veil.iter().map(|veil| &veil.folder);
            let mut entries = policy.denied.iter().chain(&policy.hidden).chain(veil);
            let leads_there =
                |entry: &&PathBuf| resolve(entry, &mut Vec::new()).is_ok_and(|it| it == *place);
            entries.find(leads_there).unwrap_or(place).clone()
        };
        if let Some(denied) = self.denied.iter().find(|it| holds(it)) {
            return Some(Refusal::Denied(as_given(denied)));
        }
        let hidden = self.hidden.iter().rfind(|it| holds(it) && *it != DEVICE_FOLDER);
        if let Some(hidden) = hidden {
            let mut opened = self.opened.iter().cloned().chain(real(&extras.readable));
            let is_open = opened.any(|it| holds(&it) && it.starts_with(hidden));
            return Some(if is_open {
                Refusal::ReadOnly
            } else {
                Refusal::Hidden(as_given(hidden))
            });
        }
        let is_writable = self.writable.iter().chain(&self.devices).any(holds)
            || real(&extras.writable).any(|it| holds(&it));
        (!is_writable || self.read_only.iter().any(holds)).then_some(Refusal::ReadOnly)
    }

    fn list_readable(&mut self) {
        self.opened.retain(|path| !self.denied.iter().any(|denied| path.starts_with(denied)));
        let closed: Vec<&Path> = self.hidden.iter().chain(&self.denied).map(|it| &**it).collect();
        self.readable.clear();
        for root in [Path::new("/")].into_iter().chain(self.opened.iter().map(|it| &**it)) {
            all_but(root, &closed, &mut self.readable);
        }
    }
}

fn real(paths: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    paths.iter().filter_map(|path| path.canonicalize().ok())
}

fn find_shell(search_path: Option<&OsString>) -> PathBuf {
    [PathBuf::from("/bin")]
        .into_iter()
        .chain(search_path.into_iter().flat_map(env::split_paths))
        .map(|folder| folder.join("bash"))
        .find(|bash| bash.is_absolute() && bash.is_file())
        .unwrap_or_else(|| "/bin/sh".into())
}

/// Adds to `found` the largest trees in `root` that hold none of `avoided` and are not in one.
/// Symlinks are skipped: what they lead to is judged where it really is.
pub(crate) fn all_but(root: &Path, avoided: &[&Path], found: &mut Vec<PathBuf>) {
    let below = |path: &&Path| path.starts_with(root) && *path != root;
    let avoided: Vec<&Path> = avoided.iter().copied().filter(below).collect();
    if avoided.is_empty() || root.is_file() {
        return found.push(root.to_owned());
    }
    let first_name = |path: &&Path| Some(path.strip_prefix(root).ok()?.iter().next()?.to_owned());
    let on_the_way: BTreeSet<OsString> = avoided.iter().filter_map(first_name).collect();
    for entry in fs::read_dir(root).into_iter().flatten().flatten() {
        let path = entry.path();
        if !entry.file_type().is_ok_and(|kind| kind.is_dir() || kind.is_file()) {
            continue;
        } else if !on_the_way.contains(&entry.file_name()) {
            found.push(path);
        } else if !avoided.contains(&&*path) {
            all_but(&path, &avoided, found);
        }
    }
}
