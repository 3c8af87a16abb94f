use flynn_core::*;

use crate::bench::Bench;

fn bench() -> Bench {
    Bench::with(|settings| {
        let mut tools = settings.tools.to_vec();
        for name in ["checkpoint", "rewind"] {
            tools.push(ToolSpec { name: name.into(), ..tools[0].clone() });
            settings.grant.0.push(Capability::Tool(name.into()));
        }
        settings.tools = tools.into();
    })
}

#[test]
fn a_rewind_drops_the_turns_since_its_mark_and_keeps_what_the_user_said() {
    let mut bench = bench();
    bench.use_tool("checkpoint", "here");
    let marked = bench.request().clone();
    bench.call_tools(&[("read", "/project/a")]);
    bench.feed(Input::Steer("STEER".into()));
    bench.finish_tool("/project/a", ToolOutput::text("A"));
    bench.use_tool("rewind", "here");

    let (kept, since) = bench.request().messages.split_at(marked.messages.len());
    assert_eq!((kept, since.len()), (&marked.messages[..], 2));
    assert_eq!(since[0], Message::User("STEER".into()));
    assert!(bench.last_user_text().ends_with("\nNOTE"));
    assert_ne!(bench.request().edition, marked.edition);
}

#[test]
fn a_rewind_goes_to_the_latest_mark_of_its_name_or_of_all() {
    for (name, last_kept, turns) in [("a", "a", 3), ("", "b", 4)] {
        let mut bench = bench();
        ["a", "b", "a", "b"].into_iter().for_each(|mark| _ = bench.use_tool("checkpoint", mark));
        bench.use_tool("read", "/project/a");
        bench.use_tool("rewind", name);
        assert_eq!(
            (bench.results()[0], bench.request().messages.len()),
            (last_kept, 2 * turns + 2)
        );
    }
}

#[test]
fn a_rewind_with_no_such_mark_is_refused_and_names_those_there_are() {
    let mut bench = bench();
    bench.call_tools(&[("checkpoint", "failed")]);
    bench.finish_tool("failed", ToolOutput::error("no"));
    bench.call_tools(&[("rewind", "")]);
    assert_eq!(bench.results(), ["There is no checkpoint to rewind to."]);

    bench.use_tool("checkpoint", "kept");
    bench.use_tool("checkpoint", "dropped");
    bench.use_tool("rewind", "kept");
    bench.call_tools(&[("rewind", "dropped")]);
    assert_eq!(bench.results(), [r#"There is no such checkpoint. They are: "kept"."#]);
}

#[test]
fn a_rewind_waits_for_the_rest_of_its_turn_and_outlasts_a_cancel() {
    let mut bench = bench();
    bench.use_tool("checkpoint", "here");
    bench.call_tools(&[("rewind", "here"), ("write", "/project/a")]);
    let after_rewind = bench.finish_tool("here", ToolOutput::text("ok"));
    assert_eq!(after_rewind, ["dispatch.end", "dispatch.start"]);
    bench.feed(Input::Cancel);
    bench.finish_tool("/project/a", ToolOutput::text("ok"));
    assert_eq!(bench.resume(None, None), ["run.resumed", "context.rewound", "dispatch.start"]);
    assert_eq!(bench.results(), ["here"]);
}

#[test]
fn after_a_rewind_neither_a_file_version_nor_a_token_count_is_relied_on() {
    let mut bench = bench();
    bench.use_tool("checkpoint", "here");
    bench.call_tools(&[("read", "/project/a")]);
    let read = FileFact { path: "/project/a".into(), change: None, version: Some("1".into()) };
    let long = ToolOutput { files: vec![read], ..ToolOutput::text("x".repeat(50_000)) };
    bench.finish_tool("/project/a", long);
    bench.use_tool("rewind", "here");

    let event = &bench.log.last().unwrap().event;
    let Event::DispatchStart { action: Action::Model(held), .. } = event else { panic!() };
    assert!((1_024..5_000).contains(&held.input_bound), "{held:?}");
    bench.call_tools(&[("write", "/project/a")]);
    assert_eq!(bench.tools.values().next().unwrap().known_versions.len(), 0);
}
