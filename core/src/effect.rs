//! What the core asks of the shells.

use alloc::collections::BTreeMap;
use alloc::string::String;

use crate::budget::Hold;
use crate::governor::Permit;
use crate::{CallId, Check, Intent, Request, ToolUse};

/// Work to carry out once the step that decided it is durable. Each call is answered with one
/// [`Input::Done`](crate::Input::Done).
#[derive(Debug)]
pub enum Effect {
    /// Call the model.
    Model(Admitted<Request>),
    /// Run a tool.
    Tool(Admitted<ToolRun>),
    /// Run the check.
    Check(Admitted<Check>),
    /// End this call now, and report what there is of it.
    Stop(CallId),
}

/// A call that the governor has admitted. Nothing outside the core can make one.
#[derive(Debug)]
pub struct Admitted<T> {
    call: CallId,
    work: T,
}

impl<T> Admitted<T> {
    /// Hands the work to `start`, and returns the call's number with what that gives.
    pub fn map<Started>(self, start: impl FnOnce(T) -> Started) -> (CallId, Started) {
        (self.call, start(self.work))
    }
}

/// One tool call, ready to run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolRun {
    /// The call as the model wrote it.
    pub tool_use: ToolUse,
    /// What was admitted. The tool may do no more.
    pub intent: Intent,
    /// For each path that it needs, the latest [`FileFact::version`](crate::FileFact::version).
    pub known_versions: BTreeMap<String, String>,
}

impl Effect {
    pub(crate) fn model(permit: Permit, _paid_for: Hold, request: Request) -> Self {
        Self::Model(Admitted { call: permit.call(), work: request })
    }

    pub(crate) fn tool(permit: Permit, run: ToolRun) -> Self {
        Self::Tool(Admitted { call: permit.call(), work: run })
    }

    pub(crate) fn check(permit: Permit, check: Check) -> Self {
        Self::Check(Admitted { call: permit.call(), work: check })
    }
}
