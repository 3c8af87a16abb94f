//! What an approval shows.

use flynn_workspace::FileTool::{Edit, Read, Write};
use serde_json::json;

use crate::project::{Project, assert_has};

#[test]
fn a_preview_is_the_diff_or_the_refusal_and_changes_nothing() {
    let project = Project::with("a", "one\r\ntwo\r\n");
    project.put("binary", "\0");
    project.put("locked", "old");
    project.chmod("locked", 0o444);
    project.put_sparse("huge", "");
    let edit = |old| json!({"path": "a", "old_text": old, "new_text": "2"});
    let write = |path| json!({"path": path, "content": "new\n"});
    for (tool, arguments, expected) in [
        (Edit, edit("two"), "--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n one\r\n-two\r\n+2\r\n"),
        (Edit, edit("three"), "old_text is not in it"),
        (Write, write("b/c"), "--- /dev/null\n+++ b/b/c\n@@ -0,0 +1 @@\n+new\n"),
        (Write, write("binary"), "[binary file: 1 -> 4 bytes]"),
        (Write, write("huge"), "[large file huge: 2147483648 -> 4 bytes]"),
        (Write, write("locked"), "it is read-only"),
    ] {
        assert_has(&project.prepare(tool, arguments).unwrap().preview().unwrap(), expected);
    }
    assert_eq!(project.prepare(Read, json!({"path": "a"})).unwrap().preview(), None);
    assert_eq!(project.bytes("a"), b"one\r\ntwo\r\n");
    assert!(!project.root.join("b").exists());
}
