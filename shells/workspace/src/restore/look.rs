//! What is at one name now.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStringExt;

use flynn_tree::{Node, ObjectId, Omission};
use rustix::fs::FileType;

use super::modes::mode_of;
use super::root::is_git;
use crate::disk::folder::Folder;

const LARGEST_FILE: u64 = 32 << 20;

/// Stands for a listing that has not been worked out.
const UNLISTED: ObjectId = ObjectId([0; 32]);

/// The node, with a file's content. A folder's listing is left for the caller to fill in.
pub fn look(holder: &Folder, name: &OsStr) -> io::Result<Option<(Node, Vec<u8>)>> {
    let node = match holder.kind(name) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(error),
        Ok(_) if is_git(name) => Node::Omitted(Omission::Git { head: String::new() }),
        Ok(FileType::RegularFile) => return read(holder, name).map(Some),
        Ok(FileType::Symlink) => {
            Node::Link { target: holder.link_target(name)?.into_vec(), private: false }
        }
        Ok(FileType::Directory) => {
            let metadata = File::from(holder.child(name)?.reopen()?).metadata()?;
            Node::Folder { listing: UNLISTED, mode: mode_of(&metadata) }
        }
        Ok(_) => Node::Omitted(Omission::Special),
    };
    Ok(Some((node, Vec::new())))
}

fn read(holder: &Folder, name: &OsStr) -> io::Result<(Node, Vec<u8>)> {
    let (file, metadata) = holder.listed_file(name)?;
    let mut bytes = Vec::new();
    if metadata.len() <= LARGEST_FILE {
        bytes.reserve_exact(metadata.len() as usize + 1);
        file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
    }
    let size = bytes.len() as u64;
    if metadata.len().max(size) > LARGEST_FILE {
        return Ok((Node::Omitted(Omission::TooLarge), Vec::new()));
    }
    let (content, mode) = (ObjectId::of(&bytes), mode_of(&metadata));
    Ok((Node::File { content, size, mode, private: false }, bytes))
}
