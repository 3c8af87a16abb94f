//! The user reaches the run from another process.

use flynn_core::{Event, Input};
use flynn_driver::{Inbox, Letter};

use super::{World, broken};
use crate::checkers::Verdict;
use crate::{Mark, Observation, Post};

impl World {
    pub(super) fn post(&mut self, post: Post) -> Verdict {
        if self.log.is_empty() || self.disk.faults().full {
            return Ok(());
        }
        let letter = match post {
            Post::Steer => Letter::Steer(self.message()),
            Post::Cancel => Letter::Cancel,
            // The other process has only the log to go by, and the request may have lapsed.
            Post::Answer(answer) => {
                let latest = self.log.iter().rev().find_map(|record| match &record.event {
                    Event::ApprovalRequested(question) => Some(answer.to(record.seq, question)),
                    _ => None,
                });
                let Some(letter) = latest else { return Ok(()) };
                letter
            }
        };
        let inbox: &dyn Inbox = &*self.disk;
        let number = inbox.post(self.run, &letter).map_err(broken)?;
        self.books.observe(&Observation::Posted(number))
    }

    pub(super) fn read_letter(&mut self) -> Verdict {
        let inbox: &dyn Inbox = &*self.disk;
        match inbox.next(self.run).map_err(broken)? {
            Some((_, letter)) if self.process.is_some() => {
                self.books.observe(&Observation::LetterOpened)?;
                self.take_step(Input::from(letter), true)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn close_letter(&mut self, stored: bool, failed: bool) -> Verdict {
        self.marks.set(match (stored, failed) {
            (true, false) => Mark::LetterRecorded,
            (true, true) => Mark::LetterRecordedByFailedAppend,
            (false, false) => Mark::StaleLetterDropped,
            (false, true) => Mark::LetterOutlivedFailure,
        });
        let left = self.disk.letters_to(self.run);
        self.books.observe(&Observation::LetterClosed { failed, left: &left })
    }
}
