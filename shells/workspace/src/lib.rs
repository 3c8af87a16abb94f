//! What flynn does with a project's files: the file tools, snapshots, `AGENTS.md`, and the
//! guards on the check and on what would later run outside the sandbox.
//!
//! A tool call has two stages. [`FileTool::prepare`] works out the real path that it names, for
//! the governor to judge. [`Prepared::run`] then reaches that path without following any link.

mod arguments;
mod check;
mod denied;
mod disk;
mod git;
mod guard;
mod instructions;
mod page;
mod restore;
mod sync;
mod text;
mod tools;
mod track;

pub use arguments::parse_arguments;
pub use check::{altered_since, check_baseline, check_baseline_except};
pub use denied::Denied;
pub use disk::resolve::{real_path, repository_top};
pub use git::folders::git_folders;
pub use guard::{Guard, Reverted};
pub use instructions::{Instructions, InstructionsError, instructions, instructions_except};
pub use restore::{apply, capture, capture_except, checkout, lend};
pub use text::{TextError, read_limited, read_text, read_text_from};
pub use tools::{FileTool, Prepared};
pub use track::Tracker;
