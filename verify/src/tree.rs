//! The Merkle tree of RFC 9162, section 2.1, with Provetrail's leaves.

use std::ops::Range;

use sha2::block_api::compress256;
use sha2::{Digest, Sha256};

use crate::failure::require;
use crate::{Failure, Hash};

const LEAF_PREFIX: &[u8] = b"\0provetrail/event/v1\n";
/// FIPS 180-4, section 5.3.3.
const INITIAL_STATE: [u32; 8] = [
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
];

/// The hash of one event's bytes.
#[inline]
pub fn leaf(event: &[u8]) -> Hash {
    sha256::<6>([LEAF_PREFIX, &(event.len() as u64).to_be_bytes(), event])
}

#[inline]
fn node(left: &Hash, right: &Hash) -> Hash {
    sha256::<2>([&[1], left, right])
}

/// A message that fits in `BLOCKS` is padded in place and compressed in one call. On messages this
/// short the library's buffering takes a third of the time, and hashing is most of verifying.
#[inline(always)]
fn sha256<const BLOCKS: usize>(parts: [&[u8]; 3]) -> Hash {
    let length: usize = parts.iter().map(|part| part.len()).sum();
    let mut room = [[0; 64]; BLOCKS];
    let Some(blocks) = room.get_mut(..(length + 9).div_ceil(64)) else {
        return parts.into_iter().fold(Sha256::new(), Digest::chain_update).finalize().into();
    };
    let (bytes, mut at) = (blocks.as_flattened_mut(), 0);
    for part in parts {
        bytes[at..][..part.len()].copy_from_slice(part);
        at += part.len();
    }
    bytes[length] = 0x80;
    let bits = bytes.len() - 8;
    bytes[bits..].copy_from_slice(&(8 * length as u64).to_be_bytes());

    let mut state = INITIAL_STATE;
    compress256(&mut state, blocks);
    let mut hash = [0; 32];
    hash.copy_from_slice(state.map(u32::to_be_bytes).as_flattened());
    hash
}

/// A tree that grows a leaf at a time, and keeps one hash for each bit set in its size.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tree {
    size: u64,
    /// The roots of its full subtrees, the largest first.
    peaks: Vec<Hash>,
}

impl Tree {
    /// The number of leaves.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Adds a [`leaf`].
    #[inline]
    pub fn push(&mut self, leaf: Hash) {
        let kept = self.peaks.len() - self.size.trailing_ones() as usize;
        let peak = self.peaks.drain(kept..).rfold(leaf, |right, left| node(&left, &right));
        self.peaks.push(peak);
        self.size += 1;
    }

    /// The hash that commits to every leaf.
    pub fn root(&self) -> Hash {
        let joined = self.peaks.iter().rev().copied().reduce(|right, left| node(&left, &right));
        joined.unwrap_or_else(|| Sha256::digest([]).into())
    }
}

/// The root over these leaves.
pub fn root(leaves: &[Hash]) -> Hash {
    let mut tree = Tree::default();
    leaves.iter().for_each(|leaf| tree.push(*leaf));
    tree.root()
}

/// The size of the left subtree, in a tree of two leaves or more.
fn split(size: u64) -> u64 {
    1 << (size - 1).ilog2()
}

/// Which side of the path a proof's hash is on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Left,
    Right,
}

/// The subtrees beside the way from the root down to leaf `index`, from the bottom up. The way
/// ends early at a subtree for which `is_far_enough` holds of its last leaf.
fn siblings(
    index: u64,
    size: u64,
    is_far_enough: impl Fn(u64) -> bool,
) -> (Range<u64>, Vec<(Side, Range<u64>)>) {
    let (mut inside, mut beside) = (0..size, Vec::new());
    while inside.end - inside.start > 1 && !is_far_enough(inside.end - 1) {
        let middle = inside.start + split(inside.end - inside.start);
        if index < middle {
            beside.push((Side::Right, middle..inside.end));
            inside.end = middle;
        } else {
            beside.push((Side::Left, inside.start..middle));
            inside.start = middle;
        }
    }
    beside.reverse();
    (inside, beside)
}

fn root_of(leaves: &[Hash], range: Range<u64>) -> Hash {
    root(&leaves[range.start as usize..range.end as usize])
}

/// The path that shows leaf `index` to be under the root of `leaves`; `None` if there is no such leaf.
pub fn inclusion_path(leaves: &[Hash], index: u64) -> Option<Vec<Hash>> {
    let size = Some(leaves.len() as u64).filter(|size| index < *size)?;
    let (_, beside) = siblings(index, size, |_| false);
    Some(beside.into_iter().map(|(_, range)| root_of(leaves, range)).collect())
}

/// The path that shows the first `earlier` leaves to be the start of `leaves`; `None` if there are fewer.
pub fn consistency_path(leaves: &[Hash], earlier: u64) -> Option<Vec<Hash>> {
    let size = Some(leaves.len() as u64).filter(|size| earlier <= *size)?;
    let Some(last) = earlier.checked_sub(1) else { return Some(Vec::new()) };
    let (inside, beside) = siblings(last, size, |end| end == last);
    // A subtree that is the whole earlier tree is left out: the verifier has its root.
    let ranges = (inside.start > 0).then_some(inside).into_iter();
    let ranges = ranges.chain(beside.into_iter().map(|(_, range)| range));
    Some(ranges.map(|range| root_of(leaves, range)).collect())
}

pub(crate) fn check_inclusion(
    leaf: Hash,
    index: u64,
    (size, root): (u64, Hash),
    path: &[Hash],
) -> Result<(), Failure> {
    require!(index < size, IndexOutOfRange, "index {index} is not among {size} events");
    let (_, beside) = siblings(index, size, |_| false);
    let (given, needed) = (path.len(), beside.len());
    require!(given >= needed, MissingNode, "the path has {given} of its {needed} hashes");
    let reached = beside.iter().zip(path).fold(leaf, |hash, ((side, _), other)| match side {
        Side::Left => node(other, &hash),
        Side::Right => node(&hash, other),
    });
    require!(
        given == needed && reached == root,
        InclusionInvalid,
        "the event and its path do not lead to the signed root"
    );
    Ok(())
}

pub(crate) fn check_consistency(
    before: (u64, Hash),
    after: (u64, Hash),
    path: &[Hash],
) -> Result<(), Failure> {
    require!(
        extends(before, after, path) == Some(true),
        ConsistencyInvalid,
        "the seal over {} events does not extend the one over {}",
        after.0,
        before.0
    );
    Ok(())
}

fn extends(before: (u64, Hash), after: (u64, Hash), mut path: &[Hash]) -> Option<bool> {
    let Some(last) = before.0.checked_sub(1) else {
        return Some(path.is_empty() && before.1 == root(&[]) && (after.0 > 0 || after == before));
    };
    let (inside, beside) =
        siblings(last, Some(after.0).filter(|size| last < *size)?, |end| end == last);
    let shared = if inside.start > 0 { *path.split_off_first()? } else { before.1 };
    let roots =
        beside.iter().zip(path).fold(
            (shared, shared),
            |(old, new), ((side, _), other)| match side {
                Side::Left => (node(other, &old), node(other, &new)),
                Side::Right => (old, node(&new, other)),
            },
        );
    Some(path.len() == beside.len() && roots == (before.1, after.1))
}
