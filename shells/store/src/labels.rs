//! The names that people give to runs.

use std::{fmt, io};

use flynn_driver::{LogError, RunId};
use heed::RoTxn;
use sha2::{Digest, Sha256};

use crate::tables::{Table, Tables};
use crate::{Store, refusal, rows};

/// A label names one run. [`Store::set_label`] returns this inside [`LogError::Storage`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelTaken {
    /// The label.
    pub label: String,
    /// The run that has it.
    pub holder: RunId,
}

impl fmt::Display for LabelTaken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "run {} already has the label {:?}", self.holder, self.label)
    }
}

impl std::error::Error for LabelTaken {}

impl Store {
    /// Gives the run a label in the place of any that it has, or takes its label away. The run may be
    /// working, but not erased. Fails with [`LabelTaken`] if another run has the label.
    pub fn set_label(&self, run: RunId, label: Option<&str>) -> Result<(), LogError> {
        let id = run.to_string().into_bytes();
        self.write(|txn, tables| {
            tables.living(txn, run)?;
            if let Some(old) = tables[Table::Labels].get(txn, &id)?.map(Sha256::digest) {
                tables[Table::Labelled].delete(txn, &old)?;
                tables[Table::Labels].delete(txn, &id)?;
            }
            let Some(label) = label else { return Ok(()) };
            if let Some(holder) = holder(txn, tables, label)?.filter(|holder| *holder != run) {
                return Err(refusal(LogError::storage(LabelTaken { label: label.into(), holder })));
            }
            tables[Table::Labelled].put(txn, &Sha256::digest(label), &id)?;
            tables[Table::Labels].put(txn, &id, label.as_bytes())
        })
    }

    /// The run's label.
    pub fn label(&self, run: RunId) -> Result<Option<String>, LogError> {
        let damaged = |_| io::Error::other(format!("the label of run {run} is damaged"));
        self.read(|txn, tables| {
            let label = tables[Table::Labels].get(txn, run.to_string().as_bytes())?;
            Ok(label.map(|label| String::from_utf8(label.into()).map_err(damaged)).transpose()?)
        })
    }

    /// The run that has this label.
    pub fn labelled(&self, label: &str) -> Result<Option<RunId>, LogError> {
        self.read(|txn, tables| holder(txn, tables, label))
    }
}

fn holder(txn: &RoTxn<'_>, tables: &Tables, label: &str) -> heed::Result<Option<RunId>> {
    tables[Table::Labelled].get(txn, &Sha256::digest(label))?.map(rows::run_id).transpose()
}
