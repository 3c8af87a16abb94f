//! This project's own goldens, and what they catch.

#![expect(clippy::unwrap_used, reason = "test helpers fail by panicking")]

use std::collections::BTreeSet;
use std::fs;

use flynn_agent::{Agent, Config, Home};
use flynn_core::{Capability, Event};
use flynn_golden::{Goldens, Mode, Report};

const MISSIONS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/missions");

fn under(config: &str) -> Report {
    Goldens::at(MISSIONS).agent(Agent::new(config.parse().unwrap())).check(Mode::Recorded).unwrap()
}

fn failures(report: &Report) -> Vec<&str> {
    let failed = report.cases.iter().filter(|case| case.verdict.is_failure());
    failed.map(|case| case.name.as_str()).collect()
}

#[test]
fn every_mission_is_decided_as_it_was() {
    let report = under("");
    assert!(
        report.passed() && report.reworded.is_empty(),
        "{report}\n`just golden update` accepts this"
    );
    assert!(report.cases.len() >= 15);
}

#[test]
fn they_pass_with_the_real_tools() {
    // It applies their patches.
    let path = std::env::var_os("PATH").unwrap_or_default();
    if std::env::split_paths(&path).any(|folder| folder.join("git").exists()) {
        let report = Goldens::at(MISSIONS).check(Mode::LiveTools).unwrap();
        assert!(report.passed(), "{report}");
    }
}

#[test]
fn they_cover_every_kind_of_event() {
    // serde lists the kinds that there are, so a new one fails here until a mission has it.
    let listed = serde_json::from_str::<Event>(r#"{"none":{}}"#).unwrap_err().to_string();
    let kinds: BTreeSet<&str> = listed.split('`').filter(|name| name.contains('.')).collect();

    let files = fs::read_dir(MISSIONS).unwrap().map(|entry| entry.unwrap().path());
    let fixtures = files.filter(|path| path.extension().is_some_and(|it| it == "toml"));
    let play =
        |path| Goldens::at(MISSIONS).play(&fs::read_to_string(path).unwrap().parse().unwrap());
    let events = fixtures.flat_map(|path| play(path).unwrap());
    assert_eq!(events.map(|record| record.event.name()).collect::<BTreeSet<_>>(), kinds);
}

#[test]
fn fewer_retries_fail_the_mission_that_needed_them() {
    let report = under("retries = 1");
    assert_eq!(failures(&report), ["retries"]);
    let text = report.to_string();
    assert!(text.contains("    - retry 2 after 0.8 s\n"), "{text}");
    assert!(
        text.contains("    + stop: failed (the reply was cut short (attempts: 2))\n"),
        "{text}"
    );
}

#[test]
fn a_narrowed_grant_fails_the_missions_that_used_it() {
    let report = Goldens::at(MISSIONS)
        .policy(|settings| settings.grant.0.retain(|it| *it != Capability::Tool("grep".into())))
        .check(Mode::Recorded)
        .unwrap();
    assert_eq!(failures(&report), ["fix-verified"]);
    let refusal =
        "+ refuse #3 grep: add (Denied: using the tool grep is outside what this run was granted)";
    assert!(report.to_string().contains(refusal), "{report}");
}

#[test]
fn a_lowered_budget_fails_the_mission_that_spent_more() {
    let report = under("max_cost = 0.18");
    assert_eq!(failures(&report), ["costly"]);
    let refusal = "+ refuse to ask the model (it could pass the ceiling of $0.18)";
    assert!(report.to_string().contains(refusal), "{report}");
}

#[test]
fn reworded_prompts_are_one_line() {
    let home = tempfile::tempdir().unwrap();
    fs::create_dir(home.path().join("prompts")).unwrap();
    for name in ["system", "check_failed", "repeating", "cut_off", "interrupted"] {
        fs::write(home.path().join(format!("prompts/{name}.md")), "Other words.").unwrap();
    }
    let agent = Agent::new(Config::default()).home(Home::at(home.path()));
    let report = Goldens::at(MISSIONS).agent(agent).check(Mode::Recorded).unwrap();
    assert!(report.passed(), "{report}");
    assert_eq!((report.reworded.len(), report.to_string().lines().count()), (5, 2));
}
