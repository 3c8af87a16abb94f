//! Lists, pipelines and commands.

use super::{Reader, Step, ends_word};
use crate::word::{Word, is_assignment};

const OPENERS: [&str; 8] = ["{", "if", "for", "select", "while", "until", "case", "[["];
const CLOSERS: [&str; 8] = ["}", "then", "elif", "else", "fi", "do", "done", "esac"];

impl Reader<'_> {
    pub(super) fn script(&mut self) -> Option<()> {
        self.list()?;
        self.rest.is_empty().then_some(())
    }

    /// What follows `(`, up to and with its `)`.
    pub(super) fn subshell(&mut self) -> Option<()> {
        self.scoped(Self::list)?;
        self.eat(")").then_some(())
    }

    fn list(&mut self) -> Option<()> {
        loop {
            self.lines()?;
            if self.at_list_end() {
                return Some(());
            }
            self.pipeline()?;
            while self.eat("&&") || self.eat("||") {
                self.lines()?;
                self.pipeline()?;
            }
            if !(self.at_list_end() || self.eat(";") || self.eat("&") || self.peek() == Some('\n'))
            {
                return None;
            }
        }
    }

    fn at_list_end(&self) -> bool {
        self.rest.is_empty()
            || [")", ";;", ";&"].iter().any(|end| self.rest.starts_with(end))
            || CLOSERS.iter().any(|closer| self.at_keyword(closer))
    }

    fn list_until(&mut self, keyword: &str) -> Option<()> {
        self.list()?;
        self.keyword(keyword).then_some(())
    }

    fn pipeline(&mut self) -> Option<()> {
        self.nested(Self::command)?;
        while !self.rest.starts_with("||") && (self.eat("|&") || self.eat("|")) {
            self.lines()?;
            let first = self.steps.len();
            self.scoped(|reader| reader.nested(Self::command))?;
            self.pipe_into(first);
        }
        Some(())
    }

    fn at_compound(&self) -> bool {
        self.peek() == Some('(') || OPENERS.iter().any(|opener| self.at_keyword(opener))
    }

    fn command(&mut self) -> Option<()> {
        while self.keyword("!") || self.keyword("coproc") {
            self.blanks();
        }
        if self.keyword("function") {
            self.blanks();
            self.word()?;
            self.blanks();
            return self.function();
        }
        if !self.at_compound() {
            return if self.at_list_end() { None } else { self.simple() };
        }
        let first = self.steps.len();
        self.compound()?;
        let (mut input, heredocs) = (None, self.heredocs.len());
        self.blanks();
        while self.redirect(&mut input)? {
            self.blanks();
        }
        // Which of the commands within reads the text cannot be told.
        if heredocs < self.heredocs.len() || !matches!(input, None | Some(super::Input::File)) {
            self.pipe_into(first);
        }
        Some(())
    }

    fn compound(&mut self) -> Option<()> {
        let start = self.rest;
        if self.at_arithmetic() {
            self.arithmetic()?;
            self.builtin(self.since(start));
        } else if self.eat("(") {
            self.subshell()?;
        } else if self.keyword("{") {
            self.list_until("}")?;
        } else if self.keyword("if") {
            self.list_until("then")?;
            self.list()?;
            while self.keyword("elif") {
                self.list_until("then")?;
                self.list()?;
            }
            self.keyword("else");
            self.list_until("fi")?;
        } else if self.keyword("while") || self.keyword("until") {
            self.list_until("do")?;
            self.list_until("done")?;
        } else if self.keyword("for") || self.keyword("select") {
            self.for_loop()?;
        } else if self.keyword("case") {
            self.case()?;
        } else {
            self.test()?;
            self.builtin(self.since(start));
        }
        Some(())
    }

    /// `[[ … ]]` or `(( … ))` as a command.
    fn builtin(&mut self, text: &str) {
        let word = |text| Word { open: true, ..Word::literal(text) };
        self.steps.push(Step::Run(text.split_whitespace().map(word).collect(), None));
    }

    fn for_loop(&mut self) -> Option<()> {
        self.blanks();
        if self.rest.starts_with("((") {
            self.arithmetic()?;
        } else {
            let name = self.word()?.text;
            // `for PATH in .` changes what runs as surely as `PATH=.` does.
            if !name.contains(char::is_lowercase) {
                let word = Word { open: true, ..Word::literal(&format!("{name}=")) };
                self.steps.push(Step::Assign(word));
            }
            self.lines()?;
            if self.keyword("in") {
                self.blanks();
                while self.at_word() {
                    self.word()?;
                    self.blanks();
                }
            }
        }
        self.blanks();
        self.eat(";");
        self.lines()?;
        if self.keyword("{") {
            return self.list_until("}");
        }
        self.keyword("do").then(|| self.list_until("done"))?
    }

    fn case(&mut self) -> Option<()> {
        self.blanks();
        self.word()?;
        self.lines()?;
        self.keyword("in").then(|| self.lines())??;
        while !self.keyword("esac") {
            self.eat("(");
            loop {
                self.blanks();
                self.word()?;
                self.blanks();
                if !self.eat("|") {
                    break;
                }
            }
            self.eat(")").then(|| self.list())??;
            if !(self.eat(";;&") || self.eat(";;") || self.eat(";&") || self.at_keyword("esac")) {
                return None;
            }
            self.lines()?;
        }
        Some(())
    }

    fn test(&mut self) -> Option<()> {
        self.eat("[[");
        loop {
            while self.eat(" ") || self.eat("\\\n") {}
            if self.keyword("]]") {
                return Some(());
            } else if self.at_word() {
                self.word()?;
            } else {
                self.take()?;
            }
        }
    }

    /// What follows a function's name. Its body is judged as if it were called.
    fn function(&mut self) -> Option<()> {
        let after = self.rest.strip_prefix('(').map(|rest| rest.trim_start_matches(' '));
        self.rest = after.and_then(|rest| rest.strip_prefix(')')).unwrap_or(self.rest);
        self.lines()?;
        self.at_compound().then(|| self.scoped(|reader| reader.nested(Self::command)))?
    }

    fn simple(&mut self) -> Option<()> {
        let (start, heredocs) = (self.rest, self.heredocs.len());
        let (mut words, mut input) = (Vec::<Word>::new(), None);
        loop {
            self.blanks();
            if matches!(&words[..], [word] if word.written == "time") && self.at_compound() {
                self.steps.push(Step::Run(words, None));
                return self.nested(Self::command);
            } else if self.redirect(&mut input)? {
                continue;
            } else if !self.at_word() {
                break;
            }
            let word = self.word()?;
            if words.is_empty() && is_assignment(&word.written) {
                self.steps.push(Step::Assign(word));
            } else {
                words.push(word);
            }
        }
        if self.peek() == Some('(') {
            let empty = self.rest[1..].trim_start_matches(' ').starts_with(')');
            return (words.len() == 1 && empty).then(|| self.function())?;
        }
        for heredoc in self.heredocs.iter_mut().skip(heredocs) {
            heredoc.reader = Some(self.steps.len());
        }
        self.steps.push(Step::Run(words, input));
        (self.rest.len() < start.len()).then_some(())
    }

    pub(super) fn at_word(&self) -> bool {
        self.peek().is_some_and(|c| !ends_word(c)) || self.at_process_substitution()
    }
}
