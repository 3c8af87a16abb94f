//! Reading a secret from a pipe, or from a terminal without echo.

use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};
use zeroize::Zeroizing;

use crate::{Error, Secret};

/// Leaves room for what is trimmed.
const MOST_INPUT: usize = 2 * Secret::MOST_BYTES;

const KEY_WAIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
const CTRL_C: u8 = 0x03;
const CTRL_D: u8 = 0x04;
const BACKSPACE: u8 = 0x08;
const CTRL_U: u8 = 0x15;
const CTRL_BACKSLASH: u8 = 0x1c;
const DELETE: u8 = 0x7f;

/// Reads all of stdin or, if that is a terminal, one line without echo after `prompt` on stderr.
/// Ctrl-C there raises no signal, and gives [`Error::Interrupted`], as does `is_wanted` turning false.
pub fn read_secret(prompt: &str, is_wanted: &dyn Fn() -> bool) -> Result<Secret, Error> {
    let stdin = io::stdin();
    if stdin.is_terminal() {
        read_hidden(stdin, io::stderr(), prompt, is_wanted)
    } else {
        read_all(stdin)
    }
}

fn read_all(input: impl Read) -> Result<Secret, Error> {
    // Growing would leave copies behind.
    let mut bytes = Zeroizing::new(Vec::with_capacity(MOST_INPUT + 1));
    input.take(MOST_INPUT as u64 + 1).read_to_end(&mut bytes).map_err(failed)?;
    finish(&bytes)
}

fn finish(bytes: &[u8]) -> Result<Secret, Error> {
    if bytes.len() > MOST_INPUT { Err(Error::TooLong) } else { Secret::from_bytes(bytes) }
}

/// Takes keys one by one: the terminal's own line editing cuts a long line short, and its Ctrl-C would
/// end the process with echo off.
pub(crate) fn read_hidden(
    terminal: impl AsFd,
    mut screen: impl Write,
    prompt: &str,
    is_wanted: &dyn Fn() -> bool,
) -> Result<Secret, Error> {
    let before = tcgetattr(&terminal).map_err(failed)?;
    let mut hidden = before.clone();
    hidden.local_modes -= LocalModes::ECHO
        | LocalModes::ECHONL
        | LocalModes::ICANON
        | LocalModes::IEXTEN
        | LocalModes::ISIG;
    hidden.special_codes[SpecialCodeIndex::VMIN] = 1;
    hidden.special_codes[SpecialCodeIndex::VTIME] = 0;
    // Both changes drop unread input. What came early was echoed, and what is left would reach the shell.
    tcsetattr(&terminal, OptionalActions::Flush, &hidden).map_err(failed)?;
    _ = write!(screen, "{prompt}").and_then(|()| screen.flush());
    let secret = read_line(terminal.as_fd(), is_wanted);
    tcsetattr(&terminal, OptionalActions::Flush, &before).map_err(failed)?;
    _ = writeln!(screen);
    secret
}

fn read_line(terminal: BorrowedFd<'_>, is_wanted: &dyn Fn() -> bool) -> Result<Secret, Error> {
    let mut line = Zeroizing::new(Vec::<u8>::with_capacity(MOST_INPUT + 1));
    let mut buffer = Zeroizing::new([0; 4096]);
    loop {
        while poll(&mut [PollFd::new(&terminal, PollFlags::IN)], Some(&KEY_WAIT)) == Ok(0) {
            if !is_wanted() {
                return Err(Error::Interrupted);
            }
        }
        let count =
            retry_on_intr(|| rustix::io::read(terminal, &mut buffer[..])).map_err(failed)?;
        if count == 0 {
            return Err(Error::Interrupted);
        }
        let mut keys = buffer.iter().take(count).copied();
        while let Some(key) = keys.next() {
            match key {
                CTRL_C | CTRL_BACKSLASH => return Err(Error::Interrupted),
                b'\r' | b'\n' | CTRL_D => {
                    return if keys.any(|key| !key.is_ascii_whitespace()) {
                        Err(Error::other("more than one line was pasted; pipe such a secret in"))
                    } else if line.iter().any(|key| key.is_ascii_control() && *key != b'\t') {
                        Err(Error::other("an arrow or control key was pressed; try again"))
                    } else {
                        finish(&line)
                    };
                }
                CTRL_U => line.clear(),
                // The rest is still read, so that it does not reach the shell.
                _ if line.len() > MOST_INPUT => {}
                BACKSPACE | DELETE => while line.pop().is_some_and(continues_a_character) {},
                key => line.push(key),
            }
        }
    }
}

fn continues_a_character(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

fn failed(cause: impl Into<io::Error>) -> Error {
    Error::Other(format!("cannot read the secret: {}", cause.into()))
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::thread;

    use rustix::fs::{Mode, OFlags};
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

    use super::*;

    fn read_until(mut keyboard: &File, end: &str) -> String {
        let mut seen = String::new();
        while !seen.ends_with(end) {
            let mut byte = [0];
            keyboard.read_exact(&mut byte).unwrap();
            seen.push(byte[0].into());
        }
        seen
    }

    /// Checks that nothing is echoed, that early input is dropped and that the terminal is restored.
    fn typed(keys: &str) -> Result<String, Error> {
        let mut keyboard = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
        grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
        let (name, flags) = (ptsname(&keyboard, []).unwrap(), OFlags::RDWR | OFlags::NOCTTY);
        let terminal = File::from(rustix::fs::open(name, flags, Mode::empty()).unwrap());
        let before = tcgetattr(&terminal).unwrap().local_modes;
        keyboard.write_all(b"early").unwrap();
        read_until(&keyboard, "early");
        let secret = thread::scope(|scope| {
            let reader = scope.spawn(|| read_hidden(&terminal, &terminal, "Key: ", &|| true));
            read_until(&keyboard, "Key: ");
            keyboard.write_all(keys.as_bytes()).unwrap();
            reader.join().unwrap()
        });
        assert_eq!(read_until(&keyboard, "\n"), "\r\n");
        assert_eq!(tcgetattr(&terminal).unwrap().local_modes, before);
        secret.map(|secret| secret.expose().into())
    }

    #[test]
    fn a_typed_secret_is_hidden_and_can_be_edited() {
        assert_eq!(typed("hunter2\r").unwrap(), "hunter2");
        assert_eq!(typed("wrong\x15hunté\x7fer2\r\n").unwrap(), "hunter2");
        assert_eq!(typed(&("x".repeat(10_000) + "\r")).unwrap().len(), 10_000);
    }

    #[test]
    fn the_terminal_is_restored_however_it_ends() {
        assert_eq!(typed("hun\x03"), Err(Error::Interrupted));
        assert_eq!(typed("\x04"), Err(Error::Empty));
        assert_eq!(typed(&("x".repeat(40_000) + "\r")), Err(Error::TooLong));
        assert!(typed("one\rtwo\r").unwrap_err().to_string().contains("more than one line"));
        assert!(typed("one\x1b[D\r").unwrap_err().to_string().contains("arrow"));
    }

    #[test]
    fn a_pipe_is_read_whole_but_not_for_ever() {
        assert_eq!(read_all(&b"one\ntwo\n"[..]).unwrap().expose(), "one\ntwo");
        assert_eq!(read_all(&b"\xff\xfe"[..]).unwrap_err(), Error::NotText);
        assert_eq!(read_all(io::repeat(b'x')).unwrap_err(), Error::TooLong);
    }
}
