//! Reading a run back. It needs no lease.

use flynn_core::{Mission, Record};

use crate::{Entry, Log, LogError, RunId};

/// Entries read at a time, which keeps a log's transactions short.
const PAGE: usize = 512;

/// The state of a run, from its log.
pub fn fold(log: &dyn Log, run: RunId) -> Result<Mission, LogError> {
    let mut mission = Mission::default();
    read(log, run, |record| mission.apply(&record))?;
    Ok(mission)
}

/// Visits every event of a run in order, from those that it inherits. A damaged or shortened
/// history is an error.
pub fn read(log: &dyn Log, run: RunId, mut each: impl FnMut(Record)) -> Result<(), LogError> {
    Stretch::lineage(log, run, None)?
        .iter()
        .try_for_each(|stretch| stretch.visit(log, |_, record| each(record)))
}

/// Some of one run's own events, from its first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stretch {
    pub(crate) run: RunId,
    pub(crate) inherited: u64,
    pub(crate) last: u64,
}

impl Stretch {
    /// What a run inherits from each ancestor, the oldest first, and then its own events up to `last`.
    pub(crate) fn lineage(
        log: &dyn Log,
        run: RunId,
        last: Option<u64>,
    ) -> Result<Vec<Self>, LogError> {
        let (mut lineage, mut next) = (Vec::new(), Some((run, last)));
        while let Some((run, last)) = next {
            let summary = log.summary(run)?.ok_or(LogError::NotFound(run))?;
            if summary.erased {
                return Err(LogError::Erased(run));
            }
            let stretch =
                Self { run, inherited: summary.inherited(), last: last.unwrap_or(summary.seq) };
            if stretch.inherited >= stretch.last {
                return Err(stretch.damaged(stretch.last, "it is not one of the run's own"));
            }
            lineage.push(stretch);
            next = summary.parent.map(|(parent, seq)| (parent, Some(seq)));
        }
        lineage.reverse();
        Ok(lineage)
    }

    pub(crate) fn len(self) -> u64 {
        self.last.saturating_sub(self.inherited)
    }

    pub(crate) fn visit(
        self,
        log: &dyn Log,
        mut each: impl FnMut(&Entry, Record),
    ) -> Result<(), LogError> {
        let stream = self.run.to_string();
        for stored in self.entries(log) {
            let (seq, entry) = stored?;
            let record = entry.decode(&stream, |digest| Ok(log.blob(digest)?));
            let record = record.map_err(|why| self.damaged(seq, why))?;
            if record.seq != seq {
                return Err(self.damaged(seq, "it is missing or out of order"));
            }
            each(&entry, record);
        }
        Ok(())
    }

    /// Each with its `seq`.
    pub(crate) fn entries(
        self,
        log: &dyn Log,
    ) -> impl Iterator<Item = Result<(u64, Entry), LogError>> {
        let mut page = Vec::new().into_iter();
        (self.inherited..self.last).map(move |before| {
            let seq = before + 1;
            if page.len() == 0 {
                page = log.entries(self.run, seq, PAGE)?.into_iter();
            }
            Ok((seq, page.next().ok_or_else(|| self.damaged(seq, "it is missing"))?))
        })
    }

    pub(crate) fn damaged(self, seq: u64, why: impl ToString) -> LogError {
        LogError::Damaged { run: self.run, seq, why: why.to_string() }
    }
}
