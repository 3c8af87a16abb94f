//! Carries out a run's effects and reports what happened. It decides nothing.

use std::path::PathBuf;
use std::sync::Arc;

use flynn_core::{
    Assessment, Check, CheckExit, CheckReport, Delta, Finish, Outcome, Request, Settings, Snapshot,
    ToolOutput, ToolRun, tool_uses,
};
use flynn_sandbox::{Shell, TempFolder};

use crate::history::History;
use crate::toolbox::Toolbox;
use crate::{Copy, Hook, Model, ModelCall, Stop, builtin};

/// Bounds what a host's tool or hook can put into the conversation. The built-in tools stay far below.
const MOST_OUTPUT_BYTES: usize = 256 << 10;

const WAITED: &str =
    "it was still waiting for a snapshot, or for another run to finish writing here";

/// What a run has of the world while one process drives it.
pub(crate) struct Session {
    pub(crate) settings: Arc<Settings>,
    pub(crate) model: Arc<dyn Model>,
    pub(crate) tools: Toolbox,
    pub(crate) hooks: Vec<Arc<dyn Hook>>,
    pub(crate) shell: Option<Arc<Shell>>,
    pub(crate) history: Option<History>,
    /// These are last, so that they are dropped once the commands are gone.
    pub(crate) temp: TempFolder,
    pub(crate) copy: Option<Copy>,
}

impl Session {
    pub(crate) async fn ask(
        &self,
        request: Request,
        on_delta: &(dyn Fn(Delta) + Send + Sync),
        stop: Stop,
    ) -> Outcome {
        let response =
            self.model.respond(ModelCall { request, on_delta, stop: stop.clone() }).await;
        let assessments: Vec<_> = match response.finish {
            Finish::Fault(_) => Vec::new(),
            _ => tool_uses(&response.parts).map(|call| self.tools.assess(call)).collect(),
        };
        if let Some(history) = &self.history {
            // Reads need not wait for the first snapshot. An answer does, so that the run has one.
            let reads =
                |it: &Assessment| matches!(it, Assessment::Valid(intent) if intent.read_only);
            let goes_on = matches!(response.finish, Finish::Fault(_))
                || assessments.first().is_some_and(reads);
            if goes_on {
                stop.or(history.glance()).await
            } else {
                stop.or(history.look()).await
            };
        }
        Outcome::Model { response, assessments }
    }

    /// Does `work` between two snapshots, and gives the second if it differs. `None` if it was stopped first.
    async fn writing<T>(
        &self,
        stop: &Stop,
        work: impl Future<Output = T>,
    ) -> Option<(T, Option<Snapshot>)> {
        let Some(history) = &self.history else { return Some((work.await, None)) };
        let writing = history.begin(stop).await?;
        Some((work.await, history.end(writing).await))
    }

    pub(crate) async fn use_tool(&self, call: ToolRun, stop: Stop) -> Outcome {
        let work = self.hooked(&call, &stop);
        let done = if call.intent.read_only {
            Some((work.await, None))
        } else {
            self.writing(&stop, work).await
        };
        let (output, snapshot) = done.unwrap_or_else(|| (Err(format!("Not run: {WAITED}.")), None));
        let mut output = ToolOutput { snapshot, ..output.unwrap_or_else(ToolOutput::error) };
        let text = &output.result.text;
        if text.len() > MOST_OUTPUT_BYTES {
            let (kept, rest) = text.split_at(text.floor_char_boundary(MOST_OUTPUT_BYTES));
            output.result.text =
                format!("{kept}\n[{} more bytes were left out]", rest.len()).into();
        }
        Outcome::Tool(output)
    }

    async fn hooked(&self, call: &ToolRun, stop: &Stop) -> Result<ToolOutput, String> {
        for hook in &self.hooks {
            let verdict = stop.or(hook.before(call)).await.ok_or("Not run.")?;
            verdict.map_err(|why| format!("Not run: {why}"))?;
        }
        let mut output = self.tools.find(&call.tool_use.name)?.run(call, stop.clone()).await;
        // Never cut short: a hook may be what keeps a secret out of the record.
        for hook in &self.hooks {
            hook.after(call, &mut output).await;
        }
        Ok(output)
    }

    pub(crate) async fn check(&self, check: Check, stop: Stop) -> Outcome {
        let not_run = |why: String| CheckReport {
            exit: CheckExit::NotRun,
            output: why.into(),
            altered: Vec::new(),
            snapshot: None,
        };
        let Some(shell) = &self.shell else {
            return Outcome::Check(not_run("there is no sandbox".into()));
        };
        // With the model's jobs gone, nothing of the run can change a file after the check has seen it.
        shell.stop_all().await;
        let workspace = PathBuf::from(&self.settings.place.workspace);
        let altered =
            smol::unblock(move || flynn_workspace::altered_since(&workspace, &check.baseline))
                .await;
        Outcome::Check(match self.writing(&stop, shell.run(&check.command, stop.fired())).await {
            Some((Ok(finished), snapshot)) => CheckReport {
                exit: builtin::exit_code(finished.exit).map_or(CheckExit::Stopped, CheckExit::Code),
                output: finished.output.text.into(),
                altered,
                snapshot,
            },
            Some((Err(error), snapshot)) => CheckReport { snapshot, ..not_run(error.to_string()) },
            None => not_run(WAITED.into()),
        })
    }

    /// Returns once no process of the run is left. An unfinished run keeps its temp files for a resume.
    pub(crate) async fn close(self, finished: bool) {
        if let Some(shell) = &self.shell {
            shell.stop_all().await;
        }
        if let Some(history) = self.history {
            history.close().await;
        }
        if let Some(copy) = self.copy {
            smol::unblock(|| drop(copy)).await;
        }
        if finished {
            smol::unblock(|| self.temp.discard()).await;
        }
    }
}
