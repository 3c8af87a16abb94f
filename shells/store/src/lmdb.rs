//! Transactions on the store's current environment, whose map grows and which any process may replace.
//!
//! Locks are taken in this order: a run's lease, the gate between deposits and rewrites, the one in
//! [`Lmdb`], the generations', LMDB's own.

use std::path::Path;
use std::sync::PoisonError;
#[cfg(not(all(test, flynn_loom)))]
use std::sync::RwLock;
use std::sync::atomic::{AtomicU32, Ordering};

use heed::{Error, MdbError, RoTxn, RwTxn};
#[cfg(all(test, flynn_loom))]
use loom::sync::RwLock;

use crate::environment::{Environment, MAP_STEP};
use crate::generations::Generations;
use crate::tables::Tables;

/// One in this many calls of [`Lmdb::find`] checks the generation even if it would have had a hit.
const FINDS_PER_CHECK: u32 = 32;

pub(crate) struct Lmdb {
    generations: Generations,
    /// Transactions hold the lock for reading. Resizing and reopening, which allow none, hold it for
    /// writing. `None` after either has failed; the next transaction opens the store again.
    open: RwLock<Option<Open>>,
    finds: AtomicU32,
}

struct Open {
    generation: u64,
    environment: Environment,
}

/// Why a transaction has to start again.
enum Retry {
    Closed,
    Replaced { generation: u64 },
    TooSmall { map_size: usize },
}

impl Lmdb {
    /// Opens the store in `folder`, making whatever is missing in it.
    pub(crate) fn open(folder: &Path) -> heed::Result<Self> {
        let generations = Generations(std::path::absolute(folder)?);
        let open = RwLock::new(Some(open_current(&generations)?));
        Ok(Self { generations, open, finds: AtomicU32::new(1) })
    }

    pub(crate) fn read<T>(
        &self,
        work: impl Fn(&RoTxn<'_>, &Tables) -> heed::Result<T>,
    ) -> heed::Result<T> {
        self.inspect(|txn, environment| work(txn, &environment.tables))
    }

    /// A read that needs more of the environment than its tables.
    pub(crate) fn inspect<T>(
        &self,
        work: impl Fn(&RoTxn<'_>, &Environment) -> heed::Result<T>,
    ) -> heed::Result<T> {
        self.retrying(|Open { generation, environment }| {
            if !self.generations.is_current(*generation)? {
                return Ok(None);
            }
            work(&*environment.env.read_txn()?, environment).map(Some)
        })
    }

    /// Reads the open environment, and spares the two system calls that would tell if it is current.
    pub(crate) fn peek<T>(
        &self,
        work: impl Fn(&RoTxn<'_>, &Tables) -> heed::Result<T>,
    ) -> heed::Result<T> {
        self.retrying(|Open { environment, .. }| {
            work(&*environment.env.read_txn()?, &environment.tables).map(Some)
        })
    }

    /// Reads content that is named by its digest, which is the same in every generation that has it.
    pub(crate) fn find<T>(
        &self,
        work: impl Fn(&RoTxn<'_>, &Tables) -> heed::Result<Option<T>>,
    ) -> heed::Result<Option<T>> {
        // Without a check now and then, a replaced file would stay open for as long as all were hits.
        let is_due = self.finds.fetch_add(1, Ordering::Relaxed).is_multiple_of(FINDS_PER_CHECK);
        if !is_due && let Some(found) = self.peek(&work)? {
            return Ok(Some(found));
        }
        self.read(work)
    }

    /// Commits, with a sync, what `work` wrote. `work` may run more than once.
    pub(crate) fn write<T>(
        &self,
        work: impl Fn(&mut RwTxn<'_>, &Tables) -> heed::Result<T>,
    ) -> heed::Result<T> {
        self.retrying(|open| {
            let Some(mut txn) = self.write_txn(open)? else { return Ok(None) };
            let result = work(&mut txn, &open.environment.tables)?;
            txn.commit()?;
            Ok(Some(result))
        })
    }

    /// Replaces the store with the environment that `fill` commits and closes in the folder that it is
    /// given, and removes the old one. No other commit comes between. `fill` may run more than once.
    pub(crate) fn replace(
        &self,
        fill: impl Fn(&RoTxn<'_>, &Environment, &Path) -> heed::Result<()>,
    ) -> heed::Result<()> {
        self.retrying(|open| {
            let locked = self.generations.lock()?;
            let Some(txn) = self.write_txn(open)? else { return Ok(None) };
            let filled = fill(&txn, &open.environment, &locked.draft()?);
            let replaced = filled.and_then(|()| Ok(locked.replace(open.generation)?));
            // This removes the old generation or, after a failure, the draft.
            let tidied = locked.tidy();
            replaced?;
            tidied?;
            Ok(Some(()))
        })?;
        // The old file keeps its space and its content for as long as it is open.
        self.read(|_, _| Ok(()))
    }

    /// `None` if the environment has been replaced. That takes its write lock, so the answer holds.
    fn write_txn<'a>(&self, open: &'a Open) -> heed::Result<Option<RwTxn<'a>>> {
        let txn = open.environment.env.write_txn()?;
        Ok(self.generations.is_current(open.generation)?.then_some(txn))
    }

    /// Repeats `attempt` while the map is too small, for us or for what another process wrote, and while
    /// it gives `None`, which says that its environment has been replaced.
    fn retrying<T>(&self, attempt: impl Fn(&Open) -> heed::Result<Option<T>>) -> heed::Result<T> {
        loop {
            let retry = match &*self.open.read().unwrap_or_else(PoisonError::into_inner) {
                None => Retry::Closed,
                Some(open) => match attempt(open) {
                    Ok(Some(result)) => return Ok(result),
                    Ok(None) => Retry::Replaced { generation: open.generation },
                    Err(Error::Mdb(MdbError::MapFull | MdbError::MapResized)) => {
                        Retry::TooSmall { map_size: open.environment.map_size() }
                    }
                    Err(error) => return Err(error),
                },
            };
            self.prepare(retry)?;
        }
    }

    /// Does nothing if another thread came first: each of many would multiply the map's size again.
    fn prepare(&self, retry: Retry) -> heed::Result<()> {
        let mut slot = self.open.write().unwrap_or_else(PoisonError::into_inner);
        let open = match (slot.take(), retry) {
            (None, _) => open_current(&self.generations)?,
            (Some(open), Retry::Replaced { generation }) if open.generation == generation => {
                drop(open);
                open_current(&self.generations)?
            }
            (Some(open), Retry::TooSmall { map_size })
                if open.environment.map_size() == map_size =>
            {
                let larger = (map_size + map_size / 2).next_multiple_of(MAP_STEP);
                #[expect(unsafe_code, reason = "resizing moves LMDB's map")]
                // SAFETY: every transaction lives inside `retrying`, under the lock that is held here.
                unsafe { open.environment.env.resize(larger) }?;
                open
            }
            (Some(open), _) => open,
        };
        *slot = Some(open);
        Ok(())
    }
}

/// Under the lock, because LMDB would make an empty store in a generation that is being removed.
fn open_current(generations: &Generations) -> heed::Result<Open> {
    let locked = generations.lock()?;
    let generation = locked.tidy()?;
    loop {
        match Environment::open(&generations.path(generation), 0) {
            // Another process wrote past the map while we waited for it.
            Err(Error::Mdb(MdbError::MapResized)) => {}
            opened => return Ok(Open { generation, environment: opened? }),
        }
    }
}

#[cfg(test)]
#[cfg(not(flynn_loom))]
mod tests {
    use super::*;
    use crate::tables::Table;

    #[test]
    fn a_map_that_cannot_grow_is_opened_afresh() {
        let folder = tempfile::tempdir().unwrap();
        let lmdb = Lmdb::open(folder.path()).unwrap();
        let insatiable = lmdb.write(|_, _| Err::<(), _>(Error::Mdb(MdbError::MapFull)));
        assert!(matches!(insatiable, Err(Error::Io(_))), "{insatiable:?}");
        assert_eq!(lmdb.read(|txn, tables| tables[Table::Meta].len(txn)).unwrap(), 1);
    }
}

/// On a real environment. LMDB's own locks are hidden from loom, so no write may yield.
#[cfg(test)]
#[cfg(flynn_loom)]
mod interleavings {
    use std::sync::Arc;

    use heed::{Env, WithoutTls};
    use loom::thread::{Builder, JoinHandle, yield_now};

    use super::*;
    use crate::tables::Table;

    struct Bench {
        lmdb: Lmdb,
        /// For a look at the map that takes no lock.
        env: Env<WithoutTls>,
    }

    impl Bench {
        fn map_size(&self) -> usize {
            self.env.info().map_size
        }

        /// Writes as if the first map had no room left, which would be slow to bring about.
        fn overflow(&self, key: &[u8]) {
            let work = |txn: &mut RwTxn<'_>, tables: &Tables| match self.map_size() {
                MAP_STEP => Err(Error::Mdb(MdbError::MapFull)),
                _ => tables[Table::Blobs].put(txn, key, b""),
            };
            self.lmdb.write(work).unwrap();
        }

        fn put(&self, key: &[u8]) {
            self.lmdb.write(|txn, tables| tables[Table::Blobs].put(txn, key, b"")).unwrap();
        }

        /// Replaces the store with an empty one, as another process would: this one is not told.
        fn replace_from_outside(&self) {
            let locked = self.lmdb.generations.lock().unwrap();
            Environment::open(&locked.draft().unwrap(), 0).unwrap();
            locked.replace(1).unwrap();
        }

        fn rows(&self) -> u64 {
            self.lmdb.read(|txn, tables| tables[Table::Blobs].len(txn)).unwrap()
        }
    }

    /// With more stack than loom would give.
    fn spawn(work: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
        Builder::new().stack_size(1 << 17).spawn(work).unwrap()
    }

    fn race(both: [fn(&Bench); 2], check: fn(&Bench)) {
        race_after(|_| {}, both, check);
    }

    /// Runs `both` at once in every schedule, each time on a new environment, and `check` after them.
    fn race_after(prepare: fn(&Bench), both: [fn(&Bench); 2], check: fn(&Bench)) {
        let once = move || {
            let folder = tempfile::tempdir().unwrap();
            let lmdb = Lmdb::open(folder.path()).unwrap();
            let env = lmdb.open.read().unwrap().as_ref().unwrap().environment.env.clone();
            let bench = Arc::new(Bench { lmdb, env });
            prepare(&bench);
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
            let work = |_: &RoTxn<'_>, _: &Tables| {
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
    fn writers_that_find_the_store_replaced_all_commit_to_the_new_one() {
        let both = [|bench: &Bench| bench.put(b"a"), |bench: &Bench| bench.put(b"b")];
        race_after(Bench::replace_from_outside, both, |bench| assert_eq!(bench.rows(), 2));
    }

    #[test]
    fn writers_that_run_out_together_all_commit_and_grow_the_map_once() {
        race([|bench| bench.overflow(b"a"), |bench| bench.overflow(b"b")], |bench| {
            assert_eq!((bench.rows(), bench.map_size()), (2, 2 * MAP_STEP));
        });
    }
}
