//! How others reach a run that they do not hold the lease of.

use flynn_core::{Consent, Input, Text};
use serde::{Deserialize, Serialize};

use crate::{LogError, RunId, cbor};

/// What waits for a run's writer. It is stored, so it changes only by addition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each is the input of the same name")]
pub enum Letter {
    Steer(Text),
    Cancel,
    Answer { request: u64, digest: String, consent: Consent },
}

impl From<Letter> for Input {
    fn from(letter: Letter) -> Self {
        match letter {
            Letter::Steer(message) => Self::Steer(message),
            Letter::Cancel => Self::Cancel,
            Letter::Answer { request, digest, consent } => {
                Self::Answer { request, digest, consent }
            }
        }
    }
}

/// Durable queues of letters, one for each run. A letter leaves with the [`Batch`](crate::Batch) that records it.
pub trait Inbox: Send + Sync {
    /// Adds a letter durably, and gives its number. Numbers only rise.
    fn add(&self, run: RunId, letter: &[u8]) -> Result<u64, LogError>;

    /// The run's oldest letter.
    fn oldest(&self, run: RunId) -> Result<Option<(u64, Vec<u8>)>, LogError>;

    /// Takes a letter away unread.
    fn remove(&self, run: RunId, number: u64) -> Result<(), LogError>;
}

impl dyn Inbox + '_ {
    /// [`add`](Inbox::add), encoded.
    pub fn post(&self, run: RunId, letter: &Letter) -> Result<u64, LogError> {
        self.add(run, &cbor::encode(letter).map_err(LogError::Storage)?)
    }

    /// [`oldest`](Inbox::oldest), decoded.
    pub fn next(&self, run: RunId) -> Result<Option<(u64, Letter)>, LogError> {
        let decode = |(number, bytes): (u64, Vec<u8>)| Ok((number, cbor::decode(&bytes)?));
        self.oldest(run)?.map(decode).transpose().map_err(LogError::Storage)
    }

    /// Whether the letter with this number has yet to be read.
    pub fn holds(&self, run: RunId, number: u64) -> Result<bool, LogError> {
        Ok(self.oldest(run)?.is_some_and(|(oldest, _)| oldest <= number))
    }
}
