//! Words: their quotes, and the commands that their expansions run.

use super::{Reader, ends_word};
use crate::word::{Word, is_assignment};

/// How far to look for the `))` that tells arithmetic from a subshell in a subshell.
const LOOKAHEAD: usize = 512;

impl Reader<'_> {
    pub(super) fn word(&mut self) -> Option<Word> {
        let (start, mut word) = (self.rest, Word::default());
        // The characters that no quote protects.
        let mut bare = String::new();
        while let Some(next) = self.peek() {
            let from = self.rest;
            match next {
                '<' | '>' if self.at_process_substitution() => {
                    let first = self.steps.len();
                    self.rest = &self.rest[2..];
                    self.substitution()?;
                    if next == '>' {
                        self.pipe_into(first);
                    }
                    word.computed = true;
                    word.text.push_str(self.since(from));
                }
                '(' if self.since(start).ends_with(['=', '?', '*', '+', '@', '!']) => {
                    self.nested(Self::array_or_pattern)?;
                    word.open = true;
                    word.text.push_str(self.since(from));
                }
                _ if ends_word(next) => break,
                '\\' | '\'' | '"' | '$' | '`' => self.special(&mut word)?,
                _ => {
                    let plain = self.take_while(|c| {
                        !ends_word(c) && !matches!(c, '\\' | '\'' | '"' | '$' | '`')
                    });
                    word.text.push_str(plain);
                    bare.push_str(plain);
                }
            }
        }
        word.written = self.since(start).into();
        word.open |= word.computed || expands(&bare);
        (!word.written.is_empty()).then_some(word)
    }

    pub(super) fn at_process_substitution(&self) -> bool {
        self.rest.starts_with("<(") || self.rest.starts_with(">(")
    }

    /// The parentheses of `a=(b c)` or `@(b|c)`.
    fn array_or_pattern(&mut self) -> Option<()> {
        self.eat("(");
        loop {
            self.lines()?;
            if self.eat(")") {
                return Some(());
            } else if !self.eat("|") {
                self.word()?;
            }
        }
    }

    /// An escape, a quotation or an expansion, outside double quotes.
    fn special(&mut self, word: &mut Word) -> Option<()> {
        if self.eat("\\") {
            word.text.extend(self.take().filter(|&c| c != '\n'));
        } else if self.eat("'") {
            word.text.push_str(self.take_while(|c| c != '\''));
            self.take()?;
        } else if self.eat("\"") || self.eat("$\"") {
            self.quoted(word, Some('"'))?;
        } else if self.eat("$'") {
            self.c_quoted(word)?;
        } else {
            self.expansion(word, false)?;
        }
        Some(())
    }

    /// The inside of double quotes, or with no `end` a heredoc's body.
    pub(super) fn quoted(&mut self, word: &mut Word, end: Option<char>) -> Option<()> {
        loop {
            word.text
                .push_str(self.take_while(|c| !matches!(c, '\\' | '$' | '`') && Some(c) != end));
            if self.peek() == end {
                self.take();
                return Some(());
            } else if self.eat("\\") {
                match self.take() {
                    Some('\n') => {}
                    Some(c) if matches!(c, '\\' | '$' | '`') || Some(c) == end => word.text.push(c),
                    other => word.text.extend(['\\'].into_iter().chain(other)),
                }
            } else {
                self.expansion(word, true)?;
            }
        }
    }

    fn c_quoted(&mut self, word: &mut Word) -> Option<()> {
        loop {
            let next = match self.take()? {
                '\'' => return Some(()),
                '\\' => match self.take()? {
                    'n' => '\n',
                    't' => '\t',
                    'r' => '\r',
                    c @ ('\\' | '\'' | '"') => c,
                    // The rarer escapes are not decoded, so the word is not known.
                    c => {
                        word.computed = true;
                        word.text.push('\\');
                        c
                    }
                },
                c => c,
            };
            word.text.push(next);
        }
    }

    /// What starts with `$` or a backquote.
    fn expansion(&mut self, word: &mut Word, in_quotes: bool) -> Option<()> {
        let start = self.rest;
        if self.take()? == '`' {
            self.backquoted(in_quotes)?;
        } else if self.at_arithmetic() {
            self.arithmetic()?;
        } else if self.eat("(") {
            self.substitution()?;
        } else if self.eat("{") {
            // `${ command; }` runs a command from bash 5.3 on, and is an error before.
            (!self.rest.starts_with([' ', '\t', '\n', '|'])).then_some(())?;
            self.nested(|reader| reader.parameter(in_quotes))?;
        } else if self.rest.starts_with(['@', '*', '#', '?', '-', '$', '!', '[']) {
            self.take();
        } else {
            self.take_while(|c| c.is_ascii_alphanumeric() || c == '_');
        }
        word.computed |= self.since(start) != "$";
        word.text.push_str(self.since(start));
        Some(())
    }

    /// A line end within it does not begin the heredocs of the command around it.
    fn substitution(&mut self) -> Option<()> {
        let outer = std::mem::take(&mut self.heredocs);
        self.nested(Self::subshell)?;
        std::mem::replace(&mut self.heredocs, outer).is_empty().then_some(())
    }

    fn backquoted(&mut self, in_quotes: bool) -> Option<()> {
        let mut script = String::new();
        loop {
            match self.take()? {
                '`' => break,
                '\\' => match self.take()? {
                    c @ ('\\' | '$' | '`') => script.push(c),
                    '"' if in_quotes => script.push('"'),
                    c => script.extend(['\\', c]),
                },
                c => script.push(c),
            }
        }
        let mut reader = Reader::new(&script, self.nesting);
        reader.scoped(Reader::script)?;
        self.steps.append(&mut reader.steps);
        Some(())
    }

    /// What follows `${`.
    fn parameter(&mut self, in_quotes: bool) -> Option<()> {
        let mut word = Word::default();
        // Within double quotes, single quotes hide a brace but not a substitution.
        let mut hidden = false;
        loop {
            match self.peek()? {
                '}' if !hidden => return self.take().map(drop),
                '\'' if in_quotes => hidden ^= self.eat("'"),
                '"' if hidden => drop(self.take()),
                '$' | '`' if hidden || (in_quotes && !self.rest.starts_with("$'")) => {
                    self.expansion(&mut word, true)?;
                }
                '\\' | '\'' | '"' | '$' | '`' => self.special(&mut word)?,
                _ if !in_quotes && (self.eat("<(") || self.eat(">(")) => self.substitution()?,
                _ => drop(self.take()),
            }
        }
    }

    pub(super) fn at_arithmetic(&self) -> bool {
        let Some(inside) = self.rest.strip_prefix("((") else { return false };
        let mut depth = 1;
        let close = inside.bytes().take(LOOKAHEAD).position(|byte| {
            depth += i32::from(byte == b'(') - i32::from(byte == b')');
            depth == 0
        });
        close.is_none_or(|at| inside[at..].starts_with("))"))
    }

    pub(super) fn arithmetic(&mut self) -> Option<()> {
        self.eat("((");
        let mut depth = 0_usize;
        self.nested(|reader| {
            loop {
                match reader.peek()? {
                    '$' | '`' => reader.expansion(&mut Word::default(), true)?,
                    ')' if depth == 0 => return reader.eat("))").then_some(()),
                    next => {
                        depth = depth + usize::from(next == '(') - usize::from(next == ')');
                        reader.take();
                    }
                }
            }
        })
    }
}

/// Whether a word's unquoted characters make a glob, a brace expansion or a tilde expansion.
fn expands(bare: &str) -> bool {
    let within = |open, close| Some(bare.split_once(open)?.1.rsplit_once(close)?.0);
    bare.starts_with('~')
        || bare.contains(['*', '?'])
        || within('[', ']').is_some()
        || within('{', '}')
            .is_some_and(|inside: &str| inside.contains(',') || inside.contains(".."))
        || (is_assignment(bare) && (bare.contains("=~") || bare.contains(":~")))
}
