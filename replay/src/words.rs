//! The few ways of putting things that the terminal and the page share.

use flynn_core::{Consent, Containment, Time};
use jiff::Timestamp;

/// `text` on one line, cut to `most` characters.
pub fn one_line(text: &str, most: usize) -> String {
    let line = text.split_whitespace().take(most).collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// With a comma between thousands.
fn number(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", self::number(number / 1000), number % 1000),
    }
}

/// A number of things, such as `2 turns`.
pub fn counted(count: impl Into<u64>, noun: &str) -> String {
    let count = count.into();
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// `path` from within `folder`, if it is in it.
pub fn under<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    path.strip_prefix(folder).filter(|_| !folder.is_empty())?.strip_prefix('/')
}

/// A time that can be shown.
pub fn timestamp(time: Time) -> Timestamp {
    Timestamp::from_nanosecond(time.0.into()).unwrap_or_default()
}

/// Shows control characters, and those that reorder text, as escapes.
pub fn inert(text: &str) -> String {
    let mut shown = String::with_capacity(text.len() + 1);
    for letter in text.replace("\r\n", "\n").chars() {
        let reorders = matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        // XML has no place for these two.
        let is_no_character = matches!(letter, '\u{fffe}' | '\u{ffff}');
        if reorders || is_no_character || (letter.is_control() && !matches!(letter, '\n' | '\t')) {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    shown
}

/// What the user did with a request for approval.
pub fn consented(consent: Consent) -> &'static str {
    match consent {
        Consent::No => "declined",
        Consent::Once => "approved",
        Consent::Run => "approved for the run",
        Consent::Project => "approved for the project",
    }
}

/// What confined a call.
pub fn confinement(containment: Containment) -> &'static str {
    match containment {
        Containment::InProcess => "in process",
        Containment::Unconfined => "UNCONFINED",
        Containment::Basic => "basic sandbox",
        Containment::Seatbelt => "Seatbelt sandbox",
        Containment::Full => "full sandbox",
    }
}
