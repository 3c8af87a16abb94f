//! Adding to a run's log without running it.

use std::path::Path;
use std::sync::Arc;

use flynn_core::{Fork, Input, Mission, Record, Restoration, Snapshot};
use flynn_driver::{Driver, Log, RunId};

use crate::agent::{entropy, random};
use crate::{Config, Error, now, provider, rules, settings, setup};

/// Holds a run's lease.
pub struct Recorder(Driver);

impl Recorder {
    /// Opens a run that is not working, and gives its events.
    pub fn open(log: Arc<dyn Log>, run: RunId) -> Result<(Self, Vec<Record>), Error> {
        let mut records = Vec::new();
        let driver = Driver::open_watching(log, run, entropy()?, |record| records.push(record))?;
        Ok((Self(driver), records))
    }

    /// Prepares a new run that goes on from another's state. Nothing is stored until [`fork`](Self::fork).
    pub fn inherit(log: Arc<dyn Log>, state: Mission) -> Result<Self, Error> {
        Ok(Self(Driver::fork(log, RunId::from_random(random()?), entropy()?, state)?))
    }

    /// The run.
    pub fn run(&self) -> RunId {
        self.0.run()
    }

    /// Its state.
    pub fn mission(&self) -> &Mission {
        self.0.mission()
    }

    /// Works out the model and limits of a fork, which are its parent's but for `changes`.
    pub fn terms(&self, changes: &Config) -> Result<Fork, Error> {
        let earlier = self.mission().settings();
        let own = settings::as_config(earlier);
        let config = changes.clone().or(own.clone());
        // A host's model is not one that could be chosen again.
        let is_same = (&config.model, &config.base_url) == (&own.model, &own.base_url);
        let known = if is_same { earlier.model.clone() } else { provider::choose(&config, None)? };
        let model = settings::model(&config, known)?;
        Ok(Fork {
            ceiling: settings::ceiling(&config, &model)?,
            limits: Some(settings::limits(&config)).filter(|limits| *limits != earlier.limits),
            model: Some(model).filter(|model| *model != earlier.model),
            ..Fork::default()
        })
    }

    /// Records that the run begins in `folder`. `fork` has its [`terms`](Self::terms), and says where it comes from.
    pub fn fork(&mut self, fork: Fork, folder: &Path) -> Result<Vec<Record>, Error> {
        let earlier = self.mission().settings();
        let mut place = earlier.place.clone();
        (place.workspace, place.temp) =
            (settings::folder(folder)?, setup::temp_folder(self.run())?);
        place.copy_of = None;
        // The parent's folder is not the fork's to write, even where a further one holds it.
        let spares_parent = |path: &String| {
            place.workspace == earlier.place.workspace
                || !Path::new(&earlier.place.workspace).starts_with(path)
        };
        let further =
            settings::further_writable(earlier).into_iter().filter(&spares_parent).collect();
        let grant = settings::grant(
            fork.model.as_ref().unwrap_or(&earlier.model),
            &place,
            &earlier.tools,
            further,
        );
        let unapproved =
            Config { approved: Vec::new(), dry_run: false, ..settings::as_config(earlier) };
        let mut rules = rules::of(&unapproved, &place.workspace);
        rules.allow.0.retain(|rule| rule.path().is_none_or(|path| spares_parent(&path.into())));
        self.record(Input::Fork(Fork { place, grant, rules, ..fork }.into()))
    }

    /// Records the workspace as a crash left it, with a call's changes and perhaps the user's.
    pub fn fill_gap(&mut self, tree: String) -> Result<(), Error> {
        let snapshot = Snapshot { tree, ..Snapshot::default() };
        self.record(Input::Files { snapshot, job_ran: true }).map(drop)
    }

    /// Records that files are about to be changed for the user.
    pub fn restore(&mut self, restoration: Restoration) -> Result<(), Error> {
        self.record(Input::Restore(restoration)).map(drop)
    }

    /// Ends a parked run as interrupted, which starts nothing.
    pub fn cancel(&mut self) -> Result<(), Error> {
        self.record(Input::Cancel).map(drop)
    }

    fn record(&mut self, input: Input) -> Result<Vec<Record>, Error> {
        Ok(self.0.step(now(), input)?.records)
    }
}
