//! A scratch repository with one commit, a guard on it, and a program that leaves a mark.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use flynn_workspace::Guard;
use tempfile::TempDir;

pub struct Repository {
    /// Holds `root`, `home` and `state`.
    pub all: PathBuf,
    pub root: PathBuf,
    pub guard: Guard,
    _scratch: TempDir,
}

impl Repository {
    /// `setup` is the user's own work. `None` if git is not installed.
    pub fn new(setup: &str) -> Option<Self> {
        let scratch = TempDir::new().unwrap();
        let all = scratch.path().canonicalize().unwrap();
        let root = all.join("root");
        fs::create_dir(&root).unwrap();
        fs::create_dir(all.join("home")).unwrap();
        let config = "[user]\nname = A\nemail = a@example.invalid\n[init]\ndefaultBranch = main\n\
            [protocol \"file\"]\nallow = always\n[maintenance]\nauto = false\n";
        fs::write(all.join("home/.gitconfig"), config).unwrap();
        fs::write(all.join("mark"), format!("#!/bin/sh\n: > {}/ran\n", all.display())).unwrap();
        let guard = Guard::new(&root, Some(all.join("state")));
        let it = Self { all, root, guard, _scratch: scratch };
        it.attempt("git --version").status.success().then(|| {
            it.sh("chmod +x $MARK; git init -q; echo a > a; git add a; git commit -qm one");
            it.sh(setup);
            it
        })
    }

    #[expect(clippy::disallowed_methods, reason = "the tests need git's own behaviour")]
    pub fn attempt(&self, script: &str) -> Output {
        Command::new("sh")
            .args(["-ec", script])
            .current_dir(&self.root)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.all.join("home"))
            .env("MARK", self.all.join("mark"))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CEILING_DIRECTORIES", &self.all)
            .env("GIT_EDITOR", "true")
            .output()
            .unwrap()
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let output = self.attempt(script);
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().into()
    }

    /// Runs a script as a command of the run, and gives the report. `nested` may hold a repository.
    #[track_caller]
    pub fn guarded(&mut self, script: &str) -> String {
        self.guard.arm().unwrap();
        self.sh(script);
        let reverted = self
            .guard
            .review(&["nested".into()])
            .unwrap_or_else(|error| panic!("{script}: {error}"));
        assert_eq!(self.guard.review(&[]).unwrap(), [], "{script}");
        self.guard.disarm();
        reverted.iter().map(|it| format!("{it}\n")).collect()
    }

    pub fn leaves_mark(&self, script: &str) -> bool {
        self.attempt(script);
        fs::remove_file(self.all.join("ran")).is_ok()
    }
}
