use flynn_core::*;

use crate::bench::Bench;

fn fate(bench: &mut Bench, tool: &str, subject: &str) -> &'static str {
    match bench.call_tools(&[(tool, subject)])[1] {
        "dispatch.start" => "runs",
        "approval.requested" => "asks",
        _ if bench.results()[0].starts_with("Denied") => "denied",
        other => other,
    }
}

#[test]
fn each_level_runs_asks_or_denies_and_none_widens_the_grant() {
    let calls =
        [("read", "/project/a"), ("write", "/project/a"), ("bash", "ls"), ("write", "/etc/a")];
    for (autonomy, fates) in [
        (Autonomy::ReadOnly, ["runs", "denied", "denied", "denied"]),
        (Autonomy::Ask, ["runs", "asks", "asks", "denied"]),
        (Autonomy::Edit, ["runs", "runs", "asks", "denied"]),
        (Autonomy::Auto, ["runs", "runs", "runs", "denied"]),
    ] {
        let bench = || Bench::with(|settings| settings.autonomy = autonomy);
        let found = calls.map(|(tool, subject)| fate(&mut bench(), tool, subject));
        assert_eq!(found, fates, "{autonomy:?}");
    }
}

#[test]
fn a_run_that_only_reads_asks_for_no_write_and_still_runs_its_check() {
    let mut bench = Bench::with(|settings| {
        settings.autonomy = Autonomy::ReadOnly;
        settings.rules.ask = Grant(vec![Capability::Write("/project".into())]);
        settings.check = Some(Check { command: "make test".into(), baseline: "".into() });
    });
    assert_eq!(fate(&mut bench, "write", "/project/a"), "denied");
    bench.say("done");
    bench.finish_check(CheckExit::Code(0));
    assert_eq!(bench.status(), Some(Status::Verified));
}
