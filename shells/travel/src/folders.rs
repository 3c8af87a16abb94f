//! Which folder a command means.

use std::path::Path;

use flynn_agent::{is_in_place, real_folder};
use flynn_driver::RunId;

use crate::Error;

/// The innermost of `known` that `here` is in.
pub(crate) fn holding<'a>(here: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    known.filter(|folder| Path::new(here).starts_with(folder)).max_by_key(|folder| folder.len())
}

/// Where a run's folder is now. `cwd` stands for it only if it is gone from where it was `recorded`.
pub(crate) fn now_at(run: RunId, recorded: &str, cwd: Option<&Path>) -> Result<String, Error> {
    let why = match (is_in_place(recorded), cwd.map(real_folder).transpose()?) {
        (true, Some(named)) if !Path::new(&named).starts_with(recorded) => {
            format!("not in {named}")
        }
        (true, _) => return Ok(recorded.into()),
        (false, Some(named)) => return Ok(named),
        (false, None) => "which is no longer there; give --cwd DIR if it has moved".into(),
    };
    Err(Error::Usage(format!("run {run} worked in {recorded}, {why}")))
}
