//! flynn's loop: decide, append, then release effects.
