//! A file that the user asked for. It appears whole, or whatever was there stays.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, BufWriter, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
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
    pub fn create(
        path: &Path,
        store: Option<&Path>,
        private: bool,
        json: bool,
    ) -> Result<Self, Failure> {
        let path = if is_stdout(path) { "-".into() } else { destination(path) };
        if path == Path::new("-") && (json || io::stdout().is_terminal()) {
            return Err(Failure::usage(
                "name a file to write: stdout is a terminal, or is for JSON",
            ));
        }
        if store
            .and_then(|store| store.canonicalize().ok())
            .is_some_and(|store| path.starts_with(store))
        {
            return Err(Failure::usage(format!("{} is inside flynn's store", path.display())));
        }
        Self::open(path.clone(), private)
            .map_err(|cause| Failure::usage(cannot_write(&path, &cause)))
    }

    fn open(path: PathBuf, private: bool) -> io::Result<Self> {
        let (writer, staged): (Box<dyn Write>, _) = if path == Path::new("-") {
            (Box::new(io::stdout()), None)
        } else if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
            (
                Box::new(
                    File::options()
                        .write(true)
                        .create(true)
                        .truncate(true)
                        .mode(0o600)
                        .open(&path)?,
                ),
                None,
            )
        } else {
            let folder = path.parent().unwrap_or(&path);
            // Its own error would name a file that the user never asked for.
            folder.metadata()?;
            let mode = Permissions::from_mode(if private { 0o600 } else { 0o666 });
            let staged = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
            let (file, staged) = staged.into_parts();
            (Box::new(file), Some(staged))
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

fn is_stdout(path: &Path) -> bool {
    let identity = |file: io::Result<Metadata>| file.ok().map(|it| (it.dev(), it.ino()));
    let stdout = io::stdout().as_fd().try_clone_to_owned().and_then(|it| File::from(it).metadata());
    path == "-" || identity(stdout).is_some_and(|stdout| identity(path.metadata()) == Some(stdout))
}

/// A link stays, and what it leads to is replaced.
fn destination(path: &Path) -> PathBuf {
    let in_real_folder = || {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    path.canonicalize().ok().or_else(in_real_folder).unwrap_or_else(|| path.into())
}

fn cannot_write(path: &Path, cause: &io::Error) -> String {
    format!("cannot write {}: {cause}", path.display())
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

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
