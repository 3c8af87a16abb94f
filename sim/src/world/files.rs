//! The workspace. Only the names of its snapshots matter to the core.

use flynn_core::{Change, Input, Purpose, Restoration, Snapshot};
use flynn_driver::Driver;

use super::{Phase, World, broken};
use crate::checkers::Verdict;
use crate::{Mark, Restore};

/// The user comes back to a run after its timers have run out.
const AWAY_MS: u64 = 3_600_000;

impl World {
    pub(super) fn change_files(&mut self) -> Snapshot {
        self.tree = self.next_number();
        self.snapshot()
    }

    pub(super) fn rescan(&mut self, edited: bool) -> Verdict {
        let snapshot = if edited { self.change_files() } else { self.snapshot() };
        let (alive, before) = (self.process.is_some(), self.events);
        self.feed(Input::Files { snapshot, job_ran: false })?;
        if alive && self.process.is_some() && self.events == before {
            self.marks.set(Mark::RescanIgnored);
        }
        Ok(())
    }

    pub(super) fn restore(&mut self, restore: Restore) -> Verdict {
        if self.phase() == Phase::Working || self.log.is_empty() {
            return Ok(());
        }
        self.end_process()?;
        self.now = self.now.after_ms(AWAY_MS);
        let driver = Driver::open(self.disk.clone(), self.run, self.entropy()).map_err(broken)?;
        let restoration = Restoration {
            purpose: match restore {
                Restore::Undo => Purpose::Undo { to: 0, unsure_too: false },
                Restore::Merge => Purpose::Merge,
                Restore::Unmerge => Purpose::Unmerge { to: 0 },
            },
            folder: "/project".into(),
            before: self.snapshot().tree,
            after: self.change_files().tree,
        };
        self.begin_process(driver, Input::Restore(restoration))?;
        self.end_process()
    }

    fn snapshot(&self) -> Snapshot {
        let changes = vec![("a".into(), Change::Modified)];
        Snapshot { tree: format!("tree {}", self.tree), changes, ..Snapshot::default() }
    }
}
