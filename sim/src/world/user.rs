//! What the user does: launch, steer, cancel and answer.

use flynn_core::{Consent, Input, Question, Text};
use flynn_driver::{Driver, Letter, LogError};

use super::{Phase, World, broken};
use crate::checkers::Verdict;
use crate::{Answer, Change, Launch, Mark, Observation};

impl World {
    pub(super) fn launch(&mut self, launch: &Launch) -> Verdict {
        let entropy = self.entropy();
        if self.phase() == Phase::Working {
            return match Driver::open(self.disk.clone(), self.run, entropy) {
                Err(LogError::Busy(_)) => {
                    self.marks.set(Mark::SecondWriterRefused);
                    Ok(())
                }
                _ => Err(broken("a second writer was not refused")),
            };
        }
        self.end_process()?;
        launch.change.iter().for_each(|change| self.change_terms(change));
        self.books.observe(&Observation::Launched(&self.terms))?;

        let (driver, input) = match Driver::open(self.disk.clone(), self.run, entropy) {
            Ok(driver) => {
                self.books.observe(&Observation::Folded(driver.mission()))?;
                let settings = self.terms.settings(&driver.mission().settings().rules.approved.0);
                let changed = **driver.mission().settings() != settings;
                let message = launch.message.then(|| self.message());
                (driver, Input::Resume { message, settings: changed.then(|| settings.into()) })
            }
            Err(LogError::NotFound(_)) => {
                let driver =
                    Driver::create(self.disk.clone(), self.run, entropy).map_err(broken)?;
                (
                    driver,
                    Input::Start {
                        objective: self.message(),
                        settings: self.terms.settings(&self.terms.policy.approved).into(),
                        seed: self.jitter,
                    },
                )
            }
            Err(error) => return Err(broken(error)),
        };
        self.begin_process(driver, input)
    }

    fn change_terms(&mut self, change: &Change) {
        let terms = &mut self.terms;
        match *change {
            Change::Raise => {
                terms.max_cents = terms.max_cents.saturating_mul(2).saturating_add(10);
                terms.max_tokens = terms.max_tokens.saturating_mul(2).saturating_add(2_000);
                terms.max_turns = terms.max_turns.saturating_mul(2).saturating_add(1);
            }
            Change::Lower => {
                terms.max_cents /= 2;
                terms.max_tokens /= 2;
                terms.max_turns /= 2;
            }
            Change::Revoke(index) => {
                if let Some(index) = index.checked_rem(terms.policy.grant.len()) {
                    terms.policy.grant.remove(index);
                }
            }
            Change::Switch(provider) => terms.provider = provider,
            Change::Autonomy(autonomy) => terms.policy.autonomy = autonomy,
            Change::Deny(ref rule) => terms.policy.deny.push(rule.clone()),
            Change::OnApproval(on_approval) => terms.policy.on_approval = on_approval,
            Change::Sandbox(sandbox) => terms.policy.sandbox = sandbox,
        }
    }

    pub(super) fn steer(&mut self) -> Verdict {
        if self.process.is_none() {
            return Ok(());
        }
        let message = self.message();
        self.feed(Input::Steer(message))
    }

    pub(super) fn answer(&mut self, answer: Answer) -> Verdict {
        let Some(process) = &self.process else { return Ok(()) };
        let Some((request, question, _)) = process.driver.mission().pending_approval() else {
            return Ok(());
        };
        self.feed(answer.to(request, question).into())
    }

    /// Tells the checkers which call an answer is about, if it is about the one that waits.
    pub(super) fn note_answer(&mut self, driver: &Driver, input: &Input) -> Verdict {
        let Input::Answer { request, digest, consent } = input else { return Ok(()) };
        match driver.mission().pending_approval() {
            Some((asked, question, call)) if (asked, &question.digest) == (*request, digest) => {
                self.books.observe(&Observation::Answered {
                    name: &call.name,
                    arguments: &call.arguments,
                    approved: *consent != Consent::No,
                })
            }
            _ => {
                self.marks.set(Mark::StaleAnswerIgnored);
                Ok(())
            }
        }
    }

    pub(super) fn message(&mut self) -> Text {
        format!("Message {}.", self.next_number()).into()
    }
}

impl Answer {
    pub(super) fn to(self, request: u64, question: &Question) -> Letter {
        let digest = question.digest.clone();
        let (request, digest, consent) = match self {
            Self::Approve => (request, digest, Consent::Once),
            Self::ApproveForRun => (request, digest, Consent::Run),
            Self::ApproveForProject => (request, digest, Consent::Project),
            Self::Deny => (request, digest, Consent::No),
            Self::ApproveStale => (request - 1, digest, Consent::Run),
            Self::ApproveAltered => (request, "another digest".into(), Consent::Run),
        };
        Letter::Answer { request, digest, consent }
    }
}
