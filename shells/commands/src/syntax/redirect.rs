//! Redirections and heredocs.

use std::rc::Rc;

use super::{Reader, Step};
use crate::args::fits;
use crate::word::{Input, Word};

/// Longest first.
const OPERATORS: [&str; 12] =
    ["<<<", "<<-", "&>>", "<<", "<&", "<>", ">>", ">&", ">|", "&>", "<", ">"];
const NOT_FILES: &str = "/dev/null|/dev/stdout|/dev/stderr|/dev/tty|/dev/fd/1|/dev/fd/2";

pub struct Heredoc {
    end: String,
    expands: bool,
    strips_tabs: bool,
    /// The step that has it as input.
    pub reader: Option<usize>,
}

impl Reader<'_> {
    /// Reads a redirection, if one comes next.
    pub(super) fn redirect(&mut self, input: &mut Option<Input>) -> Option<bool> {
        let after = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let descriptor = &self.rest[..self.rest.len() - after.len()];
        if !(after.starts_with(['<', '>']) || self.rest.starts_with("&>"))
            || after.starts_with("<(")
            || after.starts_with(">(")
        {
            return Some(false);
        }
        self.rest = after;
        let operator = OPERATORS.into_iter().find(|operator| self.eat(operator))?;
        self.blanks();
        let target = self.word()?;
        let piped = target.written.starts_with("<(") || target.written.starts_with(">(");
        let copies = target.text.chars().all(|c| c.is_ascii_digit() || c == '-');
        match operator {
            "<<" | "<<-" => self.heredocs.push(Heredoc {
                expands: !target.written.contains(['\'', '"', '\\']),
                end: target.text,
                strips_tabs: operator == "<<-",
                reader: None,
            }),
            "<<<" => *input = Some(Input::Text(Rc::new(target))),
            "<" if fits("|0", descriptor) && target.text != "/dev/stdin" => {
                *input = Some(if piped { Input::Pipe } else { Input::File });
            }
            "<" | "<&" => {}
            ">&" if copies => {}
            _ if piped || fits(NOT_FILES, &target.text) => {}
            ">>" | "&>>" => self.steps.push(Step::Write(">>", target)),
            _ => self.steps.push(Step::Write(">", target)),
        }
        Some(true)
    }

    pub(super) fn heredoc_bodies(&mut self) -> Option<()> {
        for heredoc in std::mem::take(&mut self.heredocs) {
            let text = self.heredoc_text(&heredoc);
            let mut body = Word::default();
            if heredoc.expands {
                let mut reader = Reader::new(&text, self.nesting);
                reader.quoted(&mut body, None)?;
                self.steps.append(&mut reader.steps);
            } else {
                body.text = text;
            }
            if let Some(Step::Run(_, input)) = heredoc.reader.and_then(|at| self.steps.get_mut(at))
            {
                *input = Some(Input::Text(Rc::new(body)));
            }
        }
        Some(())
    }

    /// As in bash, the end of the script also ends a heredoc.
    fn heredoc_text(&mut self, heredoc: &Heredoc) -> String {
        let (mut text, mut line_start) = (String::new(), 0);
        while !self.rest.is_empty() {
            let mut line;
            (line, self.rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
            if heredoc.strips_tabs && line_start == text.len() {
                line = line.trim_start_matches('\t');
            }
            text.push_str(line);
            if heredoc.expands && (line.len() - line.trim_end_matches('\\').len()) % 2 == 1 {
                text.pop();
            } else if text[line_start..] == heredoc.end {
                text.truncate(line_start);
                break;
            } else {
                text.push('\n');
                line_start = text.len();
            }
        }
        text
    }
}
