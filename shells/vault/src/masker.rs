//! Replacing secrets in text.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;
use std::{fmt, iter};

use memchr::memmem::Finder;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use zeroize::Zeroizing;

use crate::Secret;

/// A shorter value would be found in ordinary text.
const LEAST_VALUE: usize = 8;
/// The least that is masked of a value's beginning or end. Keys share prefixes of up to 13 bytes.
const LEAST_PIECE: usize = 16;
/// The least line of a many-line value that is masked by itself.
const LEAST_LINE: usize = 16;

const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');

/// Replaces secrets with `[secret:NAME]`. It stops accidents, and not a program that means to hide one.
#[derive(Clone, Default)]
pub struct Masker(Arc<[Masked]>);

struct Masked {
    marker: String,
    value: Secret,
    /// The ways of escaping it that change it.
    escaped: Vec<Zeroizing<String>>,
}

impl Masker {
    /// A masker of these secrets, less those under 8 bytes.
    pub fn new(secrets: impl IntoIterator<Item = (String, Secret)>) -> Self {
        let secrets = secrets.into_iter().filter(|(_, value)| value.expose().len() >= LEAST_VALUE);
        let masked = secrets.map(|(name, value)| Masked {
            marker: format!("[secret:{name}]"),
            escaped: escaped(value.expose()),
            value,
        });
        Self(masked.collect())
    }

    /// Masks each value, as it is, JSON-escaped or percent-encoded; 16 bytes or more from either end of
    /// one; and each line of 16 bytes or more of a many-line value.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut found = Vec::new();
        for secret in self.0.iter() {
            secret.find(text, |span| found.push((span, secret.marker.as_str())));
        }
        if found.is_empty() {
            return text.into();
        }
        found.sort_by_key(|(span, _)| (span.start, Reverse(span.end)));
        let (mut masked, mut done, mut last) = (String::with_capacity(text.len()), 0, "");
        for (span, marker) in found {
            // A piece can share the first bytes of a character with the text, and not the rest.
            let (start, end) =
                (text.ceil_char_boundary(span.start), text.floor_char_boundary(span.end));
            if end <= done {
                continue;
            }
            if start >= done || marker != last {
                masked.extend([text.get(done..start).unwrap_or_default(), marker]);
            }
            (done, last) = (end, marker);
        }
        (masked + text.get(done..).unwrap_or_default()).into()
    }

    /// Whether `text` holds the marker of one of these secrets.
    pub fn has_marker(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(&secret.marker))
    }
}

impl fmt::Debug for Masker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|secret| &secret.marker)).finish()
    }
}

impl Masked {
    fn find(&self, text: &str, mut found: impl FnMut(Range<usize>)) {
        let (text, value) = (text.as_bytes(), self.value.expose());
        for form in iter::once(value).chain(self.escaped.iter().map(|form| form.as_str())) {
            let form = form.as_bytes();
            let least = form.len().min(LEAST_PIECE);
            for start in places(text, &form[..least]) {
                found(start..start + shared(text[start..].iter(), form.iter()));
            }
            for end in places(text, &form[form.len() - least..]).map(|at| at + least) {
                found(end - shared(text[..end].iter().rev(), form.iter().rev())..end);
            }
        }
        if value.contains('\n') {
            for line in value.lines().map(str::trim).filter(|line| line.len() >= LEAST_LINE) {
                places(text, line.as_bytes()).for_each(|start| found(start..start + line.len()));
            }
        }
    }
}

fn escaped(value: &str) -> Vec<Zeroizing<String>> {
    let quoted = Zeroizing::new(serde_json::to_string(value).unwrap_or_default());
    let json = quoted.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(value);
    let percent = |set| utf8_percent_encode(value, set).collect();
    let forms = [json.into(), json.replace('/', "\\/"), percent(IN_QUERY), percent(IN_PATH)];
    let mut forms = Vec::from(forms.map(Zeroizing::new));
    forms.retain(|form| form.as_str() != value);
    forms.dedup();
    forms
}

/// Where `wanted` begins, overlaps included.
fn places(text: &[u8], wanted: &[u8]) -> impl Iterator<Item = usize> {
    let finder = Finder::new(wanted);
    iter::successors(finder.find(text), move |last| {
        finder.find(text.get(last + 1..)?).map(|at| last + 1 + at)
    })
}

fn shared<'a>(one: impl Iterator<Item = &'a u8>, other: impl Iterator<Item = &'a u8>) -> usize {
    one.zip(other).take_while(|(one, other)| one == other).count()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The secrets are named `a`, `b` and so on.
    fn masker(values: &[&str]) -> Masker {
        let secrets = values.iter().map(|value| Secret::new(*value).unwrap());
        Masker::new(('a'..).map(String::from).zip(secrets))
    }

    #[test]
    fn a_value_is_masked_in_each_form() {
        let masker = masker(&["p\"s/w+d é=", "1234567"]);
        for form in
            ["p\"s/w+d é=", r#"p\"s/w+d é="#, r#"p\"s\/w+d é="#, "p%22s%2Fw%2Bd%20%C3%A9%3D"]
        {
            assert_eq!(masker.mask(&format!("<{form}{form}>")), "<[secret:a][secret:a]>");
        }
        assert!(matches!(masker.mask("1234567 p\"s/w+d é"), Cow::Borrowed(_)));
        assert!(masker.has_marker("x [secret:a]") && !masker.has_marker("[secret:b] [secret:c]"));
    }

    #[test]
    fn what_a_cut_leaves_is_masked() {
        let masker = masker(&["0123456789ABCDEFGHIJKLMNOPQRSTé"]);
        assert_eq!(masker.mask("0123456789ABCDEF…GHIJKLMNOPQRSTé."), "[secret:a]…[secret:a].");
        assert_eq!(masker.mask("0123456789ABCDE…HIJKLMNOPQRSTé"), "0123456789ABCDE…HIJKLMNOPQRSTé");
        assert_eq!(masker.mask("0123456789ABCDEFGHIJKLMNOPQRSTè"), "[secret:a]è");
    }

    #[test]
    fn long_lines_are_masked_by_themselves() {
        let masker = masker(&["{\r\n  0123456789ABCDEF\r\n  short\r\n}"]);
        assert_eq!(masker.mask("2 0123456789ABCDEF\n3 short"), "2 [secret:a]\n3 short");
    }

    #[test]
    fn overlapping_values_leave_no_piece() {
        let masker = masker(&["AAAABBBB", "BBBBCCCC", "AAAABBBBDDDD", "XYXYXYXY"]);
        assert_eq!(masker.mask("AAAABBBBCCCC"), "[secret:a][secret:b]");
        assert_eq!(masker.mask("AAAABBBBDDDD"), "[secret:c]");
        assert_eq!(masker.mask("XYXYXYXYXY"), "[secret:d]");
    }

    proptest! {
        #[test]
        fn no_value_survives(one in "[XYéè/]{8,16}", two in "[XY]{8,16}", gap in "[XYéè]{0,9}") {
            let text = format!("<{gap}{one}{gap}{two}{one}>");
            let masked = masker(&[&one, &two]).mask(&text);
            prop_assert!(!masked.contains(&one) && !masked.contains(&two));
            prop_assert!(masked.starts_with('<') && masked.ends_with('>'));
        }
    }
}
