//! What the user's policy says of a call. It is a second reading, which shares no code with the governor's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};
use std::slice::from_ref;

use flynn_core::Capability::{
    self, Command, Exact, Execute, Host, Read, Secret, Tier, Tool, Write,
};
use flynn_core::{Access, Autonomy, CommandPart, Consent, Containment, Event, Record, Risk};

use super::{Observation, only_reads};
use crate::{Policy, shell};

/// The policy in force, with what the user has approved for the run.
#[derive(Clone, Default)]
pub(super) struct Standing {
    pub(super) policy: Policy,
    pub(super) approved: Vec<Capability>,
    /// What each request for approval offered to save.
    offers: BTreeMap<u64, Vec<Capability>>,
}

/// Why a call needs an approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reason {
    Request,
    Risk,
    Rule,
    Autonomy,
}

/// A call to one of the world's tools.
pub(super) struct Deed {
    tool: Capability,
    access: Access,
    /// Its path, or the running of commands.
    need: Option<Capability>,
    parts: Vec<CommandPart>,
    wants: Vec<Capability>,
}

impl Deed {
    pub(super) fn new(name: &str, arguments: &str) -> Self {
        let path = || {
            let arguments: serde_json::Value = serde_json::from_str(arguments).unwrap_or_default();
            arguments["path"].as_str().unwrap_or_default().to_owned()
        };
        let (access, need) = match name {
            "read" => (Access::Read, Some(Read(path()))),
            "write" => (Access::Write, Some(Write(path()))),
            "bash" => (Access::Execute, Some(Execute)),
            _ if only_reads(name) => (Access::Read, None),
            _ => (Access::Write, None),
        };
        let command = shell::Command::of(name, arguments);
        Self { tool: Tool(name.into()), access, need, parts: command.parts(), wants: command.wants }
    }

    fn needs(&self) -> impl Iterator<Item = &Capability> {
        [&self.tool].into_iter().chain(&self.need)
    }

    /// Whether `rules` speak for all of it.
    fn is_covered_by(&self, rules: &[Capability]) -> bool {
        let is_listed = |part: &CommandPart| {
            rules.iter().any(|rule| match rule {
                Command(words) => part.words.get(..words.len()) == Some(words),
                Exact(words) => *words == part.words && !part.open,
                _ => false,
            })
        };
        rules.contains(&Tier(self.access))
            || self.needs().any(|need| covers(rules, need))
            || !self.parts.is_empty() && self.parts.iter().all(is_listed)
    }

    /// Whether `rule` is about this call and no wider one.
    pub(super) fn may_save(&self, rule: &Capability) -> bool {
        match rule {
            Exact(words) => self.parts.iter().any(|part| is_plain(part) && part.words == *words),
            Read(_) | Write(_) | Host(_) => {
                self.need.as_ref() == Some(rule) || self.wants.contains(rule)
            }
            _ => *rule == self.tool && self.need.is_none(),
        }
    }

    /// Whether rules can say all that it does, so that it need never be asked about again.
    pub(super) fn can_be_saved(&self) -> bool {
        (self.access != Access::Execute || !self.parts.is_empty())
            && self.parts.iter().all(is_plain)
            && !self.wants.iter().any(|want| matches!(want, Secret(_)))
    }
}

impl Standing {
    pub(super) fn observe(&mut self, observation: &Observation<'_>) {
        match *observation {
            Observation::Launched(terms) => self.policy = terms.policy.clone(),
            Observation::Forked(_) => (self.approved, self.offers) = Default::default(),
            Observation::Stored(Record { seq, event, .. }) => match event {
                Event::RunStarted { .. } => self.approved = self.policy.approved.clone(),
                Event::ApprovalRequested(it) => _ = self.offers.insert(*seq, it.saves.clone()),
                Event::ApprovalAnswered {
                    request,
                    consent: Consent::Run | Consent::Project,
                    ..
                } => self.approved.extend(self.offers.remove(request).unwrap_or_default()),
                _ => {}
            },
            _ => {}
        }
    }

    fn has(&self, need: &Capability) -> bool {
        let can_be_given = matches!(need, Read(_) | Write(_) | Host(_));
        covers(&self.policy.grant, need)
            || can_be_given && (covers(&self.policy.allow, need) || covers(&self.approved, need))
    }

    /// Whether it reaches a rule from the folder above, which no approval lifts for good.
    pub(super) fn is_above_a_rule(&self, deed: &Deed) -> bool {
        let is_above = |need| {
            self.policy.ask.iter().any(|rule| meets(from_ref(rule), need) && is_beside(need, rule))
        };
        deed.needs().any(is_above)
    }

    /// Why the call may not run, whatever anyone approves.
    pub(super) fn denial(&self, deed: &Deed) -> Option<&'static str> {
        let policy = &self.policy;
        let is_forbidden = policy.deny.iter().any(|rule| {
            *rule == Tier(deed.access)
                || deed.needs().chain(&deed.wants).any(|need| forbids(rule, need))
                || deed.parts.iter().any(|part| names(rule, part))
        });
        let leaves_the_copy = deed.wants.iter().any(|want| !matches!(want, Read(_)))
            || deed.parts.iter().any(|part| part.risk == Some(Risk::Outward));
        let causes = [
            (deed.needs().any(|it| !self.has(it) && !offers(&policy.ask, it)), "it is not granted"),
            (is_forbidden, "a rule denies it"),
            (
                deed.access == Access::Execute && policy.sandbox == Containment::InProcess,
                "there is no sandbox",
            ),
            (
                deed.access != Access::Read && policy.autonomy == Autonomy::ReadOnly,
                "the run may only read",
            ),
            (policy.dry_run && leaves_the_copy, "this is a dry run"),
        ];
        causes.into_iter().find_map(|(holds, cause)| holds.then_some(cause))
    }

    /// With none, the call goes ahead unasked.
    pub(super) fn reasons(&self, deed: &Deed) -> BTreeSet<Reason> {
        let Policy { allow, ask, deny, autonomy, snapshots, .. } = &self.policy;
        let is_exactly_in = |rules: &[Capability], part: &CommandPart| {
            is_plain(part) && rules.contains(&Exact(part.words.clone()))
        };
        let new_parts = || deed.parts.iter().filter(|part| !is_exactly_in(&self.approved, part));
        let is_risky = |part: &CommandPart| match part.risk {
            None => false,
            Some(Risk::Erases) if *snapshots => false,
            Some(_) => !is_exactly_in(allow, part),
        };
        let is_watched = |part: &CommandPart| {
            ask.iter().any(|rule| names(rule, part))
                || part.open && ask.iter().chain(deny).any(|rule| same_program(rule, part))
        };
        let stands = |rule: &Capability| {
            let near =
                Vec::from_iter(self.approved.iter().filter(|it| !is_beside(it, rule)).cloned());
            let is_reached =
                *rule == Tier(deed.access) || deed.needs().any(|need| meets(from_ref(rule), need));
            is_reached && !deed.is_covered_by(&near)
        };
        let is_beyond = match autonomy {
            Autonomy::Ask => deed.access != Access::Read,
            Autonomy::Edit => deed.access == Access::Execute,
            Autonomy::ReadOnly | Autonomy::Auto => false,
        };
        let reasons = [
            (deed.wants.iter().any(|want| !self.has(want)), Reason::Request),
            (new_parts().any(is_risky), Reason::Risk),
            (new_parts().any(is_watched), Reason::Rule),
            (ask.iter().any(stands), Reason::Rule),
            (
                is_beyond && !deed.is_covered_by(&[&allow[..], &self.approved].concat()),
                Reason::Autonomy,
            ),
        ];
        reasons.into_iter().filter_map(|(holds, reason)| holds.then_some(reason)).collect()
    }
}

/// Whether a call goes ahead unasked only because of `approved`.
pub(crate) fn rests_on(approved: &[Capability], policy: &Policy, name: &str, with: &str) -> bool {
    let deed = Deed::new(name, with);
    let asks = |approved: &[Capability]| {
        let (policy, approved) = (policy.clone(), approved.into());
        !Standing { policy, approved, ..Standing::default() }.reasons(&deed).is_empty()
    };
    !asks(approved) && asks(&[])
}

fn under(path: &str, root: &str) -> bool {
    let climbs = Path::new(path).components().any(|part| part == Component::ParentDir);
    Path::new(root).is_absolute() && Path::new(path).starts_with(root) && !climbs
}

fn covers(rules: &[Capability], need: &Capability) -> bool {
    rules.iter().any(|rule| match (rule, need) {
        (Write(root), Read(path) | Write(path)) | (Read(root), Read(path)) => under(path, root),
        _ => rule == need,
    })
}

fn offers(ask: &[Capability], need: &Capability) -> bool {
    ask.iter().map(from_ref).any(|rule| covers(rule, need) && meets(rule, need))
}

/// Whether both are paths, and the first is not within the second.
fn is_beside(one: &Capability, rule: &Capability) -> bool {
    matches!((one, rule), (Read(path) | Write(path), Read(root) | Write(root)) if !under(path, root))
}

fn forbids(rule: &Capability, need: &Capability) -> bool {
    match (rule, need) {
        (Read(root) | Write(root), Write(path)) | (Read(root), Read(path)) => under(path, root),
        _ => rule == need,
    }
}

fn meets(rules: &[Capability], need: &Capability) -> bool {
    rules.iter().any(|rule| match (rule, need) {
        (Read(one) | Write(one), Write(other)) | (Read(one), Read(other)) => {
            under(one, other) || under(other, one)
        }
        _ => rule == need,
    })
}

/// Whether its words are all that will run.
fn is_plain(part: &CommandPart) -> bool {
    !part.open && part.risk != Some(Risk::Unparsed)
}

fn same_program(rule: &Capability, part: &CommandPart) -> bool {
    matches!(rule, Command(words) | Exact(words)
        if Path::new(&words[0]).file_name() == Path::new(&part.words[0]).file_name())
}

/// A rule that denies or asks finds its words in their order, wherever they stand.
fn names(rule: &Capability, part: &CommandPart) -> bool {
    same_program(rule, part)
        && match rule {
            Command(words) => {
                let unfound = part.words[1..].iter().fold(&words[1..], |sought, word| {
                    sought.strip_prefix(std::slice::from_ref(word)).unwrap_or(sought)
                });
                unfound.is_empty()
            }
            Exact(words) => words[1..] == part.words[1..],
            _ => false,
        }
}
