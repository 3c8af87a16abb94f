//! A new run with the conversation and files of one moment of another.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flynn_agent::{Config, Recorder, archive, real_folder};
use flynn_core::{Fork, Mission, Record};
use flynn_driver::{Log, Past, RunId};
use flynn_replay::Timeline;
use flynn_tree::{ObjectId, Omission};

use crate::{Error, folders};

/// Where a fork works.
#[derive(Clone, Debug)]
pub enum Destination {
    /// In a new folder beside the project, named after it and the fork.
    Beside,
    /// In this folder, which must be new or empty.
    Into(PathBuf),
    /// In the run's own folder, whose files the caller takes back first.
    InPlace,
}

/// A fork that has been made, and waits for a resume.
#[derive(Clone, Debug)]
pub struct Forked {
    /// The new run.
    pub run: RunId,
    /// The run that owns the last event which it inherits, and that event.
    pub parent: (RunId, u64),
    /// Its folder.
    pub folder: PathBuf,
    /// What the folder lacks, because snapshots leave it out.
    pub omitted: Vec<(PathBuf, Omission)>,
    /// The run had no snapshot, so the files are the project's present ones.
    pub has_present_files: bool,
    /// Its own first events.
    pub records: Vec<Record>,
    /// Its state.
    pub mission: Mission,
}

/// A fork that is ready to be made.
pub struct Forking {
    log: Arc<dyn Log>,
    recorder: Recorder,
    parent: (RunId, u64),
    terms: Fork,
    timeline: Timeline,
    /// Where the run's project was last.
    project: PathBuf,
}

impl Forking {
    /// Reads `run`, which may be working, up to the start of the step that event `seq` is in.
    /// `changes` can give the fork another model and other limits, and say where a project has moved.
    pub fn at(log: Arc<dyn Log>, run: RunId, seq: u64, changes: &Config) -> Result<Self, Error> {
        let past = Past::read(&*log, run)?;
        let records = &past.records;
        let point =
            flynn_replay::fork_point(records, seq).and_then(|at| Some((at, past.origin(at)?)));
        let (at, (parent, root)) = point.ok_or_else(|| {
            Error::Usage(format!("run {run} has only events 1 to {}", records.len()))
        })?;
        let recorded = log.summary(run)?.map(|summary| summary.workspace).unwrap_or_default();
        // A fork needs only the store, so a project that is gone is no obstacle.
        let project =
            folders::now_at(run, &recorded, changes.cwd.as_deref()).unwrap_or(recorded).into();
        let recorder = Recorder::inherit(log.clone(), flynn_replay::state_at(records, at))?;
        let terms = Fork { parent: parent.to_string(), root, ..recorder.terms(changes)? };
        Ok(Self {
            log,
            recorder,
            parent: (parent, at),
            terms,
            timeline: Timeline::of(records)?,
            project,
        })
    }

    /// The run that owns the last event which the fork inherits, and that event.
    pub fn parent(&self) -> (RunId, u64) {
        self.parent
    }

    /// Whether the run worked on a copy of that project.
    pub fn is_of_a_dry_run(&self) -> bool {
        self.recorder.mission().settings().place.copy_of.is_some()
    }

    /// Where the run's project was last.
    pub fn project(&self) -> &Path {
        &self.project
    }

    /// Makes the folder and the run. With `lend`, the project's dependencies and git history are put at hand.
    pub fn make(mut self, destination: &Destination, lend: bool) -> Result<Forked, Error> {
        let (run, parent) = (self.recorder.run(), self.parent);
        let new_folder = match destination {
            Destination::InPlace => None,
            Destination::Into(folder) => Some(folder.clone()),
            Destination::Beside => Some(self.project.with_added_extension(format!("fork-{run}"))),
        };
        let (mut folder, mut omitted, mut has_present_files) =
            (self.project.clone(), Vec::new(), false);
        if let Some(new_folder) = new_folder {
            let tree;
            (tree, has_present_files) = self.files()?;
            folder = self.make_folder(&new_folder)?;
            omitted = flynn_workspace::checkout(archive(&*self.log)?, tree, &folder)?;
            if lend {
                flynn_workspace::lend(&self.project, &folder, &omitted)
                    .map_err(flynn_tree::Error::other)?;
                omitted.retain(|(path, _)| !folder.join(path).exists());
            }
            self.terms.tree = Some(tree.to_string());
        }
        let records = self.recorder.fork(self.terms, &folder)?;
        let mission = self.recorder.mission().clone();
        Ok(Forked { run, parent, folder, omitted, has_present_files, records, mission })
    }

    fn files(&self) -> Result<(ObjectId, bool), Error> {
        let (archive, run) = (archive(&*self.log)?, self.recorder.run());
        let then = archive.keeping(&run.to_string(), |deposit| {
            let tree = self.timeline.tree_at(deposit, self.parent.1)?;
            Ok((tree, Vec::from_iter(tree)))
        })?;
        let now = || {
            flynn_agent::snapshot(
                &*self.log,
                run,
                &self.project,
                &self.recorder.mission().settings().rules,
            )
        };
        Ok((then.map_or_else(now, Ok)?, then.is_none()))
    }

    fn make_folder(&self, folder: &Path) -> Result<PathBuf, Error> {
        let refuse = |why: &dyn ToString| {
            Error::Usage(format!("cannot fork into {}: {}", folder.display(), why.to_string()))
        };
        let absolute = std::path::absolute(folder).map_err(|cause| refuse(&cause))?;
        let nearest =
            absolute.ancestors().find_map(|path| path.canonicalize().ok()).unwrap_or_default();
        let store = self.log.folder().and_then(|store| store.canonicalize().ok());
        if nearest.starts_with(&self.project) {
            return Err(refuse(&"it is inside the run's own folder"));
        } else if store.is_some_and(|store| nearest.starts_with(store)) {
            return Err(refuse(&"it is inside flynn's store"));
        }
        fs::create_dir_all(folder).map_err(|cause| refuse(&cause))?;
        if fs::read_dir(folder).map_err(|cause| refuse(&cause))?.next().is_some() {
            return Err(refuse(&"it is not empty"));
        }
        Ok(real_folder(folder)?.into())
    }
}
