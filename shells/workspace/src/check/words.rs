//! Enough of the shell's syntax to see which programs a command line starts.
//!
//! Nothing is expanded, and nothing is permitted on the strength of it.

use std::mem::take;

/// The words of each simple command, unquoted. A file given as standard input counts as a
/// word; one that takes output does not.
pub fn simple_commands(line: &str) -> Vec<Vec<String>> {
    let mut split = Split::default();
    let mut characters = line.chars().peekable();
    let mut quote = None;
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(open), _) if open == character => quote = None,
            (None | Some('"'), '\\') => split.word.extend(characters.next().filter(|&c| c != '\n')),
            (Some(_), _) => split.word.push(character),
            (None, '\'' | '"') => quote = Some(character),
            (None, '#') if split.word.is_empty() => {
                while characters.next_if(|&next| next != '\n').is_some() {}
            }
            (None, '>') => {
                if split.word.bytes().all(|byte| byte.is_ascii_digit()) {
                    split.word.clear();
                }
                split.end_word();
                characters.next_if_eq(&'&');
                split.word_takes_output = true;
            }
            (None, ' ' | '\t' | '<') => split.end_word(),
            (None, ';' | '&' | '|' | '(' | ')' | '`' | '\n') => split.end_command(),
            (None, _) => split.word.push(character),
        }
    }
    split.end_command();
    split.commands
}

#[derive(Default)]
struct Split {
    commands: Vec<Vec<String>>,
    words: Vec<String>,
    word: String,
    word_takes_output: bool,
}

impl Split {
    fn end_word(&mut self) {
        let word = take(&mut self.word);
        if !word.is_empty() && !take(&mut self.word_takes_output) {
            self.words.push(word);
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        self.commands.push(take(&mut self.words));
    }
}
