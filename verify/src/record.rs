//! A sealed run: `{"events": [bytes…], "checkpoint": bytes}`.

use std::io::Read;

use crate::cbor::{Major, Writer};
use crate::failure::require;
use crate::hashing::{self, Batch, Hashed};
use crate::rules::Rules;
use crate::source::{Container, Error, Source};
use crate::{Chain, Checkpoint, Code, Event, Failure, Hash, Keyring, Kind, Report, checkpoint};

/// The longest event.
pub const MOST_EVENT_BYTES: u64 = 16 << 20;

/// Begins a record of `count` events. Each follows as a byte string, and then [`finish`].
pub fn start(to: &mut Writer, count: u64) {
    to.map(2).text("events").array(count);
}

/// Ends a record or a bundle.
pub fn finish(to: &mut Writer, checkpoint: &[u8]) {
    to.text("checkpoint").bytes(checkpoint);
}

pub(crate) fn verify(source: &mut Source<impl Read>, keyring: &Keyring) -> Result<Report, Error> {
    let mut container = source.container()?;
    let events = Events::read(container.field("events")?, |_| Ok(()), |_, _| Ok(()))?;
    events.seal(Kind::Record, container, keyring)
}

/// What is known once every event has gone by.
pub(crate) struct Events {
    chain: Chain,
    rules: Rules,
    hashed: Hashed,
}

/// Where an ancestor's events end.
pub(crate) struct Tip {
    pub(crate) stream: String,
    pub(crate) due: i64,
    pub(crate) root: Hash,
}

impl Events {
    /// Reads an array of events. `before` and `after` read what stands around each one.
    pub(crate) fn read<R: Read>(
        source: &mut Source<R>,
        mut before: impl FnMut(&mut Source<R>) -> Result<(), Error>,
        mut after: impl FnMut(&mut Source<R>, (&Event<'_>, &[u8])) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let count = source.head(Major::Array)?;
        let (mut chain, mut rules) = (Chain::default(), Rules::default());
        let hashed = hashing::hash(count, |hand_over| {
            let mut batch = Batch::default();
            for _ in 0..count {
                let start = batch.bytes.len();
                before(source)
                    .and_then(|()| source.append_bytes(&mut batch.bytes, MOST_EVENT_BYTES))
                    .map_err(|error| error.at(chain.due()))?;
                let bytes = &batch.bytes[start..];
                let event = chain.push(bytes)?;
                after(source, (&event, bytes)).map_err(|error| error.at(event.seq))?;
                let link = rules.judge(&event);
                batch.close_event(event.seq, link);
                batch.take_if_full().map(&mut *hand_over);
            }
            hand_over(batch);
            Ok::<_, Error>(())
        })?;
        Ok(Self { chain, rules, hashed })
    }

    pub(crate) fn tip(self) -> Result<Tip, Failure> {
        self.chain.finish()?;
        Ok(Tip {
            stream: self.chain.stream().into(),
            due: self.chain.due(),
            root: self.hashed.tree.root(),
        })
    }

    /// Reads the rest of the container, and holds the events to its checkpoint.
    pub(crate) fn seal(
        self,
        kind: Kind,
        mut container: Container<'_, impl Read>,
        keyring: &Keyring,
    ) -> Result<Report, Error> {
        let checkpoint = container.field("checkpoint")?.bytes(checkpoint::MOST_BYTES)?;
        container.end()?;
        require!(self.hashed.tree.size() > 0, RecordEmpty, "the record has no events");
        let signed = Checkpoint::open(&checkpoint, keyring)?;
        self.compare(&signed.checkpoint)?;
        Ok(Report::of_run(kind, self.chain.stream(), signed, self.rules.finish()))
    }

    fn compare(&self, signed: &Checkpoint) -> Result<(), Failure> {
        let size = self.hashed.tree.size();
        if size != signed.size {
            let message = format!("there are {size} events, and the seal covers {}", signed.size);
            // The one after a link's target is the first that is missing or extra.
            let seq = self
                .hashed
                .suspect()
                .filter(|_| size < signed.size)
                .map(|seq| seq.saturating_add(1));
            return Err(Failure { seq, ..Code::SizeMismatch.because(message) });
        }
        if self.hashed.tree.root() != signed.root {
            let mut failure = Code::RootMismatch.because("the events do not give the signed root");
            if let Some(seq) = self.hashed.suspect() {
                failure.message += "; the links between them point to this one";
                failure.seq = Some(seq);
            }
            return Err(failure);
        }
        Ok(())
    }
}
