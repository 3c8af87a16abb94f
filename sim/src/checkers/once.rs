//! Only what the model really asked for runs, and what is unsafe to repeat runs once.

use super::story::Story;
use super::{Calls, Checker, Observation, only_reads, require};

#[derive(Default)]
pub(super) struct Once {
    issued: Calls,
}

impl Checker for Once {
    fn observe(&mut self, observation: &Observation<'_>) -> Result<(), String> {
        match *observation {
            // The fork has its own files, so what had no result yet may run there.
            Observation::Forked(inherited) => {
                self.issued = Calls::default();
                for call in Story::of(inherited).latest_calls().iter().filter(|it| !it.answered) {
                    self.issued.add(&call.tool_use.name, &call.tool_use.arguments);
                }
                Ok(())
            }
            Observation::Issued { name, arguments } => {
                self.issued.add(name, arguments);
                Ok(())
            }
            Observation::ToolStarted { name, arguments } => {
                let issued = if only_reads(name) {
                    self.issued.position(name, arguments).is_some()
                } else {
                    self.issued.remove(name, arguments)
                };
                require(issued, || {
                    format!("{name} {arguments} ran more often than the model asked for it")
                })
            }
            _ => Ok(()),
        }
    }
}
