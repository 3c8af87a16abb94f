//! How much a snapshot holds.

/// A number of entries, and the bytes of the files among them.
#[derive(Clone, Copy, Default)]
pub struct Amount {
    pub entries: u64,
    pub bytes: u64,
}

#[derive(Clone)]
pub struct Limits {
    pub file_bytes: u64,
    pub ignored_file_bytes: u64,
    pub ignored_folder: Amount,
    /// How many folders deep, not counting the root.
    pub depth: usize,
    pub overall: Amount,
    /// The user's other programs need some too.
    pub watches: usize,
    /// More at once than this count as an overflow, so that a busy writer cannot hold up a snapshot.
    pub events: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            file_bytes: 32 << 20,
            ignored_file_bytes: 1 << 20,
            ignored_folder: Amount { entries: 1000, bytes: 16 << 20 },
            depth: 64,
            overall: Amount { entries: 300_000, bytes: 2 << 30 },
            watches: 65_536,
            events: 100_000,
        }
    }
}

impl Limits {
    /// Room beyond the overall limit, for what changes after the first snapshot.
    pub fn reserve(&self) -> Amount {
        Amount { entries: self.overall.entries / 10, bytes: self.overall.bytes / 10 }
    }

    /// How full a snapshot may get. The backlog, what has been there all along, gets no reserve.
    pub fn ceiling(&self, is_backlog: bool) -> Amount {
        let Amount { entries, bytes } = if is_backlog { Amount::default() } else { self.reserve() };
        Amount { entries: self.overall.entries + entries, bytes: self.overall.bytes + bytes }
    }
}
