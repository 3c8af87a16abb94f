//! flynn's log on LMDB, with blobs and leases.
