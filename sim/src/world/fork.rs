//! The user forks the run, and goes on with the fork in its place.

use flynn_core::{Event, Fork, Input, Mission, Record};
use flynn_driver::{Driver, Log, Past, RunId};

use super::{World, broken};
use crate::checkers::Verdict;
use crate::{Mark, Observation, Trap, Violation};

impl World {
    pub(super) fn fork(&mut self, back: usize) -> Verdict {
        let Some(back) = back.checked_rem(self.log.len()) else { return Ok(()) };
        let is_input = |record: &Record| record.event.input().is_some();
        let at = self.log[..self.log.len() - back].iter().rposition(is_input).unwrap_or(0) + 1;

        // The parent may be working meanwhile.
        let before = (self.run, self.disk.seals(self.run).map_err(broken)?);
        let (mut driver, input) = self.prepare_fork(at)?;
        let step = driver.step(self.now, input);
        let sprung = self.disk.faults().sprung.take();
        match (&step, sprung) {
            (Err(_), Some(Trap::Lost)) => {
                self.marks.set(Mark::ForkNotStored);
                return Ok(());
            }
            (Err(error), None) => return Err(broken(error)),
            (Ok(step), _) if !step.effects.is_empty() => {
                return Err(Violation::new("forks", "a fork ran before it was resumed"));
            }
            _ => {}
        }

        self.end_process()?;
        self.audit_run()?;
        self.left.push(before);
        self.move_to(driver.run(), at)?;
        self.books.observe(&Observation::Stepped(driver.mission()))
    }

    /// What the `fork` command does.
    fn prepare_fork(&mut self, at: usize) -> Result<(Driver, Input), Violation> {
        let past = Past::read(&*self.disk, self.run).map_err(broken)?;
        if past.records != self.log {
            return Err(broken("a run's past is not what was stored"));
        }
        let mut inherited = Mission::default();
        past.records[..at].iter().for_each(|record| inherited.apply(record));
        let (parent, root) = past.origin(at as u64).ok_or_else(|| broken("no origin"))?;
        self.marks.fork(&inherited, parent != self.run);

        let settings = self.terms.settings(&[]);
        let fork = Fork {
            parent: parent.to_string(),
            root,
            tree: inherited.tree().cloned(),
            place: settings.place,
            grant: settings.grant,
            rules: settings.rules,
            ceiling: settings.ceiling,
            ..Fork::default()
        };
        let run = RunId::from_random(self.jitter.wrapping_add(self.next_number()));
        let driver = Driver::fork(self.disk.clone(), run, self.entropy(), inherited);
        Ok((driver.map_err(broken)?, Input::Fork(fork.into())))
    }

    fn move_to(&mut self, fork: RunId, at: usize) -> Verdict {
        self.run = fork;
        self.log.truncate(at);
        // The fork uses the later numbers again. Outcomes of the calls that it dropped may still come.
        let last_call = self.log.iter().rev().find_map(|record| match record.event {
            Event::DispatchStart { call, .. } => Some(call),
            _ => None,
        });
        self.echoes.retain(|echo| matches!(echo, Input::Done(call, _) if Some(*call) <= last_call));
        self.books.observe(&Observation::Forked(&self.log))?;
        self.read_disk()
    }
}
