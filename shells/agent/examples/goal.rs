//! Runs a goal in the current folder, with the provider whose key is set.
//!
//!     cargo run -p flynn-agent --example goal -- "Describe this project."

use flynn_agent::{Agent, Config, Error};

fn main() -> Result<(), Error> {
    let objective = std::env::args().nth(1).unwrap_or("Describe this project.".into());
    let report = Agent::new(Config::default()).goal(&objective)?.wait()?;
    println!("{}: {}\n{}", report.status.name(), report.reason, report.answer);
    Ok(())
}
