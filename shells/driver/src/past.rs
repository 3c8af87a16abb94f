//! A run's whole history, checked against its seal, and the places where it can be forked.

use flynn_core::{Event, Record};
use flynn_verify::{Code, Hash, tree};

use crate::history::Stretch;
use crate::sealer::Sealer;
use crate::{Log, LogError, RunId};

/// Every event of a run, from those that it inherits.
#[derive(Clone, Debug)]
pub struct Past {
    /// In order, so that event `seq` is at `seq - 1`.
    pub records: Vec<Record>,
    /// For each of them: the run whose own it is, and its leaf in that run's tree.
    leaves: Vec<(RunId, Hash)>,
}

impl Past {
    /// Reads a run as of its latest seal. It needs no lease, so the run may be working.
    pub fn read(log: &dyn Log, run: RunId) -> Result<Self, LogError> {
        let (mut records, mut leaves) = (Vec::new(), Vec::new());
        read_sealed(log, run, &mut Sealer::new(run, log.keys()?), |owner, leaf, record| {
            records.push(record);
            leaves.push((owner, leaf));
        })?;
        Ok(Self { records, leaves })
    }

    /// What a fork after event `seq` must name: the run that owns that event, and its root there.
    pub fn origin(&self, seq: u64) -> Option<(RunId, String)> {
        let upto = self.leaves.get(..usize::try_from(seq).ok()?)?;
        let (owner, _) = *upto.last()?;
        let own: Vec<Hash> =
            upto.iter().filter(|(run, _)| *run == owner).map(|(_, leaf)| *leaf).collect();
        Some((owner, hex::encode(tree::root(&own))))
    }
}

/// Visits a run's events, and fails unless a trusted key vouches for them all: for its own by its
/// seal, and for an ancestor's by the root that the fork names. `sealer` is left at the run's end.
pub(crate) fn read_sealed(
    log: &dyn Log,
    run: RunId,
    sealer: &mut Sealer,
    mut each: impl FnMut(RunId, Hash, Record),
) -> Result<(), LogError> {
    let seal = log.seals(run)?.pop().ok_or(LogError::NotFound(run))?;
    let unsealed = |failure| LogError::Unsealed { run, failure };
    for stretch in Stretch::lineage(log, run, Some(seal.seq))? {
        let (parent_root, mut named_root) = (hex::encode(sealer.root()), None);
        sealer.restart(stretch.run);
        stretch.visit(log, |entry, record| {
            if let Event::RunForked(fork) = &record.event {
                named_root = Some(fork.root.clone());
            }
            each(stretch.run, sealer.add(entry), record);
        })?;
        if named_root != (stretch.inherited > 0).then_some(parent_root) {
            return Err(unsealed(
                Code::RootMismatch.because("what it inherits is not what it was forked from"),
            ));
        }
    }
    sealer.check(&seal).map_err(unsealed)
}
