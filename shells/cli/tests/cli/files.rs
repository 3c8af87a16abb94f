//! A folder's files, as the tests of time travel compare them.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::scene::{Ran, Scene};

#[derive(Clone, Debug, PartialEq)]
pub enum Found {
    File(u32, String),
    Link(PathBuf),
    Folder(u32),
}

pub type Files = BTreeMap<PathBuf, Found>;

/// All but `.git`.
pub fn files(root: &Path) -> Files {
    let (mut found, mut pending) = (Files::new(), vec![root.to_owned()]);
    while let Some(folder) = pending.pop() {
        for path in fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .filter(|path| !path.ends_with(".git"))
        {
            let metadata = path.symlink_metadata().unwrap();
            let mode = metadata.permissions().mode() & 0o7777;
            let it = if metadata.is_symlink() {
                Found::Link(fs::read_link(&path).unwrap())
            } else if metadata.is_dir() {
                pending.push(path.clone());
                Found::Folder(mode)
            } else {
                Found::File(mode, fs::read(&path).unwrap().into_iter().map(char::from).collect())
            };
            found.insert(path.strip_prefix(root).unwrap().into(), it);
        }
    }
    found
}

impl Scene {
    pub fn files(&self) -> Files {
        files(&self.path(""))
    }

    /// Runs a shell command in the project, as its user.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let mut command = Command::new("sh");
        command
            .args(["-ec", script])
            .current_dir(self.path(""))
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        Ran::of(command.env("HOME", self.root.join("home"))).exits(0).stdout
    }

    /// Makes the project a repository with one commit. False if git is not installed.
    pub fn commit(&self) -> bool {
        let has_git = Command::new("git").arg("--version").output().is_ok();
        if has_git {
            self.sh("git init -q -b main; git config user.name T; git config user.email t@example.invalid; git add .; git commit -qm Start");
        }
        has_git
    }
}

impl Ran {
    /// The run of the result line.
    pub fn id(&self) -> String {
        self.json()["run"].as_str().unwrap().into()
    }

    /// The `seq` of each end of a call of this kind: `model`, `tool` or `check`.
    pub fn ends(&self, kind: &str) -> Vec<String> {
        let is_one = |event: &serde_json::Value| event["outcome"].get(kind).is_some();
        self.lines().into_iter().filter(is_one).map(|event| event["seq"].to_string()).collect()
    }
}
