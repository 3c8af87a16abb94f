//! Reads a run's events again. Nothing here runs anything, or touches a disk.
//!
//! Each function takes all of a run's records, from those that it inherits, so that event `seq` is at `seq - 1`.

pub mod html;
