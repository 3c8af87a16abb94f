//! The page that `flynn replay --html` writes.

#![expect(clippy::unwrap_used, reason = "helpers of tests")]

mod content;
mod player;
mod reports;
mod runs;
mod safety;

use flynn_core::Record;

const RUN: &str = "3fa85f6457b1";

fn page(records: &[Record]) -> String {
    flynn_replay::html::page(RUN, records, None, false)
}

/// The part of a page that depends on the run: all but its style and its script.
fn markup(page: &str) -> String {
    let (head, rest) = page.split_once("<style>").unwrap();
    let (_, rest) = rest.split_once("</style>").unwrap();
    let (body, _) = rest.rsplit_once("<script").unwrap();
    format!("{head}{body}")
}

/// What a reader sees, with every fold open.
fn text(page: &str) -> String {
    markup(page).split('<').filter_map(|tag| Some(tag.split_once('>')?.1)).collect()
}

#[track_caller]
fn assert_says(page: &str, phrases: &[&str]) {
    let text = text(page);
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in:\n{text}");
    }
}

#[test]
#[ignore = "writes pages to look at in a browser"]
fn write_samples() {
    let report = reports::passed();
    for (name, records, key_is_trusted) in [
        ("fix", runs::fix().records, true),
        ("eventful", runs::eventful().records, false),
        ("fork", runs::fork().records, false),
        ("long", runs::long(1000).records, true),
    ] {
        let path = format!("{}/{name}.html", env!("CARGO_TARGET_TMPDIR"));
        let page = flynn_replay::html::page(RUN, &records, Some(&report), key_is_trusted);
        std::fs::write(&path, page).unwrap();
        println!("{path}");
    }
}
