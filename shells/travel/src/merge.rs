//! Planning to bring a dry run or a fork home.

use std::path::Path;
use std::sync::Arc;

use flynn_agent::{Recorder, archive, is_in_place, real_folder};
use flynn_core::Purpose;
use flynn_driver::{Log, RunId};
use flynn_tree::Node;

use crate::{Error, Plan, folders, timeline};

impl Plan {
    /// Plans to bring all that changed in the run's folder into the project that it came from, if the
    /// current folder is in that, or else into `cwd`.
    pub fn merge(log: Arc<dyn Log>, run: RunId, cwd: Option<&Path>) -> Result<Self, Error> {
        let (recorder, records) = Recorder::open(log.clone(), run)?;
        let timeline = timeline(run, &records)?;
        let here = real_folder(cwd.unwrap_or(Path::new(".")))?;
        let source = &recorder.mission().settings().place.workspace;
        let folder = match folders::holding(
            &here,
            timeline.projects().chain(timeline.merged_into()),
        ) {
            Some(folder) if folder == source => {
                return Err(Error::Usage(format!(
                    "run {run} worked in this very folder, so its changes are here already"
                )));
            }
            Some(folder) => folder.to_owned(),
            None if cwd.is_some() => here,
            None => {
                return Err(Error::Usage(format!(
                    "run {run} did not come from {here}; give --cwd DIR to merge it there all the same"
                )));
            }
        };

        // The folder itself, where there is one, also has hand edits and what a crash left.
        let (archive, has_folder) = (archive(&*log)?, is_in_place(source));
        let last = match has_folder {
            true => Some(flynn_agent::snapshot(
                &*log,
                run,
                source.as_ref(),
                &recorder.mission().settings().rules,
            )?),
            false => archive.keeping(&run.to_string(), |deposit| {
                timeline.tree_at(deposit, u64::MAX).map(|tree| (tree, Vec::from_iter(tree)))
            })?,
        };
        let edits = timeline.merging(&folder, last.ok_or(Error::NoSnapshot(run))?);
        let mut plan = Self::new(log.clone(), recorder, folder, Purpose::Merge, &edits)?;
        // The run's folder never had most of what was left out of its first snapshot.
        plan.uncovered.retain(|change| matches!(change.after, Some(Node::Omitted(_))));
        if timeline.has_gap() && !has_folder {
            plan.beyond
                .push("whatever the call that a crash cut off had changed, which is lost".into());
        }
        Ok(plan)
    }
}
