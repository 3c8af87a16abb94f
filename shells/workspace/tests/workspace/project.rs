//! A scratch project, and a stand-in for the agent that calls tools on it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use flynn_core::{Capability, ToolOutput};
use flynn_workspace::{FileTool, Prepared};
use proptest::test_runner::{Config, RngSeed};
use rustix::fs::{CWD, FileType, Mode};
use serde_json::Value;
use tempfile::TempDir;

/// The page, and room for the notes under it.
const MAX_OUTPUT_BYTES: usize = 32_000;

/// A root, with room beside it for `../outside`.
pub struct Project {
    pub root: PathBuf,
    versions: RefCell<BTreeMap<String, String>>,
    _scratch: TempDir,
}

impl Project {
    pub fn new() -> Self {
        let scratch = TempDir::new().unwrap();
        let root = scratch.path().canonicalize().unwrap().join("project");
        fs::create_dir(&root).unwrap();
        Self { root, versions: RefCell::default(), _scratch: scratch }
    }

    pub fn with(path: &str, content: impl AsRef<[u8]>) -> Self {
        let project = Self::new();
        project.put(path, content);
        project
    }

    /// The absolute path, with its folders made.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = match path.as_ref().strip_prefix("..") {
            Ok(beside) => self.root.with_file_name(beside),
            Err(_) => self.root.join(path),
        };
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn put(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        fs::write(self.path(path), content).unwrap();
    }

    pub fn put_all(&self, paths: &str, content: &str) {
        paths.split_whitespace().for_each(|path| self.put(path, content));
    }

    /// A file of 2 GiB that takes no room, being NULs after `head`.
    pub fn put_sparse(&self, path: &str, head: &str) {
        self.put(path, head);
        fs::File::options().write(true).open(self.path(path)).unwrap().set_len(2 << 30).unwrap();
    }

    pub fn link(&self, path: &str, target: impl AsRef<Path>) {
        symlink(target, self.path(path)).unwrap();
    }

    pub fn fifo(&self, path: &str) {
        rustix::fs::mknodat(CWD, self.path(path), FileType::Fifo, Mode::RWXU, 0).unwrap();
    }

    pub fn chmod(&self, path: &str, mode: u32) {
        fs::set_permissions(self.path(path), Permissions::from_mode(mode)).unwrap();
    }

    pub fn remove(&self, path: &str) {
        fs::remove_file(self.path(path)).unwrap();
    }

    pub fn bytes(&self, path: &str) -> Vec<u8> {
        fs::read(self.path(path)).unwrap()
    }

    pub fn prepare(&self, tool: FileTool, arguments: Value) -> Result<Prepared, String> {
        tool.prepare(&self.root, &arguments.to_string())
    }

    pub fn run(&self, prepared: Prepared) -> ToolOutput {
        let [Capability::Read(path) | Capability::Write(path)] = &prepared.intent().needs[..]
        else {
            panic!("a file tool needs one path");
        };
        let mut versions = self.versions.borrow_mut();
        let output = prepared.run(versions.get(path).map(String::as_str), &AtomicBool::new(false));
        versions.extend(output.files.iter().cloned().filter_map(|it| Some((it.path, it.version?))));
        assert!(output.result.text.len() <= MAX_OUTPUT_BYTES);
        output
    }

    pub fn call(&self, tool: FileTool, arguments: Value) -> ToolOutput {
        self.prepare(tool, arguments).map_or_else(ToolOutput::error, |call| self.run(call))
    }

    #[track_caller]
    pub fn ok(&self, tool: FileTool, arguments: Value) -> String {
        let result = self.call(tool, arguments).result;
        assert!(!result.is_error, "{}", result.text);
        result.text.to_string()
    }

    #[track_caller]
    pub fn refused(&self, tool: FileTool, arguments: Value, reason: &str) {
        let result = self.call(tool, arguments).result;
        assert!(result.is_error, "{}", result.text);
        assert_has(&result.text, reason);
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
