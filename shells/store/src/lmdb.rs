//! The LMDB environment: its tables, and transactions on a map that grows.

#![expect(unsafe_code, reason = "opening and resizing an LMDB map are unsafe")]

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::PoisonError;
#[cfg(not(all(test, flynn_loom)))]
use std::sync::RwLock;

use heed::types::Bytes;
use heed::{
    CommitOrAbort, Database, Env, EnvOpenOptions, Error, MdbError, RoTxn, RwTxn, WithoutTls,
};
#[cfg(all(test, flynn_loom))]
use loom::sync::RwLock;
use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::Errno;

/// The map starts at this size and grows in multiples of it. The file holds only the pages in use.
const MAP_STEP: usize = 64 << 20;
/// LMDB may leave a few last pages unwritten when it frees them again before the commit.
const UNWRITTEN_PAGES: u64 = 4;
/// One slot is taken for each read in progress, across all processes.
const READERS: u32 = 1024;
/// A slot is a cache line, and the header takes a few more.
const LOCK_FILE_BYTES: u64 = 64 * (READERS as u64 + 4);
/// Two of LMDB's largest pages.
const HEADER_BYTES: u64 = 2 * (32 << 10);

pub(crate) type Table = Database<'static, Bytes, Bytes>;

pub(crate) struct Lmdb {
    /// Transactions hold the lock for reading; a resize, which allows none, holds it for writing.
    /// `None` after a resize has failed, which leaves LMDB with no map at all.
    env: RwLock<Option<Env<WithoutTls>>>,
}

impl Lmdb {
    /// Opens the environment in `folder`, and the named tables, making whatever is missing.
    pub(crate) fn open<const N: usize>(
        folder: &Path,
        names: [&str; N],
    ) -> heed::Result<(Self, [Table; N])> {
        let mut options = EnvOpenOptions::new().read_txn_without_tls();
        options.map_size(MAP_STEP).max_dbs(32).max_readers(READERS);
        reserve_space(folder)?;
        // SAFETY: the files are in a folder of flynn's own, changed only through LMDB with its locking on.
        let env = unsafe { options.open(folder) }?;
        env.clear_stale_readers()?;
        refuse_if_cut_short(&env)?;

        let lmdb = Self { env: RwLock::new(Some(env)) };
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
            let too_small = {
                let env = self.env.read().unwrap_or_else(PoisonError::into_inner);
                let env = env.as_ref().ok_or_else(|| {
                    io::Error::other("the store was closed, because its map could not grow")
                })?;
                match attempt(env) {
                    Err(Error::Mdb(MdbError::MapFull | MdbError::MapResized)) => {
                        env.info().map_size
                    }
                    result => return result,
                }
            };
            self.grow_from(too_small)?;
        }
    }

    /// Does nothing if another thread came first: each of many would multiply the size again.
    fn grow_from(&self, size: usize) -> heed::Result<()> {
        let mut open = self.env.write().unwrap_or_else(PoisonError::into_inner);
        if let Some(env) = open.take_if(|env| env.info().map_size == size) {
            // SAFETY: every transaction lives inside `growing`, under the lock that is held here.
            unsafe { env.resize((size + size / 2).next_multiple_of(MAP_STEP)) }?;
            *open = Some(env);
        }
        Ok(())
    }
}

/// Allocates a new store's space, or fails cleanly. On a full disk LMDB would die of SIGBUS in its
/// lock file, or write half a header, which it can never open again.
fn reserve_space(folder: &Path) -> io::Result<()> {
    let (lock, data) = (folder.join("lock.mdb"), folder.join("data.mdb"));
    // A store that exists is left alone: closing its lock file would drop this process's locks.
    if data.metadata().is_ok_and(|file| file.len() > 0) {
        return Ok(());
    }
    // LMDB takes an empty data file for a new one.
    let wanted = [
        (lock, LOCK_FILE_BYTES, FallocateFlags::empty()),
        (data, HEADER_BYTES, FallocateFlags::KEEP_SIZE),
    ];
    wanted.into_iter().try_for_each(|(path, bytes, flags)| {
        let file = File::options().append(true).create(true).mode(0o600).open(path)?;
        match fallocate(&file, flags, 0, bytes) {
            Err(Errno::OPNOTSUPP) => Ok(()),
            reserved => Ok(reserved?),
        }
    })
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

#[cfg(test)]
#[cfg(not(flynn_loom))]
mod tests {
    use super::*;

    #[test]
    fn a_map_that_cannot_grow_is_not_touched_again() {
        let folder = tempfile::tempdir().unwrap();
        let (lmdb, [table]) = Lmdb::open(folder.path(), ["table"]).unwrap();
        let insatiable = lmdb.write(|_| Err::<(), _>(Error::Mdb(MdbError::MapFull)));
        assert!(matches!(insatiable, Err(Error::Io(_))), "{insatiable:?}");
        let error = lmdb.read(|txn| table.len(txn)).unwrap_err();
        assert!(error.to_string().contains("could not grow"), "{error}");
    }
}

/// On a real environment. LMDB's own locks are hidden from loom, so no write may yield.
#[cfg(test)]
#[cfg(flynn_loom)]
mod interleavings {
    use std::sync::Arc;

    use loom::thread::{Builder, JoinHandle, yield_now};

    use super::*;

    struct Bench {
        lmdb: Lmdb,
        table: Table,
        /// For a look at the map that takes no lock.
        env: Env<WithoutTls>,
    }

    impl Bench {
        fn map_size(&self) -> usize {
            self.env.info().map_size
        }

        /// Writes as if the first map had no room left, which would be slow to bring about.
        fn overflow(&self, key: &[u8]) {
            let work = |txn: &mut RwTxn<'_>| match self.map_size() {
                MAP_STEP => Err(Error::Mdb(MdbError::MapFull)),
                _ => self.table.put(txn, key, b""),
            };
            self.lmdb.write(work).unwrap();
        }

        fn rows(&self) -> u64 {
            self.lmdb.read(|txn| self.table.len(txn)).unwrap()
        }
    }

    /// With more stack than loom would give.
    fn spawn(work: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
        Builder::new().stack_size(1 << 17).spawn(work).unwrap()
    }

    /// Runs `both` at once in every schedule, each time on a new environment, and `check` after them.
    fn race(both: [fn(&Bench); 2], check: fn(&Bench)) {
        let once = move || {
            let folder = tempfile::tempdir().unwrap();
            let (lmdb, [table]) = Lmdb::open(folder.path(), ["table"]).unwrap();
            let env = lmdb.env.read().unwrap().clone().unwrap();
            let bench = Arc::new(Bench { lmdb, table, env });
            let threads = both.map(|work| {
                let bench = Arc::clone(&bench);
                spawn(move || work(&bench))
            });
            threads.into_iter().for_each(|thread| thread.join().unwrap());
            check(&bench);
        };
        loom::model(move || spawn(once).join().unwrap());
    }

    #[test]
    fn the_map_is_not_resized_during_a_transaction() {
        let slow_read = |bench: &Bench| {
            let work = |_: &RoTxn<'_>| {
                let before = bench.map_size();
                yield_now();
                Ok((before, bench.map_size()))
            };
            let (before, after) = bench.lmdb.read(work).unwrap();
            assert_eq!(before, after);
        };
        race([slow_read, |bench| bench.overflow(b"a")], |bench| assert_eq!(bench.rows(), 1));
    }

    #[test]
    fn writers_that_run_out_together_all_commit_and_grow_the_map_once() {
        race([|bench| bench.overflow(b"a"), |bench| bench.overflow(b"b")], |bench| {
            assert_eq!((bench.rows(), bench.map_size()), (2, 2 * MAP_STEP));
        });
    }
}
