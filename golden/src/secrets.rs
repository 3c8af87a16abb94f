//! What counts as a secret in a recording: values that the run could have met, and known shapes of key.

use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::AhoCorasick;
use flynn_agent::is_secret_name;
use regex::bytes::Regex;

use crate::Error;

/// Anything shorter would turn up by chance.
const LEAST_BYTES: usize = 8;

/// In each alternative, the one group is the secret. A plain word for a local server's password is a sample.
const SHAPES: &str = r"(?x-u)
    \b( sk-[\w-]{20,} | [sr]k_live_\w{16,} | gh[pousr]_\w{30,} | github_pat_\w{30,}
      | glpat-[\w-]{20,} | xox[abprs]-[\w-]{10,} | (?:AKIA|ASIA)[0-9A-Z]{16} | AIza[\w-]{35}
      | npm_[[:alnum:]]{36} | hf_[[:alnum:]]{30,} | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,} )
  | -----BEGIN[A-Z\ ]*PRIVATE\ KEY-----\s*([[:alnum:]+/=][[:alnum:]+/=\s\\]{30,}[[:alnum:]+/=])
  | \bBearer\ ([\w.~+/=-]{16,})
  | ://[^/\s:@]+:([^/\s@$\{]*[^/\s@$\{[:alpha:]][^/\s@]*)@
  | ://[^/\s:@]+:([[:alpha:]]+)@[\w-]+\.";
/// A name, if there is one, and its value in either kind of quotes or none, before any comment.
const ASSIGNMENT: &str = r#"(?mx-u) ^[\ \t]* (?:export\ )? (?: ["']? ([\w./:-]+?) ["']? \ *[=:]\ * )?
    (?: "([^\r\n"]+)" | '([^\r\n']+)' | ([^\r\n]+?) ) [,;]? (?:[\ \t]+\#[^\n]*)? [\ \t\r]*$"#;

pub(crate) struct Secrets {
    values: BTreeSet<Vec<u8>>,
    shapes: Regex,
    assignment: Regex,
}

impl Secrets {
    /// Knows this process's variables that are named like secrets, and those in `passed`.
    pub fn new(passed: &[&String]) -> Result<Self, Error> {
        let [shapes, assignment] =
            [SHAPES, ASSIGNMENT].map(|it| Regex::new(it).map_err(Error::files));
        let mut secrets =
            Self { values: BTreeSet::new(), shapes: shapes?, assignment: assignment? };
        for (name, value) in std::env::vars_os() {
            let name = name.to_string_lossy();
            if is_secret_name(&name) || passed.iter().any(|it| **it == name) {
                secrets.add(value.as_encoded_bytes());
            }
        }
        Ok(secrets)
    }

    /// Learns from an ignored or secret file.
    pub fn learn_file(&mut self, content: &[u8]) {
        self.learn(content, |name, value| is_secret_name(name) || looks_random(value));
    }

    /// Learns from a tool's output, which may as well be source code that names a `key`.
    pub fn learn_output(&mut self, output: &[u8]) {
        self.learn(output, |name, value| {
            let is_variable =
                name == name.to_uppercase() && !value.iter().any(|it| b" ([".contains(it));
            is_secret_name(name) && (is_variable || looks_random(value))
        });
    }

    /// A value such as `postgres` is no secret if the project's own files have that word. This takes
    /// such a file. `None` if no value is a plain word.
    pub fn forgetting_words(&mut self) -> Option<impl FnMut(&[u8])> {
        let is_word = |value: &&Vec<u8>| {
            value.iter().all(|it| it.is_ascii_alphabetic() || b"-_".contains(it))
        };
        let words: Vec<Vec<u8>> = self.values.iter().filter(is_word).cloned().collect();
        let finder = AhoCorasick::new(&words).ok().filter(|_| !words.is_empty())?;
        Some(move |file: &[u8]| {
            finder
                .find_overlapping_iter(file)
                .for_each(|found| _ = self.values.remove(&words[found.pattern()]));
        })
    }

    pub fn values(&self) -> &BTreeSet<Vec<u8>> {
        &self.values
    }

    pub fn by_shape<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = Range<usize>> {
        let found = self.shapes.captures_iter(text);
        found.filter_map(|groups| Some(groups.iter().skip(1).flatten().next()?.range()))
    }

    fn learn(&mut self, text: &[u8], is_secret: impl Fn(&str, &[u8]) -> bool) {
        let lines = self.assignment.captures_iter(text).filter_map(|groups| {
            let name = groups.get(1).map_or(&[][..], |name| name.as_bytes());
            let value = groups.iter().skip(2).flatten().next()?.as_bytes();
            is_secret(&String::from_utf8_lossy(name), value).then_some(value)
        });
        lines.collect::<Vec<_>>().into_iter().for_each(|value| self.add(value));
    }

    fn add(&mut self, value: &[u8]) {
        let value = value.trim_ascii();
        // Such as `SSH_AUTH_SOCK`.
        let is_path = str::from_utf8(value)
            .is_ok_and(|it| it.starts_with('/') && std::path::Path::new(it).exists());
        if value.len() >= LEAST_BYTES && !is_path {
            self.values.insert(value.into());
        }
    }
}

fn looks_random(value: &[u8]) -> bool {
    let count = |test: fn(&u8) -> bool| value.iter().filter(|byte| test(byte)).count();
    value.len() >= 16
        && value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_-".contains(byte))
        && count(u8::is_ascii_digit) >= 3
        && count(u8::is_ascii_alphabetic) >= 3
}
