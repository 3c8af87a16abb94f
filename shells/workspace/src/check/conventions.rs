//! Tests and their runners' configuration, known by the names that are usual for them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use crate::disk::walk::{Entry, walk};
use crate::sync::{Mutex, lock};

/// Everything under these counts, since fixtures and snapshots decide a verdict too.
const TEST_FOLDERS: &str =
    "test tests Test Tests __tests__ __snapshots__ __mocks__ testdata snapshots e2e androidTest";

/// Other people's tests, and what running tests leaves behind, even if no ignore file says so.
const SKIPPED_FOLDERS: &str = "node_modules site-packages .venv .tox .nox __pycache__ \
    .pytest_cache .mypy_cache .ruff_cache .hypothesis .gradle";

const CONFIGURATION: &str = "conftest.py pytest.ini pytest.toml tox.ini noxfile.py .coveragerc \
    .rspec spec_helper.rb rails_helper.rb phpunit.xml phpunit.xml.dist nextest.toml testng.xml";

/// Each is followed by one of several extensions.
const CONFIGURATION_PREFIXES: &str = "jest.config. jest.setup. vitest.config. vitest.setup. \
    vitest.workspace. playwright.config. cypress.config. karma.conf. ava.config. .mocharc.";

const CODE_EXTENSIONS: &str = "bash c cc cjs clj cpp cs cts cxx dart erl exs fs go groovy hs java \
    jl js jsx kt lua m mjs ml mts php pl py R rb rs scala sh swift ts tsx zig";
const TEST_EXTENSIONS: &str = "bats feature snap t";
const TEST_STEMS: &str = "test tests";
const TEST_STEM_PREFIXES: &str = "test_ test- tests_";
const TEST_STEM_SUFFIXES: &str =
    "_test _tests -test .test _spec -spec .spec .cy _unittest _SUITE Test Tests Spec";

/// The test files under `root` that are not ignored, by their paths from it, in no order.
pub fn test_files(root: &Path) -> Vec<PathBuf> {
    let found = Mutex::new(Vec::new());
    let visit = |entry: &Entry| {
        if (entry.kind.is_file() || entry.kind.is_symlink()) && is_test(entry) {
            lock(&found).push(entry.relative.to_owned());
        }
        entry.kind.is_dir() && !is_among(entry.name, SKIPPED_FOLDERS)
    };
    // A root that cannot be listed has no tests to guard.
    _ = walk(root, root, &AtomicBool::new(false), || visit);
    std::mem::take(&mut lock(&found))
}

fn is_test(entry: &Entry) -> bool {
    let mut folders = entry.relative.iter().rev().skip(1);
    is_test_name(&entry.name.to_string_lossy())
        || folders.any(|folder| is_among(folder, TEST_FOLDERS))
}

fn is_test_name(name: &str) -> bool {
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let has_test_stem = is_among(stem, TEST_STEMS)
        || TEST_STEM_PREFIXES.split(' ').any(|prefix| stem.starts_with(prefix))
        || TEST_STEM_SUFFIXES.split(' ').any(|suffix| stem.ends_with(suffix));
    has_test_stem && is_among(extension, CODE_EXTENSIONS)
        || is_among(extension, TEST_EXTENSIONS)
        || is_among(name, CONFIGURATION)
        || CONFIGURATION_PREFIXES.split(' ').any(|prefix| name.starts_with(prefix))
}

fn is_among(name: impl AsRef<OsStr>, names: &str) -> bool {
    names.split(' ').any(|listed| name.as_ref() == listed)
}
