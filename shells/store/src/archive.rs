//! The store as an [`Archive`] of snapshots.

use flynn_driver::RunId;
use flynn_tree::{Archive, Deposit, Error, ObjectId, Objects, Result, WorkspaceLock};

use crate::deposit::OpenDeposit;
use crate::{Store, objects};

impl Objects for Store {
    fn find(&self, id: ObjectId) -> Result<Option<Vec<u8>>> {
        let found =
            self.lmdb.find(|txn, tables| objects::find(txn, tables, &self.zstd, &self.cipher, id));
        found.map_err(|cause| self.tree_error(cause))?.transpose()
    }
}

impl Archive for Store {
    /// `work` must not call or wait for another `keep`, an `erase` or a `collect`.
    fn keep(
        &self,
        owner: &str,
        work: &mut dyn FnMut(&dyn Deposit) -> Result<Vec<ObjectId>>,
    ) -> Result<()> {
        let owner: RunId = owner.parse().map_err(Error::other)?;
        let deposit = OpenDeposit::new(self, owner)?;
        let trees = work(&deposit)?;
        deposit.finish(&trees)
    }

    fn try_lock(&self, folder: &str) -> Result<Option<WorkspaceLock>> {
        let held = self.locks.try_workspace(folder).map_err(|cause| self.tree_error(cause))?;
        Ok(held.map(|held| Box::new(held) as WorkspaceLock))
    }
}

impl Store {
    pub(crate) fn tree_error(&self, cause: impl Into<heed::Error>) -> Error {
        Error::other(self.explain(cause))
    }
}
