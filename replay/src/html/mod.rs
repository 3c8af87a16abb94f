//! A run as one self-contained web page.
//!
//! A run's text is never trusted. It enters the page only through `maud`, which escapes it, and the
//! finished page passes once through `inert`. Only the two assets go in unescaped.

mod call;
mod chart;
mod content;
mod entry;
mod event;
mod files;
mod header;
mod inert;
mod story;
mod timeline;
mod verdict;
mod words;

use base64::prelude::{BASE64_STANDARD, Engine};
use flynn_core::Record;
use flynn_verify::Report;
use maud::{DOCTYPE, PreEscaped, html};
use sha2::{Digest, Sha256};

use story::Story;

const STYLE: &str = include_str!("assets/page.css");
const SCRIPT: &str = include_str!("assets/page.js");
const TITLE_WIDTH: usize = 80;

/// The page for `run`, from all of its records, those that it inherits included.
///
/// `report` is the verifier's, if it ran. Without `key_is_trusted`, it was given the key that the
/// file itself names, which shows that the file is whole but not who made it.
pub fn page(
    run: &str,
    records: &[Record],
    report: Option<&Report>,
    key_is_trusted: bool,
) -> String {
    let story = Story::of(records);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy());
                meta name="viewport" content="width=device-width, initial-scale=1";
                title {
                    (words::one_line(story.mission.objective(), TITLE_WIDTH)) " · flynn run " (run)
                }
                style { (PreEscaped(STYLE)) }
            }
            body {
                a.skip href="#timeline" { "Skip to the timeline" }
                (header::heading(run, &story))
                main {
                    (header::answer(&story.mission))
                    div.columns {
                        (header::changed_files(&story))
                        (verdict::section(report, key_is_trusted))
                    }
                    (chart::section(&story))
                    (timeline::section(run, &story))
                }
                script type="module" { (PreEscaped(SCRIPT)) }
            }
        }
    };
    inert::inert(&page.into_string())
}

/// Allows no network, and no style or script but the page's own.
fn policy() -> String {
    let digest = |asset| BASE64_STANDARD.encode(Sha256::digest(asset));
    format!(
        "default-src 'none'; img-src data:; style-src 'sha256-{}'; script-src 'sha256-{}'; \
         base-uri 'none'; form-action 'none'",
        digest(STYLE),
        digest(SCRIPT)
    )
}
