use bstr::ByteSlice;
use flynn_workspace::FileTool::Edit;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::project::{Project, seeded};

fn edit(old: &str, new: &str) -> Value {
    json!({"path": "a", "old_text": old, "new_text": new})
}

#[track_caller]
fn assert_edit(before: impl AsRef<[u8]>, old: &str, new: &str, after: impl AsRef<[u8]>) {
    let project = Project::with("a", before);
    project.ok(Edit, edit(old, new));
    assert_eq!(project.bytes("a").as_bstr(), after.as_ref().as_bstr());
}

#[track_caller]
fn assert_refused(content: &str, old: &str, reason: &str) {
    let project = Project::with("a", content);
    project.refused(Edit, edit(old, "new"), reason);
    assert_eq!(project.bytes("a"), content.as_bytes());
}

#[test]
fn crlf_a_mark_and_a_missing_final_newline_are_kept() {
    assert_edit("\u{feff}a\r\nb\r\nc", "a\nb", "A\nx\nB", "\u{feff}A\r\nx\r\nB\r\nc");
    assert_edit("a\r\nb", "b", "b\nc", "a\r\nb\r\nc");
    assert_edit("a\r\nb\r\nc\r\n", "\nb", "", "a\r\nc\r\n");
    assert_edit("a\nb\n", "a\r\nb", "A\r\nB", "A\nB\n");
}

#[test]
fn each_line_of_a_mixed_file_keeps_its_own_end() {
    assert_edit("a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nc\nD", "A\r\nb\nc\r\nD\n");
    assert_edit("a\nb\r\nc\n", "a\nb\nc", "a\nnew\nb\nc", "a\nnew\r\nb\r\nc\n");
}

#[test]
fn an_invalid_byte_elsewhere_survives() {
    let rest = [&b"\n".repeat(89)[..], b"caf\xE9\n"].concat();
    assert_edit([b"one", &rest[..]].concat(), "one", "é", ["é".as_bytes(), &rest].concat());
}

#[test]
fn indentation_follows_the_file() {
    let tabs = "if a {\n\tif b {\n\t\tgo()\n\t}\n}\n";
    let longer = "if a {\n\tif b {\n\t\tgo()\n\t\tstop()\n\t}\n}\n";
    assert_edit(tabs, "  if b {\n    go()", "  if b {\n    go()\n    stop()", longer);
    assert_edit(tabs, "        go()\n    }", "        go()\n        stop()\n    }", longer);
    assert_edit(
        "def f():\n    go()\n",
        "\tgo()",
        "\tif a:\n\t\tgo()",
        "def f():\n    if a:\n        go()\n",
    );
}

#[test]
fn indentation_that_fits_two_places_is_not_guessed() {
    assert_refused("\tgo()\n\t\tgo()\n", "    go()", "in white space only");
    assert_refused("\tgo()\n\tgo()\n", "    go()", "more than once, at lines 1, 2");
}

#[test]
fn a_miss_shows_the_closest_lines() {
    let content = "use std::io;\n\nfn total(items: &[u32]) -> u32 {\n    items.iter().sum()\n}\n";
    assert_refused(
        content,
        "fn total(items: &[u32]) -> u32 {\n    items.iter().count()",
        "3\tfn total(items: &[u32]) -> u32 {\n4\t    items.iter().sum()\n[Line 4 is the first to differ.]",
    );
    assert_refused(content, "4\t    items.iter().sum()", "4\t    items.iter().sum()");
    assert_refused(content, "SELECT * FROM x", "Nothing like it");
    assert_refused("", "\n", "Nothing like it");
}

#[test]
fn empty_or_ambiguous_old_text_changes_nothing() {
    assert_refused("a", "", "old_text is empty");
    assert_refused("new", "new", "the same");
    assert_refused("x\ny\nx\n", "x", "more than once, at lines 1, 3");
    assert_refused("}\n}\n}\n", "}\n}", "more than once");
    assert_refused(&"x\n".repeat(50), "x", "9, 10 and 40 more");
    assert_refused("x\0", "x", "binary");
}

#[test]
fn replace_all_replaces_each_occurrence_within_the_size_limit() {
    let all =
        |new: &str| json!({"path": "a", "old_text": "x", "new_text": new, "replace_all": true});
    let project = Project::with("a", "x x\r\ny\nx\n");
    assert_eq!(project.ok(Edit, all("1\n2")), "Edited a: 3 replacements at lines 1, 3.");
    assert_eq!(project.bytes("a"), b"1\r\n2 1\r\n2\r\ny\n1\n2\n");
    Project::with("a", "x".repeat(5000)).refused(Edit, all(&"y".repeat(5000)), "limit of 16 MiB");
}

#[test]
fn three_edits_prepared_in_one_turn_land_in_order() {
    let project = Project::new();
    let calls = [("a", "b"), ("b", "c d"), ("d", "e")]
        .map(|(old, new)| project.prepare(Edit, edit(old, new)));
    project.put("a", "a");
    for call in calls {
        assert!(project.run(call.unwrap()).files[0].version.is_some());
    }
    assert_eq!(project.bytes("a"), b"c e");
}

#[test]
fn a_3_mb_line_can_be_edited() {
    let line = |middle| format!("{0}{middle}{0}", "x".repeat(1_500_000));
    assert_edit(line("old"), "old", "new", line("new"));
}

fn surroundings() -> impl Strategy<Value = Vec<u8>> {
    let piece =
        prop::sample::select(vec![&b"a"[..], b"\n", b"\r\n", b"\xE9", b"\t", "語".as_bytes()]);
    prop::collection::vec(piece, 0..8).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn only_the_target_bytes_change(
        head in surroundings(),
        target in "<(a|語|\n|\r\n){0,6}>",
        tail in surroundings(),
        new in "[a語\n]{0,6}",
    ) {
        let project = Project::with("a", [&head, target.as_bytes(), &tail].concat());
        project.ok(Edit, edit(&target.replace('\r', ""), &new));
        let after = project.bytes("a");
        let middle = after.strip_prefix(&head[..]).and_then(|rest| rest.strip_suffix(&tail[..]));
        prop_assert_eq!(middle.map(|middle| middle.replace("\r\n", "\n")), Some(new.into_bytes()));
    }
}
