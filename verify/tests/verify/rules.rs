//! The standard's L4 rules, and flynn's own.
//!
//! A script is events with `;` between them. Each is a word from [`WORDS`], then a call, check or
//! index if it takes one, then `key=value` to change its payload; `key=` leaves a field out. With
//! the first side of each `<a|b>` a script must verify, and with the second it must fail.

use flynn_verify::Code::*;
use flynn_verify::{Code, Tier, Verdict};
use serde_json::{Value, json};

use crate::build::*;

/// A word, the event's type, the key of the value after the word, and the usual fields.
const WORDS: [[&str; 4]; 20] = [
    ["start", "dispatch.start", "call", ""],
    ["end", "dispatch.end", "call", "result=ok"],
    ["reject", "dispatch.rejected", "call", "kind=tool index=0 reason=denied"],
    ["stopping", "dispatch.stopping", "call", ""],
    ["model", "dispatch.start", "call", "kind=model containment=in_process"],
    ["tool", "dispatch.start", "call", "kind=tool index=0 access=read containment=in_process"],
    ["check", "dispatch.start", "call", "kind=check access=execute containment=basic"],
    ["exit", "dispatch.end", "call", "result=ok exit_code=0"],
    ["passed", "check.recorded", "check", "passed=true"],
    ["failed", "check.recorded", "check", "passed=false"],
    ["success", "outcome.recorded", "check", "result=success"],
    ["outcome", "outcome.recorded", "result", ""],
    ["run", "run.started", "", "actor=human profile=flynn sandbox=basic"],
    ["resume", "run.resumed", "", "actor=human"],
    ["cancel", "run.cancelled", "", "actor=human"],
    ["halt", "run.halting", "", ""],
    ["ask", "approval.requested", "index", ""],
    ["yes", "approval.answered", "request", "actor=human approved=true"],
    ["no", "approval.answered", "request", "actor=human approved=false"],
    ["note", "note.added", "", ""],
];

fn step(seq: i64, text: &str) -> Vec<u8> {
    let mut words = text.split_whitespace();
    let word = words.next().unwrap();
    let [_, kind, first, usual] = WORDS.into_iter().find(|it| it[0] == word).unwrap();
    let mut event = with(with(event(seq), "type", json!(kind)), "actor", json!("system"));
    for word in usual.split_whitespace().chain(words) {
        let (key, text) = word.split_once('=').unwrap_or((first, word));
        let map = if event.get(key).is_some() { &mut event } else { &mut event["payload"] };
        map[key] = serde_json::from_str::<Value>(text).unwrap_or(json!(text));
        if text.is_empty() {
            *map = without(map.take(), key);
        }
    }
    cbor(&event)
}

fn play(script: &str, side: usize) -> Vec<u8> {
    let pieces = script.split(['<', '>']);
    let script: String = pieces.map(|piece| piece.split('|').nth(side).unwrap_or(piece)).collect();
    let steps = (1..).zip(script.split(';').filter(|it| !it.trim().is_empty()));
    record(&steps.map(|(seq, text)| step(seq, text)).collect::<Vec<_>>())
}

/// Each case is a script, the `seq` at which it fails, and some words of the reason.
#[track_caller]
fn differ(code: Code, tier: Tier, cases: &[(&str, i64, &str)]) {
    for &(script, seq, words) in cases {
        check(script, &play(script, 0), None);
        let report = report(&play(script, 1));
        assert_eq!(outcome(&report), at(code, seq), "{script}\n{report}");
        let failure = report.failure().unwrap();
        assert!(failure.message.contains(words), "{script}\n{report}");
        assert_eq!(report.verdict(tier), &Verdict::Failed(failure.clone()), "{script}");
        assert!(report.signed.is_some(), "{script}");
    }
}

#[test]
fn an_end_needs_an_earlier_start() {
    differ(
        UnadmittedAction,
        Tier::Governance,
        &[
            ("start 1; end <1|2>", 2, "no admission"),
            ("<start 1; end 1|end 1; start 1>", 1, "no admission"),
            ("start 1; end 1; end <1|65>", 3, "no admission"),
            ("start -1; start 640; end 640; end <-1|63>", 4, "no admission"),
            ("start -9223372036854775808; end <-9223372036854775808|0>", 2, "no admission"),
            (r#"start <1|"1">; end 1"#, 2, "no admission"),
            ("start <0|>; end 0", 2, "no admission"),
            ("start 0; end <0|>", 2, "no call number"),
            ("start null; start 1; end <1|null>", 3, "no call number"),
            (r#"start "1"; <note|end "1">"#, 2, "no call number"),
        ],
    );
}

#[test]
fn no_call_is_both_rejected_and_ended() {
    differ(
        DeniedButExecuted,
        Tier::Governance,
        &[
            ("start 1; reject <2|1>; end 1", 3, "it was rejected"),
            ("reject 1; start 1; <|end 1>", 3, "it was rejected"),
            ("start 1; end 1; reject <2|1>", 3, "but it ran"),
            (r#"start 1; end 1; reject <"1"|1>"#, 3, "but it ran"),
            ("start 0; reject <|0>; end 0", 3, "it was rejected"),
        ],
    );
}

#[test]
fn a_success_names_a_passed_check_anywhere() {
    differ(
        NoGroundTruth,
        Tier::GroundTruth,
        &[
            ("passed 1; success <1|2>", 2, "did not pass"),
            ("success 1; <passed|failed> 1", 1, "did not pass"),
            ("failed 1; <passed 1|note>; failed 1; success 1", 4, "did not pass"),
            ("passed 1 passed=<true|1>; success 1", 2, "did not pass"),
            (r#"passed <1|"1">; success 1"#, 2, "did not pass"),
            ("passed 0; success <0|>", 2, "names no check"),
            ("passed; outcome <failure|success>", 2, "names no check"),
            ("success 9; success 2; success 9; <passed 2; passed 9|>", 1, "check 9"),
            ("passed 1; success <1|2>; success 1", 2, "check 2"),
        ],
    );
}

#[test]
fn flynns_rules_bind_only_its_own_records_and_come_second() {
    let unsafe_command = "tool 1 access=execute";
    for first in ["run profile=", "run profile=other", "note; run"] {
        check(first, &play(&format!("{first}; {unsafe_command}"), 0), None);
    }
    let both = play(&format!("run; {unsafe_command}; success"), 0);
    check("both", &both, at(NoGroundTruth, 3));
    assert!(
        matches!(report(&both).verdict(Tier::Governance), Verdict::Failed(it) if it.code == ContainmentDowngrade)
    );
    assert!(matches!(report(&play("note", 0)).verdict(Tier::Budget), Verdict::Skipped { .. }));
}

#[test]
fn flynns_facts_are_whole_and_readable() {
    differ(
        SizeMismatch,
        Tier::Governance,
        &[("run seq=<1|2>", 2, "missing"), ("run; note seq=<2|3>", 3, "missing")],
    );
    differ(
        GateContradiction,
        Tier::Governance,
        &[("run; <resume|run>", 2, "starts once"), ("<run|note profile=flynn>", 1, "starts once")],
    );
    differ(
        Decode,
        Tier::Governance,
        &[
            ("run; note schema_version=<1|2>", 2, "newer version"),
            ("run sandbox=<basic|>", 1, "facts"),
            ("run ceiling_cost=<0|-1>", 1, "facts"),
            ("run; resume ceiling_tokens=1 <sandbox=basic|>", 2, "facts"),
            ("run; model <1|>", 2, "facts"),
            ("run; model 1 kind=<model|other>", 2, "facts"),
            ("run; model 1 hold_cost=<1|-1>", 2, "facts"),
            (r#"run; model 1; end 1 spent_tokens=<1|"1">"#, 3, "facts"),
            ("run; model 1; end 1 <|result=>", 3, "facts"),
            ("run; tool 1 <|index=>", 2, "facts"),
            ("run; tool 1 access=<write|all>", 2, "facts"),
            ("run; tool 1 containment=<basic|none>", 2, "facts"),
            ("run; reject 1 <|reason=>", 2, "facts"),
            ("run; ask <0|>", 2, "facts"),
            ("run; ask 0; yes 2 approved=<true|1>", 3, "facts"),
            ("run; outcome <failed|>", 2, "facts"),
        ],
    );
}

#[test]
fn the_ledger_never_rises_past_its_ceiling() {
    differ(
        GateContradiction,
        Tier::Budget,
        &[
            ("run ceiling_tokens=10; model 1 hold_tokens=<10|11>", 2, "11 tokens"),
            (
                "run ceiling_cost=1500000000; model 1 hold_cost=<1500000000|1500000001>",
                2,
                "$1.500000001, past its ceiling of $1.50",
            ),
            ("run ceiling_cost=0; model 1 hold_tokens=9 hold_cost=<0|1>", 2, "the hold"),
            (
                "run ceiling_tokens=10; model 1 hold_tokens=6; model 2 hold_tokens=<4|5>",
                3,
                "the hold",
            ),
            (
                "run ceiling_tokens=10; model 1 hold_tokens=9; end 1 spent_tokens=3 unconfirmed_tokens=<3|4>; model 2 hold_tokens=4",
                4,
                "the hold",
            ),
            (
                "run ceiling_cost=10; model 1 hold_cost=1; end 1 spent_cost=5 unconfirmed_cost=<5|6>",
                3,
                "bill",
            ),
            ("run ceiling_tokens=1; resume <sandbox=basic|>; model 1 hold_tokens=2", 3, "the hold"),
            (
                "run; model 1 hold_tokens=9; resume sandbox=basic ceiling_tokens=1; end 1 spent_tokens=<9|10>",
                4,
                "bill",
            ),
            (
                "run; model 1; end 1 spent_cost=9223372036854775807 unconfirmed_cost=9223372036854775807; resume sandbox=basic <|ceiling_cost=9>; model 2 hold_cost=2",
                5,
                "the hold",
            ),
        ],
    );
}

#[test]
fn every_command_runs_in_the_sandbox() {
    differ(
        ContainmentDowngrade,
        Tier::Governance,
        &[
            ("run; tool 1 access=execute containment=<basic|in_process>", 2, "basic is required"),
            ("run sandbox=in_process; tool 1 access=<write|execute>", 2, "basic is required"),
            ("run; check 1 access=read containment=<basic|in_process>", 2, "basic is required"),
        ],
    );
}

#[test]
fn a_command_is_confined_as_well_as_its_terms_say() {
    differ(
        ContainmentDowngrade,
        Tier::Governance,
        &[
            (
                "run sandbox=<unconfined|basic>; check 1 containment=unconfined",
                2,
                "basic is required",
            ),
            (
                "run sandbox=<unconfined|in_process>; check 1 containment=unconfined",
                2,
                "basic is required",
            ),
            (
                "run sandbox=<unconfined|full>; tool 1 access=execute containment=unconfined",
                2,
                "full is required",
            ),
            (
                "run sandbox=unconfined; check 1 containment=<unconfined|in_process>",
                2,
                "unconfined is required",
            ),
            (
                "run sandbox=unconfined; resume <|sandbox=basic>; check 1 containment=unconfined",
                3,
                "basic is required",
            ),
            (
                "run sandbox=full; tool 1 access=execute containment=<full|basic>",
                2,
                "full is required",
            ),
            (
                "run sandbox=seatbelt; check 1 containment=<seatbelt|basic>",
                2,
                "seatbelt is required",
            ),
            ("run sandbox=<basic|full>; check 1", 2, "full is required"),
        ],
    );
}

#[test]
fn the_report_says_how_many_commands_ran_unconfined() {
    let script =
        "run sandbox=unconfined; check 1 containment=<full|unconfined>; exit 1; check 2; exit 2";
    let [confined, bare] = [0, 1].map(|side| report(&play(script, side)).to_string());
    assert!(confined.contains("2 commands ran in the sandbox"), "{confined}");
    assert!(bare.contains("1 of 2 commands ran UNCONFINED"), "{bare}");
    assert!(!bare.contains("in the sandbox"), "{bare}");
}

#[test]
fn a_call_has_one_verdict_and_one_end() {
    differ(
        GateContradiction,
        Tier::Governance,
        &[
            ("run; model <1|0>", 2, "verdict already"),
            ("run; model 1; model <2|1>", 3, "verdict already"),
            ("run; reject 1; model <2|1>", 3, "verdict already"),
            ("run; model 1; reject <2|1>", 3, "verdict already"),
            ("run; reject 1; tool 2 index=<1|0>", 3, "tool call that has"),
            ("run; reject 1; <model 2; end 2|>; tool 3", 3, "tool call that has"),
            ("run; tool 1; end 1 result=<unknown|ok>; reject 2", 4, "tool call that has"),
            (
                "run; ask 0; yes 2; tool 1; end 1 result=<unknown|error>; tool 2",
                6,
                "tool call that has",
            ),
            ("run; model 1; stopping <1|2>", 3, "not running"),
            ("run; model 1; end 1; <|end 1>", 4, "not running"),
            ("run; model 1; <end 1|>; outcome failed", 3, "is running"),
        ],
    );
}

#[test]
fn nothing_starts_after_a_stop_until_a_person_resumes() {
    differ(
        GateContradiction,
        Tier::Governance,
        &[
            ("run; cancel; <reject|tool> 1", 3, "stopped"),
            ("run; halt; <resume|>; model 1", 3, "stopped"),
            ("run; outcome out_of_budget; <resume|>; model 1", 3, "stopped"),
            ("run; outcome <parked|failed>; model 1", 3, "stopped"),
            ("run; cancel; outcome parked; <resume|>; model 1", 4, "stopped"),
            ("run actor=<human|agent>", 1, "no person"),
            ("run ceiling_cost=1; resume sandbox=basic actor=<human|agent>", 2, "no person"),
        ],
    );
}

#[test]
fn a_call_follows_the_users_answer() {
    differ(
        GateContradiction,
        Tier::Governance,
        &[
            ("run; ask 0; <yes 2|>; tool 1", 3, "before the user approved"),
            ("run; ask 1; tool 1 index=<0|1>", 3, "before the user approved"),
            ("run; ask 0; resume <sandbox=basic|>; tool 1", 4, "before the user approved"),
            (
                "run; <ask 0; resume sandbox=basic|resume sandbox=basic; ask 0>; tool 1",
                4,
                "before the user approved",
            ),
            ("run; ask 0; <yes|no> 2; tool 1", 4, "declined it"),
            ("run; ask 0; no 2; <model 1; end 1|resume sandbox=basic>; tool 2", 5, "declined it"),
            ("run; ask 0; no 2; ask <1|0>", 4, "asked this already"),
            ("run; ask 0; yes 2 actor=<human|agent>", 3, "no person"),
            ("run; ask 0; yes <2|1>", 3, "no open request"),
            ("run; ask 0; no 2; <|yes 2>", 4, "no open request"),
            ("run; ask 0; <note|model 1>; yes 2", 4, "no open request"),
            ("run; ask 0; <no|yes> 2; reject 1 reason=declined", 4, "nobody declined"),
            ("run; reject 1 kind=check reason=<denied|declined>", 2, "nobody declined"),
            // A read that was lost waits again, and so does the request about it.
            (
                "run; ask 0; resume sandbox=basic; tool 1; ask 1; resume sandbox=basic; end 1 result=<unknown|ok>; no 2",
                8,
                "after the verdict",
            ),
        ],
    );
}

#[test]
fn only_the_runtime_grades() {
    differ(
        SelfGraded,
        Tier::GroundTruth,
        &[
            ("run; check 1 actor=<system|agent>", 2, "did not start"),
            ("run; check 1; exit 1 actor=<system|agent>", 3, "did not report"),
            ("run; check 1; exit 1; passed 1 actor=<system|human>", 4, "did not record"),
            ("run; <check|tool> 1; exit 1; passed 1; success 1", 4, "latest check"),
            ("run; check 1; <exit 1|>; passed 1", 3, "latest check"),
            (
                "run; check 1; exit 1; passed 1; check 2; exit 2; passed 2; success <2|1>",
                8,
                "latest check",
            ),
            ("run; check 1; end 1; outcome check_failed <check=1|>", 4, "latest check"),
        ],
    );
    differ(
        GateContradiction,
        Tier::GroundTruth,
        &[
            ("run; check 1; exit 1 exit_code=<0|1>; passed 1", 4, "exit code"),
            ("run; check 1; <exit|end> 1; passed 1", 4, "exit code"),
            ("run; check 1; exit 1 result=<ok|unknown>; passed 1", 4, "exit code"),
            ("run; check 1; exit 1 exit_code=<1|0>; failed 1", 4, "exit code"),
            (
                "run; check 1; exit 1 exit_code=<1|0>; outcome check_failed check=1",
                4,
                "said to have failed",
            ),
        ],
    );
}

#[test]
fn a_success_rests_on_a_check_after_the_last_change() {
    differ(
        NoGroundTruth,
        Tier::GroundTruth,
        &[
            (
                "run; check 1; exit 1; <passed 1; success 1|success 1; passed 1>",
                4,
                "had not passed",
            ),
            (
                "run; check 1; exit 1; passed 1; tool 2 access=<read|write>; end 2; success 1",
                7,
                "event 5",
            ),
            (
                "run; check 1; exit 1; passed 1; <reject 2|tool 2 access=execute containment=basic; end 2>; success 1",
                7,
                "event 5",
            ),
            (
                "run; check 1; tool 2 access=<read|write>; end 2; exit 1; passed 1; success 1",
                7,
                "event 3",
            ),
            (
                "run; tool 1 access=write; <end 1; check 2|check 2; end 1>; exit 2; passed 2; success 2",
                7,
                "event 3",
            ),
            (
                "run; check 1; <exit 1; check 2|check 2; exit 1>; exit 2; passed 2; success 2",
                7,
                "event 3",
            ),
            ("run; check 1; exit 1; passed 1; <note|resume>; success 1", 6, "event 5"),
        ],
    );
}

#[test]
fn the_outcome_is_that_of_the_last_event() {
    for (script, expected) in [
        ("run; check 1; exit 1; passed 1; success 1", Some("success")),
        ("run; check 1; exit 1; passed 1; success 1; resume", None),
        ("run; outcome failed", Some("failed")),
    ] {
        assert_eq!(report(&play(script, 0)).outcome.as_deref(), expected, "{script}");
    }
}
