use flynn_workspace::FileTool::{self, Edit, Grep, Ls, Read, Write};
use proptest::prelude::*;
use serde_json::{Map, Value, json};

use crate::project::{Project, assert_has, seeded};

#[test]
fn the_specs_are_small_and_describe_what_the_tools_accept() {
    let project = Project::new();
    let mut size = 0;
    for tool in FileTool::ALL {
        let spec = tool.spec();
        let schema: Value = serde_json::from_str(&spec.schema).unwrap();
        let offered =
            json!({"name": spec.name, "description": spec.description, "input_schema": schema});
        size += offered.to_string().len();

        let sample = |(name, property): (&String, &Value)| match property["type"].as_str() {
            Some("integer") => (name.clone(), json!(1)),
            Some("boolean") => (name.clone(), json!(true)),
            _ => (name.clone(), json!(name)),
        };
        let all: Map<_, _> = schema["properties"].as_object().unwrap().iter().map(sample).collect();
        project.prepare(tool, all.clone().into()).unwrap();
        for name in all.keys() {
            let mut fewer = all.clone();
            fewer.remove(name);
            let is_required = schema["required"].as_array().unwrap().contains(&json!(name));
            assert_eq!(project.prepare(tool, fewer.into()).is_err(), is_required, "{name}");
        }
    }
    assert!(size < 3500, "{size}");
}

#[test]
fn bad_arguments_are_explained() {
    let project = Project::new();
    for (tool, arguments, reason) in [
        (Write, r#"{"path":"a","content":"hal"#, "not valid JSON: EOF while parsing a string"),
        (Read, r#"{"path":"a"}{"path":"b"}"#, "not valid JSON: trailing characters"),
        (Read, r#"["a", 1, 2]"#, "one JSON object"),
        (Read, "", "missing field `path`."),
        (Read, r#"{"file":"a"}"#, "expected one of `path`, `offset`, `limit`"),
        (Read, r#"{"path":"a","offset":"5"}"#, "Bad argument `offset`: invalid type"),
        (Read, r#"{"path":""}"#, "must name a file"),
        (Write, r#"{"path":"new/","content":""}"#, "must name a file"),
        (Write, r#"{"path":"~/notes","content":""}"#, "~ is not expanded"),
        (Ls, r#"{"path":"a\u0000b"}"#, "NUL"),
        (Grep, r#"{"pattern":"main("}"#, "unclosed group"),
        (Grep, r#"{"pattern":"a\nb"}"#, "within one line"),
        (Grep, r#"{"pattern":"a","glob":"[a"}"#, "Bad glob [a"),
    ] {
        assert_has(&tool.prepare(&project.root, arguments).unwrap_err(), reason);
    }
}

#[test]
fn blank_arguments_and_nulls_mean_the_defaults() {
    let project = Project::with("a", "x");
    assert_eq!(Ls.prepare(&project.root, " ").unwrap().intent().subject, ".");
    assert_eq!(project.ok(Read, json!({"path": "a", "offset": null, "limit": 0})), "1\tx");
}

#[test]
fn a_huge_argument_is_not_echoed() {
    let project = Project::new();
    let huge = "日本語".repeat(50_000);
    for (tool, arguments) in [
        (Read, json!({"path": huge})),
        (Read, json!({"path": "a", "limit": huge})),
        (Edit, json!({&huge: 1})),
        (Grep, json!({"pattern": format!("({huge}")})),
    ] {
        assert!(project.prepare(tool, arguments).unwrap_err().len() < 500);
    }
    let search = project.prepare(Grep, json!({"pattern": "a語".repeat(200)})).unwrap();
    assert!(search.intent().subject.len() < 130);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_pattern_gets_an_answer(pattern in r"[a語*?\[\]{},!\\()^$|+-]{0,8}", number: usize) {
        let project = Project::with("a/語", "a語\n\n");
        for (tool, arguments) in [
            (FileTool::Glob, json!({"pattern": pattern})),
            (Grep, json!({"pattern": pattern, "context": number})),
            (Grep, json!({"pattern": "a", "glob": pattern})),
            (Read, json!({"path": "a/語", "offset": number, "limit": number})),
        ] {
            prop_assert!(!project.call(tool, arguments).result.text.is_empty());
        }
    }
}
