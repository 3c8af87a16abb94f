//! What a name says about a file or a folder.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use bstr::ByteSlice;
use flynn_tree::Omission::{self, BuildOutput, Dependencies};

/// Folders that only tools make.
#[rustfmt::skip]
const INSTALLED: &[&str] = &[
    "node_modules", "bower_components", "jspm_packages", ".pnpm-store", "__pypackages__", ".tox",
    ".nox", ".terraform",
];
#[rustfmt::skip]
const BUILT: &[&str] = &[
    "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".gradle", ".next", ".nuxt",
    ".svelte-kit", ".turbo", ".parcel-cache", ".dart_tool", ".zig-cache", ".stack-work",
];

/// Folders that people make too.
const PERHAPS_INSTALLED: &[&str] = &["vendor", "deps", "venv", ".venv", "Pods"];
#[rustfmt::skip]
const PERHAPS_BUILT: &[&str] = &[
    "target", "build", "_build", ".build", "dist", "out", "obj", "coverage", "htmlcov", ".cache",
];

/// Files that show the folder that holds them to be a tool's.
pub const MARKERS: [(&str, Omission); 2] =
    [("pyvenv.cfg", Dependencies), ("CACHEDIR.TAG", BuildOutput)];

#[rustfmt::skip]
const ARTIFACT_EXTENSIONS: &[&str] = &[
    "o", "obj", "a", "lib", "so", "dylib", "dll", "exe", "rlib", "rmeta", "pyc", "pyo", "class",
    "jar", "beam", "gcda", "gcno", "tsbuildinfo", "log",
];

#[rustfmt::skip]
const SECRET_NAMES: &[&str] = &[
    ".env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials",
    "credentials.json", "id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519",
    "id_ed25519_sk",
];
const SECRET_EXTENSIONS: &[&str] = &["pem", "key", "p12", "pfx", "jks", "keystore", "ppk"];
/// Endings with which `.env.*` is no secret.
const SAMPLE_EXTENSIONS: &[&str] = &["example", "sample", "template"];

/// What a folder of this name holds, if only tools make such folders.
pub fn surely_generated(name: &OsStr) -> Option<Omission> {
    reason(name, INSTALLED, BUILT)
}

/// What a folder of this name holds, given that git ignores it.
pub fn generated_if_ignored(name: &OsStr) -> Option<Omission> {
    reason(name, PERHAPS_INSTALLED, PERHAPS_BUILT)
}

pub fn is_artifact(name: &OsStr) -> bool {
    has_extension(name, ARTIFACT_EXTENSIONS)
}

pub fn is_secret(name: &OsStr) -> bool {
    is_among(name.as_bytes(), SECRET_NAMES)
        || has_extension(name, SECRET_EXTENSIONS)
        || (name.as_bytes().starts_with(b".env.") && !has_extension(name, SAMPLE_EXTENSIONS))
}

fn reason(name: &OsStr, installed: &[&str], built: &[&str]) -> Option<Omission> {
    let is_in = |list: &[&str]| list.iter().any(|it| name == *it);
    is_in(installed).then_some(Dependencies).or(is_in(built).then_some(BuildOutput))
}

fn has_extension(name: &OsStr, list: &[&str]) -> bool {
    name.as_bytes().rsplit_once_str(".").is_some_and(|(_, extension)| is_among(extension, list))
}

fn is_among(word: &[u8], list: &[&str]) -> bool {
    list.iter().any(|it| word.eq_ignore_ascii_case(it.as_bytes()))
}
