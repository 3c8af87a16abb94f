//! A file that the user asked for. It appears whole, or whatever was there stays.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, IsTerminal, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::failure::Failure;

pub struct Output {
    path: PathBuf,
    writer: BufWriter<Box<dyn Write>>,
    /// `None` for a stream, such as stdout or a pipe.
    staged: Option<TempPath>,
}

impl Output {
    /// `-` is stdout. A `private` file is readable by its owner alone.
    pub fn create(path: &Path, private: bool, json: bool) -> Result<Self, Failure> {
        if path == "-" && (json || io::stdout().is_terminal()) {
            return Err(Failure::usage("give --out a file: stdout is a terminal, or is for JSON"));
        }
        Self::open(path, private).map_err(|cause| Failure::usage(cannot_write(path, &cause)))
    }

    fn open(path: &Path, private: bool) -> io::Result<Self> {
        let (writer, staged, path): (Box<dyn Write>, _, _) = if path == "-" {
            (Box::new(io::stdout()), None, path.into())
        } else if path.metadata().is_ok_and(|found| !found.is_file()) {
            (Box::new(File::create(path)?), None, path.into())
        } else {
            // A link stays, and what it leads to is replaced.
            let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
            let mode = Permissions::from_mode(if private { 0o600 } else { 0o666 });
            let staged = tempfile::Builder::new()
                .permissions(mode)
                .tempfile_in(path.parent().unwrap_or(&path))?;
            let (file, staged) = staged.into_parts();
            (Box::new(file), Some(staged), path)
        };
        Ok(Self { path, writer: BufWriter::with_capacity(64 << 10, writer), staged })
    }

    /// A reader of `source` that also writes here what it reads.
    pub fn copying(&mut self, source: impl Read) -> impl Read {
        Copying { source, writer: &mut self.writer }
    }

    pub fn finish(mut self) -> Result<(), Failure> {
        let staged = self.staged.take();
        let persist = |staged: TempPath| Ok(staged.persist(&self.path)?);
        self.writer
            .flush()
            .and_then(|()| staged.map_or(Ok(()), persist))
            .map_err(|cause| self.failure(&cause))
    }

    pub fn failure(&self, cause: &io::Error) -> Failure {
        Failure::failed(cannot_write(&self.path, cause))
    }
}

fn cannot_write(path: &Path, cause: &io::Error) -> String {
    format!("cannot write {}: {}", path.display(), cause.kind())
}

struct Copying<Source, Writer> {
    source: Source,
    writer: Writer,
}

impl<Source: Read, Writer: Write> Read for Copying<Source, Writer> {
    fn read(&mut self, to: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(to)?;
        self.writer.write_all(&to[..count])?;
        Ok(count)
    }
}
