//! One LMDB environment, opened with its tables.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use heed::types::Bytes;
use heed::{CommitOrAbort, Database, Env, EnvOpenOptions, Error, MdbError, RwTxn, WithoutTls};
use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::Errno;

use crate::tables::{TABLES, Table, Tables};

const FORMAT_KEY: &[u8] = b"format";
const FORMAT: &[u8] = b"1";
/// The map starts at this size and grows in multiples of it. The file holds only the pages in use.
pub(crate) const MAP_STEP: usize = 64 << 20;
/// LMDB may leave a few last pages unwritten when it frees them again before the commit.
const UNWRITTEN_PAGES: u64 = 4;
/// One slot is taken for each read in progress, across all processes.
const READERS: u32 = 1024;
/// A slot is a cache line, and the header takes a few more.
const LOCK_FILE_BYTES: u64 = 64 * (READERS as u64 + 4);
/// Two of LMDB's largest pages.
#[cfg(target_os = "linux")]
const HEADER_BYTES: u64 = 2 * (32 << 10);

pub(crate) struct Environment {
    pub(crate) env: Env<WithoutTls>,
    pub(crate) tables: Tables,
}

impl Environment {
    /// Opens the environment in `folder`, making whatever is missing in it. The map has room for
    /// `to_come` bytes more than the file holds, and some to spare.
    pub(crate) fn open(folder: &Path, to_come: usize) -> heed::Result<Self> {
        let held = folder.join("data.mdb").metadata().map_or(0, |file| file.len() as usize);
        let map_size = (held + to_come + MAP_STEP / 2).next_multiple_of(MAP_STEP);
        let mut options = EnvOpenOptions::new().read_txn_without_tls();
        options.map_size(map_size).max_dbs(32).max_readers(READERS);
        reserve_space(folder)?;
        #[expect(unsafe_code, reason = "LMDB maps its files")]
        // SAFETY: the files are in a folder of flynn's own, changed only through LMDB with its locking on.
        let env = unsafe { options.open(folder) }?;
        env.clear_stale_readers()?;
        refuse_if_cut_short(&env)?;

        let opened = env.create_databases_and_commit(env.write_txn()?, |opener, txn| {
            let tables = TABLES.iter().map(|(_, name)| opener.create_database(txn, Some(name)));
            let tables: Vec<_> = tables.collect::<heed::Result<_>>()?;
            check_format(tables[Table::Meta as usize], txn, folder)?;
            let tables = <[_; TABLES.len()]>::try_from(tables);
            Ok::<_, Error>(tables.map_or(CommitOrAbort::Abort(()), CommitOrAbort::Commit))
        })?;
        let tables = Tables(opened.commit().ok_or(Error::Mdb(MdbError::DbsFull))?);
        Ok(Self { env, tables })
    }

    pub(crate) fn map_size(&self) -> usize {
        self.env.info().map_size
    }
}

/// Gives a new environment its format, once the way to it is durable.
fn check_format(
    meta: Database<'_, Bytes, Bytes>,
    txn: &mut RwTxn<'_>,
    folder: &Path,
) -> heed::Result<()> {
    match meta.get(txn, FORMAT_KEY)? {
        Some(FORMAT) => Ok(()),
        Some(_) => Err(io::Error::other("a newer version of flynn wrote this store").into()),
        None => {
            // LMDB syncs its file, but not the folders that name it: its own, the store's, the next.
            for folder in folder.canonicalize()?.ancestors().take(3) {
                File::open(folder)?.sync_all()?;
            }
            meta.put(txn, FORMAT_KEY, FORMAT)
        }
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
        // Elsewhere, space cannot be set aside without making the file longer.
        #[cfg(target_os = "linux")]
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
