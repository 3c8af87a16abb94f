//! Ed25519 keys, and the ones that a verifier trusts.

use std::fmt;
use std::str::FromStr;

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde::{Serialize, Serializer};

use crate::failure::quoted;
use crate::{Code, Failure};

/// Signs checkpoints. It is wiped from memory when dropped.
#[derive(Clone, Debug)]
pub struct SecretKey(SigningKey);

impl SecretKey {
    /// The key for 32 secret, random bytes.
    pub fn from_bytes(secret: &[u8; 32]) -> Self {
        Self(SigningKey::from_bytes(secret))
    }

    /// The half that verifiers are given.
    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }

    pub(crate) fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.0.sign(message).to_bytes()
    }
}

/// Written as 64 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PublicKey(VerifyingKey);

impl PublicKey {
    /// Strictly, so that one message has one signature.
    fn signed(&self, message: &[u8], signature: &[u8]) -> bool {
        Signature::from_slice(signature).is_ok_and(|it| self.0.verify_strict(message, &it).is_ok())
    }

    /// The key id in the checkpoints that this crate signs.
    pub(crate) fn id(&self) -> [u8; 64] {
        let mut id = [0; 64];
        _ = hex::encode_to_slice(self.0, &mut id);
        id
    }
}

/// The text was not a public key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InvalidKey;

impl fmt::Display for InvalidKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("expected an Ed25519 public key in 64 hexadecimal digits")
    }
}

impl std::error::Error for InvalidKey {}

impl FromStr for PublicKey {
    type Err = InvalidKey;

    fn from_str(text: &str) -> Result<Self, InvalidKey> {
        let mut bytes = [0; 32];
        let digits = text.trim_start_matches('\u{feff}').trim();
        hex::decode_to_slice(digits, &mut bytes).map_err(|_| InvalidKey)?;
        VerifyingKey::from_bytes(&bytes).map(Self).map_err(|_| InvalidKey)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl Serialize for PublicKey {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

/// An entry of a keyring. It parses from `HEX` or `ID=HEX`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TrustedKey {
    /// The only key id that it answers to. With none, it answers to any.
    pub id: Option<String>,
    /// The key.
    pub key: PublicKey,
}

impl From<PublicKey> for TrustedKey {
    fn from(key: PublicKey) -> Self {
        Self { id: None, key }
    }
}

impl FromStr for TrustedKey {
    type Err = InvalidKey;

    fn from_str(text: &str) -> Result<Self, InvalidKey> {
        let (id, key) = text.rsplit_once('=').map_or((None, text), |(id, key)| (Some(id), key));
        Ok(Self { id: id.map(String::from), key: key.parse()? })
    }
}

/// The keys whose signatures count. A record never adds to it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Keyring(pub Vec<TrustedKey>);

impl FromIterator<TrustedKey> for Keyring {
    fn from_iter<I: IntoIterator<Item = TrustedKey>>(keys: I) -> Self {
        Self(keys.into_iter().collect())
    }
}

impl Keyring {
    /// The key that made `signature`, in a checkpoint that names its key `id`.
    pub(crate) fn signer(
        &self,
        id: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<PublicKey, Failure> {
        let is_named = |it: &&TrustedKey| match &it.id {
            Some(name) => name.as_bytes() == id,
            None => it.key.id() == id,
        };
        let named = self.0.iter().filter(is_named);
        let others = self.0.iter().filter(|it| it.id.is_none() && !is_named(it));
        let mut candidates = named.clone().chain(others.clone());
        if let Some(found) = candidates.find(|it| it.key.signed(message, signature)) {
            return Ok(found.key);
        }

        let id = String::from_utf8_lossy(id);
        let shown = quoted(&id);
        Err(if named.count() > 0 {
            Code::SignatureInvalid.because("the signature does not match the checkpoint")
        } else if others.count() == 0 || id.parse::<PublicKey>().is_ok() {
            Code::UnknownKey
                .because(format!("it names the key `{shown}`, which is not a trusted one"))
        } else {
            Code::SignatureInvalid
                .because(format!("no trusted key made the signature, whose key id is `{shown}`"))
        })
    }
}
