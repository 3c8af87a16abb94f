//! Policies, plans and the temp folder.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use flynn_sandbox::{Plan, Policy, SandboxError, Shell, TempFolder};

use crate::fixture::World;

#[test]
fn overlap_is_refused_with_both_paths() {
    let world = World::new();
    symlink("work/later", world.path("into-work")).unwrap();
    symlink("../home", world.path("work/out")).unwrap();
    for hidden in ["work", "work/.env", "", "home/../work/x", "into-work/key", "work/out/notes"] {
        let policy = Policy { hidden: vec![world.path(hidden)], ..world.policy() };
        let message = policy.check().unwrap_err().to_string();
        assert!(message.starts_with(world.path(hidden).to_str().unwrap()), "{message}");
        assert!(message.contains(&format!("overlaps {}", world.path("work").display())));
        assert!(matches!(Shell::new(policy), Err(SandboxError::Overlap { .. })));
    }
    let similar_name = Policy { hidden: vec![world.path("work-data")], ..world.policy() };
    similar_name.check().unwrap();
}

#[test]
fn every_writable_root_is_checked() {
    let world = World::new();
    symlink("home", world.path("alias")).unwrap();
    for policy in [
        Policy { workspace: world.path("alias"), ..world.policy() },
        Policy { temp: world.path("home/.ssh/temp"), ..world.policy() },
        Policy { writable: vec![world.path("home")], ..world.policy() },
        Policy { writable: vec!["/".into()], hidden: vec![], ..world.policy() },
    ] {
        assert!(matches!(policy.check(), Err(SandboxError::Overlap { .. })), "{policy:?}");
    }
}

#[test]
fn an_unusable_path_is_named() {
    let world = World::new();
    symlink("loop", world.path("loop")).unwrap();
    for bad in ["missing", "loop"].map(|name| world.path(name)) {
        for policy in [
            Policy { workspace: bad.clone(), ..world.policy() },
            Policy { temp: bad.clone(), ..world.policy() },
            Policy { writable: vec![bad.clone()], ..world.policy() },
        ] {
            assert!(
                matches!(Shell::new(policy), Err(SandboxError::Path { path, .. }) if path == bad)
            );
        }
    }
}

#[test]
fn a_plan_allows_the_siblings_of_what_is_hidden() {
    let world = World::new();
    fs::create_dir_all(world.path("dotfiles/gh")).unwrap();
    fs::create_dir(world.path("dotfiles/editor")).unwrap();
    symlink("../dotfiles", world.path("home/.config")).unwrap();
    let plan = Plan::new(&world.policy(), []).unwrap();
    let mut readable: Vec<_> =
        plan.readable.iter().filter_map(|path| path.strip_prefix(&world.root).ok()).collect();
    readable.sort();
    assert_eq!(readable, ["dotfiles/editor", "home/notes", "temp", "work"]);
    assert_eq!(plan.writable, [world.path("work"), world.path("temp")]);
    assert!(!plan.readable.iter().any(|path| path.starts_with("/dev")));
}

#[test]
fn a_plan_passes_only_listed_variables() {
    let world = World::new();
    let pass_env = ["MINE", "TERM", "TMPDIR"].map(String::from).into();
    let names =
        ["JAVA_HOME", "MINE", "TERM", "TMPDIR", "PAGER", "CARGO_REGISTRY_TOKEN", "BASH_ENV"];
    let host_env = names.map(|name| (name.into(), "host".into()));
    let plan = Plan::new(&Policy { pass_env, ..world.policy() }, host_env).unwrap();
    let value = |name| plan.env.get(OsStr::new(name)).and_then(|value| value.to_str());
    let (host, temp) = (Some("host"), world.path("temp"));
    assert_eq!(names.map(value), [host, host, host, temp.to_str(), Some("cat"), None, None]);
    assert_eq!(value("XDG_CACHE_HOME"), temp.join("cache").to_str());
}

#[test]
fn a_temp_folder_is_private_reused_and_removed() {
    let world = World::new();
    world.write("temp/left", "");
    for (name, entries) in [("temp", 1), ("fresh", 0)] {
        let path = world.path(name);
        let folder = TempFolder::open(&path).unwrap();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), entries);

        fs::create_dir_all(path.join("locked/inner")).unwrap();
        symlink(world.path("home"), path.join("locked/link")).unwrap();
        fs::set_permissions(path.join("locked"), Permissions::from_mode(0o000)).unwrap();
        folder.discard();
        assert!(!path.exists() && world.path("home/notes").exists());
    }
}

#[test]
fn a_temp_folder_is_never_a_link_a_file_or_someone_elses() {
    let world = World::new();
    symlink("home", world.path("link")).unwrap();
    let mut refused = vec!["link", "link/", "home/notes"];
    if std::os::unix::fs::chown(world.path("home"), Some(54321), None).is_ok() {
        refused.push("home");
    }
    for name in refused {
        let message = TempFolder::open(&world.path(name)).unwrap_err().to_string();
        assert!(message.contains("something other than a folder of this user's"), "{message}");
    }
    assert!(world.path("home/notes").exists());
}
