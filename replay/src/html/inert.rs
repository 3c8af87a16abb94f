//! Characters that would hide or reorder text, made visible.

/// Shows them as the terminal does, as escapes such as `\u{202e}`. An escape means nothing to HTML,
/// so this can run over a whole page, where no field can be forgotten.
pub fn inert(page: &str) -> String {
    let mut shown = String::with_capacity(page.len());
    let mut copied = 0;
    for (at, found) in page.match_indices(misleads) {
        shown.push_str(&page[copied..at]);
        if !page[at..].starts_with("\r\n") {
            shown.extend(found.escape_default());
        }
        copied = at + found.len();
    }
    shown + &page[copied..]
}

fn misleads(letter: char) -> bool {
    match letter {
        '\n' | '\t' | ' '..='~' => false,
        // These set the direction of text.
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            true
        }
        // A model reads these, and a person would not see them.
        '\u{200b}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}' => true,
        _ => letter.is_control(),
    }
}
