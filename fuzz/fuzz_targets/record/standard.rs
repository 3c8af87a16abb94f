//! Events of another producer, and the standard's two rules in their plainest form.

use arbitrary::Arbitrary;
use flynn_fuzz::Any;
use flynn_verify::cbor::Writer;

#[derive(Arbitrary, Debug)]
pub struct Plain {
    kind: Kind,
    /// Its `call` or `check`. Without one, that is a text.
    number: Option<Any<i64>>,
    gap: u8,
    traced: bool,
}

#[derive(Arbitrary, Clone, Copy, Debug, PartialEq)]
enum Kind {
    Start,
    End,
    Rejected,
    Check { passed: bool },
    Outcome { success: bool },
}

pub fn encode(events: &[Plain]) -> Vec<Vec<u8>> {
    let mut seq = 0;
    let encode = |event: &Plain| {
        seq += 1 + i64::from(event.gap);
        Writer::collect(|to| event.write(to, seq))
    };
    events.iter().map(encode).collect()
}

/// Whether the rules of governance hold, and that of ground truth.
pub fn holds(events: &[Plain]) -> [bool; 2] {
    let has = |among: &[Plain], kind, like: &Plain| {
        like.number().is_some()
            && among.iter().any(|it| it.kind == kind && it.number() == like.number())
    };
    let mut ends = events.iter().enumerate().filter(|(_, it)| it.kind == Kind::End);
    let mut successes = events.iter().filter(|it| it.kind == Kind::Outcome { success: true });
    [
        ends.all(|(at, end)| {
            has(&events[..at], Kind::Start, end) && !has(events, Kind::Rejected, end)
        }),
        successes.all(|success| has(events, Kind::Check { passed: true }, success)),
    ]
}

impl Plain {
    fn number(&self) -> Option<i64> {
        self.number.as_ref().map(|number| number.0)
    }

    fn write<'a>(&self, to: &'a mut Writer, seq: i64) -> &'a mut Writer {
        let (kind, fields, key) = match self.kind {
            Kind::Start => ("dispatch.start", 1, "call"),
            Kind::End => ("dispatch.end", 1, "call"),
            Kind::Rejected => ("dispatch.rejected", 1, "call"),
            Kind::Check { .. } => ("check.recorded", 2, "check"),
            Kind::Outcome { .. } => ("outcome.recorded", 2, "check"),
        };
        to.map(7 + u64::from(self.traced)).text("seq").integer(seq).text("time").integer(0);
        to.text("type").text(kind).text("actor").text("agent").text("stream").text(crate::STREAM);
        to.text("payload").map(fields).text(key);
        match self.number() {
            Some(number) => to.integer(number),
            None => to.text("1"),
        };
        match self.kind {
            Kind::Check { passed } => _ = to.text("passed").flag(passed),
            Kind::Outcome { success } => {
                _ = to.text("result").text(if success { "success" } else { "failure" })
            }
            _ => {}
        }
        if self.traced {
            to.text("trace_id").text("t");
        }
        to.text("schema_version").integer(1)
    }
}
