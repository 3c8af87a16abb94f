//! A signed tree head: COSE_Sign1 (RFC 9052) with Ed25519.

use std::io::Read;

use crate::cbor::{Flaw, Major, Reader, Writer};
use crate::failure::require;
use crate::source::{Error, Source};
use crate::{Code, Failure, Hash, Keyring, Kind, PublicKey, Report, SecretKey};

/// The longest checkpoint. A usual one has 270 bytes.
pub(crate) const MOST_BYTES: u64 = 64 << 10;
/// Tag 18, then an array of four.
pub(crate) const OPENING: [u8; 2] = [0xd2, 0x84];
const EMPTY_MAP: [u8; 1] = [0xa0];
const ED25519: i64 = -19;
const CONTENT_TYPE: &str = "application/vnd.provetrail.checkpoint+cbor";
const ALGORITHM_LABEL: u8 = 1;
const CONTENT_TYPE_LABEL: u8 = 3;
const KEY_ID_LABEL: u8 = 4;

/// What a signer says of a stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    /// The root of the tree over its events.
    pub root: Hash,
    /// How many there are.
    pub size: u64,
    /// The stream's name.
    pub origin: String,
}

/// A checkpoint whose signature is good.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signed {
    /// What was signed.
    pub checkpoint: Checkpoint,
    /// The trusted key that signed it.
    pub key: PublicKey,
    /// The signed encoding.
    pub bytes: Vec<u8>,
}

impl Checkpoint {
    /// Its signed encoding. The key id is the public key in hexadecimal.
    pub fn sign(&self, key: &SecretKey) -> Vec<u8> {
        let header = Writer::collect(|to| {
            to.map(3).raw(&[ALGORITHM_LABEL]).integer(ED25519);
            to.raw(&[CONTENT_TYPE_LABEL]).text(CONTENT_TYPE);
            to.raw(&[KEY_ID_LABEL]).bytes(&key.public().id())
        });
        let payload = Writer::collect(|to| {
            to.map(3).text("root").bytes(&self.root).text("size").unsigned(self.size);
            to.text("origin").text(&self.origin)
        });
        let signature = key.sign(&signed_message(&header, &payload));
        Writer::collect(|to| {
            to.raw(&OPENING).bytes(&header).raw(&EMPTY_MAP).bytes(&payload).bytes(&signature)
        })
    }

    /// Checks a signed checkpoint against `keyring`. Its payload is read only after that.
    pub fn open(bytes: &[u8], keyring: &Keyring) -> Result<Signed, Failure> {
        let [header, payload, signature] = parts(bytes).map_err(undecodable("the checkpoint"))?;
        let key = keyring.signer(key_id(header)?, &signed_message(header, payload), signature)?;
        let checkpoint = Self::read(payload).map_err(undecodable("the checkpoint's payload"))?;
        Ok(Signed { checkpoint, key, bytes: bytes.into() })
    }

    /// The key that a checkpoint of flynn's says it was signed with. That is no reason to trust it.
    pub fn named_key(bytes: &[u8]) -> Option<PublicKey> {
        str::from_utf8(key_id(parts(bytes).ok()?[0]).ok()?).ok()?.parse().ok()
    }

    fn read(payload: &[u8]) -> Result<Self, Flaw> {
        let mut reader = Reader::new(payload);
        if reader.head()?.of(Major::Map)? != 3 {
            return Err(Flaw::WrongFields);
        }
        let root = reader.field("root")?.bytes()?.try_into().map_err(|_| Flaw::WrongType)?;
        let size = reader.field("size")?.head()?.of(Major::Unsigned)?;
        let origin = reader.field("origin")?.text()?.into();
        reader.end()?;
        Ok(Self { root, size, origin })
    }

    pub(crate) fn head(&self) -> (u64, Hash) {
        (self.size, self.root)
    }
}

fn signed_message(header: &[u8], payload: &[u8]) -> Vec<u8> {
    Writer::collect(|to| to.array(4).text("Signature1").bytes(header).bytes(&[]).bytes(payload))
}

/// The protected header, the payload and the signature.
fn parts(bytes: &[u8]) -> Result<[&[u8]; 3], Flaw> {
    let mut reader = Reader::new(bytes);
    let expect =
        |reader: &mut Reader<'_>, next| reader.skip_if(next).then_some(()).ok_or(Flaw::WrongType);
    expect(&mut reader, &OPENING[..])?;
    let header = reader.bytes()?;
    expect(&mut reader, &EMPTY_MAP[..])?;
    let parts = [header, reader.bytes()?, reader.bytes()?];
    reader.end()?;
    Ok(parts)
}

/// Checks the protected header, which has three fields and no more.
fn key_id(header: &[u8]) -> Result<&[u8], Failure> {
    let undecodable = undecodable("the checkpoint's header");
    let mut reader = Reader::new(header);
    let count = reader.head().and_then(|head| head.of(Major::Map)).map_err(&undecodable)?;
    require!(
        reader.skip_if(&[ALGORITHM_LABEL]) && reader.integer() == Ok(ED25519),
        SignatureInvalid,
        "the algorithm is not Ed25519 ({ED25519})"
    );
    require!(
        reader.skip_if(&[CONTENT_TYPE_LABEL]) && reader.text() == Ok(CONTENT_TYPE),
        BadContentType,
        "the signed content type is not {CONTENT_TYPE}"
    );
    require!(reader.skip_if(&[KEY_ID_LABEL]), UnknownKey, "the checkpoint names no key");
    let id = reader.bytes().map_err(&undecodable)?;
    if count != 3 {
        return Err(undecodable(Flaw::WrongFields));
    }
    reader.end().map_err(undecodable)?;
    Ok(id)
}

fn undecodable(what: &'static str) -> impl Fn(Flaw) -> Failure {
    move |flaw| Code::CheckpointDecode.because(format!("{what} cannot be read: {}", flaw.words()))
}

pub(crate) fn verify(source: &mut Source<impl Read>, keyring: &Keyring) -> Result<Report, Error> {
    let signed = Checkpoint::open(&source.rest(MOST_BYTES)?, keyring)?;
    let shown = format!("a seal over {} events, without the events", signed.checkpoint.size);
    Ok(Report::of_proof(Kind::Checkpoint, signed, shown))
}
