//! Rules as people write them, such as `host:pypi.org` and `command:git status`.

use std::collections::BTreeSet;
use std::path::Component::{CurDir, Normal};
use std::path::{Path, PathBuf};

use flynn_core::{Access, Capability, Consent, Event, Grant, Record, Rules};
use flynn_net::HostRule;

use crate::{Config, Error};

const FORMS: &str = "tool:NAME, tier:read|write|exec, read:PATH, write:PATH, host:NAME, command:WORDS or exact:WORDS";
const TIERS: [(&str, Access); 3] =
    [("read", Access::Read), ("write", Access::Write), ("exec", Access::Execute)];

/// Parses one. A relative path stays so until a run resolves it from its project.
pub fn parse_rule(text: &str) -> Result<Capability, Error> {
    let refuse =
        |why: &dyn ToString| Error::Config(format!("the rule `{text}` {}", why.to_string()));
    let parts = text.split_once(':').map(|(kind, rest)| (kind.trim().to_lowercase(), rest.trim()));
    let (kind, rest) = parts.filter(|(_, rest)| !rest.is_empty()).unwrap_or_default();
    let path = || match (rest.strip_prefix("~/").or((rest == "~").then_some("")), dirs::home_dir())
    {
        // Taken as it is, it would match nothing, and deny nothing.
        _ if rest.contains(['*', '?']) => Err(refuse(&"has a wildcard; name a file or a folder")),
        (Some(below), Some(home)) => Ok(home.join(below).to_string_lossy().into()),
        _ => Ok(rest.to_owned()),
    };
    let words = || {
        shlex::split(rest)
            .filter(|words| !words.is_empty())
            .ok_or_else(|| refuse(&"has no words, or an open quote"))
    };
    Ok(match kind.as_str() {
        "tool" => Capability::Tool(rest.into()),
        "tier" => {
            let tier = TIERS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(rest));
            Capability::Tier(tier.ok_or_else(|| refuse(&"names none of read, write and exec"))?.1)
        }
        "read" => Capability::Read(path()?),
        "write" => Capability::Write(path()?),
        "host" if rest.parse::<u16>().is_ok() => {
            return Err(refuse(&format!("names no host; try localhost:{rest}")));
        }
        "host" => Capability::Host(rest.parse::<HostRule>().map_err(Error::config)?.to_string()),
        "command" => {
            let mut words = words()?;
            // It covers whatever follows already.
            words.pop_if(|last| last == "*");
            let is_plain = !words.is_empty() && words.iter().all(|word| !word.contains('*'));
            is_plain
                .then_some(Capability::Command(words))
                .ok_or_else(|| refuse(&"has a wildcard; give a command's first words"))?
        }
        "exact" => Capability::Exact(words()?),
        _ => return Err(refuse(&format!("is not one of {FORMS}"))),
    })
}

/// The text that [`parse_rule`] reads.
pub fn rule_text(rule: &Capability) -> String {
    let line =
        |words: &[String]| shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
    let tier = |tier| TIERS.iter().find(|it| it.1 == tier).map_or("", |it| it.0);
    match rule {
        Capability::Model(id) => format!("model:{id}"),
        Capability::Tool(name) => format!("tool:{name}"),
        Capability::Read(path) => format!("read:{path}"),
        Capability::Write(path) => format!("write:{path}"),
        Capability::Host(host) => format!("host:{host}"),
        Capability::Secret(name) => format!("secret:{name}"),
        Capability::Execute => format!("tier:{}", tier(Access::Execute)),
        Capability::Tier(access) => format!("tier:{}", tier(*access)),
        Capability::Command(words) => format!("command:{}", line(words)),
        Capability::Exact(words) => format!("exact:{}", line(words)),
    }
}

/// With its path absolute, and free of links.
pub fn resolve_rule(rule: &Capability, workspace: &Path) -> Capability {
    rule.with_path(|path| {
        let real = flynn_workspace::real_path(workspace, path.as_ref());
        real.unwrap_or_else(|_| workspace.join(path)).to_string_lossy().into()
    })
}

/// With a path within the workspace given from there, so that the rule can follow a run elsewhere.
pub fn relative_rule(rule: &Capability, workspace: &str) -> Capability {
    rule.with_path(|path| match Path::new(path).strip_prefix(workspace) {
        Ok(below) if below == "" => ".".into(),
        Ok(below) => below.to_string_lossy().into(),
        Err(_) => path.into(),
    })
}

/// The paths that the rules keep from being read.
pub fn denied<Paths: FromIterator<PathBuf>>(rules: &Rules) -> Paths {
    let reads = rules.deny.0.iter().filter(|rule| matches!(rule, Capability::Read(_)));
    reads.filter_map(Capability::path).map(PathBuf::from).collect()
}

/// Whether a resolved rule still names what it did. A command can put a link in a folder's place.
pub(crate) fn is_in_place(rule: &Capability) -> bool {
    resolve_rule(rule, "/".as_ref()) == *rule
}

pub(crate) fn of(config: &Config, workspace: &str) -> Rules {
    let leaves = |path: &str| !Path::new(path).starts_with(workspace);
    let is_inward =
        |path: &str| Path::new(path).components().all(|it| matches!(it, Normal(_) | CurDir));
    let grants = |rules: &[Capability]| {
        unique(rules.iter().filter_map(|rule| {
            let real = resolve_rule(rule, workspace.as_ref());
            // A link in the project must not carry a grant out of it.
            let is_led_out = rule.path().is_some_and(is_inward) && real.path().is_some_and(leaves);
            let is_beyond_copy =
                config.dry_run && matches!(&real, Capability::Write(it) if leaves(it));
            (!is_led_out && !is_beyond_copy).then_some(real)
        }))
    };
    let is_as_approved =
        |rule: &&Capability| rule.path().is_none_or(is_inward) || is_in_place(rule);
    Rules {
        allow: grants(&config.allow),
        ask: grants(&config.ask),
        deny: unique(config.deny.iter().map(|rule| resolve_rule(rule, workspace.as_ref()))),
        approved: grants(&Vec::from_iter(config.approved.iter().filter(is_as_approved).cloned())),
    }
}

fn unique(rules: impl Iterator<Item = Capability>) -> Grant {
    let mut seen = BTreeSet::new();
    Grant(rules.filter(|rule| seen.insert(rule_text(rule))).collect())
}

/// What the user has approved for one run, as against for its project.
#[derive(Default)]
pub(crate) struct RunApprovals {
    offered: Vec<Capability>,
    given: Vec<Capability>,
}

impl RunApprovals {
    pub(crate) fn read(&mut self, record: Record) {
        match record.event {
            Event::ApprovalRequested(question) => self.offered = question.saves,
            Event::ApprovalAnswered { consent: Consent::Run, .. } => {
                self.given.append(&mut self.offered)
            }
            _ => {}
        }
    }

    /// `rule` is [relative](relative_rule) to `workspace`.
    pub(crate) fn has(&self, rule: &Capability, workspace: &str) -> bool {
        self.given.iter().any(|given| relative_rule(given, workspace) == *rule)
    }
}
