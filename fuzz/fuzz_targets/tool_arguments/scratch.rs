//! A small project in a new temp folder, with a secret beside it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

pub const SECRET: &str = "never-to-be-shown";
/// It has nothing that `edit` treats specially.
pub const PLAIN: &str = "one\ntwo two\naaa\n\u{e9}\n";

const FILES: [(&str, &str); 9] = [
    ("outside", SECRET),
    // It ends the search for ignore rules at the project.
    ("project/.git", ""),
    ("project/.gitignore", "*.png\n"),
    ("project/plain.txt", PLAIN),
    ("project/check.sh", "true\n"),
    ("project/Makefile", "all:\n"),
    ("project/a.png", "\0"),
    ("project/src/a.py", "\u{feff}one:\r\n\ttwo\n\t\taaa\r\n    one"),
    ("project/src/setup.cfg", "[tool:pytest]\n"),
];
const LINKS: [(&str, &str); 3] =
    [("project/up", ".."), ("project/loop", "loop"), ("project/link", "src/a.py")];

pub struct Scratch {
    pub root: PathBuf,
    folder: TempDir,
}

impl Scratch {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let top = folder.path().canonicalize().unwrap();
        fs::create_dir_all(top.join("project/src")).unwrap();
        FILES.iter().for_each(|(path, text)| fs::write(top.join(path), text).unwrap());
        LINKS.iter().for_each(|(path, target)| symlink(target, top.join(path)).unwrap());
        Self { root: top.join("project"), folder }
    }

    /// Every file and link, inside the project or beside it, with its content or target.
    pub fn contents(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let mut found = BTreeMap::new();
        collect(&self.folder.path().canonicalize().unwrap(), &mut found);
        found
    }
}

fn collect(folder: &Path, found: &mut BTreeMap<PathBuf, Vec<u8>>) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, kind) = (entry.path(), entry.file_type().unwrap());
        let content = if kind.is_dir() {
            collect(&path, found);
            continue;
        } else if kind.is_symlink() {
            fs::read_link(&path).unwrap().into_os_string().into_encoded_bytes()
        } else {
            fs::read(&path).unwrap()
        };
        found.insert(path, content);
    }
}
