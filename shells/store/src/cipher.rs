//! Encryption of snapshot objects, which are copies of the user's files and so of their secrets.
//!
//! It is ChaCha20-Poly1305 from `ring`, whose assembly is as fast in a build that is not optimised.

use std::io;
use std::sync::OnceLock;

use flynn_driver::Digest;
use flynn_tree::ObjectId;
use heed::{RoTxn, RwTxn};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, MAX_TAG_LEN, Nonce, UnboundKey};
use sha2::{Digest as _, Sha256};

use crate::keys::KeyFolder;
use crate::tables::{Table, Tables};

/// The row of [`Table::Meta`] that says which key the objects have. Without it a wrong key would look
/// like damage, and a collection would drop every snapshot.
const FINGERPRINT: &[u8] = b"snapshot key";

/// Random bytes in each nonce. The id alone will not do: another zstd may compress the same content to
/// other bytes.
type Salt = [u8; 8];

/// Reads the key when it is first needed.
pub(crate) struct LazyCipher {
    folder: KeyFolder,
    loaded: OnceLock<Cipher>,
}

impl LazyCipher {
    pub(crate) fn new(folder: KeyFolder) -> Self {
        Self { folder, loaded: OnceLock::new() }
    }

    /// The cipher of these tables' objects. A key is made only while there are none.
    pub(crate) fn get(&self, txn: &RoTxn<'_>, tables: &Tables) -> heed::Result<&Cipher> {
        if let Some(cipher) = self.loaded.get() {
            return cipher.check(txn, tables).map(|()| cipher);
        }
        let key = if tables[Table::Objects].is_empty(txn)? {
            self.folder.ensure_snapshot_key()?
        } else {
            self.folder.snapshot_key()?.ok_or_else(|| unreadable("is missing"))?
        };
        let cipher = Cipher::new(&key)?;
        cipher.check(txn, tables)?;
        Ok(self.loaded.get_or_init(|| cipher))
    }
}

pub(crate) struct Cipher {
    key: LessSafeKey,
    fingerprint: Digest,
}

impl Cipher {
    fn new(key: &[u8; 32]) -> io::Result<Self> {
        let fingerprint = Sha256::new_with_prefix(FINGERPRINT).chain_update(key).finalize().into();
        let key = UnboundKey::new(&CHACHA20_POLY1305, key).map_err(failed)?;
        Ok(Self { key: LessSafeKey::new(key), fingerprint })
    }

    /// Records this as the objects' key, before some are written.
    pub(crate) fn claim(&self, txn: &mut RwTxn<'_>, tables: &Tables) -> heed::Result<()> {
        self.check(txn, tables)?;
        tables.put_if_different(txn, Table::Meta, FINGERPRINT, &self.fingerprint)
    }

    /// Encrypts `bytes`, and adds the tag and the salt.
    pub(crate) fn encrypt(&self, id: ObjectId, mut bytes: Vec<u8>) -> io::Result<Vec<u8>> {
        let mut salt = Salt::default();
        getrandom::fill(&mut salt).map_err(failed)?;
        bytes.reserve_exact(MAX_TAG_LEN + salt.len());
        let sealed =
            self.key.seal_in_place_append_tag(nonce(id, salt), Aad::from(id.0), &mut bytes);
        sealed.map_err(failed)?;
        bytes.extend(salt);
        Ok(bytes)
    }

    /// `None` if the row is damaged.
    pub(crate) fn decrypt<'a>(&self, id: ObjectId, row: &'a mut [u8]) -> Option<&'a [u8]> {
        let (bytes, salt) = row.split_last_chunk_mut()?;
        Some(self.key.open_in_place(nonce(id, *salt), Aad::from(id.0), bytes).ok()?)
    }

    fn check(&self, txn: &RoTxn<'_>, tables: &Tables) -> heed::Result<()> {
        let fits = tables[Table::Meta].get(txn, FINGERPRINT)? == Some(&self.fingerprint)
            || tables[Table::Objects].is_empty(txn)?;
        if fits { Ok(()) } else { Err(unreadable("belongs to another store").into()) }
    }
}

fn nonce(ObjectId([a, b, c, d, ..]): ObjectId, [e, f, g, h, i, j, k, l]: Salt) -> Nonce {
    Nonce::assume_unique_for_key([a, b, c, d, e, f, g, h, i, j, k, l])
}

fn unreadable(why: &str) -> io::Error {
    io::Error::other(format!(
        "the snapshots' key, `keys/snapshots`, {why}; restore it, or give the snapshots up with \
         `flynn gc --drop-snapshots-older-than 0`"
    ))
}

fn failed(cause: impl ToString) -> io::Error {
    io::Error::other(format!("cannot encrypt a snapshot: {}", cause.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_id_never_has_one_key_stream_twice() {
        let (cipher, id) = (Cipher::new(&[7; 32]).unwrap(), ObjectId::of(b"content"));
        let [mut one, two] = [(); 2].map(|()| cipher.encrypt(id, vec![0; 16]).unwrap());
        assert_ne!(one[..16], two[..16]);
        assert_eq!(cipher.decrypt(id, &mut one), Some(&[0; 16][..]));
        assert!((0..two.len()).all(|cut| cipher.decrypt(id, &mut two[..cut].to_vec()).is_none()));
    }
}
