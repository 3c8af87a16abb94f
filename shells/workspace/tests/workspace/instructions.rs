use std::io;

use flynn_workspace::{instructions, read_text, read_text_from};

use crate::project::{Project, assert_has};

fn texts(project: &Project, folder: &str) -> Vec<String> {
    instructions(&project.path(folder)).unwrap().into_iter().map(|found| found.text).collect()
}

#[test]
fn instructions_run_from_the_top_of_the_repository_down() {
    let project = Project::with("../AGENTS.md", "above");
    project.put("AGENTS.md", "top");
    project.put("a/b/Agents.MD", "\u{feff}near\r\nest\r\n");
    project.put("a/b/c/AGENTS.md", "below");
    assert_eq!(texts(&project, "a/b"), ["near\nest\n"]);
    project.put(".git", "gitdir: elsewhere");
    assert_eq!(texts(&project, "a/b"), ["top", "near\nest\n"]);
    assert_eq!(instructions(&project.root).unwrap()[0].path, project.path("AGENTS.md"));
}

#[test]
fn a_link_is_followed_only_to_the_projects_own_files() {
    let project = Project::with("docs/rules.md", "rules");
    project.put_all("../private .git/config", "secret");
    project.link("app/AGENTS.md", "../docs/rules.md");
    assert_eq!(texts(&project, "app"), ["rules"]);

    project.link("hop", "..");
    for target in ["../private", "hop/private", ".git/config"] {
        project.link("AGENTS.md", target);
        assert_has(&instructions(&project.root).unwrap_err().to_string(), "AGENTS.md links to");
        project.remove("AGENTS.md");
    }
}

#[test]
fn unusable_instructions_are_named_with_the_cause() {
    let project = Project::new();
    project.fifo("fifo/AGENTS.md");
    project.link("dangling/AGENTS.md", "gone");
    project.put("latin/AGENTS.md", b"one\ncaf\xE9");
    project.put_sparse("huge/AGENTS.md", "");
    for (folder, cause) in [
        ("fifo", "FIFO"),
        ("dangling", "No such file"),
        ("latin", "line 2; save it as UTF-8"),
        ("huge", "limit of 128 KiB"),
    ] {
        let error = instructions(&project.path(folder)).unwrap_err().to_string();
        assert_has(&error, &format!("{folder}/AGENTS.md"));
        assert_has(&error, cause);
    }
}

#[test]
fn text_is_normalised_and_bounded() {
    let project = Project::with("goal.txt", "\u{feff}a\r\nb");
    assert_eq!(read_text(&project.path("goal.txt")).unwrap(), "a\nb");
    assert!(read_text(&project.path("missing")).unwrap_err().is_not_found());
    assert!(!read_text(&project.root).unwrap_err().is_not_found());
    let endless = read_text_from(io::repeat(b'y'), "standard input").unwrap_err();
    assert_has(&endless.to_string(), "standard input is larger than the limit of 1024 KiB");
}
