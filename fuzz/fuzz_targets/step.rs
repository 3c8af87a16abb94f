//! Any inputs through `Mission::decide`, then any events through `Mission::apply`.

#![no_main]

use std::collections::BTreeMap;
use std::sync::Arc;

use arbitrary::Arbitrary;
use flynn_core::*;
use flynn_fuzz::{Any, Move, Player};

#[derive(Arbitrary, Debug)]
struct Script {
    settings: Any<Arc<Settings>>,
    moves: Vec<Move>,
    /// Folded into the state that the moves reach, whatever sense they make there.
    records: Any<Vec<Record>>,
}

libfuzzer_sys::fuzz_target!(|script: Script| {
    let mut run = Run::default();
    let mut live =
        Player::play(script.settings.0, script.moves, |live, step| run.check(live, step));
    script.records.0.iter().for_each(|record| live.apply(record));
});

#[derive(Default)]
struct Run {
    folded: Mission,
    decided_again: Mission,
    books: Books,
}

impl Run {
    fn check(&mut self, live: &Mission, Step { records, effects }: Step) {
        let before = self.folded.ending().cloned();
        for record in &records {
            assert_eq!(record.seq, self.folded.seq() + 1);
            if let Event::ApprovalRequested(question) = &record.event {
                assert_eq!(self.folded.settings().on_approval, OnApproval::Park);
                assert_ne!(question.concerns, [], "the user is asked for no reason");
            }
            self.folded.apply(record);
            self.books.enter(&record.event);
        }
        assert_eq!(&self.folded, live, "the fold of the log is not the live state");

        let inputs = records.iter().filter_map(|record| Some((record.time, record.event.input()?)));
        let again = inputs.flat_map(|(time, input)| self.decided_again.decide(time, input).records);
        assert_eq!(again.collect::<Vec<_>>(), records, "the log decides differently");

        let admitted: Vec<_> = records.iter().filter_map(Work::recorded).collect();
        let released: Vec<_> = effects.into_iter().map(Work::released).collect();
        assert_eq!(released, admitted, "the effects are not those in the log");

        match records.first().map(|record| &record.event) {
            Some(Event::FilesRestored(_)) => {
                assert_eq!((records.len(), live.ending()), (1, before.as_ref()), "it did more")
            }
            Some(Event::FilesRecorded { .. }) => assert_eq!(before, None, "a rescan woke the run"),
            Some(Event::RunForked(fork)) => {
                let status = live.ending().map(|ending| ending.status);
                assert_eq!((records.len(), status), (2, Some(Status::Parked)));
                assert_eq!((live.pending_approval(), live.last_check()), (None, None));
                assert_eq!(live.settings().rules, fork.rules);
            }
            _ => {}
        }

        assert_eq!(live.ledger().committed(), self.books.committed());
        let (stopped, waits) = (live.ending().is_some(), live.wake_at().is_some());
        assert_ne!(stopped, waits, "a run either has stopped or has a deadline");
    }
}

/// What an effect and its event must agree on.
#[derive(Debug, PartialEq)]
enum Work {
    Model { output_limit: u64 },
    Tool,
    Check,
    Stop,
}

impl Work {
    fn recorded(record: &Record) -> Option<(CallId, Self)> {
        Some(match record.event {
            Event::DispatchStart { call, ref action, .. } => match action {
                Action::Model(held) => (call, Self::Model { output_limit: held.output_limit }),
                Action::Tool { .. } => (call, Self::Tool),
                Action::Check => (call, Self::Check),
            },
            Event::DispatchStopping { call, .. } => (call, Self::Stop),
            _ => return None,
        })
    }

    fn released(effect: Effect) -> (CallId, Self) {
        match effect {
            Effect::Model(call) => call.map(|it| Self::Model { output_limit: it.output_limit }),
            Effect::Tool(call) => call.map(|_| Self::Tool),
            Effect::Check(call) => call.map(|_| Self::Check),
            Effect::Stop(call) => (call, Self::Stop),
        }
    }
}

/// Calls and spend as the log tells them, kept apart from the core's ledger.
#[derive(Default)]
struct Books {
    ceiling: Ceiling,
    open: BTreeMap<CallId, Action>,
    charged: Amount,
}

impl Books {
    fn enter(&mut self, event: &Event) {
        match event {
            Event::RunStarted { settings, .. }
            | Event::RunResumed { settings: Some(settings), .. } => self.ceiling = settings.ceiling,
            Event::RunForked(fork) => *self = Self { ceiling: fork.ceiling, ..Self::default() },
            Event::DispatchStart { call, action, .. } => {
                assert_eq!(self.open.insert(*call, action.clone()), None, "a call started twice");
                if let Action::Model(_) = action {
                    let Amount { cost, tokens } = self.committed();
                    let passes = cost > self.ceiling.cost.unwrap_or(cost)
                        || tokens > self.ceiling.tokens.unwrap_or(tokens);
                    assert!(!passes, "a hold passes the ceiling");
                }
            }
            Event::DispatchEnd { call, charge, .. } => {
                assert!(self.open.remove(call).is_some(), "a call ended that was not open");
                self.charged = self.charged.plus(charge.spent).plus(charge.unconfirmed);
            }
            _ => {}
        }
    }

    fn committed(&self) -> Amount {
        self.open.values().fold(self.charged, |sum, action| match action {
            Action::Model(reservation) => sum.plus(reservation.hold),
            Action::Tool { .. } | Action::Check => sum,
        })
    }
}
