//! A repository's config, less whatever could send git back to the original.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;

use crate::git::config::{Config, Setting};

/// Dropped in any section, so that no way of writing a section's name can hide one. `path` is an
/// include's, and `storage` is LFS's.
const DROPPED: [&str; 7] =
    ["bare", "fsmonitor", "hookspath", "path", "storage", "worktree", "worktreeconfig"];

/// Nothing is kept of a config that is not well formed.
pub fn filter(config: &[u8], original: &Path) -> Vec<u8> {
    let is_dropped = |Setting { name, value }: &Setting| {
        DROPPED.contains(&&*name.key)
            || (matches!(&*name.key, "url" | "pushurl")
                && value
                    .as_ref()
                    .is_some_and(|it| it.contains_str(original.as_os_str().as_bytes())))
    };
    Config::parse(config).map(|config| config.without(is_dropped)).unwrap_or_default()
}
