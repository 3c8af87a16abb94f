//! A reply joins the conversation only if all of it arrived and the provider stood by it.

use flynn_core::{Event, Finish, Outcome, spoken, tool_uses};

use super::{Checker, Observation, require};

#[derive(Default)]
pub(super) struct Whole {
    /// The size of the latest request's reply, if it had a good one.
    written: Option<usize>,
}

impl Checker for Whole {
    fn observe(&mut self, observation: &Observation<'_>) -> Result<(), String> {
        match *observation {
            Observation::Requested { .. } => self.written = None,
            Observation::Wrote { bytes } => self.written = Some(bytes),
            Observation::Stored(record) => {
                if let Event::DispatchEnd { outcome: Outcome::Model { response, .. }, .. } =
                    &record.event
                    && !matches!(response.finish, Finish::Fault(_))
                {
                    let arguments: usize =
                        tool_uses(&response.parts).map(|call| call.arguments.len()).sum();
                    let kept = spoken(&response.parts).len() + arguments;
                    require(self.written == Some(kept), || match self.written {
                        Some(written) => format!("a reply of {written} bytes was taken as {kept}"),
                        None => "a reply that the provider withdrew was taken".into(),
                    })?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}
