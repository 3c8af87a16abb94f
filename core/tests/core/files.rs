use flynn_core::*;

use crate::bench::Bench;

fn snapshot(tree: &str, changes: &[(&str, Change)]) -> Snapshot {
    let changes = changes.iter().map(|(path, change)| (path.to_string(), *change)).collect();
    Snapshot { tree: tree.into(), changes, ..Snapshot::default() }
}

fn rescan(tree: &str) -> Input {
    Input::Files { snapshot: snapshot(tree, &[("theirs", Change::Created)]), job_ran: false }
}

pub fn restore(purpose: Purpose) -> Input {
    let (folder, before, after) = Default::default();
    Input::Restore(Restoration { purpose, folder, before, after })
}

#[test]
fn a_rescan_is_recorded_only_if_it_differs_and_the_run_works() {
    let mut bench = Bench::start();
    assert_eq!(bench.feed(rescan("1")), ["files.recorded"]);
    assert_eq!(bench.feed(rescan("1")), [""; 0]);
    bench.say("done");
    assert_eq!(bench.feed(rescan("2")), [""; 0]);
    assert_eq!(bench.mission.tree().unwrap(), "1");
    assert_eq!(bench.mission.changes().len(), 0, "the user's edits are not the run's");
}

#[test]
fn the_changes_of_calls_add_up_to_their_net_effect() {
    use Change::*;
    let mut bench = Bench::start();
    let first = snapshot("1", &[("temp", Created), ("new", Created), ("old", Deleted)]);
    let second = snapshot("2", &[("temp", Deleted), ("new", Modified), ("old", Created)]);
    for snapshot in [first, Snapshot { unlisted: 9, ..second }] {
        bench.call_tools(&[("bash", "ls")]);
        bench.finish_tool("ls", ToolOutput { snapshot: Some(snapshot), ..ToolOutput::text("") });
    }
    let net = [("/project/new".into(), Created), ("/project/old".into(), Modified)];
    assert_eq!((bench.mission.changes(), bench.mission.tally().wide_changes), (&net.into(), 1));
}

#[test]
fn a_tool_that_names_its_changes_is_not_charged_with_others() {
    let mut bench = Bench::start();
    bench.call_tools(&[("write", "/project/a")]);
    let fact = FileFact { path: "/project/a".into(), change: Some(Change::Created), version: None };
    let snapshot = Some(snapshot("1", &[("a", Change::Created), ("theirs", Change::Created)]));
    bench.finish_tool(
        "/project/a",
        ToolOutput { files: vec![fact], snapshot, ..ToolOutput::text("") },
    );
    assert_eq!(Vec::from_iter(bench.mission.changes().keys()), ["/project/a"]);
    assert_eq!(bench.mission.tree().unwrap(), "1");
}

#[test]
fn a_restoration_leaves_a_crashed_run_alone_though_its_retry_is_due() {
    let mut bench = Bench::start();
    bench.fail(Fault::new(FaultKind::Unavailable, ""));
    bench.now = bench.mission.wake_at().unwrap();
    assert_eq!(bench.feed(restore(Purpose::Merge)), ["files.restored"]);
    assert_eq!((bench.status(), bench.mission.restored()), (None, Some(Purpose::Merge)));
}

#[test]
fn the_next_resume_tells_the_model_once_of_any_undos_and_never_of_a_merge() {
    let (undo, unmerge) = (Purpose::Undo { to: 0, unsure_too: false }, Purpose::Unmerge { to: 0 });
    for (purposes, notices) in
        [([undo, undo, Purpose::Merge], 1), ([Purpose::Merge, unmerge, unmerge], 0)]
    {
        let mut bench = Bench::start();
        bench.say("done");
        purposes.into_iter().for_each(|purpose| _ = bench.feed(restore(purpose)));
        assert_eq!(bench.status(), Some(Status::Unverified));
        for _ in 0..2 {
            bench.resume(Some("MORE"), None);
            assert_eq!((bench.last_user_text(), bench.mission.restored()), ("MORE", None));
            bench.say("done");
        }
        let told = bench.user_texts().into_iter().filter(|text| text.contains("undone"));
        assert_eq!(told.count(), notices);
    }
}
