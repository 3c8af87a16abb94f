//! Proofs that one event is in a sealed run, and that a later seal extends an earlier one.

use std::io::Read;

use crate::cbor::{Major, Writer};
use crate::checkpoint::MOST_BYTES;
use crate::failure::{quoted, require};
use crate::record::MOST_EVENT_BYTES;
use crate::source::{Error, Source};
use crate::{Chain, Checkpoint, Event, Hash, Keyring, Kind, Report, tree};

/// The payload's fields that a report shows.
const MOST_SHOWN: usize = 16;

/// The proof that `event` is leaf `index` of the `leaves` that `checkpoint` signs.
pub fn of_event(leaves: &[Hash], index: u64, event: &[u8], checkpoint: &[u8]) -> Option<Vec<u8>> {
    let path = tree::inclusion_path(leaves, index)?;
    Some(Writer::collect(|to| {
        to.map(5).text("size").unsigned(leaves.len() as u64).text("index").unsigned(index);
        to.text("canonical").bytes(event).text("inclusion");
        write_path(to, &path).text("checkpoint").bytes(checkpoint)
    }))
}

/// The proof that `after`, which signs `leaves`, extends `before`, which signs the first `earlier` of them.
pub fn of_consistency(
    leaves: &[Hash],
    earlier: u64,
    before: &[u8],
    after: &[u8],
) -> Option<Vec<u8>> {
    let path = tree::consistency_path(leaves, earlier)?;
    Some(Writer::collect(|to| {
        to.map(3).text("after").bytes(after).text("proof");
        write_path(to, &path).text("before").bytes(before)
    }))
}

fn write_path<'a>(to: &'a mut Writer, path: &[Hash]) -> &'a mut Writer {
    path.iter().fold(to.array(path.len() as u64), |to, hash| to.bytes(hash))
}

pub(crate) fn verify_event(
    source: &mut Source<impl Read>,
    keyring: &Keyring,
) -> Result<Report, Error> {
    let mut container = source.container()?;
    let size = container.field("size")?.head(Major::Unsigned)?;
    let index = container.field("index")?.head(Major::Unsigned)?;
    let bytes = container.field("canonical")?.bytes(MOST_EVENT_BYTES)?;
    let path = container.field("inclusion")?.path()?;
    let checkpoint = container.field("checkpoint")?.bytes(MOST_BYTES)?;
    container.end()?;

    let signed = Checkpoint::open(&checkpoint, keyring)?;
    let sealed = signed.checkpoint.size;
    require!(size == sealed, SizeMismatch, "it is for {size} events, and the seal covers {sealed}");
    tree::check_inclusion(tree::leaf(&bytes), index, signed.checkpoint.head(), &path)?;
    let event = Chain::default().push(&bytes)?;
    let shown = format!("event {} is among the {size} sealed: {}", event.seq, describe(&event));
    Ok(Report::of_proof(Kind::EventProof, signed, shown))
}

fn describe(event: &Event<'_>) -> String {
    let fields = event.payload.fields().take(MOST_SHOWN);
    let fields =
        fields.map(|(key, value)| format!(" {}={value}", quoted(&String::from_utf8_lossy(key))));
    format!("{} by {}{}", quoted(event.kind), event.actor.name(), fields.collect::<String>())
}

pub(crate) fn verify_consistency(
    source: &mut Source<impl Read>,
    keyring: &Keyring,
) -> Result<Report, Error> {
    let mut container = source.container()?;
    let after = container.field("after")?.bytes(MOST_BYTES)?;
    let path = container.field("proof")?.path()?;
    let before = container.field("before")?.bytes(MOST_BYTES)?;
    container.end()?;

    let before = Checkpoint::open(&before, keyring)?.checkpoint;
    let after = Checkpoint::open(&after, keyring)?;
    tree::check_consistency(before.head(), after.checkpoint.head(), &path)?;
    let shown = format!(
        "the seal over {} events extends the one over {}, whose root is {}",
        after.checkpoint.size,
        before.size,
        hex::encode(before.root)
    );
    let mut report = Report::of_proof(Kind::ConsistencyProof, after, shown);
    report.before = Some(before);
    Ok(report)
}
