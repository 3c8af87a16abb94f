//! What the events must say: the standard's L4 rules for every record, and flynn's own for its records.

mod budget;
mod gates;
mod grounds;
mod numbers;
mod standard;

use self::budget::Budget;
use self::gates::Gates;
use self::grounds::Grounds;
use self::standard::{Admissions, Successes};
use crate::failure::require;
use crate::profile::fact::Fact;
use crate::profile::{self, Link};
use crate::{Event, Failure, Tier, Verdict};

/// A rule's books, or the first failure that it found, after which they mean nothing.
struct Watch<Rule>(Result<Rule, Failure>);

impl<Rule: Default> Default for Watch<Rule> {
    fn default() -> Self {
        Self(Ok(Rule::default()))
    }
}

impl<Rule> Watch<Rule> {
    #[inline]
    fn judge(&mut self, seq: i64, judge: impl FnOnce(&mut Rule) -> Result<(), Failure>) {
        if let Ok(rule) = &mut self.0
            && let Err(failure) = judge(rule)
        {
            self.0 = Err(failure.at(seq));
        }
    }
}

#[derive(Default)]
pub(crate) struct Rules {
    admissions: Watch<Admissions>,
    successes: Successes,
    /// Decided by the first event.
    flynn: Option<Option<Watch<Flynn>>>,
}

#[derive(Default)]
struct Flynn {
    seq: i64,
    gates: Watch<Gates>,
    budget: Watch<Budget>,
    grounds: Watch<Grounds>,
}

/// The verdicts of the tiers after integrity.
pub(crate) struct Findings {
    pub(crate) verdicts: [Verdict; 3],
    pub(crate) decisive: Option<Tier>,
    pub(crate) outcome: Option<String>,
}

impl Rules {
    /// Takes the next event. Returns its link, if the record is flynn's.
    #[inline]
    pub(crate) fn judge(&mut self, event: &Event<'_>) -> Option<Link> {
        self.admissions.judge(event.seq, |rule| rule.judge(event));
        self.successes.note(event);
        let flynn =
            self.flynn.get_or_insert_with(|| profile::is_declared_by(event).then(Watch::default));
        flynn.as_mut()?.judge(event.seq, |flynn| flynn.judge(event));
        profile::link_in(event)
    }

    pub(crate) fn finish(self) -> Findings {
        let outcome = self.successes.outcome().map(String::from);
        let standard = [
            Some(self.admissions.0.map(|rule| rule.summary())),
            None,
            Some(self.successes.finish()),
        ];
        let own = match self.flynn.flatten().map(|flynn| flynn.0) {
            None => [None, None, None],
            Some(Err(unreadable)) => [Some(Err(unreadable)), None, None],
            Some(Ok(Flynn { gates, budget, grounds, .. })) => [
                gates.0.map(|rule| rule.summary()),
                budget.0.map(|rule| rule.summary()),
                grounds.0.map(|rule| rule.summary()),
            ]
            .map(Some),
        };

        let first_failed = |results: &[Option<Result<String, Failure>>]| {
            results.iter().position(|result| matches!(result, Some(Err(_))))
        };
        let decisive = first_failed(&standard).or(first_failed(&own)).map(|at| Tier::ALL[at + 1]);
        let verdicts = [0, 1, 2].map(|tier| {
            let results = [&standard[tier], &own[tier]].into_iter().flatten().cloned();
            match results.collect::<Result<String, _>>() {
                Err(failure) => Verdict::Failed(failure),
                Ok(message) if message.is_empty() => {
                    Verdict::Skipped { message: "the record has no ledger that can be read" }
                }
                Ok(message) => Verdict::Passed { message },
            }
        });
        Findings { verdicts, decisive, outcome }
    }
}

impl Flynn {
    fn judge(&mut self, event: &Event<'_>) -> Result<(), Failure> {
        let (fact, seq) = (Fact::of(event)?, event.seq);
        let is_fork = event.kind == "run.forked";
        // The standard allows a window of a stream, but a ledger cannot be added up from one.
        require!(seq - 1 == self.seq || is_fork, SizeMismatch, "the event before it is missing");
        require!(
            (seq == 1) == (event.kind == "run.started") && (!is_fork || self.seq == 0),
            GateContradiction,
            "a run starts once, with its first event"
        );
        self.seq = seq;
        self.gates.judge(seq, |rule| rule.judge(event, fact));
        self.budget.judge(seq, |rule| rule.judge(fact));
        self.grounds.judge(seq, |rule| rule.judge(event, fact));
        Ok(())
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
