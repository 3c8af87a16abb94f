//! From what was asked for to the settings that a run records, and back.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use flynn_core::{
    Capability, Ceiling, Check, Containment, Grant, Limits, ModelSpec, Money, Place, Prompts,
    Settings, ToolSpec,
};

use crate::{Config, Error, relative_rule, rules};

pub(crate) const DEFAULT_MAX_COST: Money = Money::usd(10);
pub(crate) const DEFAULT_MAX_TOKENS: u64 = 20_000_000;
/// Below this, no request with tools has room for a reply.
const LEAST_WINDOW: u64 = 1_024;

/// Puts what `config` says of the model over what was known of it.
pub(crate) fn model(config: &Config, known: ModelSpec) -> Result<ModelSpec, Error> {
    if config.context_window.is_some_and(|window| window < LEAST_WINDOW) {
        return Err(Error::Config(format!(
            "the context window must be at least {LEAST_WINDOW} tokens"
        )));
    }
    if config.max_output == Some(0) {
        return Err(Error::config("max_output must be above 0"));
    }
    Ok(ModelSpec {
        context_window: config.context_window.or(known.context_window),
        max_output: config.max_output.unwrap_or(known.max_output),
        price: config.price.or(known.price),
        ..known
    })
}

/// There is always a ceiling that binds: money if the model costs any, and tokens otherwise.
pub(crate) fn ceiling(config: &Config, model: &ModelSpec) -> Result<Ceiling, Error> {
    if config.max_cost.is_some() && model.price.is_none() {
        return Err(Error::Config(format!(
            "a cost ceiling needs a price, and none is known for {}: give --price IN,OUT in US dollars per million tokens (0,0 if it is free)",
            model.id()
        )));
    }
    let costs_money = model.price.is_some_and(|price| price.worst_case(1, 1) > Money(0));
    Ok(Ceiling {
        cost: config.max_cost.or(costs_money.then_some(DEFAULT_MAX_COST)),
        tokens: config.max_tokens.or((!costs_money).then_some(DEFAULT_MAX_TOKENS)),
    })
}

pub(crate) fn limits(config: &Config) -> Limits {
    let usual = Limits::default();
    let ms = |time: Option<Duration>, usual| {
        time.map_or(usual, |time| u64::try_from(time.as_millis()).unwrap_or(u64::MAX).max(1))
    };
    Limits {
        turns: config.max_turns.unwrap_or(usual.turns),
        retries: config.retries.unwrap_or(usual.retries),
        check_retries: config.check_retries.unwrap_or(usual.check_retries),
        connect_ms: ms(config.connect_timeout, usual.connect_ms),
        idle_ms: ms(config.idle_timeout, usual.idle_ms),
        model_ms: ms(config.model_timeout, usual.model_ms),
        tool_ms: ms(config.tool_timeout, usual.tool_ms),
        check_ms: ms(config.check_timeout, usual.check_ms),
        memory: config.max_memory,
        processes: config.max_processes,
    }
}

/// The real path of an existing folder, as text, which is how the log holds it.
pub fn folder(path: &Path) -> Result<String, Error> {
    let refuse = |cause: &dyn ToString| {
        Error::Config(format!("cannot use the folder {}: {}", path.display(), cause.to_string()))
    };
    let real = path.canonicalize().map_err(|cause| refuse(&cause))?;
    if !real.is_dir() {
        return Err(refuse(&"it is not a folder"));
    }
    real.into_os_string().into_string().map_err(|_| refuse(&"its path is not valid UTF-8"))
}

/// Whether a recorded folder is still at its path. One that a link has replaced leads to what was never granted.
pub fn is_in_place(recorded: &str) -> bool {
    folder(recorded.as_ref()).is_ok_and(|real| real == recorded)
}

pub(crate) fn assemble(
    config: &Config,
    model: ModelSpec,
    place: Place,
    prompts: Prompts,
    tools: Arc<[ToolSpec]>,
    writable: Vec<String>,
    check: Option<Check>,
) -> Result<Settings, Error> {
    let rules = rules::of(config, &place.workspace);
    Ok(Settings {
        grant: grant(&model, &place, &tools, writable),
        rules,
        on_approval: config.on_approval.unwrap_or_default(),
        autonomy: config.autonomy.unwrap_or_default(),
        ceiling: ceiling(config, &model)?,
        limits: limits(config),
        model,
        place,
        prompts,
        tools,
        check,
    })
}

pub(crate) fn grant(
    model: &ModelSpec,
    place: &Place,
    tools: &[ToolSpec],
    writable: Vec<String>,
) -> Grant {
    let mut granted = vec![Capability::Model(model.id())];
    granted.extend(tools.iter().map(|tool| Capability::Tool(tool.name.clone())));
    granted.extend((place.sandbox != Containment::InProcess).then_some(Capability::Execute));
    let roots = [place.workspace.clone(), place.temp.clone()].into_iter().chain(writable);
    granted.extend(roots.collect::<BTreeSet<_>>().into_iter().map(Capability::Write));
    Grant(granted)
}

/// The folders that a run may write besides its workspace and temp folder, if they are still there.
pub(crate) fn further_writable(settings: &Settings) -> Vec<String> {
    let Place { workspace, temp, .. } = &settings.place;
    let further = settings.grant.0.iter().filter_map(|granted| match granted {
        Capability::Write(path) if path != workspace && path != temp && is_in_place(path) => {
            Some(path.clone())
        }
        _ => None,
    });
    further.collect()
}

/// The config that gives `settings` again.
pub(crate) fn as_config(settings: &Settings) -> Config {
    let Settings { model, place, ceiling, limits, rules, .. } = settings;
    let movable = |rule| relative_rule(rule, &place.workspace);
    let still = |grant: &'_ Grant| {
        grant
            .0
            .iter()
            .filter(|it| rules::is_in_place(it))
            .map(|it| relative_rule(it, &place.workspace))
            .collect()
    };
    let time = |ms| Some(Duration::from_millis(ms));
    Config {
        model: Some(model.id()),
        base_url: Some(model.base_url.clone()),
        api_version: model.options.get("api_version").cloned(),
        auth_header: model.options.get("auth_header").cloned(),
        reasoning_effort: model.options.get("reasoning_effort").cloned(),
        context_window: model.context_window,
        max_output: Some(model.max_output),
        price: model.price,
        cwd: Some(place.project().into()),
        verify: settings.check.as_ref().map(|check| check.command.clone()),
        tools: Some(settings.tools.iter().map(|tool| tool.name.clone()).collect()),
        autonomy: Some(settings.autonomy),
        on_approval: Some(settings.on_approval),
        allow: still(&rules.allow),
        ask: still(&rules.ask),
        deny: rules.deny.0.iter().map(movable).collect(),
        approved: still(&rules.approved),
        sandbox: Some(place.sandbox).filter(|it| *it != Containment::InProcess),
        max_memory: limits.memory,
        max_processes: limits.processes,
        allow_write: further_writable(settings).into_iter().map(PathBuf::from).collect(),
        pass_env: place.pass_env.clone(),
        snapshots: Some(place.snapshots),
        dry_run: place.copy_of.is_some(),
        max_cost: ceiling.cost,
        max_tokens: ceiling.tokens,
        max_turns: Some(limits.turns),
        retries: Some(limits.retries),
        check_retries: Some(limits.check_retries),
        connect_timeout: time(limits.connect_ms),
        idle_timeout: time(limits.idle_ms),
        model_timeout: time(limits.model_ms),
        tool_timeout: time(limits.tool_ms),
        check_timeout: time(limits.check_ms),
    }
}
