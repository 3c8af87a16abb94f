//! Any arguments through the file tools, and any command through the guard on the check.
//!
//! A call runs only if its path is inside the scratch project. No command is ever run.

#![no_main]

mod scratch;

use std::path::{Component, Path};
use std::sync::atomic::AtomicBool;

use arbitrary::{Arbitrary, Unstructured};
use flynn_core::Capability;
use flynn_fuzz::{Damage, any, fill, phrase, pick};
use flynn_workspace::{FileTool, Prepared, altered_since, check_baseline, parse_arguments};
use scratch::{PLAIN, SECRET, Scratch};
use serde_json::{Map, Value};

/// A page, and room for its closing notes.
const MOST_OUTPUT_BYTES: usize = 32_000;

const CALLS: &[(FileTool, &str)] = &[
    (FileTool::Read, r#"{"path":@}"#),
    (FileTool::Read, r#"{"path":@,"offset":#,"limit":#}"#),
    (FileTool::Write, r#"{"path":@,"content":$}"#),
    (FileTool::Edit, r#"{"path":@,"old_text":$,"new_text":$}"#),
    (FileTool::Edit, r#"{"path":@,"old_text":$,"new_text":$,"replace_all":true}"#),
    (FileTool::Glob, r#"{"pattern":$}"#),
    (FileTool::Glob, r#"{"path":@,"pattern":@}"#),
    (FileTool::Grep, r#"{"pattern":$,"context":#}"#),
    (FileTool::Grep, r#"{"path":@,"pattern":$,"glob":@,"ignore_case":true}"#),
    (FileTool::Ls, r#"{"path":@}"#),
];

#[rustfmt::skip]
const PATHS: &[&str] = &[
    "plain.txt", "src/a.py", "link", "a.png", "src/", "../", "./", "up/", "project/", "outside",
    "loop/", "new", "/", "~", "*", "**/", "!", "{", ",", "}",
];

#[rustfmt::skip]
const TEXTS: &[&str] = &[
    "one", "two", "aa", "\u{e9}", "\n", "\r\n", "\t", "    ", ":", "\u{feff}", "\u{fffd}", ".", "*",
    "^", "$", "(", ")", "[", "]", "|", "\\b",
];

#[rustfmt::skip]
const SHELL: &[&str] = &[
    "sh ", "python3 ", "node ", ". ", "cd ", "make ", "just ", "npm ", "awk ", "cargo ", "pytest ",
    "timeout 5s ", "-c ", "-m ", "-n ", "-C ", "-f ", "--file=", "./", "../", "up/", "src", "/a.py",
    "check.sh", "link", "outside", "loop", " ", "'", "\"", "\\", "$(", "(", ")", ";", "\n", "#",
    "2>&", "<",
];

#[derive(Arbitrary, Debug)]
enum Script {
    Call(#[arbitrary(with = call)] (FileTool, String), Vec<Damage>),
    Check(#[arbitrary(with = command)] String),
}

fn call(u: &mut Unstructured<'_>) -> arbitrary::Result<(FileTool, String)> {
    let (tool, template) = pick(u, CALLS);
    let mut pieces = template.split('@');
    let mut arguments = fill(u, pieces.next().unwrap(), TEXTS);
    for piece in pieces {
        arguments += &(fill(u, "$", PATHS) + &fill(u, piece, TEXTS));
    }
    Ok((tool, arguments))
}

fn command(u: &mut Unstructured<'_>) -> arbitrary::Result<String> {
    Ok(std::iter::from_fn(|| any::<bool>(u).then(|| phrase(u, SHELL))).collect())
}

libfuzzer_sys::fuzz_target!(|script: Script| match script {
    Script::Call((tool, arguments), damage) => call_tool(tool, &Damage::text(arguments, &damage)),
    Script::Check(command) => guard_check(&command),
});

fn call_tool(tool: FileTool, arguments: &str) {
    let json = Some(arguments.trim()).filter(|json| !json.is_empty()).unwrap_or("{}");
    let fields = serde_json::from_str::<Map<String, Value>>(json).ok();
    assert_eq!(parse_arguments(arguments).ok(), fields, "arguments were repaired or refused");

    let scratch = Scratch::new();
    let Ok(prepared) = tool.prepare(&scratch.root, arguments) else { return };
    let fields = Value::from(fields.expect("a tool took arguments that are not a JSON object"));
    let intent = prepared.intent();
    assert!(!intent.subject.contains(char::is_control), "the subject is not fit for a terminal");
    let path = match (&intent.needs[..], intent.read_only) {
        ([Capability::Read(path)], true) | ([Capability::Write(path)], false) => Path::new(path),
        _ => panic!("odd needs: {intent:?}"),
    };
    assert!(path.is_absolute() && path.components().all(|name| name != Component::ParentDir));
    assert!(!path.ancestors().any(Path::is_symlink), "{path:?} has a link in it");
    // A glob's leading folders go into the path too.
    if !matches!(tool, FileTool::Glob | FileTool::Grep)
        && let Some(named) = fields["path"].as_str()
        && let Ok(real) = scratch.root.join(named).canonicalize()
    {
        assert_eq!(path, real, "the kernel resolves the path differently");
    }
    if path.starts_with(&scratch.root) {
        let expected = edited_plainly(&fields).filter(|_| path.ends_with("project/plain.txt"));
        run(prepared, path, &scratch, expected);
    }
}

fn run(prepared: Prepared, path: &Path, scratch: &Scratch, expected: Option<String>) {
    let read_only = prepared.intent().read_only;
    let mut before = scratch.contents();
    let result = prepared.run(None, &AtomicBool::new(false)).result;
    let mut after = scratch.contents();
    assert!(!result.text.contains(SECRET), "a file outside the project was shown");
    assert!(result.text.len() <= MOST_OUTPUT_BYTES);
    if !read_only && !result.is_error {
        before.remove(path);
        let written = after.remove(path).expect("nothing was written");
        assert!(expected.is_none_or(|text| text.as_bytes() == written), "the edit went wrong");
    }
    assert_eq!(before, after, "a call changed what it was not admitted to");
}

/// What an edit makes of [`PLAIN`], if it quotes it exactly and brings no line ends of another kind.
fn edited_plainly(fields: &Value) -> Option<String> {
    let (old, new) = (fields["old_text"].as_str()?, fields["new_text"].as_str()?);
    (PLAIN.contains(old) && !new.contains('\r')).then(|| PLAIN.replace(old, new))
}

fn guard_check(command: &str) {
    let scratch = Scratch::new();
    let command = format!("sh check.sh\n{command}");
    let baseline = check_baseline(&scratch.root, &command, "");
    let files: Vec<_> = baseline.lines().map(|line| line.split_once(' ').unwrap().1).collect();
    assert!(files.contains(&"check.sh"), "what follows a script hides it");
    for file in files {
        let real = scratch.root.join(file).canonicalize().unwrap();
        assert!(real.starts_with(&scratch.root) && real.is_file(), "{file} is not the project's");
    }
    assert_eq!(altered_since(&scratch.root, &baseline), []);
}
