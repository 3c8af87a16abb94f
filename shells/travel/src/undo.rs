//! Planning to take back a run's changes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flynn_agent::{Recorder, archive, real_folder};
use flynn_core::Purpose;
use flynn_driver::{Log, RunId};
use flynn_tree::Edit;

use crate::{Error, Plan, folders, timeline};

/// What to take back.
#[derive(Clone, Debug, Default)]
pub struct Undo {
    /// What came up to this event stays.
    pub to: u64,
    /// In place of the run's changes: its latest undo.
    pub redo: bool,
    /// Also what changed beside a background job or in a crash, which may be the user's own work.
    pub unsure_too: bool,
    /// The folder that the user named, in place of the current one. If the run was merged there, the
    /// merge is what is taken back. If the run's own folder is gone, it is where that has moved.
    pub cwd: Option<PathBuf>,
}

impl Plan {
    /// Plans to take back a run's changes, and nobody else's.
    pub fn undo(log: Arc<dyn Log>, run: RunId, undo: &Undo) -> Result<Self, Error> {
        let (recorder, records) = Recorder::open(log.clone(), run)?;
        let mut timeline = timeline(run, &records)?;
        let Undo { to, redo, unsure_too, .. } = *undo;
        let (last, place) = (recorder.mission().seq(), recorder.mission().settings().place.clone());
        if to > last {
            return Err(Error::Usage(format!("run {run} has only {last} events")));
        }
        let redoing = |edit: Option<Edit>| {
            edit.map(|it| vec![it])
                .ok_or_else(|| Error::Usage(format!("run {run} has no undo to take back here")))
        };

        let here = real_folder(undo.cwd.as_deref().unwrap_or(Path::new(".")))?;
        let holder = folders::holding(&here, timeline.merged_into().chain([&*place.workspace]));
        if let Some(folder) = holder.filter(|folder| *folder != place.workspace) {
            let (purpose, edits) = match redo {
                true => (Purpose::Remerge, redoing(timeline.redoing(Some(folder)))?),
                false => (Purpose::Unmerge { to }, timeline.unmerging(to, folder)),
            };
            return Self::new(log, recorder, folder.into(), purpose, &edits);
        }
        if place.copy_of.is_some() {
            return Err(Error::Usage(format!(
                "run {run} is a dry run, and was not merged into {here}"
            )));
        }
        let folder = folders::now_at(run, &place.workspace, undo.cwd.as_deref())?;
        if redo {
            return Self::new(
                log,
                recorder,
                folder,
                Purpose::Redo,
                &redoing(timeline.redoing(None))?,
            );
        }

        let archive = archive(&*log)?;
        let gap = timeline
            .has_gap()
            .then(|| {
                flynn_agent::snapshot(
                    &*log,
                    run,
                    folder.as_ref(),
                    &recorder.mission().settings().rules,
                )
            })
            .transpose()?;
        gap.inspect(|now| timeline.fill_gap(last, *now));
        let (edits, unsure) = timeline.undoing(to, unsure_too);
        let mut plan =
            Self::new(log.clone(), recorder, folder, Purpose::Undo { to, unsure_too }, &edits)?;
        plan.unsure.extend(flynn_tree::touched(archive, &unsure)?);
        (plan.beyond, plan.gap) = (flynn_replay::beyond_files(&records, to), gap);
        Ok(plan)
    }
}
