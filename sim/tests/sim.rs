//! The simulator itself. `just sim` plays many more seeds, and `just planted` shows that the checkers bite.

#![expect(clippy::unwrap_used, reason = "test helpers fail by panicking")]
#![expect(clippy::disallowed_methods, reason = "these tests start the binary")]

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;

use flynn_sim::*;
use serde_json::Value;

fn files(folder: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let files: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty());
    files
}

fn scenario(text: &str) -> Simulator {
    Simulator::new(text.parse().unwrap())
}

/// A rule that flynn does not keep, so that there is a failure to study.
fn no_deploys() -> Simulator {
    Simulator::default().checker("no deploys", || {
        |seen: &Observation<'_>| match seen {
            Observation::ToolStarted { name: "deploy", .. } => Err("one ran".into()),
            _ => Ok(()),
        }
    })
}

#[test]
fn seeds_break_nothing_and_give_the_same_logs_on_any_number_of_threads() {
    let run = |threads, seeds| {
        Simulator::default().threads(NonZeroUsize::new(threads).unwrap()).run(seeds)
    };
    let report = run(3, 0..300);
    assert_eq!(report.failure, None);
    assert_eq!((report.missions, &report), (300, &run(1, 0..300)));
    assert_ne!(run(1, 0..5).digest, run(1, 1..6).digest);
}

#[test]
fn a_seed_s_case_survives_being_saved_and_gives_the_seed_s_log() {
    let simulator = Simulator::default();
    for seed in 0..40 {
        let saved = format!("\u{feff}{}", simulator.case(seed)).replace('\n', "\r\n");
        let digest = simulator.play(&saved.parse().unwrap()).digest;
        assert_eq!(
            digest.map(|byte| format!("{byte:02x}")).concat(),
            simulator.run(seed..seed + 1).digest
        );
    }
}

#[test]
fn the_saved_cases_pass() {
    for path in files("cases") {
        let played =
            Simulator::default().play(&std::fs::read_to_string(&path).unwrap().parse().unwrap());
        assert_eq!(played.violation, None, "{}\n{}", path.display(), played.trace.join("\n"));
    }
}

#[test]
fn the_example_scenarios_pass() {
    for path in files("scenarios") {
        assert_eq!(scenario(&std::fs::read_to_string(path).unwrap()).run(0..20).failure, None);
    }
}

#[test]
fn a_failure_is_the_first_seed_s_and_shrinks_to_its_essence() {
    let report = no_deploys().run(0..100_000);
    let failure = report.failure.unwrap();
    assert_eq!((report.missions, failure.violation.checker), (failure.seed + 1, "no deploys"));
    assert!(no_deploys().run(0..failure.seed).ok);

    let deploy = Reply { calls: vec![Call::Deploy], ..Reply::default() };
    assert_eq!(failure.case.moves, [Move::Launch(Launch::default()), Move::Reply(deploy)]);
    assert_eq!(failure.case.terms, Terms::default());
    assert_eq!(failure.trace.last().unwrap().trim(), "4 dispatch.start #2 tool call 0");
}

#[test]
fn a_panic_is_a_failure_with_a_seed() {
    let simulator = Simulator::default().checker("careless", || {
        |seen: &Observation<'_>| {
            assert!(!matches!(seen, Observation::CheckStarted), "no checks");
            Ok(())
        }
    });
    let violation = simulator.run(0..100).failure.unwrap().violation;
    assert_eq!(violation.to_string(), "panic: no checks");
}

#[test]
fn a_scenario_pins_what_it_lists() {
    let limits =
        "[limits]\nmax_cents = 100000\nmax_tokens = 100000000\nmax_turns = 999\nmax_output = 9999";
    let calm = scenario(&format!("only_listed = true\n{limits}")).run(0..20);
    for mark in [Mark::Retried, Mark::LostCallSafeToRepeat, Mark::Interrupted, Mark::OutOfBudget] {
        assert_eq!(calm.reached[&mark], 0, "{mark}");
    }
    let cut = scenario(&format!("only_listed = true\n[faults]\ncut = 100\n{limits}")).run(0..20);
    assert_eq!(cut.reached[&Mark::StreamCut], 20);

    let bare = scenario(&format!("only_listed = true\n[policy]\ngrant = []\n{limits}")).run(0..20);
    assert_eq!((bare.ok, bare.reached[&Mark::RefusedDenied]), (true, 20));
}

/// The chaos test sees only what a real run leaves behind.
#[test]
fn the_books_need_not_see_inside_the_process() {
    let outside = scenario("[faults]\nrescan = 20\nfork = 5").checker("outside", || {
        let mut books = Books::default();
        move |seen: &Observation<'_>| match seen {
            Observation::Fed(_) | Observation::Stepped(_) | Observation::ToldToStop(_) => Ok(()),
            _ => books.observe(seen).map_err(|violation| violation.to_string()),
        }
    });
    let report = outside.run(0..30);
    assert_eq!(report.failure, None);
    assert!(report.reached[&Mark::FilesRecorded] > 0 && report.reached[&Mark::Forked] > 0);
}

#[test]
fn a_bad_scenario_names_its_cause() {
    let cases = [
        ("[faults]\ncrsh = 1", "unknown variant `crsh`"),
        ("[faults]\ncrash = 101", "`crash` is 101"),
        ("[model]\nstray = nan", "`stray` is NaN"),
        ("[limits]\nmax_cost = 1", "line 2"),
        ("moves = 2001", "limit of 2000"),
        ("[limits]\nmax_output = 2", "`max_output`"),
        ("[policy]\nask = [{ tool = 'raed' }]", "raed"),
        ("[policy]\ndeny = [{ command = [] }]", "a command has words"),
        ("[policy]\nallow = [{ write = 'project' }]", "writing project"),
    ];
    for (text, why) in cases {
        let error = text.parse::<Scenario>().unwrap_err();
        assert!(error.contains(why), "{error}");
    }
}

#[test]
fn the_command_reports_saves_and_plays() {
    let run =
        |args: &[&str]| Command::new(env!("CARGO_BIN_EXE_flynn-sim")).args(args).output().unwrap();
    let json = |args: &[&str]| {
        serde_json::from_slice::<Value>(&run(&[args, &["--json"]].concat()).stdout).unwrap()
    };
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("case.json").into_os_string().into_string().unwrap();

    let report = json(&["run", "--seeds", "7..8"]);
    assert_eq!((&report["ok"], &report["missions"]), (&true.into(), &1.into()));
    assert!(run(&["show", "7", "--save", &file]).status.success());
    assert_eq!(json(&["play", &file])["digest"], report["digest"]);

    for bad in [
        &["run", "--seeds", "5..5"][..],
        &["play", "no-such-file"],
        &["run", "--seeds", "1", "--scenario", &file],
    ] {
        assert_eq!(run(bad).status.code(), Some(2));
    }
}

#[test]
fn a_failure_that_does_not_recur_is_still_a_failure() {
    let fresh = std::sync::atomic::AtomicBool::new(true);
    let simulator = Simulator::default().checker("flaky", move || {
        let fails = fresh.swap(false, std::sync::atomic::Ordering::Relaxed);
        move |_: &Observation<'_>| if fails { Err("once".into()) } else { Ok(()) }
    });
    let report = simulator.run(0..10);
    assert!(!report.ok && report.failure.unwrap().violation.message.contains("did not recur"));
}

#[test]
fn a_certain_crash_still_lets_the_mission_launch() {
    let report = scenario("[faults]\ncrash = 100").run(0..10);
    assert_eq!((report.ok, report.reached[&Mark::FaultDuringRecovery] > 0), (true, true));
}
