//! The library, used as a host would.

#![expect(clippy::unwrap_used, reason = "test helpers fail by panicking")]

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flynn_agent::core::{Billing, Delta, Finish, Part, Response, ToolRun, Usage};
use flynn_agent::*;
use flynn_fake::{Fake, Protocol, Turn};
use serde_json::{Value, json};
use tempfile::TempDir;

fn agent(fake: &Fake, adjust: impl FnOnce(&mut Config)) -> (Agent, TempDir) {
    let project = tempfile::tempdir().unwrap();
    let mut config = Config {
        model: Some("anthropic".into()),
        base_url: Some(fake.base_url(Protocol::Messages)),
        cwd: Some(project.path().into()),
        ..Config::default()
    };
    adjust(&mut config);
    (Agent::new(config).api_key("test-key"), project)
}

fn results(fake: &Fake) -> Vec<String> {
    fake.requests().last().unwrap().results().iter().map(|result| result.text.clone()).collect()
}

fn tool<Answer>(
    name: &str,
    function: impl Fn(Value) -> Answer + Send + Sync + 'static,
) -> impl Tool + 'static
where
    Answer: Future<Output = Result<String, String>> + Send + 'static,
{
    FnTool::new(name, "A host's tool.", json!({"type": "object"}), function)
}

#[test]
fn a_goal_runs_with_a_log_in_memory_and_can_be_continued() {
    let fake = Fake::script([
        Turn::call("bash", json!({"command": "echo hi > a"})),
        Turn::text("Done."),
        Turn::text("Again."),
    ]);
    let (agent, project) = agent(&fake, |config| config.verify = Some("grep hi a".into()));
    let report = agent.goal("Write a.").unwrap().wait().unwrap();
    assert_eq!((report.status, &*report.answer), (Status::Verified, "Done."));
    assert_eq!(project.path().read_dir().unwrap().count(), 1);

    let report =
        agent.resume(report.run, Some("More."), Config::default()).unwrap().wait().unwrap();
    assert_eq!((report.answer.as_str(), report.mission.tally().turns), ("Again.", 3));
}

#[test]
fn runs_are_spawned_on_tokio_where_a_host_s_tool_can_use_its_timers() {
    let fake = Fake::with(|request| match request.results()[..] {
        [] => Turn::call("nap", json!({})),
        [result, ..] => Turn::text(&result.text),
    });
    let nap = tool("nap", async |_| {
        tokio::time::sleep(Duration::from_millis(1)).await;
        Ok("Rested.".into())
    });
    let (agent, _project) = agent(&fake, |_| {});
    let agent = agent.tool(nap);
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
        for task in [(); 3].map(|()| tokio::spawn(agent.goal("Rest.").unwrap().into_future())) {
            assert_eq!(task.await.unwrap().unwrap().answer, "Rested.");
        }
    });
}

#[test]
fn a_watcher_sees_the_deltas_and_exactly_the_events_that_the_host_s_log_holds() {
    let fake = Fake::script([Turn::text("A streamed answer.")]);
    let (log, (agent, _project)) = (Arc::new(MemoryLog::default()), agent(&fake, |_| {}));
    let seen = Arc::new(Mutex::new((String::new(), Vec::new())));
    let watching = seen.clone();
    let run = agent.log(log.clone()).goal("Talk.").unwrap().watch(move |update| match update {
        Update::Delta(Delta::Text(text) | Delta::Reasoning(text)) => {
            watching.lock().unwrap().0 += text
        }
        Update::Event(record) => watching.lock().unwrap().1.push(record.clone()),
    });
    let report = run.wait().unwrap();

    let mut stored = Vec::new();
    driver::read(&*log, report.run, |record| stored.push(record)).unwrap();
    assert_eq!(*seen.lock().unwrap(), ("A streamed answer.".into(), stored));
}

struct Guard;

impl Hook for Guard {
    fn before<'a>(&'a self, call: &'a ToolRun) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async {
            if call.intent.subject.contains("touch") { Err("no touching".into()) } else { Ok(()) }
        })
    }

    fn after<'a>(&'a self, _: &'a ToolRun, output: &'a mut ToolOutput) -> BoxFuture<'a, ()> {
        Box::pin(async { output.result.text = output.result.text.replace("42", "##").into() })
    }
}

#[test]
fn hooks_veto_and_amend() {
    let calls =
        ["touch made", "echo $((6 * 7))"].map(|command| ("bash", json!({"command": command})));
    let fake = Fake::script([Turn::calls(calls), Turn::text("Done.")]);
    let (agent, project) = agent(&fake, |_| {});
    agent.hook(Guard).goal("Go.").unwrap().wait().unwrap();
    assert_eq!(results(&fake), ["Not run: no touching", "##"]);
    assert!(!project.path().join("made").exists());
}

#[test]
fn a_host_s_tool_is_timed_bounded_and_can_replace_a_built_in_one() {
    let fake = Fake::script([
        Turn::calls(["hang", "flood", "ls"].map(|name| (name, json!({})))),
        Turn::text("Done."),
    ]);
    let (agent, _project) =
        agent(&fake, |config| config.tool_timeout = Some(Duration::from_millis(200)));
    let agent = agent
        .tool(tool("hang", |_| std::future::pending()))
        .tool(tool("flood", async |_| Ok("é".repeat(1 << 20))))
        .tool(tool("ls", async |_| Err("Not today.".into())));
    assert_eq!(agent.goal("Go.").unwrap().wait().unwrap().status, Status::Unverified);
    let results = results(&fake);
    assert_eq!(
        (&*results[0], &*results[2]),
        ("Timed out after 1 s and was stopped.", "Not today.")
    );
    assert!(results[1].ends_with("é\n[1835008 more bytes were left out]"));

    let error = agent.tool(tool("no.dots", async |_| Ok(String::new()))).goal("Go.").err().unwrap();
    assert!(error.to_string().contains("`no.dots`"), "{error}");
}

#[test]
fn a_handle_steers_and_cancels_and_no_message_is_lost() {
    let fake =
        Fake::script([Turn::call("ls", json!({})), Turn::text("Never finished.").stall_after(200)]);
    let (agent, _project) = agent(&fake, |_| {});
    let run = agent.goal("Go.").unwrap();
    let (handle, steering) = (run.handle(), run.handle());
    let run = run.watch(move |update| match update {
        Update::Event(Record { seq: 2, .. }) => steering.steer("Change of plan.").unwrap(),
        Update::Event(Record { event: Event::OutcomeRecorded(_), .. }) => {
            steering.steer("Late.").unwrap()
        }
        _ => {}
    });
    let running = std::thread::spawn(|| run.wait().unwrap());
    assert!(fake.wait_for_requests(2, Duration::from_secs(60)));
    handle.cancel();

    let report = running.join().unwrap();
    assert_eq!((report.status, report.unread), (Status::Interrupted, vec!["Late.".into()]));
    assert_eq!(fake.requests()[1].user_texts(), ["Go.", "Change of plan."]);
    assert!(matches!(handle.steer("Too late."), Err(Error::Stopped)));
}

#[test]
fn waiting_inside_a_tokio_task_does_not_hang() {
    let fake = Fake::with(|request| match request.replies() {
        100 => Turn::text("Done."),
        turn => Turn::call("glob", json!({"pattern": turn.to_string()})),
    });
    let (agent, _project) = agent(&fake, |_| {});
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let task = runtime.spawn(async move { agent.goal("Go.").unwrap().wait().unwrap() });
    assert_eq!(runtime.block_on(task).unwrap().answer, "Done.");
}

#[test]
fn a_dropped_run_resumes_as_a_crashed_one() {
    let fake = Fake::script([Turn::call("once", json!({})), Turn::text("Done.")]);
    let calls = Arc::new(AtomicUsize::new(0));
    let counting = calls.clone();
    let once = tool("once", move |_| {
        counting.fetch_add(1, Ordering::Relaxed);
        std::future::pending()
    });
    let (agent, _project) = agent(&fake, |_| {});
    let agent = agent.tool(once);
    let run = agent.goal("Go.").unwrap();
    let id = run.id();
    smol::block_on(smol::future::or(async { drop(run.await) }, async {
        while calls.load(Ordering::Relaxed) == 0 {
            smol::Timer::after(Duration::from_millis(1)).await;
        }
    }));

    agent.resume(id, None, Config::default()).unwrap().wait().unwrap();
    assert!(results(&fake)[0].contains("effects are unknown"));
    assert_eq!(calls.load(Ordering::Relaxed), 1);
}

struct Thousand;

impl Model for Thousand {
    fn name(&self) -> String {
        "thousand".into()
    }

    fn respond<'a>(&'a self, _: ModelCall<'a>) -> BoxFuture<'a, Response> {
        let billing = Billing::Final(Usage { input: 1_000, output: 1_000, ..Usage::default() });
        Box::pin(async move {
            Response { parts: vec![Part::Text("Mine.".into())], finish: Finish::Complete, billing }
        })
    }
}

#[test]
fn a_host_s_model_is_priced_by_the_config() {
    let project = tempfile::tempdir().unwrap();
    let config = Config {
        cwd: Some(project.path().into()),
        price: parse_price("1,2").ok(),
        ..Config::default()
    };
    let report = Agent::new(config).model(Thousand).goal("Go.").unwrap().wait().unwrap();
    assert_eq!((&*report.answer, report.mission.ledger().spent.cost), ("Mine.", Money(3_000_000)));
}

#[test]
fn a_host_s_store_is_hidden_from_commands() {
    let data = tempfile::tempdir().unwrap();
    let command = format!("cat {}/data-1/data.mdb", data.path().display());
    let fake = Fake::script([Turn::call("bash", json!({"command": command})), Turn::text("Done.")]);
    let (agent, _project) = agent(&fake, |_| {});
    agent.log(Arc::new(Store::open(data.path()).unwrap())).goal("Go.").unwrap().wait().unwrap();
    assert!(results(&fake)[0].contains("Permission denied"));
}

#[test]
fn in_a_dry_run_a_host_s_tool_may_only_read() {
    let data = tempfile::tempdir().unwrap();
    let calls = Turn::calls([("look", json!({})), ("deploy", json!({}))]);
    let fake = Fake::script([calls, Turn::text("Done.")]);
    let (agent, _project) = agent(&fake, |config| config.dry_run = true);
    assert!(matches!(agent.goal("Go."), Err(Error::Config(why)) if why.contains("snapshots")));

    let tool = |name| {
        let run = |_: serde_json::Value| async { Ok("ran".to_owned()) };
        FnTool::new(name, "A tool.", json!({"type": "object"}), run)
    };
    let agent = agent.log(Arc::new(Store::open(data.path()).unwrap()));
    agent.tool(tool("look").read_only()).tool(tool("deploy")).goal("Go.").unwrap().wait().unwrap();
    assert!(
        matches!(&results(&fake)[..], [looked, refused] if looked == "ran" && refused.contains("dry run"))
    );
}
