//! flynn's file tools.
