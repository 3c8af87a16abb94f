//! Asks a question of a policy: can a deploy run before any command has? It can, and the simulator
//! finds the shortest way.
//!
//!     cargo run -p flynn-sim --example own_checker

use flynn_sim::{Observation, Scenario, Simulator};

fn main() -> Result<(), String> {
    let scenario: Scenario = include_str!("../scenarios/careful_policy.toml").parse()?;
    let simulator = Simulator::new(scenario).checker("tested first", || {
        let mut tested = false;
        move |seen: &Observation<'_>| {
            tested |= matches!(seen, Observation::ToolEnded { name: "bash", .. });
            match seen {
                Observation::ToolStarted { name: "deploy", .. } if !tested => {
                    Err("a deploy ran before any command".into())
                }
                _ => Ok(()),
            }
        }
    });
    match simulator.run(0..1_000).failure {
        Some(failure) => println!("{}\n{}", failure.trace.join("\n"), failure.violation),
        None => println!("no seed breaks the rule"),
    }
    Ok(())
}
