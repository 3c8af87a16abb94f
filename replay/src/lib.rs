//! Reads a run's events again. Nothing here runs anything, or touches a disk.
//!
//! Each function takes all of a run's records, from those that it inherits, so that event `seq` is at `seq - 1`.

mod beyond;
mod bisect;
mod check;
mod compare;
pub mod html;
mod moment;
mod timeline;
mod undoing;
mod what_if;
pub mod words;

pub use beyond::beyond_files;
pub use bisect::{Bisection, bisect};
pub use check::{Difference, decide_again};
pub use compare::{Deed, deeds, shared_deeds};
pub use moment::{fork_point, own, state_at};
pub use timeline::{Author, Moment, Timeline};
pub use undoing::NetChanges;
pub use what_if::{Finding, Turn, what_if};
