//! Any text as a command line, and as a command's output.

#![no_main]

use flynn_commands::{parts, refused_paths};

/// Text from nowhere is hardly ever shell, so each byte past ASCII stands for one of these.
const PIECES: &str = "$(¦$((¦))¦${x:-¦<(¦ && ¦ | ¦<<E\n¦<<-'E'\n¦\nE\n¦<<<¦ 2>&1¦if ¦; then ¦; fi¦\
    for x in ¦while ¦; do ¦; done¦case x in ¦;;¦ esac¦{ ¦; }¦[[ ¦ ]]¦f() ¦a=(¦$'¦sh -c ¦bash ¦eval ¦\
    trap ¦env ¦xargs ¦find . -exec ¦ \\;¦time ¦cd ¦rm -rf ¦git ¦push ¦curl -d x ¦ssh ¦psql ¦drop ¦\
    /work/app¦../¦$HOME¦é¦‘¦’¦: Permission denied¦EACCES¦ (os error 13)¦Caused by:\n¦open ";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let pieces: Vec<&str> = PIECES.split('¦').collect();
    let mut text = String::new();
    for &byte in bytes {
        match byte.checked_sub(128) {
            Some(piece) => text.push_str(pieces[usize::from(piece) % pieces.len()]),
            None => text.push(byte.into()),
        }
    }

    let found = parts(&text, "/work/app", "/run/temp");
    for (at, part) in found.iter().enumerate() {
        assert!((1..=32).contains(&part.words.len()));
        assert!(part.words.iter().all(|word| word.len() <= 256));
        assert!(!found[..at].contains(part));
    }

    // Quoted, any text is one word and runs nothing.
    let echo = parts(&format!("echo '{}'", text.replace('\'', r"'\''")), "/work/app", "/run/temp");
    assert!(matches!(&echo[..], [part] if part.risk.is_none() && text.starts_with(&part.words[1])));

    let paths = refused_paths(&text);
    assert!(paths.len() <= 8);
    for (at, path) in paths.iter().enumerate() {
        assert!(!path.is_empty() && text.contains(path) && !paths[..at].contains(path));
    }
});
