//! Whatever the records hold, the page is made, their text stays text, and nothing is fetched.

use base64::prelude::{BASE64_STANDARD, Engine};
use flynn_core::Record;
use flynn_verify::{Code, Kind, Report};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::player::{Player, read, settings};
use crate::{assert_says, markup, page, runs, text};

const HOSTILE: &str = "</script></title></pre>\"'><img src=x onerror=alert(1)><!--\u{202e}\u{1b}\0";

fn every_event() -> Vec<Record> {
    [runs::eventful().records, runs::fork().records].concat()
}

fn leaves(value: &Value, path: &str) -> Vec<String> {
    match value {
        Value::Array(items) => {
            (0..).zip(items).flat_map(|(at, it)| leaves(it, &format!("{path}/{at}"))).collect()
        }
        Value::Object(fields) => {
            fields.iter().flat_map(|(name, it)| leaves(it, &format!("{path}/{name}"))).collect()
        }
        _ => vec![path.into()],
    }
}

/// Rewrites each field that can take what `change` offers, so that no field has to be listed here.
fn rewritten(records: &[Record], change: impl Fn(&Value) -> Option<Value>) -> Vec<Record> {
    let rewrite = |record| {
        let mut kept = serde_json::to_value(record).unwrap();
        for path in leaves(&kept, "") {
            let Some(new) = change(kept.pointer(&path).unwrap()) else { continue };
            let mut tried = kept.clone();
            *tried.pointer_mut(&path).unwrap() = new;
            if serde_json::from_value::<Record>(tried.clone()).is_ok() {
                kept = tried;
            }
        }
        serde_json::from_value(kept).unwrap()
    };
    records.iter().map(rewrite).collect()
}

/// A page with `words` in every text. Arguments stay JSON, and have them in a name and a value.
fn page_full_of(records: &[Record], words: &str) -> String {
    let records = rewritten(records, |old| {
        Some(match old.as_str()? {
            old if old.starts_with('{') => serde_json::json!({words: words}).to_string().into(),
            old => format!("{words}{old}").into(),
        })
    });
    let report = Report::refusal(Kind::Bundle, Code::Decode.because(words));
    flynn_replay::html::page(words, &records, Some(&report), false)
}

#[test]
fn hostile_text_in_every_field_stays_text() {
    let harmless = "_".repeat(HOSTILE.len());
    let tags = |page: &str| -> Vec<String> {
        page.split('<').skip(1).map(|tag| tag.split('>').next().unwrap().into()).collect()
    };
    for records in [runs::fork().records, runs::eventful().records] {
        let page = page_full_of(&records, HOSTILE);
        assert_eq!(tags(&page), tags(&page_full_of(&records, &harmless)));
        assert!(!page.contains(['\u{202e}', '\u{1b}', '\0']));
        assert_says(&page, &[r"&lt;img src=x onerror=alert(1)&gt;&lt;!--\u{202e}\u{1b}\u{0}"]);
    }
}

#[test]
fn a_command_to_paste_holds_no_odd_run_name() {
    let page = flynn_replay::html::page("x; echo", &runs::fix().records, None, false);
    assert!(page.contains("flynn fork RUN --at 1") && !page.contains("fork x"));
}

#[test]
fn nothing_refers_to_another_url() {
    let page = page(&every_event());
    for outward in ["://", "url(", "@import", "<link", "<iframe", "<form", "srcset", "fetch("] {
        assert!(!page.contains(outward), "{outward}");
    }
    assert!(page.split("href=").skip(1).all(|rest| rest.starts_with("\"#")));
    assert!(page.split("src=").skip(1).all(|rest| rest.starts_with("\"data:image/")));
}

#[test]
fn the_policy_allows_only_the_pages_own_style_and_script() {
    let page = page(&every_event());
    assert!(page.contains("default-src 'none'") && !page.contains("unsafe-"));
    assert!(!markup(&page).contains(" style="));
    for (kind, opening) in [("style", "<style>"), ("script", r#"<script type="module">"#)] {
        let (_, rest) = page.split_once(opening).unwrap();
        let (asset, _) = rest.split_once(&format!("</{kind}>")).unwrap();
        let digest = BASE64_STANDARD.encode(Sha256::digest(asset));
        assert!(page.contains(&format!("{kind}-src 'sha256-{digest}';")), "{kind}");
    }
}

#[test]
fn only_raster_images_in_base64_are_shown() {
    for (media_type, base64, shown) in [
        ("image/png", runs::PNG, true),
        ("image/svg+xml", runs::PNG, false),
        ("image/png;x=,", runs::PNG, false),
        ("image/png", "AAAA\" onload=\"", false),
        ("image/png", "AAAAA", false),
    ] {
        let mut run = Player::start("Look.", settings());
        run.reply("", "", vec![read("logo")]);
        run.tool(1, runs::picture(media_type, base64));
        let page = page(&run.records);
        assert_eq!(page.contains("<img"), shown, "{media_type} {base64}");
        assert_eq!(text(&page).contains("An image is left out"), !shown);
    }
}

#[test]
fn records_that_make_no_sense_still_make_a_page() {
    let records = every_event();
    let check = |records: &[Record]| {
        let page = markup(&page(records));
        assert!(!page.contains("NaN") && !page.contains("inf%"));
    };
    for at in 0..=records.len() {
        check(&records[..at]);
        check(&records[at..]);
    }
    for stride in [2, 3, 5, 7, 11] {
        check(&records.iter().cycle().step_by(stride).take(400).cloned().collect::<Vec<_>>());
    }
    check(&records.iter().rev().cloned().collect::<Vec<_>>());
    for extreme in [Value::from(0), u64::MAX.into(), i64::MAX.into(), i64::MIN.into()] {
        for run in [runs::fix(), runs::eventful()] {
            check(&rewritten(&run.records, |old| old.is_number().then(|| extreme.clone())));
        }
    }
}
