//! Runs this binary again, for the other tier and the other kind of user.

use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use flynn_sandbox::{Tier, probe};

use crate::fixture::{ALL_TIERS, TIER, skip, tier};

const NOBODY: u32 = 65534;

/// What depends on the user, but for cargo, which may be out of that user's reach.
const FOR_NOBODY: [&str; 7] = [
    "containment::",
    "grants::",
    "limits::",
    "network::",
    "usability::a_",
    "usability::git",
    "usability::python",
];

fn assert_passes(mut tests: Command, tier: Tier) {
    tests.args(["--skip", "variants::"]).env(TIER, tier.name()).stderr(Stdio::inherit());
    let output = tests.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

#[test]
fn in_the_basic_tier() {
    if tier() != Tier::Full {
        return skip(&format!("the full tier: {}", probe().to_improve.unwrap_or_default()));
    }
    assert_passes(Command::new(env::current_exe().unwrap()), Tier::Basic);
}

#[test]
fn unprivileged_in_the_basic_tier() {
    as_nobody(Tier::Basic);
}

#[test]
fn unprivileged_in_the_full_tier() {
    as_nobody(Tier::Full);
}

fn as_nobody(tier: Tier) {
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(folder.path(), Permissions::from_mode(0o755)).unwrap();
    if !rustix::process::geteuid().is_root() || chown(folder.path(), Some(NOBODY), None).is_err() {
        return skip("a second user, since only root can become one");
    }
    let copy = folder.path().join("tests");
    let mut install = Command::new("install");
    assert!(install.arg(env::current_exe().unwrap()).arg(&copy).status().unwrap().success());
    let start = |home: &Path| {
        let mut tests = Command::new(&copy);
        tests.uid(NOBODY).gid(NOBODY).current_dir(home).env_clear().env("HOME", home);
        tests.env("PATH", "/usr/local/bin:/usr/bin:/bin");
        tests.envs(env::var_os(ALL_TIERS).map(|value| (ALL_TIERS, value)));
        tests
    };
    // So that the full tier has an overlay to mount.
    fs::create_dir(folder.path().join(".cache")).unwrap();
    chown(folder.path().join(".cache"), Some(NOBODY), Some(NOBODY)).unwrap();
    let mut ask = start(folder.path());
    ask.args(["--ignored", "--exact", "variants::has_the_full_tier"]);
    if tier == Tier::Full && !ask.output().unwrap().status.success() {
        return skip("the full tier, which an unprivileged user does not get here");
    }
    let mut tests = start(folder.path());
    tests.args(FOR_NOBODY);
    assert_passes(tests, tier);
}

#[test]
#[ignore = "a question that `as_nobody` asks"]
fn has_the_full_tier() {
    assert_eq!(probe().best, Some(Tier::Full));
}
