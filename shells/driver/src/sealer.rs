//! The tree over a run's envelopes, and the signature on it.

use flynn_verify::profile::{self, Link};
use flynn_verify::tree::{self, Tree};
use flynn_verify::{Checkpoint, Code, Failure, Hash};

use crate::{Entry, Keys, RunId, Seal};

pub(crate) struct Sealer {
    pub(crate) stream: String,
    /// To the latest entry.
    pub(crate) link: Option<Link>,
    tree: Tree,
    keys: Keys,
}

impl Sealer {
    pub(crate) fn new(run: RunId, keys: Keys) -> Self {
        Self { stream: run.to_string(), link: None, tree: Tree::default(), keys }
    }

    /// Begins again, for another run.
    pub(crate) fn restart(&mut self, run: RunId) {
        (self.stream, self.link, self.tree) = (run.to_string(), None, Tree::default());
    }

    pub(crate) fn root(&self) -> Hash {
        self.tree.root()
    }

    /// Returns the entry's leaf.
    pub(crate) fn add(&mut self, entry: &Entry) -> Hash {
        let leaf = tree::leaf(&entry.envelope);
        self.link = Some(profile::link(&leaf));
        self.tree.push(leaf);
        leaf
    }

    pub(crate) fn sign(&self) -> Vec<u8> {
        self.checkpoint().sign(&self.keys.secret)
    }

    /// Whether a trusted key sealed exactly the entries so far.
    pub(crate) fn check(&self, seal: &Seal) -> Result<(), Failure> {
        if Checkpoint::open(&seal.checkpoint, &self.keys.trusted)?.checkpoint != self.checkpoint() {
            return Err(Code::RootMismatch.because("its events are not the ones that were signed"));
        }
        Ok(())
    }

    fn checkpoint(&self) -> Checkpoint {
        Checkpoint { root: self.tree.root(), size: self.tree.size(), origin: self.stream.clone() }
    }
}
