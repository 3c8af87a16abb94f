//! Bash, read in one pass into a flat list of steps.
//!
//! Nothing backtracks and nesting is counted, so time and stack are bounded on any text. Every
//! reader returns `None` for text that it cannot read. docs/commands.md says why no library does this.

mod grammar;
mod redirect;
mod words;

use crate::word::{Input, Word};

const MAX_NESTING: usize = 64;

pub enum Step {
    Assign(Word),
    /// A command, and its input unless that is the script's own.
    Run(Vec<Word>, Option<Input>),
    /// An operator and the file that it writes.
    Write(&'static str, Word),
    /// A `cd` between `Enter` and `Leave` does not outlast them.
    Enter,
    Leave,
}

pub fn steps(script: &str) -> Option<Vec<Step>> {
    let mut reader = Reader::new(script, 0);
    reader.script()?;
    Some(reader.steps)
}

struct Reader<'a> {
    rest: &'a str,
    nesting: usize,
    steps: Vec<Step>,
    /// Those whose bodies start on the next line.
    heredocs: Vec<redirect::Heredoc>,
}

impl<'a> Reader<'a> {
    fn new(rest: &'a str, nesting: usize) -> Self {
        Self { rest, nesting, steps: Vec::new(), heredocs: Vec::new() }
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        self.nesting += 1;
        (self.nesting <= MAX_NESTING).then(|| read(self))??;
        self.nesting -= 1;
        Some(())
    }

    fn scoped(&mut self, read: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        self.steps.push(Step::Enter);
        read(self)?;
        self.steps.push(Step::Leave);
        Some(())
    }

    /// Gives a pipe as input to the commands from step `first` on that have no other.
    fn pipe_into(&mut self, first: usize) {
        for step in self.steps.iter_mut().skip(first) {
            if let Step::Run(_, input @ None) = step {
                *input = Some(Input::Pipe);
            }
        }
    }

    fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    fn take(&mut self) -> Option<char> {
        let next = self.peek()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) =
            self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        taken
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    /// What was read since `start` was the rest.
    fn since(&self, start: &'a str) -> &'a str {
        &start[..start.len() - self.rest.len()]
    }

    fn at_keyword(&self, keyword: &str) -> bool {
        self.rest
            .strip_prefix(keyword)
            .is_some_and(|rest| rest.chars().next().is_none_or(ends_word))
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.at_keyword(keyword) && self.eat(keyword)
    }

    /// Skips blanks and a comment.
    fn blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.eat("#") {
            self.take_while(|c| c != '\n');
        }
    }

    /// Skips blanks, comments and line ends, and reads the heredocs that those begin.
    fn lines(&mut self) -> Option<()> {
        self.blanks();
        while self.eat("\n") {
            self.heredoc_bodies()?;
            self.blanks();
        }
        Some(())
    }
}

fn ends_word(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>')
}
