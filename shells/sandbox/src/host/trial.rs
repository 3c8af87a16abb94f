//! Finds out whether a tier works by running a command in it.

use std::time::Duration;
use std::{env, io};

use async_io::Timer;
use futures_lite::future::block_on;

use super::{could_not, make_unique};
use crate::temp::remove_tree;
use crate::{Exit, Extras, Policy, Probe, SandboxError, Shell, Tier};

const PATIENCE: Duration = Duration::from_secs(10);

/// Returns the tier, and whether commands have sockets in it.
pub fn attempt(tier: Tier) -> Result<(Tier, bool), SandboxError> {
    let (_, folder) =
        make_unique(&env::temp_dir(), "flynn-probe-").map_err(could_not("make a temp folder"))?;
    let (workspace, temp) = (folder.clone(), folder.clone());
    let policy = Policy { workspace, temp, tier: Some(tier), ..Policy::default() };
    let outcome = Shell::new(policy).and_then(|shell| {
        let timeout = async {
            Timer::after(PATIENCE).await;
        };
        let finished = block_on(shell.run("true", &Extras::default(), timeout))?;
        match finished.exit {
            Exit::Code(0) => Ok((tier, shell.has_sockets())),
            _ => Err(could_not("run a command")(io::Error::other(finished.output.text))),
        }
    });
    remove_tree(&folder);
    outcome
}

/// Sorts `guarantees` by whether each holds.
pub fn report(
    best: Option<Tier>,
    guarantees: &[(bool, &str)],
    to_improve: Option<String>,
) -> Probe {
    let list = |wanted| {
        guarantees
            .iter()
            .filter(|(holds, _)| *holds == wanted)
            .map(|(_, it)| (*it).into())
            .collect()
    };
    Probe { best, enforced: list(true), not_enforced: list(false), to_improve }
}
