//! Which of the calls that a run may make need a person first, and what their answer can save.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use serde::{Deserialize, Serialize};

use crate::{Access, Autonomy, Capability, CommandPart, Grant, Intent, Risk, Settings};

/// The user's rules for tool calls. `deny` wins over all, and `ask` over `allow`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rules {
    /// Goes ahead whatever the autonomy would ask. Its paths and hosts add to the grant.
    pub allow: Grant,
    /// A call that reaches any of this needs an approval, which can also extend the grant to it.
    pub ask: Grant,
    /// Is refused.
    pub deny: Grant,
    /// What the user has approved for more than one call. It is like `allow`, and wins over `ask` too.
    pub approved: Grant,
}

/// What becomes of a call that needs an approval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnApproval {
    /// It is refused, and the run goes on.
    Deny,
    /// The run waits for an answer.
    #[default]
    Park,
}

/// A request for approval.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    /// The tool call of the latest reply that it is about.
    pub index: u32,
    /// Of that call's name and arguments.
    pub digest: String,
    /// Why the user is asked.
    pub concerns: Vec<Concern>,
    /// The rules that a lasting approval saves. They cover this call and no wider one.
    pub saves: Vec<Capability>,
}

/// A reason to ask.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Concern {
    /// The call asks for more than the run has.
    Request(Capability),
    /// These words of the command are risky.
    Risk(Risk, Vec<String>),
    /// The call reaches this rule.
    Rule(Capability),
    /// The run's autonomy does not go so far.
    Autonomy,
}

/// The user's answer to a [`Question`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Consent {
    /// The call is refused.
    No,
    /// It may run.
    Once,
    /// It may, and what the question saves holds for the rest of the run.
    Run,
    /// The same, and the user's side keeps that for later runs in the project.
    Project,
}

impl Rules {
    /// The paths and hosts that they add to the grant, among other things.
    pub fn given(&self) -> impl Iterator<Item = &Capability> + Clone {
        self.allow.0.iter().chain(&self.approved.0)
    }

    pub(crate) fn extend_grant_to(&self, need: &Capability) -> bool {
        is_place(need) && self.given().any(|rule| rule.covers(need))
    }
}

impl Autonomy {
    /// The tiers of call that it denies, and those that it asks about.
    pub(crate) fn tiers(self) -> (&'static [Access], &'static [Access]) {
        match self {
            Self::ReadOnly => (&[Access::Write, Access::Execute], &[]),
            Self::Ask => (&[], &[Access::Write, Access::Execute]),
            Self::Edit => (&[], &[Access::Execute]),
            Self::Auto => (&[], &[]),
        }
    }
}

/// A valid tool call, as rules see it.
pub(crate) struct Call<'a> {
    pub(crate) tool: Capability,
    pub(crate) tier: Capability,
    pub(crate) intent: &'a Intent,
}

impl Call<'_> {
    /// All that it is or uses, but for its command's parts.
    pub(crate) fn aspects(&self) -> impl Iterator<Item = &Capability> {
        [&self.tool, &self.tier].into_iter().chain(&self.intent.needs)
    }

    /// What `rules` leave uncovered, each as the narrowest rule that would cover it, if there is one.
    fn uncovered<'r>(
        &self,
        rules: impl Iterator<Item = &'r Capability> + Clone,
    ) -> Vec<Option<Capability>> {
        let is_covered = |need: &Capability| rules.clone().any(|rule| rule.covers(need));
        let (places, kinds): (Vec<_>, Vec<_>) = self.aspects().partition(|it| is_place(it));
        if kinds.into_iter().any(is_covered) {
            Vec::new()
        } else if !self.intent.parts.is_empty() {
            let parts = self.intent.parts.iter();
            parts
                .filter(|part| !rules.clone().any(|rule| rule.covers_part(part)))
                .map(exact)
                .collect()
        } else if !places.is_empty() {
            places.into_iter().filter(|place| !is_covered(place)).cloned().map(Some).collect()
        } else {
            // A command that has no parts must not stand for every command.
            Vec::from([
                Some(self.tool.clone()).filter(|_| self.tier != Capability::Tier(Access::Execute))
            ])
        }
    }
}

fn is_place(need: &Capability) -> bool {
    matches!(need, Capability::Read(_) | Capability::Write(_) | Capability::Host(_))
}

/// What a part is cannot be saved unless its words say all of it.
fn exact(part: &CommandPart) -> Option<Capability> {
    (!part.open && part.risk != Some(Risk::Unparsed)).then(|| Capability::Exact(part.words.clone()))
}

/// The concerns about a call, and what approving it for good would save.
#[derive(Default)]
pub(crate) struct Doubts {
    pub(crate) concerns: Vec<Concern>,
    pub(crate) saves: Vec<Capability>,
}

impl Doubts {
    pub(crate) fn about(settings: &Settings, call: &Call<'_>) -> Self {
        let (rules, mut doubts) = (&settings.rules, Self::default());
        for request in &call.intent.requests {
            if !settings.grant.allows(request) && !rules.extend_grant_to(request) {
                let is_secret = matches!(request, Capability::Secret(_));
                doubts.add(
                    Concern::Request(request.clone()),
                    [(!is_secret).then(|| request.clone())],
                );
            }
        }
        for part in &call.intent.parts {
            let saved = exact(part);
            let is_in = |list: &Grant| saved.as_ref().is_some_and(|saved| list.0.contains(saved));
            if is_in(&rules.approved) {
                continue;
            }
            let risk = part.risk.filter(|risk| *risk != Risk::Erases || !settings.place.snapshots);
            if let Some(risk) = risk.filter(|_| !is_in(&rules.allow)) {
                doubts.add(Concern::Risk(risk, part.words.clone()), [saved.clone()]);
            }
            // What a denied program's expanded words will be is for a person to judge.
            let mut watched = rules.ask.0.iter().chain(&rules.deny.0);
            if let Some(rule) = watched.find(|rule| rule.names(part) || rule.may_name(part)) {
                doubts.add(Concern::Rule(rule.clone()), [saved]);
            }
        }
        for rule in rules.ask.0.iter().filter(|rule| call.aspects().any(|it| rule.overlaps(it))) {
            // To approve a search of the folder above is not to approve all that is in it.
            let is_near = |it: &Capability| match (rule.path(), it.path()) {
                (Some(root), Some(_)) => Capability::Write(root.into()).covers(it),
                _ => true,
            };
            let left = call.uncovered(rules.approved.0.iter().filter(|it| is_near(it)));
            doubts.add(Concern::Rule(rule.clone()), left.into_iter().map(|it| it.filter(is_near)));
        }
        if settings.autonomy.tiers().1.iter().any(|tier| call.tier == Capability::Tier(*tier)) {
            doubts.add(Concern::Autonomy, call.uncovered(rules.given()));
        }
        doubts
    }

    /// `about` has an item for each thing that raises the concern, so with none there is no concern.
    fn add(&mut self, concern: Concern, about: impl IntoIterator<Item = Option<Capability>>) {
        for saved in about {
            if !self.concerns.contains(&concern) {
                self.concerns.push(concern.clone());
            }
            let saved = saved.filter(|saved| !self.saves.contains(saved));
            self.saves.extend(saved);
        }
    }
}

impl fmt::Display for Concern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Request(more) => write!(f, "it asks for {more}"),
            Self::Rule(rule) => write!(f, "there is a rule about {rule}"),
            Self::Autonomy => f.write_str("the run's autonomy does not go so far"),
            Self::Risk(Risk::Unparsed, _) => {
                f.write_str("what it runs cannot be told from its text")
            }
            Self::Risk(risk, words) => {
                let does = match risk {
                    Risk::Outward => "acts beyond this machine",
                    Risk::Erases => "erases files, and the run takes no snapshots",
                    Risk::Destructive | Risk::Unparsed => "is destructive",
                };
                write!(f, "`{}` {does}", words.join(" "))
            }
        }
    }
}
