//! Lets build tools write their caches without altering the user's own.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::Tier;
use crate::policy::RealPaths;

/// The variable that moves each cache, its usual place in the home folder, and its name.
/// pip, uv, ccache and Go's build cache live in the first.
const CACHES: [(&str, &str, &str); 6] = [
    ("XDG_CACHE_HOME", ".cache", "cache"),
    ("npm_config_cache", ".npm", "npm"),
    ("CARGO_HOME", ".cargo", "cargo"),
    ("GOPATH", "go", "go"),
    ("GOMODCACHE", "go/pkg/mod", "go-modules"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", "uv-python"),
];

/// Without overlays these start empty. The others hold what an offline build cannot do without.
const DISPOSABLE: [&str; 2] = ["cache", "npm"];

/// A cache of the user's, which commands may read but never change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cache {
    /// A short word, unique in its plan.
    pub name: &'static str,
    /// Where it is. In the full tier commands write a layer over it.
    pub folder: PathBuf,
}

/// Returns the user's caches that commands use in place, and points `env` elsewhere for the rest.
pub(crate) fn arrange(
    tier: Tier,
    paths: &RealPaths,
    pass_env: &[String],
    env: &mut BTreeMap<OsString, OsString>,
) -> Vec<Cache> {
    let mut caches: Vec<Cache> = Vec::new();
    if tier == Tier::Unconfined {
        return caches;
    }
    env.entry("XDG_STATE_HOME".into()).or_insert_with(|| paths.temp.join("state").into());
    for (variable, usual, name) in CACHES {
        let named = env.get(OsStr::new(variable)).and_then(|list| env::split_paths(list).next());
        // Go keeps its modules in GOPATH, unless told otherwise.
        if variable == "GOMODCACHE" && named.is_none() {
            continue;
        }
        let folder = named.or_else(|| Some(Path::new(env.get(OsStr::new("HOME"))?).join(usual)));
        let folder = folder.filter(|folder| folder.is_absolute());
        if folder.as_deref().is_some_and(|folder| paths.is_writable(folder)) {
            continue;
        }
        let is_passed = pass_env.iter().any(|each| each == variable);
        let in_place = tier == Tier::Full || is_passed || !DISPOSABLE.contains(&name);
        let folder = folder.and_then(|folder| folder.canonicalize().ok());
        match folder.filter(|folder| in_place && is_usable(folder, paths)) {
            Some(folder) if caches.iter().any(|cache| folder.starts_with(&cache.folder)) => {}
            Some(folder) => caches.push(Cache { name, folder }),
            None if is_passed && env.contains_key(OsStr::new(variable)) => {}
            None => _ = env.insert(variable.into(), paths.temp.join(name).into()),
        }
    }
    caches
}

/// A layer cannot be kept inside the folder that it lies over.
fn is_usable(folder: &Path, paths: &RealPaths) -> bool {
    let mut closed = paths.hidden.iter().chain(&paths.denied);
    folder.read_dir().is_ok()
        && !paths.temp.starts_with(folder)
        && !closed.any(|path| folder.starts_with(path))
}
