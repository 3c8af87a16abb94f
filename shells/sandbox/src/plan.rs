use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::{Policy, SandboxError, environment};

const HARMLESS_DEVICES: [&str; 5] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// Everything that a [`Policy`] allows on this host. Paths are absolute and free of symlinks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    /// The program that runs each command, as `shell -c command`.
    pub shell: PathBuf,
    /// Where commands start.
    pub workspace: PathBuf,
    /// The run's private folder.
    pub temp: PathBuf,
    /// Files and trees that may be read and executed.
    pub readable: Vec<PathBuf>,
    /// Files and trees that may also be changed.
    pub writable: Vec<PathBuf>,
    /// The only devices that may be opened.
    pub devices: Vec<PathBuf>,
    /// A command's whole environment.
    pub env: BTreeMap<OsString, OsString>,
}

impl Plan {
    /// Plans `policy` for a host whose environment is `host_env`.
    pub fn new(
        policy: &Policy,
        host_env: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Self, SandboxError> {
        let paths = policy.real_paths()?;
        let mut env = environment::scrub(host_env, &policy.pass_env, &paths.temp);
        let shell = find_shell(env.get(&OsString::from("PATH")));
        env.insert("SHELL".into(), shell.clone().into());
        Ok(Self {
            shell,
            workspace: paths.workspace,
            temp: paths.temp,
            readable: [everything_but(&paths.hidden), paths.unveiled].concat(),
            writable: paths.writable,
            devices: HARMLESS_DEVICES.map(PathBuf::from).into(),
            env,
        })
    }
}

fn find_shell(search_path: Option<&OsString>) -> PathBuf {
    [PathBuf::from("/bin")]
        .into_iter()
        .chain(search_path.into_iter().flat_map(env::split_paths))
        .map(|folder| folder.join("bash"))
        .find(|bash| bash.is_absolute() && bash.is_file())
        .unwrap_or_else(|| "/bin/sh".into())
}

/// Landlock can only allow, so a path is hidden by allowing its siblings and those of each folder
/// above it. Symlinks are skipped: what they lead to is allowed or hidden where it really is.
fn everything_but(hidden: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
    let above: BTreeSet<&Path> = hidden.iter().flat_map(|path| path.ancestors().skip(1)).collect();
    above
        .iter()
        .filter(|folder| !folder.ancestors().any(|path| hidden.contains(path)))
        .filter(|folder| is_real_folder(folder))
        .filter_map(|folder| fs::read_dir(folder).ok())
        .flatten()
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir() || kind.is_file()))
        .map(|entry| entry.path())
        .filter(|path| !hidden.contains(path) && !above.contains(path.as_path()))
        .collect()
}

/// A folder reached through a symlink would show hidden entries under other names.
fn is_real_folder(folder: &Path) -> bool {
    folder.ancestors().all(|path| path.symlink_metadata().is_ok_and(|found| found.is_dir()))
}
