//! A repository's config, less whatever could send git back to the original.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;

/// Dropped in any section, so that no way of writing a section's name can hide one. `path` is an
/// include's, and `storage` is LFS's.
const DROPPED: [&str; 7] =
    ["bare", "fsmonitor", "hookspath", "path", "storage", "worktree", "worktreeconfig"];

pub fn filter(config: &[u8], original: &Path) -> Vec<u8> {
    let is_dropped = |setting: &[u8]| {
        let setting = setting.trim_ascii_start();
        let key = setting.split(|&it| !it.is_ascii_alphanumeric() && it != b'-').next();
        let is = |name: &str| key.is_some_and(|key| key.eq_ignore_ascii_case(name.as_bytes()));
        DROPPED.into_iter().any(is)
            || ((is("url") || is("pushurl"))
                && setting.contains_str(original.as_os_str().as_bytes()))
    };
    let mut kept = Vec::new();
    let mut is_dropping = false;
    for line in config.lines() {
        // A setting may follow a section's name on its line.
        let is_section = line.trim_ascii_start().starts_with(b"[");
        let after_section = line.find_iter("]").filter(|_| is_section).map(|at| at + 1);
        let mut starts = [0].into_iter().chain(after_section);
        let cut = starts.find(|&start| is_dropping || is_dropped(&line[start..]));
        kept.extend(&line[..cut.unwrap_or(line.len())]);
        kept.push(b'\n');
        is_dropping = cut.is_some() && line.ends_with(b"\\");
    }
    kept
}
