//! A patch for people to read, made in bounded time.

use super::file::FileChange;
use super::unified;
use crate::lines::is_binary;
use crate::{Change, Objects, Result};

const LARGEST_SHOWN: u64 = 256 << 10;

/// Small changes to many large files would take long to fill the preview.
const MOST_READ: u64 = 4 << 20;

const MOST_SEARCHED: usize = 20_000;

/// As [`patch`](crate::patch), but in UTF-8, with a note in place of a binary or large file.
///
/// It stops at `most_bytes`, after a whole line, and then adds a last line that counts the files
/// left out, wholly or in part. Control characters in the files are passed on as they are.
pub fn preview(objects: &dyn Objects, changes: &[Change], most_bytes: usize) -> Result<String> {
    let mut files = changes.iter().map(FileChange::of).filter(|parts| !parts.is_empty());
    let mut out = String::new();
    let mut read = 0;
    let is_cut = loop {
        let Some(parts) = files.next() else { return Ok(out) };
        if read >= MOST_READ {
            break false;
        }
        let mut section = Vec::new();
        for part in &parts {
            read += write(&mut section, objects, part)?;
        }
        let section = String::from_utf8_lossy(&section);
        let room = most_bytes - out.len();
        if section.len() > room {
            let fits = &section[..section.floor_char_boundary(room)];
            let lines = fits.rfind('\n').map_or("", |end| &fits[..=end]);
            // A heading with nothing under it says too little.
            let is_cut = lines.contains("\n@@");
            out += if is_cut { lines } else { "" };
            break is_cut;
        }
        out += &section;
    };
    let more = |count| format!("{count} more {}", if count == 1 { "file" } else { "files" });
    Ok(out
        + &match (is_cut, files.count()) {
            (true, 0) => "[the rest of this file left out]\n".into(),
            (true, rest) => format!("[the rest of this file and {} left out]\n", more(rest)),
            (false, rest) => format!("[{} left out]\n", more(rest + 1)),
        })
}

/// Returns how many bytes it read.
fn write(out: &mut Vec<u8>, objects: &dyn Objects, file: &FileChange<'_>) -> Result<u64> {
    out.extend(file.header().bytes());
    if file.has_same_content() {
        return Ok(0);
    }
    let [old_size, new_size] = [file.old, file.new].map(|blob| blob.map_or(0, |it| it.size));
    let note = |kind| format!("[{kind} file: {old_size} -> {new_size} bytes]\n").into_bytes();
    if old_size.max(new_size) > LARGEST_SHOWN {
        out.extend(note("large"));
        return Ok(0);
    }
    let (old, new) = file.contents(objects)?;
    if is_binary(&old) || is_binary(&new) {
        out.extend(note("binary"));
    } else {
        unified::write(out, &file.labels(), &old, &new, MOST_SEARCHED);
    }
    Ok(old_size + new_size)
}
