//! What a run would be given, worked out with no key, no sandbox and no folder to work in.

use flynn_core::{Assessment, Check, ModelSpec, Place, Settings, ToolUse};

use crate::toolbox::Toolbox;
use crate::{Agent, Error, prompts, provider, settings};

/// The settings and tools of a run that will only be played from a recording.
pub struct Rehearsal {
    /// As the run would record them.
    pub settings: Settings,
    tools: Toolbox,
}

impl Rehearsal {
    /// What the run's tools make of a call.
    pub fn assess(&self, call: &ToolUse) -> Assessment {
        self.tools.assess(call)
    }
}

impl Agent {
    /// Resolves this agent's config, prompts and tools for a run at `place`, which need not exist.
    /// `model` is the run's, unless the config names one.
    pub fn rehearse(&self, model: ModelSpec, place: Place) -> Result<Rehearsal, Error> {
        let config = self.config();
        let known = if config.model.is_some() { provider::choose(config, None)? } else { model };
        let model = settings::model(config, known)?;
        let project = settings::folder(config.cwd.as_deref().unwrap_or(".".as_ref()))?;
        let workspace = place.workspace.as_ref();
        let prompts = prompts::load(self.home.as_ref(), config, workspace, &project)?;
        let tools = Toolbox::new(self, config, &place, None)?;
        let writable = config.allow_write.iter().map(|it| it.to_string_lossy().into()).collect();
        let check = config.verify.clone().map(|command| Check { command, baseline: "".into() });
        let settings =
            settings::assemble(config, model, place, prompts, tools.specs(), writable, check)?;
        Ok(Rehearsal { settings, tools })
    }
}
