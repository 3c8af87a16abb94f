//! Kernel-confined commands for flynn.
