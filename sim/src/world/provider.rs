//! The provider's side of a model call. Real bytes pass through flynn's real codec, both ways.

use flynn_core::{CallId, Fault, FaultKind, Finish, Input, Outcome, Request, Time, tool_uses};
use flynn_fake::Turn;
use flynn_fake::wire::{self, Meter, Protocol, Tokens};
use flynn_models::{Codec, Decoder};

use super::{World, tools};
use crate::checkers::Verdict;
use crate::{Call, End, Observation, Provider, Rejection, Reply, Usage};

const IDLE_MS: u64 = 300_000;
const NOTHING_BILLED: Observation<'_> =
    Observation::Billed { tokens: Tokens { input: 0, output: 0 }, reported: true };

/// A request that has reached the provider.
pub(super) struct Pending {
    call: CallId,
    request: wire::Request,
    input_tokens: u64,
    decoder: Decoder,
}

impl Pending {
    fn outcome(self, broken: Option<FaultKind>) -> Input {
        let response = self.decoder.finish(broken.map(|kind| Fault::new(kind, "")));
        let assessments = match response.finish {
            Finish::Fault(_) => Vec::new(),
            _ => tool_uses(&response.parts).map(tools::assess).collect(),
        };
        Input::Done(self.call, Outcome::Model { response, assessments })
    }
}

impl World {
    pub(super) fn receive(
        &mut self,
        codec: &mut Codec,
        call: CallId,
        request: &Request,
    ) -> Result<Option<Pending>, crate::Violation> {
        let protocol = match self.terms.provider {
            Provider::Anthropic => Protocol::Messages,
            Provider::Openai | Provider::OpenaiCompatible => Protocol::Chat,
        };
        let request = match wire::parse(protocol, &codec.encode(request).body.concat()) {
            Ok(request) => request,
            Err(why) => return self.books.observe(&Observation::Unacceptable(&why)).map(|()| None),
        };
        let input_tokens = self.meter.input(&request);
        self.books.observe(&Observation::Requested {
            request: &request,
            input_tokens,
            at: self.now,
        })?;
        Ok(Some(Pending { call, request, input_tokens, decoder: codec.decoder() }))
    }

    /// Nobody reads the answer, and the provider writes to the limit all the same.
    pub(super) fn abandon(&mut self, pending: Pending) -> Verdict {
        let tokens = Tokens { input: pending.input_tokens, output: pending.request.output_limit };
        self.echoes.push(pending.outcome(Some(FaultKind::Cut)));
        self.books.observe(&Observation::Billed { tokens, reported: false })
    }

    pub(super) fn fail_to_connect(&mut self) -> Verdict {
        let Some(pending) = self.take_pending() else { return Ok(()) };
        self.books.observe(&NOTHING_BILLED)?;
        self.deliver(pending.outcome(Some(FaultKind::Unreachable)))
    }

    pub(super) fn reject(&mut self, rejection: Rejection) -> Verdict {
        let Some(mut pending) = self.take_pending() else { return Ok(()) };
        let turn = match rejection {
            Rejection::RateLimit(0) => Turn::error(429, "rate_limit_error", "Slow down."),
            Rejection::RateLimit(seconds) => {
                self.books.observe(&Observation::Throttled {
                    until: self.now.after_ms(seconds.saturating_mul(1000)),
                })?;
                Turn::error(429, "rate_limit_error", "Slow down.")
                    .header("retry-after", &seconds.to_string())
            }
            Rejection::NoCredit => Turn::error(429, "insufficient_quota", "No credit."),
            Rejection::Status(status) => Turn::error(status, "error", "No."),
        };
        if matches!(rejection, Rejection::NoCredit | Rejection::Status(401)) {
            self.books.observe(&Observation::Throttled { until: Time(i64::MAX) })?;
        }
        let answer = wire::render(&pending.request, &turn, 0, self.meter);
        stream(&mut pending.decoder, &answer, 0, self.now);
        self.books.observe(&NOTHING_BILLED)?;
        self.deliver(pending.outcome(None))
    }

    pub(super) fn reply(&mut self, reply: &Reply) -> Verdict {
        let Some(mut pending) = self.take_pending() else { return Ok(()) };
        let calls: Vec<_> = reply.calls.iter().map(|call| self.spell(call)).collect();
        let whole = Tokens { input: pending.input_tokens, output: pending.request.output_limit };
        let mut answer =
            wire::render(&pending.request, &turn(reply, &calls, whole), pending.call, self.meter);

        let part = |at: u16| answer.body.len() * usize::from(at.min(9_999)) / 10_000;
        let (length, broken) = match reply.end {
            End::Cut(at) => (part(at), Some(FaultKind::Cut)),
            End::Stall(at) => (part(at), Some(FaultKind::Stalled)),
            End::Short(at) | End::Garbled(at) => (part(at), None),
            _ => (answer.body.len(), None),
        };
        answer.body.truncate(length);
        if let End::Garbled(_) = reply.end {
            answer.body.extend(b"\n\nevent: message_delta\ndata: {not json\n\n");
        }

        answer
            .written
            .iter()
            .try_for_each(|&bytes| self.books.observe(&Observation::Wrote { bytes }))?;
        for (name, arguments) in calls.iter().take(answer.whole_calls) {
            self.books.observe(&Observation::Issued { name, arguments })?;
        }
        let hidden = matches!(reply.usage, Usage::Missing | Usage::Zeros);
        let reported =
            !hidden && matches!(reply.end, End::Complete | End::Truncated | End::Refused);
        self.books.observe(&Observation::Billed {
            tokens: if hidden { whole } else { answer.billed },
            reported,
        })?;

        stream(&mut pending.decoder, &answer, reply.split, self.now);
        if broken == Some(FaultKind::Stalled) {
            // Far short of the idle timeout, the call's own deadline may come and stop it.
            let stopped = self
                .pass_until(self.now.after_ms(IDLE_MS), |world| world.is_stopping(pending.call))?;
            return self.deliver(pending.outcome(Some(if stopped {
                FaultKind::Stopped
            } else {
                FaultKind::Stalled
            })));
        }
        self.deliver(pending.outcome(broken))
    }

    fn take_pending(&mut self) -> Option<Pending> {
        self.process.as_mut()?.model.take()
    }

    fn is_stopping(&self, call: CallId) -> bool {
        self.process.as_ref().is_some_and(|process| process.stopping.contains(&call))
    }

    /// A call's name and arguments. The keys are in order, so they come back from a provider's parser unchanged.
    fn spell(&mut self, call: &Call) -> (String, String) {
        let n = self.next_number();
        let with_path = |path| serde_json::json!({"n": n, "path": path}).to_string();
        let with_name = |name| serde_json::json!({"n": n, "name": name}).to_string();
        let (name, arguments) = match call {
            Call::Read(path) => ("read", with_path(path)),
            Call::Write(path) => ("write", with_path(path)),
            Call::Bash => ("bash", format!(r#"{{"n":{n}}}"#)),
            Call::Command(run, wants) => {
                ("bash", serde_json::json!({"n": n, "run": run, "wants": wants}).to_string())
            }
            Call::Deploy => ("deploy", format!(r#"{{"n":{n}}}"#)),
            Call::Checkpoint(name) => ("checkpoint", with_name(name)),
            Call::Rewind(name) => ("rewind", with_name(name)),
            Call::Raw(name, arguments) => (&**name, arguments.clone()),
            Call::Again => return self.last_call.clone(),
        };
        self.last_call = (name.into(), arguments);
        self.last_call.clone()
    }
}

pub(super) fn meter(dense: bool) -> Meter {
    Meter { bytes_per_token: if dense { 1 } else { 4 }, ..Meter::default() }
}

fn turn(reply: &Reply, calls: &[(String, String)], whole: Tokens) -> Turn {
    let mut turn = Turn::text("wörd \"🦀\"\n".repeat(reply.words.min(10_000)));
    turn = calls.iter().fold(turn, |turn, (name, arguments)| turn.and_raw_call(name, arguments));
    if reply.reasoning {
        turn = turn.reasoning("Hm.");
    }
    if let Some(id) = &reply.call_id {
        turn = turn.call_id(id);
    }
    turn = match reply.end {
        End::Truncated => turn.truncated(),
        End::Refused => turn.refused(),
        End::ErrorFrame => turn.error_frame("overloaded_error", "Overloaded."),
        _ => turn,
    };
    match reply.usage {
        Usage::Honest => turn,
        Usage::WholeLimit => turn.bill_whole_limit(),
        Usage::Missing => turn.no_usage(),
        Usage::Zeros => turn.usage(0, 0),
        Usage::Low => turn.usage(whole.input.div_ceil(10), 1),
        Usage::High => turn.usage(whole.input + 20_000, whole.output + 1_000),
    }
}

fn stream(decoder: &mut Decoder, answer: &wire::Answer, split: usize, now: Time) {
    let header = |name: &str| {
        answer.headers.iter().find(|(it, _)| it == name).map(|(_, value)| value.clone())
    };
    decoder.head(answer.status, header, now.ms_since(Time(0)));
    for piece in answer.body.chunks(if split == 0 { usize::MAX } else { split }) {
        decoder.push(piece, &mut drop);
    }
}
