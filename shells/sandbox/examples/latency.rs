//! Times the sandbox in each tier beside a plain `bash -c`. An argument grows the host by that many MB first.

#![expect(clippy::disallowed_methods, reason = "a benchmark reads the clock and has a baseline")]

use std::error::Error;
use std::hint::black_box;
use std::process::Command;
use std::time::Instant;
use std::{env, future};

use flynn_sandbox::{Extras, Policy, Shell, Tier, credential_paths};
use futures_lite::future::block_on;

type Outcome = Result<(), Box<dyn Error>>;

fn main() -> Outcome {
    let megabytes: usize = env::args().nth(1).map_or(Ok(0), |text| text.parse())?;
    let _ballast = black_box(vec![1_u8; megabytes << 20]);
    let (workspace, temp) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let policy = Policy {
        workspace: workspace.path().into(),
        temp: temp.path().into(),
        hidden: credential_paths(&env::home_dir().ok_or("no home folder")?),
        ..Policy::default()
    };

    for tier in [Tier::Full, Tier::Basic, Tier::Unconfined] {
        let policy = Policy { tier: Some(tier), ..policy.clone() };
        let shell = match Shell::new(policy.clone()) {
            Ok(shell) => shell,
            Err(error) => {
                println!("{}: {error}", tier.name());
                continue;
            }
        };
        time(&format!("{}, echo", tier.name()), 1001, || {
            block_on(shell.run("echo hi", &Extras::default(), future::pending()))?;
            Ok(())
        })?;
        let mut shells = Vec::new();
        time(&format!("{}, Shell::new", tier.name()), 21, || {
            shells.push(Shell::new(policy.clone())?);
            Ok(())
        })?;
    }
    time("plain echo", 1001, || {
        Command::new("/bin/bash").args(["-c", "echo hi"]).output()?;
        Ok(())
    })
}

fn time(name: &str, rounds: usize, mut action: impl FnMut() -> Outcome) -> Outcome {
    let mut times = Vec::new();
    for _ in 0..rounds {
        let start = Instant::now();
        action()?;
        times.push(start.elapsed());
    }
    let first = times[0];
    times.sort();
    println!("{name}: median {:.2?}, least {:.2?}, first {first:.2?}", times[rounds / 2], times[0]);
    Ok(())
}
