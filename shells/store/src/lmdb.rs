//! The LMDB environment: its tables, and transactions on a map that grows.

#![expect(unsafe_code, reason = "opening and resizing an LMDB map are unsafe")]

use std::io;
use std::path::Path;
use std::sync::{PoisonError, RwLock};

use heed::types::Bytes;
use heed::{
    CommitOrAbort, Database, Env, EnvOpenOptions, Error, MdbError, RoTxn, RwTxn, WithoutTls,
};

/// The map starts at this size and grows in multiples of it. The file holds only the pages in use.
const MAP_STEP: usize = 64 << 20;
/// LMDB may leave a few last pages unwritten when it frees them again before the commit.
const UNWRITTEN_PAGES: u64 = 4;

pub(crate) type Table = Database<'static, Bytes, Bytes>;

pub(crate) struct Lmdb {
    /// Transactions hold the lock for reading; a resize, which allows none, holds it for writing.
    env: RwLock<Env<WithoutTls>>,
}

impl Lmdb {
    /// Opens the environment in `folder`, and the named tables, making whatever is missing.
    pub(crate) fn open<const N: usize>(
        folder: &Path,
        names: [&str; N],
    ) -> heed::Result<(Self, [Table; N])> {
        let mut options = EnvOpenOptions::new().read_txn_without_tls();
        // One reader slot is taken for each read in progress, across all processes.
        options.map_size(MAP_STEP).max_dbs(32).max_readers(1024);
        // SAFETY: the files are in a folder of flynn's own, changed only through LMDB with its locking on.
        let env = unsafe { options.open(folder) }?;
        env.clear_stale_readers()?;
        refuse_if_cut_short(&env)?;

        let lmdb = Self { env: RwLock::new(env) };
        let tables = lmdb.growing(|env| {
            let opened = env.create_databases_and_commit(env.write_txn()?, |opener, txn| {
                let tables = names.map(|name| opener.create_database(txn, Some(name)));
                let tables: Vec<_> = tables.into_iter().collect::<heed::Result<_>>()?;
                Ok::<_, Error>(
                    <[_; N]>::try_from(tables)
                        .map_or(CommitOrAbort::Abort(()), CommitOrAbort::Commit),
                )
            })?;
            opened.commit().ok_or(Error::Mdb(MdbError::DbsFull))
        })?;
        Ok((lmdb, tables))
    }

    pub(crate) fn read<T>(&self, work: impl Fn(&RoTxn<'_>) -> heed::Result<T>) -> heed::Result<T> {
        self.growing(|env| work(&*env.read_txn()?))
    }

    /// Commits, with a sync, what `work` wrote. `work` may run more than once.
    pub(crate) fn write<T>(
        &self,
        work: impl Fn(&mut RwTxn<'_>) -> heed::Result<T>,
    ) -> heed::Result<T> {
        self.growing(|env| {
            let mut txn = env.write_txn()?;
            let result = work(&mut txn)?;
            txn.commit()?;
            Ok(result)
        })
    }

    /// Repeats `attempt` with a larger map while it is too small, for us or for what another process wrote.
    fn growing<T>(&self, attempt: impl Fn(&Env<WithoutTls>) -> heed::Result<T>) -> heed::Result<T> {
        loop {
            let result = attempt(&self.env.read().unwrap_or_else(PoisonError::into_inner));
            if !matches!(result, Err(Error::Mdb(MdbError::MapFull | MdbError::MapResized))) {
                return result;
            }
            let env = self.env.write().unwrap_or_else(PoisonError::into_inner);
            let size = env.info().map_size;
            // SAFETY: every transaction lives inside `attempt`, under the lock that is held here.
            unsafe { env.resize((size + size / 2).next_multiple_of(MAP_STEP)) }?;
        }
    }
}

/// Touching a mapped page beyond the end of the file would kill the process with SIGBUS.
fn refuse_if_cut_short(env: &Env<WithoutTls>) -> heed::Result<()> {
    let page = u64::from(env.unnamed_database_stat().page_size);
    let expected = (env.info().last_page_number as u64 + 1) * page;
    let found = env.real_disk_size()?;
    if found + UNWRITTEN_PAGES * page < expected {
        let message = format!("data.mdb is damaged: it has {found} of its {expected} bytes");
        return Err(io::Error::other(message).into());
    }
    Ok(())
}
