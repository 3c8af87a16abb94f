//! Every effect was admitted, and durably so, before it ran. Each call starts and ends once.

use std::collections::BTreeSet;

use flynn_core::{Action, CallId, Event, Outcome, ToolUse, tool_uses};

use super::{Calls, Checker, Observation, require};

#[derive(Default)]
pub(super) struct Admitted {
    last_call: CallId,
    open: BTreeSet<CallId>,
    /// The calls of the latest reply.
    turn: Vec<ToolUse>,
    /// Stored starts that nothing has used yet.
    tools: Calls,
    output_limit: Option<u64>,
    check: bool,
}

impl Admitted {
    fn read(&mut self, event: &Event) -> Result<(), String> {
        match event {
            Event::DispatchStart { call, action, .. } => {
                self.number(*call)?;
                self.open.insert(*call);
                match action {
                    Action::Model(reservation) => {
                        self.output_limit = Some(reservation.output_limit)
                    }
                    Action::Check => self.check = true,
                    Action::Tool { index } => {
                        let asked = self
                            .turn
                            .get(*index as usize)
                            .ok_or("a call that nobody made was admitted")?;
                        self.tools.add(&asked.name, &asked.arguments);
                    }
                }
            }
            Event::DispatchRejected { call, .. } => self.number(*call)?,
            Event::DispatchEnd { call, outcome, .. } => {
                require(self.open.remove(call), || {
                    format!("call {call} ended, but it was not open")
                })?;
                if let Outcome::Model { response, .. } = outcome {
                    self.turn = tool_uses(&response.parts).cloned().collect();
                }
            }
            Event::RunForked(_) => {
                (self.open, self.tools, self.output_limit, self.check) = Default::default()
            }
            Event::OutcomeRecorded(_) => {
                require(self.open.is_empty(), || {
                    format!("the run stopped with calls {:?} open", self.open)
                })?;
            }
            _ => {}
        }
        Ok(())
    }

    fn number(&mut self, call: CallId) -> Result<(), String> {
        self.last_call += 1;
        require(call == self.last_call, || {
            format!("call {call} should be number {}", self.last_call)
        })
    }
}

impl Checker for Admitted {
    fn observe(&mut self, observation: &Observation<'_>) -> Result<(), String> {
        let unadmitted = |what: &str| format!("{what} ran with no dispatch.start in the log");
        match *observation {
            Observation::Forked(inherited) => {
                *self = Self::default();
                inherited.iter().try_for_each(|record| self.read(&record.event))
            }
            Observation::Stored(record) => self.read(&record.event),
            Observation::Requested { request, .. } => match self.output_limit.take() {
                None => Err(unadmitted("a model call")),
                Some(limit) => require(limit == request.output_limit, || {
                    format!(
                        "an output limit of {limit} was admitted, but {} was sent",
                        request.output_limit
                    )
                }),
            },
            Observation::ToolStarted { name, arguments } => {
                require(self.tools.remove(name, arguments), || {
                    unadmitted(&format!("{name} {arguments}"))
                })
            }
            Observation::CheckStarted => {
                require(std::mem::take(&mut self.check), || unadmitted("the check"))
            }
            Observation::Exited => {
                (self.tools, self.output_limit, self.check) = Default::default();
                Ok(())
            }
            _ => Ok(()),
        }
    }
}
