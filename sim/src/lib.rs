//! Runs flynn's real driver, core and codecs against seeded worlds full of faults, in virtual time.
//!
//! A seed picks a mission's terms and its weather, and then a list of [`Move`]s: what the provider,
//! the tools, the disk, the clock and the user do. After those the faults stop, and the mission must
//! settle. [`Checker`]s watch all of it. Terms and moves together are a [`Case`], which can be
//! shrunk, saved and played again without its seed.
//!
//! ```
//! let report = flynn_sim::Simulator::default().run(0..100);
//! assert!(report.ok, "{:?}", report.failure);
//! ```

mod case;
mod checkers;
mod marks;
mod report;
mod scenario;
mod shell;
mod shrink;
mod simulator;
mod terms;
mod trace;
mod weather;
mod world;

pub use case::*;
pub use checkers::{Books, Checker, Observation, Violation};
pub use flynn_core as core;
pub use flynn_fake::wire;
pub use marks::Mark;
pub use report::{Failure, Report};
pub use scenario::{Fault, Habit, Pinned, Scenario};
pub use simulator::{Played, Simulator};
pub use terms::{Policy, Provider, Terms};
