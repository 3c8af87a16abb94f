//! The run keeps to its limits on turns, retries and checks, waits when told to, and stops when cancelled.

use flynn_core::{Event, Fault, FaultKind, Finish, Outcome, Status, Time};

use super::{Checker, Observation, require};

#[derive(Default)]
pub(super) struct Bounded {
    max_turns: u32,
    retries: u32,
    check_retries: u32,
    turns: u32,
    /// Since the run last stopped. A check that the user's message overtook does not count.
    failed_checks: u32,
    /// The rest start again at each launch.
    overtaken: bool,
    failed_calls: u32,
    throttled_until: Option<Time>,
    cancelled: bool,
    dropped_images: bool,
    /// The last event was a fault that may pass.
    could_retry: bool,
}

fn may_pass(fault: &Fault) -> bool {
    use FaultKind::*;
    matches!(
        fault.kind,
        Unreachable | Stalled | Cut | Malformed | Empty | RateLimited | Unavailable
    ) && fault.retry_after_ms.is_none_or(|ms| ms <= 60_000)
}

impl Checker for Bounded {
    fn observe(&mut self, observation: &Observation<'_>) -> Result<(), String> {
        let starts = matches!(
            observation,
            Observation::Requested { .. }
                | Observation::ToolStarted { .. }
                | Observation::CheckStarted
        );
        require(!(starts && self.cancelled), || {
            "a call started after the run was cancelled".into()
        })?;
        match *observation {
            Observation::Launched(&crate::Terms { max_turns, retries, check_retries, .. }) => {
                *self = Self {
                    max_turns,
                    retries,
                    check_retries,
                    turns: self.turns,
                    failed_checks: self.failed_checks,
                    ..Self::default()
                };
            }
            Observation::Forked(_) => *self = Self::default(),
            Observation::CheckStarted => self.overtaken = false,
            Observation::Throttled { until } => self.throttled_until = Some(until),
            Observation::Requested { at, .. } => {
                let until = self.throttled_until.take();
                require(until.is_none_or(|until| at >= until), || {
                    "the provider was asked again sooner than it allowed".into()
                })?;
                require(self.turns < self.max_turns, || {
                    format!("a request came after all {} turns", self.max_turns)
                })?;
                let is_new = std::mem::take(&mut self.dropped_images);
                require(self.failed_calls <= self.retries || is_new, || {
                    format!("a call was retried more than {} times", self.retries)
                })?;
                require(self.failed_checks <= self.check_retries, || {
                    format!("a failed check went back more than {} times", self.check_retries)
                })?;
            }
            Observation::Stored(record) => match &record.event {
                Event::RetryScheduled { .. } => self.could_retry = false,

                Event::RunCancelled {} => self.cancelled = true,
                Event::CheckRecorded { passed: false, .. } if !self.overtaken => {
                    self.failed_checks += 1
                }
                Event::OutcomeRecorded(ending) if ending.status != Status::Parked => {
                    require(!(ending.status == Status::Failed && self.could_retry), || {
                        "the run gave up with retries left".into()
                    })?;
                    let failures = std::mem::take(&mut self.failed_checks);
                    require(
                        ending.status != Status::CheckFailed || failures > self.check_retries,
                        || format!("the run gave up on the check after {failures} of its attempts"),
                    )?;
                }
                // A request without its images is a new one.
                Event::ImagesDropped { .. } => self.dropped_images = true,
                Event::RunSteered { .. } => self.overtaken = true,
                Event::DispatchEnd { outcome: Outcome::Model { response, .. }, .. } => {
                    match &response.finish {
                        Finish::Fault(fault) => {
                            self.failed_calls += 1;
                            self.could_retry = may_pass(fault) && self.failed_calls <= self.retries;
                        }
                        _ => (self.failed_calls, self.turns) = (0, self.turns + 1),
                    }
                }
                _ => {}
            },
            _ => {}
        }
        Ok(())
    }
}
