//! The page says what happened.

use std::collections::BTreeSet;

use crate::{assert_says, markup, page, runs, text};

#[test]
fn the_header_sums_up_the_run() {
    let run = runs::fix();
    let spent = format!("{:.4}", run.mission.ledger().spent.cost);
    let page = page(&run.records);
    let (header, _) = page.split_once("id=\"timeline\"").unwrap();
    assert_says(
        &format!("{header}><script"),
        &[
            "Invoice totals are a cent off",
            "Verified the check passed",
            "acme:coder-large",
            "/home/ada/invoices",
            "2026-09-21 14:13:20 UTC",
            &spent,
            "ceiling $0.50",
            "unconfirmed: up to $",
            "7 turns, 5 tool calls, 1 denied",
            "All 14 tests pass.",
            "modified src/total.rs",
            "The check rests on files that changed",
        ],
    );
}

#[test]
fn every_kind_of_event_is_told() {
    let runs = [runs::fork().records, runs::eventful().records];
    let kinds: BTreeSet<_> = runs.iter().flatten().map(|record| record.event.name()).collect();
    assert_eq!(kinds.len(), 22, "{kinds:?}");
    assert_says(
        &page(&runs[0]),
        &[
            "The user set the goal",
            "recorded as a baseline",
            "A cent off suggests rounding.",
            "bash cargo test admitted: execute, basic sandbox · 8.2 s · exit code 101",
            "13 passed; 1 failed",
            "refused: denied",
            "is outside what this run was granted",
            "The tax is roundedFailed: the reply was cut short",
            "Retry 1 in",
            "let net = …;\nrate.apply",
            "The user changed files modified schema.sql",
            "The check failed",
            "The failure goes back to the model",
            "You can regenerate the golden files.",
            "refused: skipped",
            "The check passed",
            "The user forked the run",
        ],
    );
    assert_says(
        &page(&runs[1]),
        &[
            "Unfinished call to bash",
            "Trying again without the images",
            "bash git push needs approval",
            "The user declined request",
            "The user approved request",
            "A deadline or the end of a wait came",
            "Told to stop: Timed out",
            "rewound the conversation",
            "make hangs",
            "Carry on.",
            "Interrupted with unknown effects",
            "Warning: the provider reports no usage",
            "The run cannot go on: the check could not be run",
            "The user cancelled the run",
            "The user merged",
            "undid the merge",
            "undid the changes after event 7",
            "took back the latest undo",
        ],
    );
}

#[test]
fn every_event_has_one_anchor_and_every_link_leads_to_one() {
    for records in [runs::fork().records, runs::eventful().records] {
        let page = markup(&page(&records));
        for record in &records {
            assert_eq!(page.matches(&format!(" id=\"{}\"", record.seq)).count(), 1, "{record:?}");
        }
        for link in page.split("href=\"#").skip(1) {
            let (target, _) = link.split_once('"').unwrap();
            assert!(page.contains(&format!(" id=\"{target}\"")), "{target}");
        }
        assert!(page.contains("flynn fork 3fa85f6457b1 --at 2<"));
    }
}

#[test]
fn a_diff_is_coloured_by_what_each_line_is() {
    let page = page(&runs::fix().records);
    for line in [
        r#""about">--- a/schema.sql<"#,
        r#""about">+++ b/schema.sql<"#,
        r#""removed">--- totals<"#,
        r#""added">+-- Totals are in cents.<"#,
    ] {
        assert!(page.contains(line), "{line}");
    }
}

#[test]
fn a_fork_folds_what_it_inherits_and_counts_only_its_own() {
    let page = page(&runs::fork().records);
    let inherited = format!("{} events inherited from 0123456789ab", runs::fix().records.len());
    assert_says(&page, &[&inherited, "1 turn, 0 tool calls", "Worked for9.5 s"]);
    assert!(page.contains(r#"<details class="inherited">"#));
    assert_eq!(page.matches("<circle").count(), 1);
}

#[test]
fn time_spent_stopped_is_not_work() {
    assert_says(&page(&runs::eventful().records), &["Worked for2 min"]);
}

#[test]
fn the_chart_draws_a_ceiling_only_when_it_is_near() {
    let (priced, unpriced) = (page(&runs::fix().records), page(&runs::eventful().records));
    assert!(priced.contains(r#"<line class="ceiling""#));
    assert!(priced.contains(r#"<polygon class="unconfirmed""#));
    assert!(!unpriced.contains(r#"<line class="ceiling""#));
    assert_says(&unpriced, &["ceiling 2,000,000 tokens, far above"]);
    assert!(!text(&unpriced).contains('$'));
}

#[test]
fn a_long_run_makes_a_page_in_proportion() {
    let (short, long) = (page(&runs::long(100).records), page(&runs::long(1000).records));
    assert!(long.len() < 11 * short.len() && long.len() < 4_000_000, "{}", long.len());
    assert!(long.matches("<circle").count() <= 40);
}
