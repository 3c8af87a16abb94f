//! Refusals, as programs print them.

use flynn_commands::refused_paths;

#[test]
fn finds_the_path() {
    for output in [
        "bash: line 1: /a/b: Permission denied",
        "dash: 1: cannot create /a/b: Read-only file system",
        "touch: cannot touch '/a/b': Permission denied",
        "mkdir: cannot create directory ‘/a/b’: Permission denied",
        "chmod: changing permissions of '/a/b': Operation not permitted",
        "sed: can't read /a/b: Permission denied",
        "tar: /a/b: Cannot open: Permission denied",
        "error: could not lock config file /a/b: Permission denied",
        "PermissionError: [Errno 13] Permission denied: '/a/b'",
        "Error: EACCES: permission denied, open '/a/b'",
        "npm error Error: EROFS: read-only file system, mkdir '/a/b'",
        "error: failed to open `/a/b`\n\nCaused by:\n  Permission denied (os error 13)",
        "error: failed to open: /a/b\n\nCaused by:\n  Read-only file system (os error 30)",
        "error: Permission denied (os error 13) at path \"/a/b\"",
        "/usr/bin/ld: cannot open output file /a/b: Permission denied",
        "go: creating work dir: mkdir /a/b: permission denied",
    ] {
        assert_eq!(refused_paths(&format!("before\n{output}\nafter")), ["/a/b"], "{output}");
    }
}

#[test]
fn relative_paths_are_as_printed() {
    assert_eq!(refused_paths("Fatal error: can't create ro/a.o: Permission denied"), ["ro/a.o"]);
    assert_eq!(refused_paths("tee: ../a b: Permission denied"), ["../a b"]);
}

#[test]
fn at_most_eight_and_no_repeats() {
    let output: String = (0..99).map(|n| format!("a: /{}: Permission denied\n", n / 2)).collect();
    assert_eq!(refused_paths(&output), ["/0", "/1", "/2", "/3", "/4", "/5", "/6", "/7"]);
    assert!(refused_paths("cat: '/a': No such file or directory").is_empty());
}
