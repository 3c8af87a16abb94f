//! The store on disk.

#![expect(clippy::unwrap_used, reason = "test helpers fail by panicking")]

mod collection;
mod encryption;
mod erasure;
mod forks;
mod generations;
mod inbox;
mod labels;
mod log;
mod processes;
mod seals;
mod snapshots;
mod trees;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use flynn_core::Mission;
use flynn_driver::*;
use flynn_store::Store;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

fn entry(seq: u64) -> Entry {
    Entry {
        envelope: format!("envelope {seq}").into(),
        salt: [seq as u8; 16],
        body: format!("body {seq}").into(),
    }
}

fn batch(run: RunId, workspace: &str, after: u64, count: u64) -> Batch {
    let summary = Summary {
        seq: after + count,
        workspace: workspace.into(),
        ..Summary::of(run, &Mission::default())
    };
    Batch {
        letter: None,
        after,
        entries: (after + 1..=after + count).map(entry).collect(),
        blobs: Vec::new(),
        summary,
        checkpoint: format!("checkpoint {}", after + count).into(),
    }
}

/// The first batch of a fork, with one entry.
fn fork(run: RunId, parent: RunId, seq: u64) -> Batch {
    let mut batch = batch(run, "/", seq, 1);
    batch.summary.parent = Some((parent, seq));
    batch
}

fn new_store() -> (tempfile::TempDir, Store) {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(dir.path()).unwrap();
    (dir, store)
}

fn run(number: u64) -> RunId {
    RunId::from_random(number)
}

fn id(text: &str) -> RunId {
    text.parse().unwrap()
}

/// What a folder holds.
fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// What the store's folder holds besides its locks.
fn data_folders(folder: &Path) -> Vec<String> {
    names(folder).into_iter().filter(|name| name != "leases" && name != "locks").collect()
}

fn data_file(folder: &Path) -> PathBuf {
    folder.join(&names(folder)[0]).join("data.mdb")
}

/// `path` and everything under it.
fn walk(path: &Path) -> Vec<PathBuf> {
    let inside = fs::read_dir(path).into_iter().flatten();
    inside.flat_map(|entry| walk(&entry.unwrap().path())).chain([path.into()]).collect()
}

/// Whether any file under `folder` holds `wanted`.
fn on_disk(folder: &Path, wanted: &[u8]) -> bool {
    // Closing a lock file would drop the locks of this process, so another reads them all.
    let mut cat = command("cat");
    let bytes = cat.args(walk(folder).iter().filter(|path| path.is_file())).output().unwrap();
    assert!(bytes.status.success());
    bytes.stdout.windows(wanted.len()).any(|window| window == wanted)
}

#[expect(clippy::disallowed_methods, reason = "the store is shared between processes")]
fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", "/usr/bin:/bin");
    command
}

/// It does not compress, so it is stored as it is.
fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut noise = vec![0; length];
    ChaCha8Rng::seed_from_u64(seed).fill_bytes(&mut noise);
    noise
}

/// Adds a blob to `batch`, and names it in the last body.
fn with_blob(mut batch: Batch, name: u8, content: &[u8]) -> Batch {
    batch.entries.last_mut().unwrap().body.extend([&[0x58, 32][..], &[name; 32]].concat());
    batch.blobs.push(Blob { digest: [name; 32], content: content.into() });
    batch
}

/// The key of an entry or a seal as it is in the file, where LMDB puts its length before it.
fn key(number: u64, place: u64) -> Vec<u8> {
    [&16u16.to_ne_bytes()[..], &number.to_be_bytes(), &place.to_be_bytes()].concat()
}

/// Overwrites every copy of `old` in a store that is closed.
fn overwrite(folder: &Path, old: &[u8], new: &[u8]) {
    let mut bytes = fs::read(data_file(folder)).unwrap();
    let places: Vec<_> = (0..bytes.len()).filter(|at| bytes[*at..].starts_with(old)).collect();
    assert!(!places.is_empty());
    places.into_iter().for_each(|at| bytes[at..][..new.len()].copy_from_slice(new));
    fs::write(data_file(folder), bytes).unwrap();
}

/// Flips the last bit of every copy of `wanted`.
fn damage(folder: &Path, wanted: &[u8]) {
    let (last, rest) = wanted.split_last().unwrap();
    overwrite(folder, wanted, &[rest, &[last ^ 1]].concat());
}
