//! Any record through `Entry::encode`, any damage to what was stored, then `Entry::decode`.

#![no_main]

use arbitrary::Arbitrary;
use flynn_core::{Event, Record};
use flynn_driver::{Blob, Digest, Entry, RunId};
use flynn_fuzz::{Any, Damage, Harm};
use sha2::{Digest as _, Sha256};

/// serde reserves up to a mebibyte on the word of a stated length, and lists nest three deep.
const SPARE_BYTES: usize = 4 << 20;
/// A stored byte can stand for an element of a list, and a list doubles as it grows.
const BYTES_PER_STORED_BYTE: usize = 64;
/// Text of this length or more is stored apart.
const BLOB_BYTES: usize = 1024;

#[derive(Arbitrary, Debug)]
struct Script {
    record: Any<Record>,
    /// Makes the digests fit the damaged bytes, so that decoding goes on to the CBOR.
    reseal: bool,
    harms: Vec<(Piece, Harm)>,
}

#[derive(Arbitrary, Debug)]
enum Piece {
    Body,
    Envelope,
    Salt,
    Blob,
}

libfuzzer_sys::fuzz_target!(|script: Script| {
    let Any(mut record) = script.record;
    if i64::try_from(record.seq).is_err() {
        assert!(Entry::encode("", &record, None, [7; 16], &mut Vec::new()).is_err());
        record.seq >>= 1;
    }
    // The envelope discloses these two, so one that would be a blob is refused. Real ones are short.
    if let Event::RunForked(fork) = &record.event
        && fork.parent.len().max(fork.root.len()) >= BLOB_BYTES
    {
        return assert!(Entry::encode("", &record, None, [7; 16], &mut Vec::new()).is_err());
    }
    let written = round_trip(&record);
    let mut stored = written.clone();
    for (piece, harm) in script.harms.into_iter().take(4) {
        stored.damage(piece, &harm.into_damage());
    }
    if script.reseal {
        stored.reseal(&written);
    }
    let Some(read) = stored.decode() else { return };
    // Only the envelope, which no digest covers, may have changed unnoticed.
    if !script.reseal && stored.entry.envelope == written.entry.envelope {
        assert_eq!(stored.entry, written.entry, "damage went unnoticed");
        assert_eq!(read, record, "a damaged blob went unnoticed");
    }
    round_trip(&read);
});

fn run() -> RunId {
    RunId::from_random(1)
}

fn round_trip(record: &Record) -> Stored {
    let mut blobs = Vec::new();
    let entry = Entry::encode(&run().to_string(), record, None, [7; 16], &mut blobs).unwrap();
    let stored = Stored { entry, blobs };
    assert_eq!(stored.decode().as_ref(), Some(record), "the record does not come back");
    stored
}

#[derive(Clone)]
struct Stored {
    entry: Entry,
    blobs: Vec<Blob>,
}

impl Stored {
    fn damage(&mut self, piece: Piece, damage: &Damage) {
        match piece {
            Piece::Body => damage.apply(&mut self.entry.body),
            Piece::Envelope => damage.apply(&mut self.entry.envelope),
            Piece::Salt => {
                let mut salt = self.entry.salt.to_vec();
                damage.apply(&mut salt);
                self.entry.salt.iter_mut().zip(salt).for_each(|(old, new)| *old = new);
            }
            Piece::Blob => {
                self.blobs.iter_mut().take(1).for_each(|it| damage.apply(&mut it.content))
            }
        }
    }

    fn reseal(&mut self, written: &Self) {
        for blob in &mut self.blobs {
            let digest = Sha256::digest(&blob.content).into();
            swap_digest(&mut self.entry.body, blob.digest, digest);
            blob.digest = digest;
        }
        let (old, new) = (written.salted_digest(), self.salted_digest());
        swap_digest(&mut self.entry.envelope, old, new);
    }

    fn salted_digest(&self) -> Digest {
        Sha256::new().chain_update(self.entry.salt).chain_update(&self.entry.body).finalize().into()
    }

    fn decode(&self) -> Option<Record> {
        let mut size = self.entry.envelope.len() + self.entry.body.len();
        let mut read = None;
        let memory = allocation_counter::measure(|| {
            let blob = |digest: &Digest| {
                let found = self.blobs.iter().find(|blob| blob.digest == *digest);
                size += found.map_or(0, |blob| blob.content.len());
                Ok(found.map(|blob| blob.content.clone()))
            };
            read = self.entry.decode(&run().to_string(), blob).ok();
        });
        let most = (SPARE_BYTES + BYTES_PER_STORED_BYTE * size) as u64;
        assert!(memory.bytes_max <= most, "{size} bytes took {} to decode", memory.bytes_max);
        read
    }
}

fn swap_digest(bytes: &mut [u8], old: Digest, new: Digest) {
    if let Some(at) = bytes.windows(old.len()).position(|window| window == old) {
        bytes[at..][..new.len()].copy_from_slice(&new);
    }
}
