//! What a rewrite leaves out to erase one run.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;

use flynn_driver::{Entry, LogError, RunId};
use heed::RoTxn;
use sha2::{Digest as _, Sha256};

use crate::cipher::LazyCipher;
use crate::environment::Environment;
use crate::marks::Marks;
use crate::refusal;
use crate::rewrite::Filter;
use crate::rows::{self, Head};
use crate::tables::{ANYWHERE, Table, Tables};

pub(crate) struct Erasure {
    /// The run's key among the heads.
    id: Vec<u8>,
    /// How the keys of its entries begin.
    number: Vec<u8>,
    /// What other runs need.
    marks: Marks,
    /// For each workspace where the run is the latest, the run that takes its place, if any.
    successors: BTreeMap<Vec<u8>, Option<Head>>,
}

impl Erasure {
    pub(crate) fn plan(
        txn: &RoTxn<'_>,
        environment: &Environment,
        cipher: &LazyCipher,
        run: RunId,
    ) -> heed::Result<Self> {
        let tables = &environment.tables;
        if let Some((fork, _)) = tables.parents(txn)?.into_iter().find(|(_, it)| *it == run) {
            return Err(refusal(LogError::Forked { run, fork }));
        }
        let id = run.to_string().into_bytes();
        let number = number(txn, tables, &id)?;
        let marks = Marks::new(txn, environment, cipher, [id.clone()].into(), Some(&number))?;
        let successors = successors(txn, tables, &id)?;
        Ok(Self { id, number, marks, successors })
    }
}

impl Filter for Erasure {
    /// Nothing tells a damaged row's content from the rest of it. So such a row of the run is emptied,
    /// and still reads as damaged.
    fn apply<'a>(
        &self,
        table: Table,
        key: &[u8],
        row: &'a [u8],
    ) -> heed::Result<Option<Cow<'a, [u8]>>> {
        Ok(match table {
            Table::Heads if key == self.id => {
                let erase = |head: Head| Head { summary: head.summary.into_erased(), ..head };
                let row = Head::from_row(row).map(|head| erase(head).to_row()).transpose()?;
                Some(row.unwrap_or_default().into())
            }
            Table::Entries if key.starts_with(&self.number) => {
                let entry = rows::entry_from_row(row).map(Entry::into_erased);
                Some(entry.as_ref().map(rows::entry_to_row).unwrap_or_default().into())
            }
            Table::Latest if let Some(successor) = self.successors.get(key) => {
                successor.as_ref().map(|head| head.summary.run.to_string().into_bytes().into())
            }
            Table::Inbox if key.starts_with(&self.id) => None,
            Table::Labels if key == self.id => None,
            Table::Labelled if row == self.id => None,
            _ => self.marks.apply(table, key, row)?,
        })
    }
}

/// From the run's head or, if that is damaged, from the order of runs.
fn number(txn: &RoTxn<'_>, tables: &Tables, id: &[u8]) -> heed::Result<Vec<u8>> {
    if let Some(head) = tables[Table::Heads].get(txn, id)?.and_then(Head::from_row) {
        return Ok(head.number.to_be_bytes().into());
    }
    for row in tables[Table::Order].iter(txn)? {
        let (number, run) = row?;
        if run == id {
            return Ok(number.into());
        }
    }
    Err(io::Error::other("the run is too damaged for its entries to be found").into())
}

/// A run that was resumed elsewhere can be the latest of several workspaces.
fn successors(
    txn: &RoTxn<'_>,
    tables: &Tables,
    id: &[u8],
) -> heed::Result<BTreeMap<Vec<u8>, Option<Head>>> {
    let mut successors = BTreeMap::new();
    for row in tables[Table::Latest].iter(txn)? {
        let (workspace, run) = row?;
        if run == id && workspace != ANYWHERE {
            successors.insert(workspace.to_vec(), None);
        }
    }
    let recency = |head: &Head| (head.summary.updated, head.number);
    for row in tables[Table::Heads].iter(txn)? {
        let (run, row) = row?;
        if let Some(head) = Head::from_row(row).filter(|head| run != id && !head.summary.erased)
            && let Some(best) = successors.get_mut(&Sha256::digest(&head.summary.workspace)[..])
            && best.as_ref().map(recency) < Some(recency(&head))
        {
            *best = Some(head);
        }
    }
    Ok(successors)
}
