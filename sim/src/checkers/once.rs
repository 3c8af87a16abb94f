//! Only what the model really asked for runs, and what is unsafe to repeat runs once.

use super::{Calls, Checker, Observation, only_reads, require};

#[derive(Default)]
pub(super) struct Once {
    issued: Calls,
}

impl Checker for Once {
    fn observe(&mut self, observation: &Observation<'_>) -> Result<(), String> {
        match *observation {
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
