//! Reads a container as it streams. Memory is taken for bytes that have arrived, never for a stated length.

use std::io::{self, BufRead, BufReader, Chain, Cursor, Read};

use crate::cbor::{Flaw, Head, Major, Reader};
use crate::failure::require;
use crate::{Code, Failure, Hash};

const BUFFER_BYTES: usize = 64 << 10;
/// Enough for a container's head and first key.
const PEEK_BYTES: u64 = 16;
const LONGEST_KEY: u64 = 64;
/// A tree of 2^64 leaves has shorter paths than this.
const LONGEST_PATH: u64 = 128;

pub(crate) enum Error {
    Refused(Failure),
    Io(io::Error),
}

impl Error {
    /// See [`Failure::at`].
    pub(crate) fn at(self, seq: i64) -> Self {
        match self {
            Self::Refused(failure) => Self::Refused(failure.at(seq)),
            Self::Io(_) => self,
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::Refused(failure)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// The codes for a flaw in a container.
impl From<Flaw> for Error {
    fn from(flaw: Flaw) -> Self {
        let code = match flaw {
            Flaw::NotShortest | Flaw::WrongFields => Code::RecordNonCanonical,
            _ => Code::RecordDecode,
        };
        Self::Refused(code.because(format!("the file is not well formed: {}", flaw.words())))
    }
}

pub(crate) struct Source<R>(BufReader<Chain<Cursor<Vec<u8>>, R>>);

impl<R: Read> Source<R> {
    pub(crate) fn new(input: R) -> Self {
        Self(BufReader::with_capacity(BUFFER_BYTES, Cursor::default().chain(input)))
    }

    /// The first bytes, which will still be read.
    pub(crate) fn peek(&mut self) -> io::Result<&[u8]> {
        let (peeked, input) = self.0.get_mut().get_mut();
        input.take(PEEK_BYTES).read_to_end(peeked.get_mut())?;
        Ok(peeked.get_ref())
    }

    /// The number in the next head, which must be of this kind.
    #[inline]
    pub(crate) fn head(&mut self, major: Major) -> Result<u64, Error> {
        let mut head = [0; 9];
        self.exactly(&mut head[..1])?;
        let width = Head::width(head[0]);
        for byte in 1..=width {
            self.exactly(&mut head[byte..=byte])?;
        }
        Ok(Reader::new(&head).head()?.of(major)?)
    }

    /// Adds a byte string of at most `most` bytes to `to`.
    #[inline]
    pub(crate) fn append_bytes(&mut self, to: &mut Vec<u8>, most: u64) -> Result<(), Error> {
        self.stream_bytes(most, |piece| to.extend_from_slice(piece))
    }

    pub(crate) fn bytes(&mut self, most: u64) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        self.append_bytes(&mut bytes, most)?;
        Ok(bytes)
    }

    /// Hands a byte string to `take`, piece by piece.
    #[inline]
    pub(crate) fn stream_bytes(&mut self, most: u64, take: impl FnMut(&[u8])) -> Result<(), Error> {
        let length = self.head(Major::Bytes)?;
        require!(
            length <= most,
            RecordDecode,
            "an item of {length} bytes is over the limit of {most}"
        );
        self.stream(length, take)
    }

    /// An array of digests.
    pub(crate) fn path(&mut self) -> Result<Vec<Hash>, Error> {
        let count = self.head(Major::Array)?;
        require!(count <= LONGEST_PATH, RecordDecode, "no tree has a path of {count} hashes");
        (0..count).map(|_| Ok(self.bytes(32)?.try_into().map_err(|_| Flaw::WrongType)?)).collect()
    }

    /// All that is left, which must be at most `most` bytes.
    pub(crate) fn rest(&mut self, most: u64) -> Result<Vec<u8>, Error> {
        let mut rest = Vec::new();
        self.0.by_ref().take(most).read_to_end(&mut rest)?;
        self.end()?;
        Ok(rest)
    }

    /// Begins the map that is the whole input.
    pub(crate) fn container(&mut self) -> Result<Container<'_, R>, Error> {
        let left = self.head(Major::Map)?;
        Ok(Container { source: self, left, seen: Vec::new() })
    }

    fn end(&mut self) -> Result<(), Error> {
        if self.available()?.is_empty() { Ok(()) } else { Err(Flaw::Trailing.into()) }
    }

    #[inline]
    fn exactly(&mut self, bytes: &mut [u8]) -> Result<(), Error> {
        let mut rest = bytes.iter_mut();
        self.stream(rest.len() as u64, |piece| {
            piece.iter().zip(&mut rest).for_each(|(from, to)| *to = *from)
        })
    }

    #[inline]
    fn stream(&mut self, mut length: u64, mut take: impl FnMut(&[u8])) -> Result<(), Error> {
        while length > 0 {
            let available = self.available()?;
            let count = available.len().min(usize::try_from(length).unwrap_or(usize::MAX));
            if count == 0 {
                return Err(Flaw::Truncated.into());
            }
            take(&available[..count]);
            self.0.consume(count);
            length -= count as u64;
        }
        Ok(())
    }

    /// Empty only at the end.
    #[inline]
    fn available(&mut self) -> io::Result<&[u8]> {
        if self.0.buffer().is_empty() {
            while let Err(error) = self.0.fill_buf() {
                if error.kind() != io::ErrorKind::Interrupted {
                    return Err(error);
                }
            }
        }
        Ok(self.0.buffer())
    }
}

/// A closed map: each of its fields once, in order, and no other.
pub(crate) struct Container<'a, R> {
    source: &'a mut Source<R>,
    left: u64,
    seen: Vec<Vec<u8>>,
}

impl<R: Read> Container<'_, R> {
    /// Steps over the next key, which must be `name`.
    pub(crate) fn field(&mut self, name: &str) -> Result<&mut Source<R>, Error> {
        if self.next_key()? != Some(name.as_bytes()) {
            return Err(Flaw::WrongFields.into());
        }
        Ok(self.source)
    }

    pub(crate) fn end(mut self) -> Result<(), Error> {
        if self.next_key()?.is_some() {
            return Err(Flaw::WrongFields.into());
        }
        self.source.end()
    }

    fn next_key(&mut self) -> Result<Option<&[u8]>, Error> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        let length = self.source.head(Major::Text)?;
        let mut key = Vec::new();
        self.source.stream(length.min(LONGEST_KEY), |piece| key.extend(piece))?;
        if self.seen.contains(&key) {
            return Err(Flaw::Duplicate.into());
        }
        self.seen.push(key);
        Ok(self.seen.last().map(Vec::as_slice))
    }
}
