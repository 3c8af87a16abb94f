//! Finding the step that broke a command, by running it in the sandbox on copies of a run's snapshots.

use std::path::Path;
use std::time::Duration;

use flynn_agent::{Agent, Copy};
use flynn_replay::{Bisection, Moment, Timeline};
use flynn_sandbox::{Exit, TempFolder};
use flynn_tree::{ObjectId, Objects};
use smol::Timer;

use crate::Error;

/// A search through one run's snapshots.
pub struct Bisect<'a> {
    /// Gives the sandbox.
    pub agent: &'a Agent,
    /// Holds the snapshots.
    pub objects: &'a dyn Objects,
    /// The project's folder, whose dependencies the command may read.
    pub project: &'a Path,
    /// Exits with 0 on files that are good.
    pub command: &'a str,
    /// For one run of it. One that takes longer has failed.
    pub timeout: Duration,
    /// An event at which the command is known to pass. What came before is not tried.
    pub good: u64,
}

/// One run of the command.
#[derive(Clone, Debug)]
pub struct Probe {
    /// The event whose files it ran on.
    pub seq: u64,
    /// Whether it exited with 0.
    pub passed: bool,
    /// What it printed.
    pub output: String,
}

/// The change after which the command fails.
#[derive(Clone, Debug)]
pub struct Broken {
    /// That change.
    pub moment: Moment,
    /// The files before it, on which the command passes.
    pub good: ObjectId,
    /// What the command printed after it.
    pub output: String,
}

impl Bisect<'_> {
    /// Searches, and shows `watch` each probe. The inner error says why there is no such change.
    pub fn run(
        &self,
        timeline: &Timeline,
        mut watch: impl FnMut(&Probe),
    ) -> Result<Result<Broken, Bisection>, Error> {
        let mut moments: Vec<&Moment> =
            timeline.moments().iter().filter(|it| it.is_whole()).collect();
        moments.dedup_by_key(|moment| moment.after);
        moments
            .drain(..moments.partition_point(|moment| moment.seq <= self.good).saturating_sub(1));
        let mut outputs = vec![String::new(); moments.len()];
        let found = flynn_replay::bisect(moments.len(), |at| {
            let probe = self.probe(moments[at])?;
            watch(&probe);
            outputs[at] = probe.output;
            Ok::<_, Error>(probe.passed)
        })?;
        let Bisection::BrokeAt(at) = found else { return Ok(Err(found)) };
        Ok(Ok(Broken {
            moment: moments[at].clone(),
            good: moments[at - 1].after,
            output: outputs.swap_remove(at),
        }))
    }

    /// Each gets a fresh copy, so that nothing which one built can pass for another.
    fn probe(&self, moment: &Moment) -> Result<Probe, Error> {
        let scratch = tempfile::Builder::new()
            .prefix("flynn-bisect-")
            .tempdir()
            .map_err(flynn_tree::Error::other)?;
        let root = scratch.path().canonicalize().map_err(flynn_tree::Error::other)?;
        let copy = Copy::open(&root.join("copy"), self.project)?;
        copy.fill(self.objects, moment.after)?;
        let veil = copy.veil(self.objects, moment.after)?;
        let temp = TempFolder::open(&root.join("temp")).map_err(flynn_tree::Error::other)?;
        let shell = self.agent.clone().veil(Some(veil)).shell(copy.path(), temp.path())?;
        let timeout = async { _ = Timer::after(self.timeout).await };
        let finished = smol::block_on(shell.run(self.command, &Default::default(), timeout));
        drop(shell);
        temp.discard();
        let finished = finished.map_err(flynn_tree::Error::other)?;
        Ok(Probe {
            seq: moment.seq,
            passed: finished.exit == Exit::Code(0),
            output: finished.output.text,
        })
    }
}
