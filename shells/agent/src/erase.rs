//! Destroying what a run said and saw.

use std::collections::BTreeSet;
use std::path::PathBuf;

use flynn_driver::RunId;
use flynn_sandbox::TempFolder;
use flynn_store::Store;

use crate::{Error, setup};

/// Removes the run's content from `store` for good, with any temp files that it kept for a resume.
/// It still lists and verifies. A run that is working is refused.
///
/// Returns the temp folders that could not be removed.
pub fn erase(store: &Store, run: RunId) -> Result<Vec<PathBuf>, Error> {
    let mut temps: BTreeSet<String> = setup::temp_folder(run).into_iter().collect();
    // A run that can be read only in part must still be erasable.
    _ = flynn_driver::read(store, run, |record| {
        temps.extend(record.event.settings().map(|settings| settings.place.temp.clone()));
    });
    let temps = temps.into_iter().filter(|temp| temp.ends_with(&setup::temp_name(run)));
    let temps = temps.flat_map(|temp| [temp.clone() + setup::COPY_SUFFIX, temp]).map(PathBuf::from);
    let left = temps.filter(|temp| {
        _ = TempFolder::open(temp).map(TempFolder::discard);
        temp.exists()
    });
    store.erase(run)?;
    Ok(left.collect())
}
