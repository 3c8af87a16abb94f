//! Letters that wait for a run's writer.

use flynn_driver::{Inbox, LogError, RunId};

use crate::Store;
use crate::tables::Table;

/// In [`Table::Meta`]: the number of the latest letter to any run.
const LAST_NUMBER: &[u8] = b"last letter";

pub(crate) fn key(run: RunId, number: u64) -> Vec<u8> {
    [run.to_string().as_bytes(), &number.to_be_bytes()].concat()
}

fn number_in(bytes: &[u8]) -> u64 {
    bytes.last_chunk().copied().map_or(0, u64::from_be_bytes)
}

impl Inbox for Store {
    fn add(&self, run: RunId, letter: &[u8]) -> Result<u64, LogError> {
        let number = std::cell::Cell::new(0);
        self.write(|txn, tables| {
            tables.living(txn, run)?;
            number.set(tables[Table::Meta].get(txn, LAST_NUMBER)?.map_or(0, number_in) + 1);
            tables[Table::Meta].put(txn, LAST_NUMBER, &number.get().to_be_bytes())?;
            tables[Table::Inbox].put(txn, &key(run, number.get()), letter)
        })?;
        Ok(number.get())
    }

    fn oldest(&self, run: RunId) -> Result<Option<(u64, Vec<u8>)>, LogError> {
        self.read(|txn, tables| {
            let first = tables[Table::Inbox].prefix_iter(txn, run.to_string().as_bytes())?.next();
            Ok(first.transpose()?.map(|(key, letter)| (number_in(key), letter.into())))
        })
    }

    fn remove(&self, run: RunId, number: u64) -> Result<(), LogError> {
        self.write(|txn, tables| tables[Table::Inbox].delete(txn, &key(run, number)).map(drop))
    }
}
