//! What a config that is not trusted may do: narrow another.

use std::time::Duration;

use flynn_core::{Containment, Limits, OnApproval};

use crate::Config;
use crate::settings::{DEFAULT_MAX_COST, DEFAULT_MAX_TOKENS};

/// What of `project` narrows `user`, and the keys of the rest.
/// It names every key, so that a new one cannot be added without deciding this.
pub(crate) fn narrowing(project: Config, user: &Config) -> (Config, Vec<&'static str>) {
    let Config {
        model,
        base_url,
        api_version,
        auth_header,
        reasoning_effort,
        context_window,
        max_output,
        price,
        verify,
        tools,
        autonomy,
        on_approval,
        allow,
        mut ask,
        deny,
        allow_write,
        pass_env,
        snapshots,
        sandbox,
        max_cost,
        max_tokens,
        max_turns,
        max_memory,
        max_processes,
        retries,
        check_retries,
        connect_timeout,
        idle_timeout,
        model_timeout,
        tool_timeout,
        check_timeout,
        cwd: _,
        dry_run: _,
        approved: _,
    } = project;
    // To be asked about a path is to be offered it.
    let offers = ask
        .extract_if(.., |rule| {
            rule.path().is_some_and(|it| it.starts_with('/') || it.contains(".."))
        })
        .count();
    let never = [
        ("model", model.is_some()),
        ("base_url", base_url.is_some()),
        ("api_version", api_version.is_some()),
        ("auth_header", auth_header.is_some()),
        ("reasoning_effort", reasoning_effort.is_some()),
        ("context_window", context_window.is_some()),
        ("max_output", max_output.is_some()),
        ("price", price.is_some()),
        ("verify", verify.is_some()),
        ("allow", !allow.is_empty()),
        ("ask", offers > 0),
        ("allow_write", !allow_write.is_empty()),
        ("pass_env", !pass_env.is_empty()),
        ("snapshots", snapshots == Some(false)),
        ("sandbox", sandbox.is_some_and(|tier| tier != Containment::Full)),
    ];
    let mut ignored =
        Ignored(never.into_iter().filter_map(|(key, is_set)| is_set.then_some(key)).collect());
    let (usual, bounds, ms) =
        (Limits::default(), flynn_sandbox::Limits::default(), Duration::from_millis);
    let is_offered = |name: &String| user.tools.as_ref().is_none_or(|names| names.contains(name));
    let config = Config {
        tools: tools.map(|names| names.into_iter().filter(is_offered).collect()),
        autonomy: ignored.above("autonomy", autonomy, user.autonomy.unwrap_or_default()),
        on_approval: ignored.above(
            "on_approval",
            on_approval,
            user.on_approval.unwrap_or(OnApproval::Park),
        ),
        ask,
        deny,
        sandbox: sandbox.filter(|tier| *tier == Containment::Full),
        max_cost: ignored.above("max_cost", max_cost, user.max_cost.unwrap_or(DEFAULT_MAX_COST)),
        max_tokens: ignored.above(
            "max_tokens",
            max_tokens,
            user.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS),
        ),
        max_turns: ignored.above("max_turns", max_turns, user.max_turns.unwrap_or(usual.turns)),
        max_memory: ignored.above(
            "max_memory",
            max_memory,
            user.max_memory.unwrap_or(bounds.most_memory()),
        ),
        max_processes: ignored.above(
            "max_processes",
            max_processes,
            user.max_processes.unwrap_or(bounds.most_processes()),
        ),
        retries: ignored.above("retries", retries, user.retries.unwrap_or(usual.retries)),
        check_retries: ignored.above(
            "check_retries",
            check_retries,
            user.check_retries.unwrap_or(usual.check_retries),
        ),
        connect_timeout: ignored.above(
            "connect_timeout",
            connect_timeout,
            user.connect_timeout.unwrap_or(ms(usual.connect_ms)),
        ),
        idle_timeout: ignored.above(
            "idle_timeout",
            idle_timeout,
            user.idle_timeout.unwrap_or(ms(usual.idle_ms)),
        ),
        model_timeout: ignored.above(
            "model_timeout",
            model_timeout,
            user.model_timeout.unwrap_or(ms(usual.model_ms)),
        ),
        tool_timeout: ignored.above(
            "tool_timeout",
            tool_timeout,
            user.tool_timeout.unwrap_or(ms(usual.tool_ms)),
        ),
        check_timeout: ignored.above(
            "check_timeout",
            check_timeout,
            user.check_timeout.unwrap_or(ms(usual.check_ms)),
        ),
        ..Config::default()
    };
    (config, ignored.0)
}

struct Ignored(Vec<&'static str>);

impl Ignored {
    /// Gives `wanted`, unless it is above `most`.
    fn above<T: PartialOrd>(
        &mut self,
        key: &'static str,
        mut wanted: Option<T>,
        most: T,
    ) -> Option<T> {
        self.0.extend(wanted.take_if(|wanted| *wanted > most).map(|_| key));
        wanted
    }
}
