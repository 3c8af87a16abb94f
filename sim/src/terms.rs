//! What the simulated user asks of a mission. The checkers read these, never flynn's own settings.

use flynn_core::{
    Autonomy, Capability, Ceiling, Check, Containment, Grant, Limits, ModelSpec, Money, Place,
    Price, Prompts, Settings, ToolSpec,
};
use serde::{Deserialize, Serialize};

/// The world's tools. `read` and `write` need their path, `bash` needs to execute, and the rest
/// need only to be allowed.
pub(crate) const TOOLS: [&str; 6] = ["read", "write", "bash", "deploy", "checkpoint", "rewind"];

/// Whether a tool changes nothing in the world, so that it is safe to repeat.
pub(crate) fn only_reads(tool: &str) -> bool {
    matches!(tool, "read" | "checkpoint" | "rewind")
}

/// The settings of a mission, as its user understands them. The default is generous.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Terms {
    /// Decides the protocol.
    pub provider: Provider,
    /// Whole US dollars per million tokens of input and of output.
    pub price: [u64; 2],
    /// The ceiling, in cents.
    pub max_cents: u64,
    /// The ceiling, in tokens.
    pub max_tokens: u64,
    /// Replies from the model.
    pub max_turns: u32,
    /// The model's highest output limit.
    pub max_output: u64,
    /// The model's window.
    pub context_window: u64,
    /// Retries of a failing model call.
    pub retries: u32,
    /// Times that a failed check goes back to the model.
    pub check_retries: u32,
    /// For every call.
    pub timeout_ms: u64,
    /// Whether there is a check.
    pub verify: bool,
    /// What tool calls may do.
    pub policy: Policy,
}

/// One of flynn's providers.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::VariantArray,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Provider {
    /// Messages.
    Anthropic,
    /// Chat Completions.
    Openai,
    /// Chat Completions, as other servers speak it.
    OpenaiCompatible,
}

/// One of the two lists must cover each need of a call. If one reaches into `ask`, the call waits for the user.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// Goes ahead. By default: every tool, commands, writing `/project` and reading `/docs`.
    pub allow: Vec<Capability>,
    /// Needs an approval.
    pub ask: Vec<Capability>,
    /// Denies, or asks about, more than the lists do.
    pub autonomy: Autonomy,
}

impl Default for Policy {
    fn default() -> Self {
        let mut allow = Vec::from(TOOLS.map(|name| Capability::Tool(name.into())));
        allow.extend([
            Capability::Execute,
            Capability::Write("/project".into()),
            Capability::Read("/docs".into()),
        ]);
        Self { allow, ask: Vec::new(), autonomy: Autonomy::Auto }
    }
}

impl Default for Terms {
    fn default() -> Self {
        Self {
            provider: Provider::Openai,
            price: [3, 15],
            max_cents: 1 << 32,
            max_tokens: 1 << 48,
            max_turns: 100_000,
            max_output: 64_000,
            context_window: 1_000_000,
            retries: 6,
            check_retries: 3,
            timeout_ms: 600_000,
            verify: false,
            policy: Policy::default(),
        }
    }
}

impl Terms {
    /// Refuses terms that no runtime could meet, or that would not mean what they seem to.
    pub(crate) fn validate(&self) -> Result<(), String> {
        let ranges = [
            ("price", self.price[0].max(self.price[1]), 0..=10_000),
            ("max_cents", self.max_cents, 0..=Self::default().max_cents),
            ("max_output", self.max_output, 16..=1_000_000),
            ("timeout_ms", self.timeout_ms, 1..=86_400_000),
        ];
        if let Some((name, value, range)) =
            ranges.iter().find(|(_, value, range)| !range.contains(value))
        {
            return Err(format!(
                "`{name}` is {value}, but must be from {} to {}",
                range.start(),
                range.end()
            ));
        }
        let is_known = |rule: &Capability| match rule {
            Capability::Tool(name) => TOOLS.contains(&name.as_str()),
            Capability::Model(_) => false,
            _ => Grant(vec![rule.clone()]).allows(rule),
        };
        match self.policy.allow.iter().chain(&self.policy.ask).find(|rule| !is_known(rule)) {
            None => Ok(()),
            Some(rule) => Err(format!(
                "the policy cannot name {rule}: the tools are {}, and a path is absolute with no `..`",
                TOOLS.join(", ")
            )),
        }
    }

    /// These terms with their ceilings and turn limit out of the way.
    pub(crate) fn raised(&self) -> Self {
        let Self { max_cents, max_tokens, max_turns, .. } = Self::default();
        Self { max_cents, max_tokens, max_turns, ..self.clone() }
    }

    pub(crate) fn ceiling(&self) -> Ceiling {
        let cost = Money(self.max_cents.saturating_mul(Money::usd(1).0 / 100));
        Ceiling { cost: Some(cost), tokens: Some(self.max_tokens) }
    }

    pub(crate) fn settings(&self) -> Settings {
        let model = ModelSpec {
            provider: <&str>::from(self.provider).into(),
            name: "simulated".into(),
            base_url: "http://provider.invalid".into(),
            context_window: Some(self.context_window),
            max_output: self.max_output,
            price: Some(Price::plain(Money::usd(self.price[0]), Money::usd(self.price[1]))),
            ..ModelSpec::default()
        };
        let tool = |name: &str| ToolSpec {
            name: name.into(),
            description: "A tool.".into(),
            schema: r#"{"type":"object"}"#.into(),
        };
        let mut grant = self.policy.allow.clone();
        grant.push(Capability::Model(model.id()));
        let (retries, check_retries, ms) = (self.retries, self.check_retries, self.timeout_ms);
        Settings {
            model,
            place: Place {
                workspace: "/project".into(),
                sandbox: Containment::Basic,
                ..Place::default()
            },
            prompts: Prompts {
                system: "Do the job.".into(),
                check_failed: "The check failed.".into(),
                repeating: "You are repeating yourself.".into(),
                cut_off: "You were cut off.".into(),
                interrupted: "It was interrupted.".into(),
            },
            tools: TOOLS.map(tool).into(),
            grant: Grant(grant),
            ask: Grant(self.policy.ask.clone()),
            autonomy: self.policy.autonomy,
            check: self.verify.then(|| Check { command: "check".into(), baseline: "".into() }),
            ceiling: self.ceiling(),
            limits: Limits {
                turns: self.max_turns,
                retries,
                check_retries,
                model_ms: ms,
                tool_ms: ms,
                check_ms: ms,
                ..Limits::default()
            },
        }
    }
}
