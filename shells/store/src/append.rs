//! What one step writes.

use flynn_driver::{Batch, LogError, Summary};
use heed::{RoTxn, RwTxn};
use sha2::{Digest as _, Sha256};

use crate::rows::{self, Head};
use crate::tables::{ANYWHERE, Table, Tables};
use crate::{inbox, refusal};

/// `packed` has the batch's blobs, compressed.
pub(crate) fn put(
    txn: &mut RwTxn<'_>,
    tables: &Tables,
    batch: &Batch,
    packed: &[Vec<u8>],
) -> heed::Result<()> {
    let summary = batch.summary.clone();
    let id = summary.run.to_string().into_bytes();
    let earlier = tables.head(txn, summary.run)?;
    match &earlier {
        Some(head) => check_follows(&head.summary, batch)?,
        None => check_start(txn, tables, batch)?,
    }
    let (number, earlier_seals) = match earlier {
        Some(head) if head.summary.status.is_some() => {
            let (number, place) = (head.number, head.earlier_seals);
            let row = rows::seal_to_row(&head.into_seal());
            tables[Table::Seals].put(txn, &rows::key(number, place), &row)?;
            (number, place + 1)
        }
        Some(head) => (head.number, head.earlier_seals),
        None => {
            let number = tables[Table::Order].len(txn)?;
            tables[Table::Order].put(txn, &number.to_be_bytes(), &id)?;
            (number, 0)
        }
    };
    for key in [ANYWHERE, &Sha256::digest(&summary.workspace)] {
        tables.put_if_different(txn, Table::Latest, key, &id)?;
    }
    for (blob, packed) in batch.blobs.iter().zip(packed) {
        tables.put_if_different(txn, Table::Blobs, &blob.digest, packed)?;
    }
    for (seq, entry) in (batch.after + 1..).zip(&batch.entries) {
        tables[Table::Entries].put(txn, &rows::key(number, seq), &rows::entry_to_row(entry))?;
    }
    if let Some(letter) = batch.letter {
        tables[Table::Inbox].delete(txn, &inbox::key(summary.run, letter))?;
    }
    let checkpoint = batch.checkpoint.clone();
    let head = Head { number, earlier_seals, summary, checkpoint };
    tables[Table::Heads].put(txn, &id, &head.to_row()?)
}

fn check_follows(stored: &Summary, batch: &Batch) -> heed::Result<()> {
    if stored.erased {
        return Err(refusal(LogError::Erased(stored.run)));
    }
    // A fork that forgot its parent would no longer keep it from being erased.
    if stored.seq != batch.after || stored.parent != batch.summary.parent {
        return Err(refusal(LogError::Conflict(stored.run)));
    }
    Ok(())
}

fn check_start(txn: &RoTxn<'_>, tables: &Tables, batch: &Batch) -> heed::Result<()> {
    let available = match batch.summary.parent {
        Some((parent, _)) => tables.living(txn, parent)?.seq,
        None => 0,
    };
    if batch.after != batch.summary.inherited() || batch.after > available {
        return Err(refusal(LogError::Conflict(batch.summary.run)));
    }
    Ok(())
}
