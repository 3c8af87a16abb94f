use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::AtomicBool;

use flynn_core::Capability;
use flynn_workspace::FileTool::{self, Edit, Glob, Grep, Ls, Read, Write};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::project::{Project, seeded};

fn linked_project() -> Project {
    let project = Project::with("src/a.txt", "inside");
    project.put("../outside/deep/a.txt", "secret");
    project.link("near", "src");
    project.link("far", "../outside/deep");
    project.link("src/absolute", project.path("../outside"));
    project.link("dangling", "far/new.txt");
    project
}

fn every_call(folder: &str) -> [(FileTool, Value); 6] {
    let path = format!("{folder}/a.txt");
    [
        (Read, json!({"path": path})),
        (Write, json!({"path": path, "content": "new"})),
        (Edit, json!({"path": path, "old_text": "e", "new_text": "E"})),
        (Glob, json!({"pattern": "*", "path": folder})),
        (Grep, json!({"pattern": "e", "path": folder})),
        (Ls, json!({"path": folder})),
    ]
}

#[test]
fn an_intent_names_where_the_path_really_leads() {
    let project = linked_project();
    for (path, real) in [
        ("./near//a.txt", "src/a.txt"),
        ("new/folder/../b.txt", "new/b.txt"),
        ("far/a.txt", "../outside/deep/a.txt"),
        ("far/../b.txt", "../outside/b.txt"),
        ("missing/../far/a.txt", "../outside/deep/a.txt"),
        ("near/absolute/b.txt", "../outside/b.txt"),
        ("dangling", "../outside/deep/new.txt"),
    ] {
        let intent = project.prepare(Write, json!({"path": path, "content": ""})).unwrap().intent();
        assert_eq!(intent.needs, [Capability::Write(project.path(real).display().to_string())]);
        assert!(!intent.read_only);
    }
    let intent =
        project.prepare(Read, json!({"path": project.path("near/a.txt")})).unwrap().intent();
    assert_eq!((&*intent.subject, intent.read_only), ("src/a.txt", true));
}

#[test]
fn a_glob_needs_the_folder_that_it_starts_from() {
    let project = linked_project();
    let outside = project.path("../outside").display().to_string();
    for pattern in ["../outside/**/*.txt", "far/../*", &format!("{outside}/*"), "src/absolute/x"] {
        for (tool, arguments) in
            [(Glob, json!({"pattern": pattern})), (Grep, json!({"pattern": "x", "glob": pattern}))]
        {
            let needs = project.prepare(tool, arguments).unwrap().intent().needs;
            assert_eq!(needs, [Capability::Read(outside.clone())], "{pattern}");
        }
    }
    let found = project.ok(Glob, json!({"pattern": "../outside/*/*.txt"}));
    assert_eq!(found, format!("{outside}/deep/a.txt"));
    for pattern in ["*/../../outside/*", "{..,src}/*", ".."] {
        project.refused(Glob, json!({"pattern": pattern}), ".. can only be");
    }
}

#[test]
fn a_path_that_cannot_be_named_truthfully_is_refused() {
    let project = Project::new();
    project.link("ping", "pong");
    project.link("pong", "ping");
    project.link("odd", OsStr::from_bytes(b"caf\xE9"));
    project.refused(Read, json!({"path": "ping"}), "loop");
    project.refused(Read, json!({"path": "odd"}), "not UTF-8");
}

#[test]
fn a_folder_swapped_for_a_link_after_preparing_is_not_followed() {
    for (tool, arguments) in every_call("src/deep") {
        let project = linked_project();
        project.put("src/deep/a.txt", "inside");
        let prepared = project.prepare(tool, arguments).unwrap();
        fs::rename(project.path("src"), project.path("moved")).unwrap();
        project.link("src", "../outside");
        assert!(project.run(prepared).result.is_error, "{tool:?}");
        assert_eq!(project.bytes("../outside/deep/a.txt"), b"secret");
    }
}

#[test]
fn a_file_swapped_for_a_link_after_preparing_is_not_followed() {
    for (tool, arguments) in every_call("src") {
        let project = linked_project();
        let prepared = project.prepare(tool, arguments).unwrap();
        project.remove("src/a.txt");
        project.link("src/a.txt", "../far/a.txt");
        assert!(!project.run(prepared).result.text.contains("secret"), "{tool:?}");
        assert_eq!(project.bytes("../outside/deep/a.txt"), b"secret");
    }
}

#[test]
fn a_stopped_call_does_nothing() {
    let project = linked_project();
    for (tool, arguments) in every_call("src") {
        let output = project.prepare(tool, arguments).unwrap().run(None, &AtomicBool::new(true));
        assert!(output.result.is_error && output.files.is_empty());
    }
    assert_eq!(project.bytes("src/a.txt"), b"inside");
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn resolving_agrees_with_the_kernel(path in r"((src|near|far|absolute|deep|\.|\.\.)/){0,4}\.") {
        let project = linked_project();
        if let Ok(real) = project.root.join(&path).canonicalize() {
            let needs = project.prepare(Ls, json!({"path": path})).unwrap().intent().needs;
            prop_assert_eq!(needs, [Capability::Read(real.display().to_string())]);
        }
    }
}
