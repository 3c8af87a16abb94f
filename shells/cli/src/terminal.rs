//! Writing for people. Text from a model, a tool or a file never acts on the terminal.

use std::cell::RefCell;
use std::io::{self, ErrorKind, IsTerminal, Write};

use flynn_replay::words::inert;
pub use flynn_replay::words::one_line;

use crate::failure::Failure;

thread_local! {
    static CAPTURED: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Keeps what `work` tells and prints on this thread, in order, in place of writing it.
pub fn capture<T>(work: impl FnOnce() -> T) -> (T, String) {
    let outer = CAPTURED.replace(Some(String::new()));
    let result = work();
    (result, CAPTURED.replace(outer).unwrap_or_default())
}

fn write(mut to: impl Write, bytes: &[u8]) -> io::Result<()> {
    CAPTURED.with_borrow_mut(|captured| match captured {
        Some(text) => {
            *text += &String::from_utf8_lossy(bytes);
            Ok(())
        }
        None => to.write_all(bytes),
    })
}

/// Writes a line to stderr. Progress that cannot be shown is no reason to stop.
pub fn tell(text: &str) {
    _ = write(io::stderr(), (inert(text) + "\n").as_bytes());
}

/// Writes a line to stdout: exactly for a pipe or file, inert for a terminal.
pub fn print(text: &str) -> Result<(), Failure> {
    let line = if io::stdout().is_terminal() { inert(text) } else { text.into() } + "\n";
    unless_reader_left(write(io::stdout(), line.as_bytes()))
}

/// Writes to stdout as [`print`] does, for bytes that need not be text.
pub fn print_bytes(bytes: &[u8]) -> Result<(), Failure> {
    let shown = io::stdout().is_terminal().then(|| inert(&String::from_utf8_lossy(bytes)));
    unless_reader_left(write(io::stdout(), shown.as_ref().map_or(bytes, |it| it.as_bytes())))
}

/// Writes to stderr, and leaves the line open.
pub fn prompt(text: &str) {
    _ = io::stderr().write_all(inert(text).as_bytes());
}

/// Asks on the terminal, and fails unless the answer is yes.
pub fn confirm(question: &str) -> Result<(), Failure> {
    prompt(&format!("{question} [y/N] "));
    let mut answer = String::new();
    _ = io::stdin().read_line(&mut answer);
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Failure::failed("nothing was changed")),
    }
}

/// A reader that has seen enough, such as `head`, is no failure.
pub fn unless_reader_left(written: io::Result<()>) -> Result<(), Failure> {
    match written {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => Err(Failure::output(&cause)),
        _ => Ok(()),
    }
}
