//! Which calls ask, which are denied, and what a lasting approval saves.

use flynn_core::Capability::{Execute, Host, Read, Secret, Tier, Tool, Write};
use flynn_core::*;

use self::Fate::{Asks, Denied, Runs};
use crate::bench::Bench;

#[derive(Debug, PartialEq)]
enum Fate {
    Runs,
    Asks,
    Denied,
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(Into::into).collect()
}

fn prefix(text: &str) -> Capability {
    Capability::Command(words(text))
}

fn exact(text: &str) -> Capability {
    Capability::Exact(words(text))
}

fn host() -> Capability {
    Host("example.test".into())
}

/// `&&` and `|` join its parts, and a `$` leaves one open.
fn command(line: &str) -> Intent {
    let part = |text: &str| {
        let risks = [
            ("rm", Risk::Erases),
            ("eval", Risk::Unparsed),
            ("shred", Risk::Destructive),
            ("push", Risk::Outward),
        ];
        let risk = risks.into_iter().find(|(word, _)| text.contains(word)).map(|(_, risk)| risk);
        CommandPart { words: words(text), open: text.contains('$'), risk }
    };
    let parts = line.split(['&', '|']).filter(|text| !text.is_empty()).map(part).collect();
    Intent { subject: line.into(), needs: vec![Execute], parts, ..Intent::default() }
}

fn requesting(request: Capability) -> Intent {
    Intent { requests: vec![request], ..command("make") }
}

fn file(need: Capability) -> Intent {
    let (subject, read_only) = (need.to_string(), matches!(need, Read(_)));
    Intent { subject, needs: vec![need], read_only, ..Intent::default() }
}

/// A call that runs is finished, so that the model can make the next.
fn fate(bench: &mut Bench, intent: Intent) -> Fate {
    let tool = match intent.needs[0] {
        Read(_) => "read",
        Write(_) => "write",
        _ => "bash",
    };
    match bench.intend(tool, intent)[1] {
        "dispatch.start" => {
            finish(bench);
            Runs
        }
        "approval.requested" => Asks,
        _ => {
            assert!(bench.results()[0].starts_with("Denied"), "{:?}", bench.results());
            Denied
        }
    }
}

fn finish(bench: &mut Bench) {
    let subject = bench.running()[0].to_owned();
    bench.finish_tool(&subject, ToolOutput::text(&*subject));
}

fn fates<const N: usize>(adjust: impl Fn(&mut Settings), intents: [Intent; N]) -> [Fate; N] {
    intents.map(|intent| fate(&mut Bench::with(&adjust), intent))
}

/// Returns the question that the call raised.
fn approve(bench: &mut Bench, intent: Intent, consent: Consent) -> Question {
    assert_eq!(fate(bench, intent), Asks);
    let question = bench.mission.pending_approval().unwrap().1.clone();
    bench.feed(bench.consent(consent));
    finish(bench);
    question
}

fn asking() -> Bench {
    Bench::with(|it| it.autonomy = Autonomy::Ask)
}

fn approved(bench: &Bench) -> &[Capability] {
    &bench.mission.settings().rules.approved.0
}

#[test]
fn a_compound_command_goes_ahead_only_if_every_part_is_allowed() {
    let allowing = |it: &mut Settings| {
        (it.autonomy, it.place.snapshots) = (Autonomy::Edit, true);
        it.rules.allow = Grant(vec![prefix("git status"), prefix("head")]);
    };
    let lines = ["git status -s | head", "git status && rm x", "ls | head", "git", "./head", ""];
    assert_eq!(fates(allowing, lines.map(command)), [Runs, Asks, Asks, Asks, Asks, Asks]);
}

#[test]
fn a_lasting_approval_saves_the_exact_parts_and_never_grows() {
    for consent in [Consent::Run, Consent::Project] {
        for (next, due) in [
            ("rm -r build && git status", Runs),
            ("rm -r build", Runs),
            ("rm -r build src", Asks),
            ("rm -r src", Asks),
            ("git status -s", Asks),
            ("rm -r build && ls", Asks),
        ] {
            let mut bench = asking();
            let question = approve(&mut bench, command("git status && rm -r build"), consent);
            assert_eq!(question.saves, [exact("rm -r build"), exact("git status")]);
            assert_eq!(approved(&bench), question.saves);
            assert_eq!(fate(&mut bench, command(next)), due, "{next}");
        }
    }
}

#[test]
fn a_single_approval_or_a_refusal_saves_nothing() {
    let mut bench = asking();
    approve(&mut bench, command("ls"), Consent::Once);
    assert_eq!(fate(&mut bench, command("ls")), Asks);
    bench.feed(bench.consent(Consent::No));
    assert_eq!(approved(&bench), []);
}

#[test]
fn what_words_cannot_pin_down_is_never_saved() {
    let secret = Intent { parts: Vec::new(), ..requesting(Secret("KEY".into())) };
    for intent in [command("ls $dir"), command("eval x"), command(""), secret] {
        let mut bench = asking();
        assert_eq!(approve(&mut bench, intent.clone(), Consent::Run).saves, []);
        assert_eq!(fate(&mut bench, intent), Asks);
    }
}

#[test]
fn a_lasting_approval_of_an_edit_is_for_that_file() {
    let mut bench = asking();
    let edit = |path: &str| file(Write(path.into()));
    let question = approve(&mut bench, edit("/project/a"), Consent::Run);
    assert_eq!(question.concerns, [Concern::Autonomy]);
    assert_eq!(fate(&mut bench, edit("/project/a")), Runs);
    assert_eq!(fate(&mut bench, edit("/project/ab")), Asks);
}

#[test]
fn a_lasting_approval_outlives_a_crash_and_is_no_fork_s() {
    let mut parent = asking();
    approve(&mut parent, command("ls"), Consent::Run);
    let mut fork = parent.fork("dispatch.end", |_| {});
    for (bench, due) in [(&mut parent, Runs), (&mut fork, Asks)] {
        bench.resume(None, None);
        assert_eq!(fate(bench, command("ls")), due);
    }
}

#[test]
fn a_risk_asks_at_any_autonomy_unless_a_rule_has_its_exact_words() {
    let lines = || ["git push", "shred a", "rm a", "eval a", "git push $a"].map(command);
    let broadly = |it: &mut Settings| {
        it.rules.allow =
            Grant(vec![prefix("git push"), Tool("bash".into()), Tier(Access::Execute), Execute])
    };
    assert_eq!(fates(broadly, lines()), [Asks, Asks, Asks, Asks, Asks]);
    let with_snapshots = |it: &mut Settings| it.place.snapshots = true;
    assert_eq!(fates(with_snapshots, lines()), [Asks, Asks, Runs, Asks, Asks]);
    let exactly =
        |it: &mut Settings| it.rules.allow = Grant(lines().map(|it| exact(&it.subject)).into());
    assert_eq!(fates(exactly, lines()), [Runs, Runs, Runs, Asks, Asks]);
}

#[test]
fn deny_wins_over_every_other_list() {
    for (rule, intent) in [
        (prefix("git push"), command("ls && /bin/git -C a push")),
        (exact("ls"), command("ls")),
        (Tier(Access::Execute), command("ls")),
        (Tool("bash".into()), command("ls")),
        (host(), requesting(host())),
        (Read("/project/db".into()), file(Write("/project/db/a".into()))),
        (Read("/etc".into()), requesting(Write("/etc/a".into()))),
    ] {
        let everywhere = |it: &mut Settings| {
            let [allow, ask, deny, approved] = [(); 4].map(|()| Grant(vec![rule.clone()]));
            it.rules = Rules { allow, ask, deny, approved };
        };
        assert_eq!(fates(everywhere, [intent]), [Denied], "{rule}");
    }
}

#[test]
fn a_rule_that_denies_stops_an_approved_call_that_has_yet_to_start() {
    let mut bench = Bench::with(|it| it.rules.ask = Grant(vec![Read("/etc".into())]));
    bench.call_tools(&[("read", "/etc/hosts")]);
    bench.feed(bench.consent(Consent::Run));
    let mut stricter = (**bench.mission.settings()).clone();
    stricter.rules.deny = Grant(vec![Read("/etc".into())]);
    bench.resume(None, Some(stricter));
    assert_eq!(bench.results(), ["Denied: a rule forbids reading /etc."]);
}

#[test]
fn a_denied_program_with_words_still_to_expand_asks() {
    let denying = |it: &mut Settings| it.rules.deny = Grant(vec![prefix("git gc")]);
    let lines = ["git $verb", "git gc $more", "git log", "ls $dir"];
    assert_eq!(fates(denying, lines.map(command)), [Asks, Denied, Runs, Runs]);
}

#[test]
fn only_an_approval_waives_a_rule_that_asks() {
    for (rule, intent) in [
        (prefix("make"), command("make all")),
        (Tier(Access::Execute), command("make all")),
        (Tool("write".into()), file(Write("/project/a".into()))),
        (Read("/project/db".into()), file(Read("/project/db/a".into()))),
    ] {
        let mut bench = Bench::with(|it| {
            it.rules.allow = Grant(vec![rule.clone(), exact("make all")]);
            it.rules.ask = Grant(vec![rule.clone()]);
        });
        let question = approve(&mut bench, intent.clone(), Consent::Run);
        assert_eq!(question.concerns, [Concern::Rule(rule)]);
        assert_eq!(fate(&mut bench, intent), Runs);
    }
}

#[test]
fn a_request_asks_for_what_the_run_lacks_and_a_lasting_approval_gives_just_that() {
    let requests = [host(), Read("/etc".into()), Secret("KEY".into()), Write("/project/a".into())];
    assert_eq!(fates(|_| {}, requests.clone().map(requesting)), [Asks, Asks, Asks, Runs]);
    let allowing = |it: &mut Settings| it.rules.allow = Grant(requests.to_vec());
    assert_eq!(fates(allowing, requests.clone().map(requesting)), [Runs, Runs, Asks, Runs]);

    let mut bench = Bench::start();
    let question = approve(&mut bench, requesting(Read("/etc".into())), Consent::Run);
    assert_eq!(question.concerns, [Concern::Request(Read("/etc".into()))]);
    assert_eq!(fate(&mut bench, file(Read("/etc/hosts".into()))), Runs);
    assert_eq!(fate(&mut bench, file(Write("/etc/hosts".into()))), Denied);
    assert_eq!(fate(&mut bench, requesting(Write("/etc".into()))), Asks);
}

#[test]
fn with_nobody_to_ask_a_call_is_denied_at_once_and_the_run_goes_on() {
    let mut bench = Bench::with(|it| it.on_approval = OnApproval::Deny);
    assert_eq!(fate(&mut bench, command("git push")), Denied);
    assert!(bench.results()[0].contains("`git push` acts beyond this machine"));
    assert_eq!(fate(&mut bench, command("ls")), Runs);
}

#[test]
fn no_rule_lets_a_run_that_only_reads_write() {
    let reading = |it: &mut Settings| {
        it.autonomy = Autonomy::ReadOnly;
        it.rules.allow = Grant(vec![Tier(Access::Execute), Tier(Access::Write)]);
        it.rules.approved = Grant(vec![exact("echo > a"), Write("/project".into())]);
    };
    let calls = [command("echo > a"), file(Write("/project/a".into()))];
    assert_eq!(fates(reading, calls), [Denied, Denied]);
}

#[test]
fn a_dry_run_refuses_what_would_act_outside_it() {
    let dry = |it: &mut Settings| {
        it.place.copy_of = Some("/original".into());
        it.rules.approved = Grant(vec![exact("git push"), host()]);
    };
    let requests = [host(), Write("/etc".into()), Secret("KEY".into()), Read("/etc".into())];
    assert_eq!(fates(dry, requests.map(requesting)), [Denied, Denied, Denied, Asks]);
    assert_eq!(fates(dry, ["ls && git push", "shred a", "ls"].map(command)), [Denied, Asks, Runs]);
}

#[test]
fn rules_for_tool_calls_do_not_bear_on_the_check() {
    let mut bench = Bench::with(|it| {
        it.rules.deny = Grant(vec![Execute, Tier(Access::Execute)]);
        it.check = Some(Check { command: "make test".into(), baseline: "".into() });
    });
    bench.say("done");
    assert_eq!(bench.checks.len(), 1);
}

#[test]
fn a_run_keeps_the_first_things_that_were_blocked_once_each() {
    let hosts: Vec<_> = (0..40).map(|number| Host(format!("{number}.test"))).collect();
    let mut bench = Bench::start();
    for denied in [&hosts[..3], &hosts[1..]] {
        let blocked = Blocked {
            denied: denied.into(),
            reverted: vec!["a hook".into()],
            forbidden: vec!["/".into()],
        };
        bench.call_tools(&[("bash", "make")]);
        bench.finish_tool("make", ToolOutput { blocked, ..ToolOutput::text("") });
    }
    let kept = Blocked {
        denied: hosts[..32].into(),
        reverted: vec!["a hook".into()],
        forbidden: vec!["/".into()],
    };
    assert_eq!(*bench.mission.blocked(), kept);
    assert_eq!(*bench.fork("dispatch.end", |_| {}).mission.blocked(), Blocked::default());
}

#[test]
fn approving_a_search_from_above_lifts_no_rule_below() {
    let secret = Read("/project/.env".into());
    let mut bench = Bench::with(|it| {
        it.rules.ask = Grant(vec![secret.clone(), Write("/project/db".into())]);
        it.rules.approved = Grant(vec![Read("/project".into())]);
    });
    let question = approve(&mut bench, file(Read("/project".into())), Consent::Run);
    assert_eq!((question.concerns, question.saves), (vec![Concern::Rule(secret.clone())], vec![]));
    assert_eq!(fate(&mut bench, file(secret)), Asks);
}
