//! The guard, against real git on scratch repositories. Without git the tests do nothing.

#![cfg(test)]

mod folders;
mod kept;
mod planted;
mod repository;
mod state;
