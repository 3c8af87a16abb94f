//! Stands in for an overlay on cargo's home, in tiers with none: a script ahead of cargo in `PATH`.
//!
//! Pointing `CARGO_HOME` at an empty folder would lose the dependencies that the user already has.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use rustix::fs::{Mode, OFlags};

use super::make_unique;
use crate::Plan;

/// Removed on drop.
pub struct Shim(PathBuf);

impl Shim {
    /// Writes the script and adds it to the plan's `PATH`, if the user has cargo and a home for it.
    pub fn install(plan: &mut Plan) -> io::Result<Option<Self>> {
        let search: Vec<_> =
            plan.env.get(OsStr::new("PATH")).into_iter().flat_map(env::split_paths).collect();
        let mut candidates = search.iter().map(|folder| folder.join("cargo"));
        let (Some(cargo), Some(theirs)) = (
            candidates.find(|path| path.is_absolute() && path.is_file()),
            plan.caches.iter().find(|cache| cache.name == "cargo"),
        ) else {
            return Ok(None);
        };
        let shim = Self(make_unique(&plan.temp, ".bin-")?.1);
        let mut script = b"#!/bin/sh\n".to_vec();
        let ours = plan.temp.join("cargo");
        for (name, path) in [("cargo", &cargo), ("theirs", &theirs.folder), ("ours", &ours)] {
            script.extend([name.as_bytes(), b"='", &escaped(path), b"'\n"].concat());
        }
        script.extend(include_bytes!("cargo.sh"));
        create_program(&shim.0.join("cargo"))?.write_all(&script)?;
        if let Ok(search) = env::join_paths([&shim.0].into_iter().chain(&search)) {
            plan.env.insert("PATH".into(), search);
        }
        Ok(Some(shim))
    }
}

impl Drop for Shim {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// Follows no symlink, since another shell's commands may be writing the same temp folder.
fn create_program(path: &Path) -> io::Result<File> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    #[cfg(target_os = "linux")]
    let file = {
        use rustix::fs::{CWD, ResolveFlags};
        rustix::fs::openat2(CWD, path, flags, Mode::RWXU, ResolveFlags::NO_SYMLINKS)?
    };
    #[cfg(target_os = "macos")]
    let file = {
        let no_symlinks = OFlags::from_bits_retain(libc::O_NOFOLLOW_ANY.cast_unsigned());
        rustix::fs::open(path, flags | no_symlinks, Mode::RWXU)?
    };
    Ok(file.into())
}

/// For use between single quotes.
fn escaped(path: &Path) -> Vec<u8> {
    let parts: Vec<_> = path.as_os_str().as_bytes().split(|&byte| byte == b'\'').collect();
    parts.join(&b"'\\''"[..])
}
