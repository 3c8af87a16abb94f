//! The only clock that flynn reads.

#![expect(clippy::disallowed_methods, reason = "this module owns the clock")]

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use flynn_core::Time;
use smol::Timer;

/// The wall time at its making, advanced steadily, so that setting the system's clock moves no deadline.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    wall: Duration,
    origin: Instant,
}

impl Clock {
    pub(crate) fn new() -> Self {
        let wall = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self { wall, origin: Instant::now() }
    }

    pub(crate) fn now(&self) -> Time {
        Time(i64::try_from((self.wall + self.origin.elapsed()).as_nanos()).unwrap_or(i64::MAX))
    }

    pub(crate) fn timer(&self, until: Option<Time>) -> Timer {
        until.map_or_else(Timer::never, |until| {
            Timer::after(Duration::from_millis(until.ms_since(self.now())))
        })
    }
}

/// The time of day.
pub fn now() -> Time {
    Clock::new().now()
}
