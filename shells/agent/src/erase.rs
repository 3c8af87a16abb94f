//! Destroying what a run said and saw.

use flynn_driver::{Log, RunId};
use flynn_sandbox::TempFolder;
use flynn_store::Store;

use crate::{Error, setup};

/// Removes the run's content from `store` for good, with any temp files that it kept for a resume.
/// It still lists and verifies. A run that is working is refused.
pub fn erase(store: &Store, run: RunId) -> Result<(), Error> {
    let lease = store.lease(run)?;
    // A run that cannot be read must still be erasable.
    if let Ok(mission) = flynn_driver::fold(store, run)
        && let temp = &mission.settings().place.temp
        && temp.ends_with(&setup::temp_name(run))
        && let Ok(temp) = TempFolder::open(temp.as_ref())
    {
        temp.discard();
    }
    drop(lease);
    Ok(store.erase(run)?)
}
