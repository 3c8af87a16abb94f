//! An agent runtime that admits, sandboxes, budgets and records every action.
//!
//! ```no_run
//! use flynn_agent::{Agent, Config};
//!
//! let config = Config { verify: Some("cargo test".into()), ..Config::default() };
//! let report = Agent::new(config).goal("Make the failing test pass.")?.wait()?;
//! println!("{}: {}", report.status.name(), report.answer);
//! # Ok::<(), flynn_agent::Error>(())
//! ```
//!
//! A [`Run`] can also be awaited, on any executor. The log is in memory unless [`Agent::log`] gives
//! another, such as a [`Store`]. A host can bring its own [`Tool`]s, [`Model`] and [`Hook`]s, and can
//! [watch](Run::watch) the events.

mod agent;
mod bounds;
mod builtin;
mod clock;
mod config;
mod copy;
mod denials;
mod erase;
mod error;
mod guard;
mod history;
mod home;
mod model;
mod narrowing;
mod project;
mod prompts;
mod provider;
mod recorder;
mod rehearsal;
mod rules;
mod run;
mod sandbox;
mod secrets;
mod session;
mod settings;
mod setup;
mod stop;
mod tool;
mod toolbox;

pub use agent::Agent;
pub use clock::now;
pub use config::{Config, parse_price, parse_size, parse_tier, parse_toml};
pub use copy::Copy;
pub use erase::erase;
pub use error::Error;
pub use flynn_core as core;
pub use flynn_core::{Event, Money, Record, Status, ToolOutput};
pub use flynn_driver as driver;
pub use flynn_driver::{Letter, Log, MemoryLog, RunId, Spine};
pub use flynn_store::Store;
pub use flynn_vault as vault;
pub use flynn_verify as verify;
pub use flynn_workspace::{read_text, read_text_from};
pub use futures_util::future::BoxFuture;
pub use guard::recover;
pub use history::{archive, file_change, snapshot};
pub use home::Home;
pub use model::{Model, ModelCall};
pub use project::{Project, ProjectFile};
pub use provider::key_sources;
pub use recorder::Recorder;
pub use rehearsal::Rehearsal;
pub use rules::{denied, parse_rule, relative_rule, resolve_rule, rule_text};
pub use run::{Handle, Report, Run, Update};
pub use secrets::is_secret_name;
pub use settings::{folder as real_folder, is_in_place};
pub use stop::Stop;
pub use tool::{FnTool, Hook, Tool};
