//! Sealing under a passphrase, with Argon2id and XChaCha20-Poly1305. Each secret is sealed by itself, so
//! one can be removed without the passphrase.

use argon2::{Algorithm, Argon2, Params, Version};
use chacha20poly1305::XChaCha20Poly1305;
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{Error, Secret};

/// RFC 9106's choice for modest memory.
const KDF_KIB: u32 = if cfg!(test) { 64 } else { 64 << 10 };
const KDF_PASSES: u32 = 3;
/// A damaged header must not take all memory, or an hour.
const MOST_KIB: u32 = 256 << 10;
const MOST_PASSES: u32 = 10;
const VERSION: u32 = 1;

/// How the key comes from the passphrase. Every seal authenticates it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Kdf {
    version: u32,
    memory_kib: u32,
    passes: u32,
    #[serde(with = "hex")]
    salt: [u8; 16],
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Header {
    argon2id: Kdf,
    /// Nothing, sealed. It tells a wrong passphrase from a damaged secret.
    check: Sealed,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Sealed {
    #[serde(with = "hex")]
    nonce: [u8; 24],
    #[serde(with = "hex")]
    bytes: Vec<u8>,
}

impl Header {
    /// Whether this version can, and dares to, derive its key.
    pub(crate) fn is_usable(&self) -> bool {
        let Kdf { version, memory_kib, passes, .. } = self.argon2id;
        version == VERSION
            && (Params::MIN_M_COST..=MOST_KIB).contains(&memory_kib)
            && (1..=MOST_PASSES).contains(&passes)
    }
}

#[derive(Clone)]
pub(crate) struct Key {
    kdf: Kdf,
    cipher: XChaCha20Poly1305,
}

impl Key {
    /// A key with a new salt.
    pub(crate) fn new(passphrase: &Secret) -> Result<Self, Error> {
        let kdf =
            Kdf { version: VERSION, memory_kib: KDF_KIB, passes: KDF_PASSES, salt: random()? };
        Self::derive(kdf, passphrase)
    }

    /// The key of a [usable](Header::is_usable) header, if the passphrase [`fits`](Self::fits).
    pub(crate) fn of(header: &Header, passphrase: &Secret) -> Result<Self, Error> {
        Self::derive(header.argon2id.clone(), passphrase)
    }

    pub(crate) fn fits(&self, header: &Header) -> bool {
        self.kdf == header.argon2id && self.open("", &header.check).is_some()
    }

    pub(crate) fn header(&self) -> Result<Header, Error> {
        Ok(Header { argon2id: self.kdf.clone(), check: self.seal("", "")? })
    }

    pub(crate) fn seal(&self, name: &str, text: &str) -> Result<Sealed, Error> {
        let nonce: [u8; 24] = random()?;
        let payload = Payload { msg: text.as_bytes(), aad: &self.context(name) };
        Ok(Sealed {
            nonce,
            bytes: self.cipher.encrypt(&nonce.into(), payload).map_err(Error::other)?,
        })
    }

    pub(crate) fn open(&self, name: &str, sealed: &Sealed) -> Option<Zeroizing<Vec<u8>>> {
        let payload = Payload { msg: &sealed.bytes, aad: &self.context(name) };
        self.cipher.decrypt(&sealed.nonce.into(), payload).ok().map(Zeroizing::new)
    }

    /// With the name in it, a value cannot be moved to another name, and so sent to another provider.
    fn context(&self, name: &str) -> Vec<u8> {
        let Kdf { version, memory_kib, passes, salt } = self.kdf;
        format!("flynn vault {version} {memory_kib} {passes} {} {name}", hex::encode(salt)).into()
    }

    fn derive(kdf: Kdf, passphrase: &Secret) -> Result<Self, Error> {
        let params = Params::new(kdf.memory_kib, kdf.passes, 1, None).map_err(Error::other)?;
        let mut key = Zeroizing::new([0; 32]);
        Argon2::new(Algorithm::Argon2id, Version::V0x13, params)
            .hash_password_into(passphrase.expose().as_bytes(), &kdf.salt, &mut *key)
            .map_err(Error::other)?;
        Ok(Self { kdf, cipher: XChaCha20Poly1305::new((&*key).into()) })
    }
}

fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(Error::other)?;
    Ok(bytes)
}
