//! A program's arguments, sorted into options and operands.

use crate::word::Word;

pub struct Args<'a> {
    /// Each option's name without its dashes, whether it is long, and its value.
    options: Vec<(&'a str, bool, Option<&'a str>)>,
    pub operands: Vec<&'a Word>,
}

impl<'a> Args<'a> {
    /// `valued` lists, with spaces between, the options that take a value.
    pub fn all(words: &'a [Word], valued: &str) -> Self {
        let (mut args, mut rest) = (Self { options: Vec::new(), operands: Vec::new() }, words);
        loop {
            let ended;
            (rest, ended) = args.read_options(rest, valued);
            let Some((operand, after)) = rest.split_first().filter(|_| !ended) else {
                args.operands.extend(rest);
                return args;
            };
            args.operands.push(operand);
            rest = after;
        }
    }

    /// The options before the first operand, and the words from there on.
    pub fn leading(words: &'a [Word], valued: &str) -> (Self, &'a [Word]) {
        let mut args = Self { options: Vec::new(), operands: Vec::new() };
        let (rest, _) = args.read_options(words, valued);
        (args, rest)
    }

    /// Returns what is left, and whether `--` ended the options.
    fn read_options(&mut self, mut words: &'a [Word], valued: &str) -> (&'a [Word], bool) {
        while let Some((word, rest)) = words.split_first() {
            let Some(flags) = word.text.strip_prefix('-').filter(|flags| !flags.is_empty()) else {
                break;
            };
            words = rest;
            let mut next = || words.split_off_first().map(|word| word.text.as_str());
            if flags == "-" {
                return (words, true);
            } else if let Some(long) = flags.strip_prefix('-') {
                self.options.push(match long.split_once('=') {
                    Some((name, value)) => (name, true, Some(value)),
                    None if is_among(long, true, valued) => (long, true, next()),
                    None => (long, true, None),
                });
                continue;
            }
            for (at, letter) in flags.char_indices() {
                let (name, joined) = flags[at..].split_at(letter.len_utf8());
                if is_among(name, false, valued) {
                    let value = if joined.is_empty() { next() } else { Some(joined) };
                    self.options.push((name, false, value));
                    break;
                }
                self.options.push((name, false, None));
            }
        }
        (words, false)
    }

    pub fn has(&self, names: &str) -> bool {
        self.options.iter().any(|&(name, long, _)| is_among(name, long, names))
    }

    pub fn values(&self, names: &str) -> impl Iterator<Item = &'a str> {
        let named = self.options.iter().filter(move |(name, long, _)| is_among(name, *long, names));
        named.filter_map(|&(_, _, value)| value)
    }

    pub fn operand(&self, index: usize) -> &'a str {
        self.operands.get(index).map_or("", |word| &word.text)
    }
}

fn is_among(name: &str, long: bool, names: &str) -> bool {
    let dashes = if long { "--" } else { "-" };
    names.split([' ', '|']).any(|known| known.strip_prefix(dashes) == Some(name))
}

/// Whether `text` is one of `a|b|c`, where a choice that ends in `*` is a prefix.
pub fn fits(choices: &str, text: &str) -> bool {
    choices.as_bytes().split(|&byte| byte == b'|').any(|choice| match choice.strip_suffix(b"*") {
        Some(prefix) => text.as_bytes().starts_with(prefix),
        None => choice == text.as_bytes(),
    })
}
