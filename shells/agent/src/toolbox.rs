//! The tools that one run is offered.

use std::sync::Arc;

use flynn_core::{Assessment, Place, ToolSpec, ToolUse};

use crate::sandbox::Sandbox;
use crate::tool::OnlyReading;
use crate::{Agent, Config, Error, Tool, builtin, rules};

pub(crate) struct Toolbox(Vec<(ToolSpec, Arc<dyn Tool>)>);

impl Toolbox {
    /// The built-in tools and the host's, narrowed to those that `config` names.
    pub(crate) fn new(
        agent: &Agent,
        config: &Config,
        place: &Place,
        sandbox: Option<Arc<Sandbox>>,
    ) -> Result<Self, Error> {
        let rules = rules::of(config, &place.workspace);
        let built_in = builtin::tools(place, &rules, sandbox, agent.vault.clone()).into_iter();
        let mut tools: Vec<_> = built_in.map(|tool| (tool.spec(), tool)).collect();
        for tool in &agent.tools {
            let spec = valid_spec(tool.spec())?;
            let tool =
                if config.dry_run { Arc::new(OnlyReading(tool.clone())) } else { tool.clone() };
            tools.retain(|(other, _)| other.name != spec.name);
            tools.push((spec, tool));
        }
        let mut known: Vec<&str> = tools.iter().map(|(spec, _)| &*spec.name).collect();
        // A misspelt rule would deny nothing.
        if let Some(unknown) = config.named_tools().find(|name| !known.contains(&name.as_str())) {
            known.sort_unstable();
            return Err(Error::Config(format!(
                "there is no tool `{unknown}`; the tools are: {}",
                known.join(", ")
            )));
        }
        tools.retain(|(spec, _)| {
            config.tools.as_ref().is_none_or(|names| names.contains(&spec.name))
        });
        Ok(Self(tools))
    }

    pub(crate) fn specs(&self) -> Arc<[ToolSpec]> {
        self.0.iter().map(|(spec, _)| spec.clone()).collect()
    }

    pub(crate) fn find(&self, name: &str) -> Result<&dyn Tool, String> {
        let found = self.0.iter().find(|(spec, _)| spec.name == name);
        found.map(|(_, tool)| &**tool).ok_or_else(|| "There is no such tool.".into())
    }

    pub(crate) fn assess(&self, call: &ToolUse) -> Assessment {
        match self.find(&call.name).and_then(|tool| tool.assess(&call.arguments)) {
            Ok(intent) => Assessment::Valid(intent),
            Err(why) => Assessment::Invalid(why.into()),
        }
    }
}

fn valid_spec(spec: ToolSpec) -> Result<ToolSpec, Error> {
    let name = &spec.name;
    let plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
    if !plain || name.len() > 64 || !name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        return Err(Error::Config(format!(
            "the tool name `{name}` must be a letter, then up to 63 letters, digits, `_` or `-`"
        )));
    }
    serde_json::from_str::<serde_json::Map<_, _>>(&spec.schema).map_err(|cause| {
        Error::Config(format!("the schema of `{name}` is not a JSON object: {cause}"))
    })?;
    Ok(spec)
}
