//! The deny list, for searches, instructions and the check.

use flynn_tree::{InMemory, Omission, omissions};
use flynn_workspace::{
    Denied, FileTool, capture_except, check_baseline_except, instructions_except,
};
use serde_json::json;

use crate::project::Project;

fn denying(project: &Project, paths: &str) -> Denied {
    paths.split(' ').map(|path| project.root.join(path)).collect()
}

#[test]
fn searches_pass_over_what_is_denied() {
    let project = Project::new();
    project.put_all(".env .envrc keys/a src/keys", "token");
    let denied = denying(&project, ".env keys absent");
    for (tool, arguments, expected) in [
        (FileTool::Glob, json!({"pattern": "*"}), ".envrc\nsrc/\nsrc/keys"),
        (FileTool::Ls, json!({}), ".envrc\nsrc/"),
        (FileTool::Grep, json!({"pattern": "token"}), ""),
    ] {
        let call = project.prepare(tool, arguments).unwrap().denying(denied.clone());
        let text = project.run(call).result.text.to_string();
        assert!(text.contains(expected) && text.matches(".env").count() == 1, "{text}");
        assert_eq!(text.matches("keys").count(), usize::from(tool != FileTool::Ls), "{text}");
    }
}

#[test]
fn instructions_and_baselines_do_not_read_what_is_denied_even_through_a_link() {
    let project = Project::new();
    project.put_all(".env tests/kept tests/key run.sh", "token");
    project.link("AGENTS.md", ".env");
    project.link("tests/linked", "../.env");
    let denied = denying(&project, ".env tests/key run.sh");
    assert_eq!(instructions_except(&project.root, &denied).unwrap(), []);
    let baseline = check_baseline_except(&project.root, "sh run.sh", "", &denied);
    assert!(baseline.lines().count() == 1 && baseline.contains("tests/kept"), "{baseline}");
}

#[test]
fn a_capture_omits_what_is_denied_even_if_it_is_absent() {
    let (project, store) = (Project::with("keys/a", "token"), InMemory::default());
    let paths = ["keys/a".into(), "absent".into()].into();
    let denied = denying(&project, "keys absent");
    let tree = capture_except(&project.root, &paths, &denied, &store).unwrap();
    let mut omitted = omissions(&store, tree).unwrap();
    omitted.sort_by(|a, b| a.0.cmp(&b.0));
    assert_eq!(omitted, [("absent".into(), Omission::Denied), ("keys".into(), Omission::Denied)]);
}
