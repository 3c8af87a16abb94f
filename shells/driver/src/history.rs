//! Reading a run back. It needs no lease.

use flynn_core::{Mission, Record};

use crate::{Entry, Log, LogError, RunId, Summary};

/// Entries read at a time, which keeps a log's transactions short.
const PAGE: usize = 512;

/// The state of a run, from its log.
pub fn fold(log: &dyn Log, run: RunId) -> Result<Mission, LogError> {
    let mut mission = Mission::default();
    read(log, run, |record| mission.apply(&record))?;
    Ok(mission)
}

/// Visits every event of a run in order. A damaged or shortened history is an error.
pub fn read(log: &dyn Log, run: RunId, mut each: impl FnMut(Record)) -> Result<(), LogError> {
    visit(log, run, |_, record| each(record))
}

pub(crate) fn visit(
    log: &dyn Log,
    run: RunId,
    mut each: impl FnMut(&Entry, Record),
) -> Result<(), LogError> {
    let Summary { seq: last, erased, .. } = log.summary(run)?.ok_or(LogError::NotFound(run))?;
    if erased {
        return Err(LogError::Erased(run));
    }
    let stream = run.to_string();
    for stored in entries(log, run, last) {
        let (seq, entry) = stored?;
        let damaged = |why: &dyn ToString| LogError::Damaged { run, seq, why: why.to_string() };
        let record =
            entry.decode(&stream, |digest| Ok(log.blob(digest)?)).map_err(|why| damaged(&why))?;
        if record.seq != seq {
            return Err(damaged(&"it is missing or out of order"));
        }
        each(&entry, record);
    }
    Ok(())
}

/// The run's entries up to `last`, each with its `seq`.
pub(crate) fn entries(
    log: &dyn Log,
    run: RunId,
    last: u64,
) -> impl Iterator<Item = Result<(u64, Entry), LogError>> {
    let mut page = Vec::new().into_iter();
    (1..=last).map(move |seq| {
        if page.len() == 0 {
            page = log.entries(run, seq, PAGE)?.into_iter();
        }
        let missing = || LogError::Damaged { run, seq, why: "it is missing".into() };
        Ok((seq, page.next().ok_or_else(missing)?))
    })
}
