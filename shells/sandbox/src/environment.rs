//! The environment that commands see.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

/// Whole names only, since a prefix such as `CARGO_` would also let tokens through.
#[rustfmt::skip]
const PASSED: &[&str] = &[
    "HOME", "LOGNAME", "PATH", "TZ", "USER", "XDG_CONFIG_HOME", "XDG_DATA_DIRS", "XDG_DATA_HOME",
    // Locale
    "LANG", "LANGUAGE", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY",
    "LC_NUMERIC", "LC_TIME", "LOCALE_ARCHIVE",
    // Who commits
    "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_NAME", "GIT_COMMITTER_EMAIL", "GIT_COMMITTER_NAME",
    // C and C++
    "AR", "CC", "CFLAGS", "CMAKE_PREFIX_PATH", "CPATH", "CPPFLAGS", "CXX", "CXXFLAGS", "LDFLAGS",
    "LD_LIBRARY_PATH", "LIBRARY_PATH", "PKG_CONFIG_PATH",
    // Rust
    "CARGO_HOME", "RUSTFLAGS", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "RUST_BACKTRACE",
    // Python
    "CONDA_PREFIX", "PYENV_ROOT", "PYENV_VERSION", "PYTHONHOME", "PYTHONPATH", "VIRTUAL_ENV",
    // JavaScript
    "BUN_INSTALL", "NODE_PATH", "NVM_DIR", "PNPM_HOME", "VOLTA_HOME",
    // The JVM
    "ANDROID_HOME", "GRADLE_HOME", "JAVA_HOME", "MAVEN_HOME", "SDKMAN_DIR",
    // Other toolchains
    "ASDF_DATA_DIR", "ASDF_DIR", "DOTNET_ROOT", "GEM_HOME", "GEM_PATH", "GOMODCACHE", "GOPATH",
    "GOROOT", "MISE_DATA_DIR", "PERL5LIB", "RBENV_ROOT",
];

/// Nobody is there to page, edit, answer or see colour.
const UNATTENDED: [(&str, &str); 10] = [
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("EDITOR", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("PYTHONUNBUFFERED", "1"),
    ("TERM", "dumb"),
    ("VISUAL", "true"),
];

/// A variable that the user passes by name replaces any setting here but `TMPDIR`.
pub(crate) fn scrub(
    host_env: impl IntoIterator<Item = (OsString, OsString)>,
    pass_env: &[String],
    temp: &Path,
) -> BTreeMap<OsString, OsString> {
    let is_passed = |name: &str| PASSED.contains(&name) || pass_env.iter().any(|each| each == name);
    let mut env = BTreeMap::from([("PATH".into(), "/usr/local/bin:/usr/bin:/bin".into())]);
    env.extend(UNATTENDED.map(|(name, value)| (name.into(), value.into())));
    env.extend(host_env.into_iter().filter(|(name, _)| name.to_str().is_some_and(is_passed)));
    env.insert("TMPDIR".into(), temp.into());
    env
}
