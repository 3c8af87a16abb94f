//! What the simulated user asks of a mission. The checkers read these, never flynn's own settings.

use flynn_core::{
    Autonomy, Capability, Ceiling, Check, Containment, Grant, Limits, ModelSpec, Money, OnApproval,
    Place, Price, Prompts, Rules, Settings, ToolSpec,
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

/// What calls may do, and where. The lists of rules mean what those of [`Rules`] do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// By default: every tool, commands, writing `/project` and reading `/docs`.
    pub grant: Vec<Capability>,
    /// Goes ahead whatever the autonomy would ask.
    pub allow: Vec<Capability>,
    /// Needs an approval.
    pub ask: Vec<Capability>,
    /// Is refused.
    pub deny: Vec<Capability>,
    /// Was approved for the project before the run started.
    pub approved: Vec<Capability>,
    /// Denies, or asks about, more than the lists do.
    pub autonomy: Autonomy,
    /// What becomes of a call that needs an approval.
    pub on_approval: OnApproval,
    /// What confines commands. `basic` by default.
    pub sandbox: Containment,
    /// Whether a snapshot would bring erased files back.
    pub snapshots: bool,
    /// Whether the workspace is a copy.
    pub dry_run: bool,
}

impl Default for Policy {
    fn default() -> Self {
        let mut grant = Vec::from(TOOLS.map(|name| Capability::Tool(name.into())));
        grant.extend([
            Capability::Execute,
            Capability::Write("/project".into()),
            Capability::Read("/docs".into()),
        ]);
        Self {
            grant,
            allow: Vec::new(),
            ask: Vec::new(),
            deny: Vec::new(),
            approved: Vec::new(),
            autonomy: Autonomy::Auto,
            on_approval: OnApproval::Park,
            sandbox: Containment::Basic,
            snapshots: false,
            dry_run: false,
        }
    }
}

pub(crate) fn validate_rule(rule: &Capability) -> Result<(), String> {
    let is_known = match rule {
        Capability::Tool(name) => TOOLS.contains(&name.as_str()),
        Capability::Model(_) => false,
        Capability::Command(words) | Capability::Exact(words) => !words.is_empty(),
        _ => Grant(vec![rule.clone()]).allows(rule),
    };
    is_known.then_some(()).ok_or_else(|| {
        format!(
            "the policy cannot name {rule}: the tools are {}, a path is absolute with no `..`, \
             and a command has words",
            TOOLS.join(", ")
        )
    })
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
        let Policy { grant, allow, ask, deny, approved, .. } = &self.policy;
        [grant, allow, ask, deny, approved].into_iter().flatten().try_for_each(validate_rule)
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

    /// `approved` takes the place of the policy's own, which only a new run starts with.
    pub(crate) fn settings(&self, approved: &[Capability]) -> Settings {
        let policy = &self.policy;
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
        let mut grant = policy.grant.clone();
        grant.push(Capability::Model(model.id()));
        let (retries, check_retries, ms) = (self.retries, self.check_retries, self.timeout_ms);
        Settings {
            model,
            place: Place {
                workspace: "/project".into(),
                sandbox: policy.sandbox,
                snapshots: policy.snapshots,
                copy_of: policy.dry_run.then(|| "/original".into()),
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
            rules: Rules {
                allow: Grant(policy.allow.clone()),
                ask: Grant(policy.ask.clone()),
                deny: Grant(policy.deny.clone()),
                approved: Grant(approved.into()),
            },
            autonomy: policy.autonomy,
            on_approval: policy.on_approval,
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
