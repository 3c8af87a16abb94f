//! The Seatbelt tier. It has never been run on macOS: see `docs/platforms.md`.
//!
//! Only the launcher is macOS's own, so Linux builds the rest for its tests.
//!
//! ```text
//! host                                     for each command
//!   shell ─────── profile ───────────────►   sandbox-exec, which becomes bash, in its own session
//!   thread ◄───── output pipe ────────────     ▲
//!          ────── a pipe, held open ─────►   keeper, which kills that group if the host dies
//! ```

mod group;
#[cfg(target_os = "macos")]
mod probe;
mod profile;
mod running;
mod shell;
#[cfg(test)]
mod tests;

#[cfg(target_os = "macos")]
pub use {probe::probe, shell::Shell};
