//! The store on disk.

#![expect(clippy::unwrap_used, reason = "test helpers fail by panicking")]

mod log;
mod seals;

use std::fs;
use std::path::{Path, PathBuf};

use flynn_core::Mission;
use flynn_driver::*;
use flynn_store::Store;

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
        after,
        entries: (after + 1..=after + count).map(entry).collect(),
        blobs: Vec::new(),
        summary,
        checkpoint: format!("checkpoint {}", after + count).into(),
    }
}

fn id(text: &str) -> RunId {
    text.parse().unwrap()
}

fn data_file(folder: &Path) -> PathBuf {
    folder.join("data.mdb")
}

/// Flips the last bit of every copy of `wanted` in a store that is closed.
fn damage(folder: &Path, wanted: &[u8]) {
    let mut bytes = fs::read(data_file(folder)).unwrap();
    let places: Vec<_> = (0..bytes.len()).filter(|at| bytes[*at..].starts_with(wanted)).collect();
    assert!(!places.is_empty());
    places.into_iter().for_each(|at| bytes[at + wanted.len() - 1] ^= 1);
    fs::write(data_file(folder), bytes).unwrap();
}
