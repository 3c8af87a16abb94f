use std::fs;
use std::os::unix::fs::{MetadataExt, chown};

use flynn_core::Change;
use flynn_workspace::FileTool::{Edit, Ls, Read, Write};
use rustix::fs::XattrFlags;
use serde_json::{Value, json};

use crate::project::Project;

fn write(content: &str) -> Value {
    json!({"path": "a", "content": content})
}

#[test]
fn a_new_file_gets_its_folders_and_each_change_is_reported() {
    let project = Project::new();
    let change = |content| {
        let output = project.call(Write, json!({"path": "x/y/a", "content": content}));
        assert_eq!(project.path("x/y/a"), output.files[0].path);
        output.files[0].change
    };
    assert_eq!(change("one"), Some(Change::Created));
    assert_eq!(change("two\r\n"), Some(Change::Modified));
    assert_eq!(change("two\r\n"), None);
    assert_eq!(project.bytes("x/y/a"), b"two\r\n");
    assert_eq!(project.ok(Ls, json!({"path": "x/y"})), "a");

    project.put("usual", "");
    let mode = |path| fs::metadata(project.path(path)).unwrap().mode();
    assert_eq!(mode("x/y/a"), mode("usual"));
}

#[test]
fn an_overwrite_of_the_users_change_is_refused_until_it_is_read() {
    for users in [&b"ONE"[..], b"\0\0\0"] {
        let project = Project::with("a", "one");
        project.ok(Read, json!({"path": "a"}));
        project.put("a", users);
        project.refused(Write, write("mine"), "read it again");
        assert_eq!(project.bytes("a"), users);
        project.ok(Read, json!({"path": "a"}));
        project.ok(Write, write("mine"));
        assert_eq!(project.bytes("a"), b"mine");
    }
}

#[test]
fn an_edit_does_not_unlock_a_change_that_the_model_has_not_seen() {
    let project = Project::with("a", "one\n");
    project.ok(Read, json!({"path": "a"}));
    project.put("a", "one\nthe user's\n");
    let output = project.call(Edit, json!({"path": "a", "old_text": "one", "new_text": "1"}));
    assert_eq!((output.files[0].change, &output.files[0].version), (Some(Change::Modified), &None));
    project.refused(Write, write("mine"), "read it again");
    assert_eq!(project.bytes("a"), b"1\nthe user's\n");
}

#[test]
fn a_write_goes_ahead_when_nothing_unseen_would_be_lost() {
    let project = Project::with("a", "never read");
    project.ok(Write, write("one"));
    project.ok(Edit, json!({"path": "a", "old_text": "one", "new_text": "two"}));
    project.put("a", "two");
    project.ok(Write, write("three"));
    project.remove("a");
    project.ok(Write, write("four"));
    assert_eq!(project.bytes("a"), b"four");
}

#[test]
fn mode_owner_attributes_and_links_survive() {
    let project = Project::with("bin/run.sh", "one");
    project.link("a", "bin/run.sh");
    let script = project.path("bin/run.sh");
    // Only root can give a file away, and not every file system has attributes.
    _ = chown(&script, Some(1234), Some(1234));
    _ = rustix::fs::setxattr(&script, "user.note", b"kept", XattrFlags::empty());
    project.chmod("bin/run.sh", 0o755);
    let properties = || {
        let (metadata, mut note) = (fs::metadata(&script).unwrap(), [0; 4]);
        _ = rustix::fs::getxattr(&script, "user.note", &mut note[..]);
        (metadata.mode(), metadata.uid(), metadata.gid(), note)
    };
    let before = properties();

    project.ok(Write, write("two"));
    project.ok(Edit, json!({"path": "a", "old_text": "two", "new_text": "three"}));
    assert_eq!(properties(), before);
    assert!(project.path("a").is_symlink());
    assert_eq!(project.bytes("bin/run.sh"), b"three");
}

#[test]
fn a_hard_link_does_not_carry_a_write_outside() {
    let project = Project::with("../outside", "shared");
    fs::hard_link(project.path("../outside"), project.path("a")).unwrap();
    project.ok(Write, write("mine"));
    assert_eq!(project.bytes("../outside"), b"shared");
}

#[test]
fn a_read_only_file_is_left_alone() {
    let project = Project::with("a", "one");
    project.chmod("a", 0o444);
    project.refused(Write, write("two"), "read-only");
    project.refused(Edit, json!({"path": "a", "old_text": "one", "new_text": "2"}), "read-only");
    assert_eq!(project.bytes("a"), b"one");
}

#[test]
fn a_failed_write_leaves_nothing_behind() {
    let project = Project::new();
    let path = format!("x/y/{}", "n".repeat(300));
    project.refused(Write, json!({"path": path, "content": "a"}), "too long");
    assert_eq!(project.ok(Ls, json!({})), "[The folder is empty.]");
}

#[test]
fn a_stand_in_for_an_invalid_byte_is_never_written_back() {
    let project = Project::with("a", b"caf\xE9");
    project.refused(Write, write("caf\u{fffd}!"), "not UTF-8");
    project.refused(
        Edit,
        json!({"path": "a", "old_text": "c", "new_text": "\u{fffd}"}),
        "not UTF-8",
    );
    assert_eq!(project.bytes("a"), b"caf\xE9");
}
