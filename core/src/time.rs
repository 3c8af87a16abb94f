//! Time as a value. The core never reads a clock.

use serde::{Deserialize, Serialize};

const NANOS_PER_MS: i64 = 1_000_000;

/// Nanoseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(pub i64);

impl Time {
    /// The time `ms` milliseconds later.
    pub fn after_ms(self, ms: u64) -> Self {
        let nanos = i64::try_from(ms).unwrap_or(i64::MAX).saturating_mul(NANOS_PER_MS);
        Self(self.0.saturating_add(nanos))
    }

    /// Milliseconds from `earlier` to this time, rounded up; zero if that is not earlier.
    pub fn ms_since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0).max(0).unsigned_abs().div_ceil(NANOS_PER_MS.unsigned_abs())
    }
}
