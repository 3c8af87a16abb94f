//! A binary file in a patch: each side whole, compressed, in base 85.

use miniz_oxide::deflate::compress_to_vec_zlib;
use sha1::{Digest, Sha1};

const DIGITS: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

/// A line starts with the letter for its number of bytes, from 1 to 52.
const LENGTHS: &[u8; 52] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

const FASTEST: u8 = 1;

/// `None` is a side on which the file does not exist.
pub fn write(out: &mut Vec<u8>, old: Option<&[u8]>, new: Option<&[u8]>) {
    out.extend(format!("index {}..{}\nGIT binary patch\n", git_id(old), git_id(new)).bytes());
    // The second is for `git apply --reverse`.
    for content in [new, old].map(Option::unwrap_or_default) {
        out.extend(format!("literal {}\n", content.len()).bytes());
        for line in compress_to_vec_zlib(content, FASTEST).chunks(LENGTHS.len()) {
            out.push(LENGTHS[line.len() - 1]);
            out.extend(line.chunks(4).flat_map(base85));
            out.push(b'\n');
        }
        out.push(b'\n');
    }
}

/// Git checks both sides against these before it takes a binary patch.
fn git_id(content: Option<&[u8]>) -> String {
    let Some(content) = content else { return "0".repeat(40) };
    let header = format!("blob {}\0", content.len());
    hex::encode(Sha1::new().chain_update(header).chain_update(content).finalize())
}

fn base85(bytes: &[u8]) -> [u8; 5] {
    let mut word = [0; 4];
    word[..bytes.len()].copy_from_slice(bytes);
    let word = u32::from_be_bytes(word);
    [4, 3, 2, 1, 0].map(|place| DIGITS[(word / 85_u32.pow(place) % 85) as usize])
}
