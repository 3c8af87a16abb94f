//! Enough of the shell's syntax to see which programs a command line starts.
//!
//! Nothing is expanded, and nothing is permitted on the strength of it.

use std::mem::take;

pub enum Piece {
    /// A simple command's words, unquoted. A file given as standard input counts as a word;
    /// one that takes output does not.
    Command(Vec<String>),
    /// A subshell or a `$(…)` begins.
    Open,
    Close,
}

pub fn split(line: &str) -> Vec<Piece> {
    let mut split = Split::default();
    let mut characters = line.chars().peekable();
    let mut quote = None;
    let mut outer_quotes = Vec::new();
    while let Some(character) = characters.next() {
        let substitutes = character == '(' && split.word.ends_with('$');
        match (quote, character) {
            (Some(open), _) if open == character => quote = None,
            (None | Some('"'), '\\') => split.word.extend(characters.next().filter(|&c| c != '\n')),
            (None | Some('"'), '(') if quote.is_none() || substitutes => {
                split.end_command();
                split.pieces.push(Piece::Open);
                outer_quotes.push(quote.take());
            }
            (None, ')') => {
                split.end_command();
                split.pieces.push(Piece::Close);
                quote = outer_quotes.pop().flatten();
                // What follows `$(…)` continues a command, and is not a program.
                split.words.push(")".into());
            }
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
            (None, ';' | '&' | '|' | '`' | '\n') => split.end_command(),
            (None, _) => split.word.push(character),
        }
    }
    split.end_command();
    split.pieces
}

#[derive(Default)]
struct Split {
    pieces: Vec<Piece>,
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
        self.pieces.push(Piece::Command(take(&mut self.words)));
    }
}
