//! Carries out a run's effects and reports what happened. It decides nothing.

use std::path::PathBuf;
use std::sync::Arc;

use flynn_core::{
    Assessment, Blocked, Capability, Check, CheckExit, CheckReport, Delta, Finish, Outcome,
    Request, Settings, Snapshot, ToolOutput, ToolResult, ToolRun, ToolUse, tool_uses,
};
use flynn_sandbox::TempFolder;

use crate::guard::Guard;
use crate::history::History;
use crate::sandbox::Sandbox;
use crate::secrets::Secrets;
use crate::toolbox::Toolbox;
use crate::{Copy, Error, Home, Hook, Model, ModelCall, Stop, builtin, project, relative_rule};

/// Bounds what a host's tool or hook can put into the conversation. The built-in tools stay far below.
const MOST_OUTPUT_BYTES: usize = 256 << 10;

const WAITED: &str =
    "it was still waiting for a snapshot, or for another run to finish writing here";

const HOLDS_MARKER: &str = "Not run: `[secret:…]` stands for a secret that you cannot see or use, and writing it would destroy the real one. Leave that text out.";

/// What a run has of the world while one process drives it.
pub(crate) struct Session {
    pub(crate) settings: Arc<Settings>,
    pub(crate) model: Arc<dyn Model>,
    pub(crate) tools: Toolbox,
    pub(crate) hooks: Vec<Arc<dyn Hook>>,
    pub(crate) home: Option<Home>,
    pub(crate) secrets: Secrets,
    pub(crate) guard: Guard,
    pub(crate) sandbox: Option<Arc<Sandbox>>,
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
        let mut response =
            self.model.respond(ModelCall { request, on_delta, stop: stop.clone() }).await;
        self.secrets.mask_response(&mut response);
        let assessments: Vec<_> = match response.finish {
            Finish::Fault(_) => Vec::new(),
            _ => tool_uses(&response.parts).map(|call| self.assess(call)).collect(),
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

    /// Does `work` under the guard and between two snapshots, and gives the second if it differs.
    /// The error says why it was not done.
    async fn writing<T>(
        &self,
        stop: &Stop,
        work: impl Future<Output = T>,
    ) -> Result<(T, Option<Snapshot>), String> {
        let mut turn = match &self.history {
            Some(history) => Some((history, history.begin(stop).await.ok_or(WAITED)?)),
            None => None,
        };
        self.guard
            .before(&turn.as_mut().map(|(_, it)| it.take_repositories()).unwrap_or_default())?;
        let done = work.await;
        // Asked first, since what ends after this could still write before the review.
        let is_quiet = self.sandbox.as_ref().is_none_or(|it| !it.shell.has_background());
        self.guard.review(&[]);
        let (snapshot, repositories) = match turn {
            Some((history, writing)) => history.end(writing).await,
            None => (None, Vec::new()),
        };
        if !repositories.is_empty() {
            self.guard.review(&repositories);
        }
        if is_quiet {
            self.guard.rest();
        }
        Ok((done, snapshot))
    }

    /// Tells the model of what the guard took back, and masks what is secret.
    fn finish(&self, mut outcome: Outcome) -> Outcome {
        if let Outcome::Tool(ToolOutput { result: ToolResult { text, .. }, blocked, .. })
        | Outcome::Check(CheckReport { output: text, blocked, .. }) = &mut outcome
        {
            blocked.reverted = self.guard.take_untold();
            for line in &blocked.reverted {
                *text = format!("{text}\n[{line}]").into();
            }
        }
        self.secrets.mask_outcome(&mut outcome);
        outcome
    }

    fn assess(&self, call: &ToolUse) -> Assessment {
        match self.tools.assess(call) {
            Assessment::Valid(intent)
                if !intent.read_only && self.secrets.has_marker(&call.arguments) =>
            {
                Assessment::Invalid(HOLDS_MARKER.into())
            }
            assessment => assessment,
        }
    }

    /// Follows an answer that lasts, or that may have put a secret in the vault.
    pub(crate) fn take_answer(
        &self,
        settings: &Settings,
        for_project: &[Capability],
    ) -> Result<(), Error> {
        self.secrets.refresh();
        self.sandbox.iter().for_each(|sandbox| sandbox.set_rules(&settings.rules));
        let rules = Vec::from_iter(
            for_project.iter().map(|it| relative_rule(it, &settings.place.workspace)),
        );
        match &self.home {
            Some(home) if !rules.is_empty() => {
                project::approve(home, settings.place.project(), rules)
            }
            _ => Ok(()),
        }
    }

    pub(crate) async fn use_tool(&self, call: ToolRun, stop: Stop) -> Outcome {
        let work = self.hooked(&call, &stop);
        let done = if call.intent.read_only {
            Ok((work.await, None))
        } else {
            self.writing(&stop, work).await
        };
        let (output, snapshot) = done.unwrap_or_else(|why| (Err(format!("Not run: {why}.")), None));
        let mut output = ToolOutput { snapshot, ..output.unwrap_or_else(ToolOutput::error) };
        // Before the cut, which could leave a part of one.
        self.secrets.mask(&mut output.result.text);
        let text = &output.result.text;
        if text.len() > MOST_OUTPUT_BYTES {
            let (kept, rest) = text.split_at(text.floor_char_boundary(MOST_OUTPUT_BYTES));
            output.result.text =
                format!("{kept}\n[{} more bytes were left out]", rest.len()).into();
        }
        self.finish(Outcome::Tool(output))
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
            blocked: Blocked::default(),
        };
        let Some(sandbox) = &self.sandbox else {
            return Outcome::Check(not_run("there is no sandbox".into()));
        };
        // With the model's jobs gone, nothing of the run can change a file after the check has seen it.
        sandbox.shell.stop_all().await;
        let workspace = PathBuf::from(&self.settings.place.workspace);
        let altered =
            smol::unblock(move || flynn_workspace::altered_since(&workspace, &check.baseline))
                .await;
        let report = match self.writing(&stop, sandbox.run(&check.command, &[], stop.fired())).await
        {
            Ok((Ok(ran), snapshot)) => CheckReport {
                exit: builtin::exit_code(ran.finished.exit)
                    .map_or(CheckExit::Stopped, CheckExit::Code),
                output: format!("{}{}", ran.finished.output.text, ran.notes()).into(),
                altered,
                snapshot,
                blocked: ran.blocked,
            },
            Ok((Err(error), snapshot)) => CheckReport { snapshot, ..not_run(error.to_string()) },
            Err(why) => not_run(why),
        };
        self.finish(Outcome::Check(report))
    }

    /// Returns once no process of the run is left, with what the guard took back and no event says.
    /// An unfinished run keeps its temp files for a resume.
    pub(crate) async fn close(self, finished: bool) -> Vec<String> {
        if let Some(sandbox) = &self.sandbox {
            sandbox.shell.stop_all().await;
        }
        let untold = self.guard.close();
        if let Some(history) = self.history {
            history.close().await;
        }
        if let Some(copy) = self.copy {
            smol::unblock(|| drop(copy)).await;
        }
        if finished {
            smol::unblock(|| self.temp.discard()).await;
        }
        untold
    }
}
