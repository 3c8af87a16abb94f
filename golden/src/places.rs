//! The stand-ins for a machine's paths. They are paths themselves, so a golden plays as it is written.

use std::path::Path;

use flynn_core::{Containment, Place};

pub(crate) const PROJECT: &str = "/__project__";
pub(crate) const TEMP: &str = "/__temp__";
const HOME: &str = "/__home__";

/// Where a recording is played.
pub(crate) fn nowhere() -> Place {
    let (workspace, temp) = (PROJECT.into(), TEMP.into());
    Place { workspace, temp, sandbox: Containment::Basic, snapshots: true, ..Place::default() }
}

/// For the folders that a run could write besides its project, from 0.
pub(crate) fn extra(index: usize) -> String {
    format!("/__extra{}__", index + 1)
}

/// Each real path with its stand-in. Where a path has two, the first counts.
pub(crate) fn stand_ins(places: &[Place], extras: &[String]) -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    for place in places {
        pairs.extend([&place.workspace, place.project()].map(|path| (path.into(), PROJECT.into())));
        pairs.push((place.temp.clone(), TEMP.into()));
    }
    pairs.extend(extras.iter().enumerate().map(|(index, path)| (path.clone(), extra(index))));
    pairs.extend(dirs::home_dir().map(|home| (home.to_string_lossy().into(), HOME.into())));
    for path in places.iter().flat_map(|place| [&place.workspace, place.project()]) {
        // `/home` and `/tmp` are on every machine.
        let above = Path::new(path).ancestors().zip(0..).skip(1);
        let own = above.filter(|(folder, _)| folder.iter().count() > 2);
        pairs.extend(own.map(|(it, up)| (it.to_string_lossy().into(), format!("/__above{up}__"))));
    }
    pairs.retain(|(path, _)| path.len() > 1);
    pairs
}
