//! Hashes a record's events into its tree, on a second thread if there are many.

use std::sync::mpsc::{TrySendError, sync_channel};

use crate::Hash;
use crate::profile::{self, Link};
use crate::tree::{self, Tree};

/// Small enough to stay in the cache, and large enough that handing it over costs little.
const BATCH_BYTES: usize = 96 << 10;
const BATCHES_IN_WAITING: usize = 8;
/// Fewer events are hashed sooner than a thread starts.
const LEAST_FOR_A_THREAD: u64 = 2_000;

/// Events that have been checked, end to end.
#[derive(Clone, Default)]
pub(crate) struct Batch {
    pub(crate) bytes: Vec<u8>,
    events: Vec<Member>,
    leaves: Vec<Hash>,
}

#[derive(Clone, Copy)]
struct Member {
    end: usize,
    seq: i64,
    link: Option<Link>,
}

impl Batch {
    /// Makes the bytes that were added since the last call an event.
    #[inline]
    pub(crate) fn close_event(&mut self, seq: i64, link: Option<Link>) {
        self.events.push(Member { end: self.bytes.len(), seq, link });
    }

    /// Takes the events if there are enough to hand over. They go as a copy: parsing from memory that
    /// the other core had last would stall on every event.
    #[inline]
    pub(crate) fn take_if_full(&mut self) -> Option<Self> {
        (self.bytes.len() >= BATCH_BYTES).then(|| {
            let full = self.clone();
            self.bytes.clear();
            self.events.clear();
            full
        })
    }

    fn hash_leaves(&mut self) {
        if self.leaves.is_empty() {
            let mut start = 0;
            let ranges = self.events.iter().map(|it| std::mem::replace(&mut start, it.end)..it.end);
            self.leaves.extend(ranges.map(|range| tree::leaf(&self.bytes[range])));
        }
    }
}

/// The tree, and what the events' links say of which one was changed.
#[derive(Default)]
pub(crate) struct Hashed {
    pub(crate) tree: Tree,
    /// The latest event's `seq`, and the link that the next must have.
    latest: Option<(i64, Link)>,
    linked: bool,
    /// The first event that its successor's link does not fit, and whether that holds of the successor too.
    broken: Option<(i64, Option<i64>)>,
    broken_just_now: bool,
}

impl Hashed {
    /// The event that was changed, if the root is wrong. A link is no proof: a forger can mend it.
    pub(crate) fn suspect(&self) -> Option<i64> {
        let last = self.latest.filter(|_| self.linked).map(|(seq, _)| seq);
        self.broken.map(|(first, successor)| successor.unwrap_or(first)).or(last)
    }

    fn add(&mut self, mut batch: Batch) {
        batch.hash_leaves();
        for (event, leaf) in batch.events.iter().zip(batch.leaves) {
            self.tree.push(leaf);
            let before = self.latest.replace((event.seq, profile::link(&leaf)));
            if let Some(((seq, due), link)) = before.zip(event.link) {
                self.follow_link(seq, link == due);
            }
        }
    }

    /// An event whose own link was changed breaks two in a row: that link, and the one to itself.
    fn follow_link(&mut self, to: i64, holds: bool) {
        self.linked = true;
        let was_broken_just_now = std::mem::take(&mut self.broken_just_now);
        match &mut self.broken {
            _ if holds => {}
            None => (self.broken, self.broken_just_now) = (Some((to, None)), true),
            Some((_, successor)) if was_broken_just_now => *successor = Some(to),
            Some(_) => {}
        }
    }
}

/// Hashes the batches that `produce` hands over, of about `count` events in all.
pub(crate) fn hash<E: From<std::io::Error>>(
    count: u64,
    produce: impl FnOnce(&mut dyn FnMut(Batch)) -> Result<(), E>,
) -> Result<Hashed, E> {
    let mut hashed = Hashed::default();
    if count < LEAST_FOR_A_THREAD {
        produce(&mut |batch| hashed.add(batch))?;
        return Ok(hashed);
    }
    std::thread::scope(|scope| {
        let (sender, batches) = sync_channel(BATCHES_IN_WAITING);
        let consume = || batches.into_iter().for_each(|batch| hashed.add(batch));
        std::thread::Builder::new().spawn_scoped(scope, consume)?;
        produce(&mut |batch| {
            // Hashing is the larger job, so this thread takes a share of it rather than wait.
            if let Err(TrySendError::Full(mut batch)) = sender.try_send(batch) {
                batch.hash_leaves();
                _ = sender.send(batch);
            }
        })
    })?;
    Ok(hashed)
}
