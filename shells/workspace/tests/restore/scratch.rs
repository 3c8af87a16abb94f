use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::model::{Model, write_disk};

/// A root, with an empty folder beside it.
pub struct Scratch {
    pub root: PathBuf,
    pub other: PathBuf,
    all: TempDir,
}

impl Scratch {
    pub fn with(things: &Model) -> Self {
        let all = tempfile::tempdir().unwrap();
        let [root, other] = ["root", "other"].map(|it| all.path().canonicalize().unwrap().join(it));
        [&root, &other].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
        write_disk(&root, things);
        Self { root, other, all }
    }
}

impl Drop for Scratch {
    /// A read-only folder could not be emptied.
    fn drop(&mut self) {
        let mut pending = vec![self.all.path().to_owned()];
        while let Some(folder) = pending.pop() {
            _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            pending
                .extend(entries.filter(|it| it.file_type().unwrap().is_dir()).map(|it| it.path()));
        }
    }
}

/// Runs `test` on a thread that modes bind, even when the tests run as root.
pub fn unprivileged(test: impl FnOnce() + Send) {
    let test = || {
        #[cfg(target_os = "linux")]
        {
            let mut sets = rustix::thread::capabilities(None).unwrap();
            sets.effective = rustix::thread::CapabilitySet::empty();
            rustix::thread::set_capabilities(None, sets).unwrap();
        }
        test();
    };
    std::thread::scope(|threads| _ = threads.spawn(test));
}
