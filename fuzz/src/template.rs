//! JSON in the shape that a parser looks for, with anything in its holes.

use arbitrary::Unstructured;
use serde_json::json;

use crate::draw::{any, pick, rarely};

/// `template` with a [`phrase`] for each `$` and a number for each `#`, or now and then another type.
pub fn fill(u: &mut Unstructured<'_>, template: &str, words: &[&str]) -> String {
    let mut filled = String::new();
    for character in template.chars() {
        match character {
            '$' | '#' if rarely(u) => filled += pick(u, ODD_VALUES),
            '$' => filled += &json!(phrase(u, words)).to_string(),
            '#' => filled += &any::<u64>(u).to_string(),
            _ => filled.push(character),
        }
    }
    filled
}

const ODD_VALUES: &[&str] =
    &["null", "true", "-1", "0.5", "1e300", "[]", "{}", r#"{"a":[1]}"#, r#""""#, r#""\ud800""#];

/// A few of `words` joined, with any other text among them.
pub fn phrase(u: &mut Unstructured<'_>, words: &[&str]) -> String {
    let count = pick(u, &[1, 1, 1, 0, 2, 2, 3, 4, 6, 12]);
    (0..count).map(|_| if rarely(u) { any(u) } else { String::from(pick(u, words)) }).collect()
}
