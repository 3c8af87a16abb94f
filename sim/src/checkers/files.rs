//! The run knows its latest snapshot. A restoration starts nothing and keeps the status, and the
//! model hears once of the undos before each resume.

use flynn_core::{Event, Purpose, Status};

use super::{Checker, Observation, require};

#[derive(Default)]
pub(super) struct Files {
    tree: Option<String>,
    status: Option<Status>,
    /// Whether the latest event is a restoration.
    restored: bool,
    /// Whether there was an undo since the run last resumed.
    undone: bool,
    /// The resumes that followed one.
    notices: usize,
}

impl Files {
    fn read(&mut self, event: &Event) -> Result<(), String> {
        let by_user = matches!(
            event,
            Event::FilesRestored(_) | Event::RunResumed { .. } | Event::RunForked(_)
        );
        require(by_user || !self.restored, || format!("a restoration led to {}", event.name()))?;
        self.restored = matches!(event, Event::FilesRestored(_));
        self.status = self.status.filter(|_| self.restored);
        match event {
            Event::OutcomeRecorded(ending) => self.status = Some(ending.status),
            Event::FilesRestored(it) => self.undone |= matches!(it.purpose, Purpose::Undo { .. }),
            Event::RunResumed { .. } => {
                self.notices += usize::from(std::mem::take(&mut self.undone))
            }
            Event::RunForked(fork) => self.tree = fork.tree.clone(),
            _ => event.snapshot().into_iter().for_each(|it| self.tree = Some(it.tree.clone())),
        }
        Ok(())
    }
}

impl Checker for Files {
    fn observe(&mut self, observation: &Observation<'_>) -> Result<(), String> {
        match *observation {
            Observation::Forked(inherited) => {
                *self = Self::default();
                inherited.iter().try_for_each(|record| self.read(&record.event))
            }
            Observation::Stored(record) => self.read(&record.event),
            Observation::Stepped(mission) | Observation::Folded(mission) => {
                let has = (mission.ending().map(|ending| ending.status), mission.tree());
                let due = (self.status, self.tree.as_ref());
                require(has == due, || format!("the status and files are {has:?}, not {due:?}"))
            }
            Observation::Requested { request, .. } => {
                let told = request.user_texts().iter().filter(|it| it.contains("undone")).count();
                require(told == self.notices, || {
                    format!("the model is told of an undo {told} times, not {}", self.notices)
                })
            }
            _ => Ok(()),
        }
    }
}
