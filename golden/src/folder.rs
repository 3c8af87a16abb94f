//! The files of a folder of goldens.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::wording::Wording;
use crate::{Error, Fixture, transcript};

pub(crate) const MOST_BYTES: usize = 16 << 20;
const WORDING: &str = "prompts.lock";

#[derive(Clone)]
pub(crate) struct Folder(pub PathBuf);

/// One golden's pair of files.
pub(crate) struct Entry {
    pub name: String,
    pub fixture: PathBuf,
    pub transcript: PathBuf,
}

impl Folder {
    /// In the order of their names.
    pub fn entries(&self) -> Result<Vec<Entry>, Error> {
        let unreadable =
            |cause| Error::Invalid(format!("cannot read {}: {cause}", self.0.display()));
        let listed = fs::read_dir(&self.0).and_then(|all| all.map(|it| Ok(it?.path())).collect());
        let mut paths: Vec<PathBuf> = listed.map_err(unreadable)?;
        paths.sort();
        let entries = paths.into_iter().filter_map(|fixture| {
            let name = fixture.file_stem()?.to_string_lossy().into_owned();
            (fixture.extension()?.eq_ignore_ascii_case("toml") && !name.starts_with('.'))
                .then(|| Entry { fixture, ..self.entry(&name) })
        });
        Ok(entries.collect())
    }

    pub fn entry(&self, name: &str) -> Entry {
        let [fixture, transcript] = ["toml", "txt"].map(|end| self.0.join(format!("{name}.{end}")));
        Entry { name: name.into(), fixture, transcript }
    }

    pub fn wording(&self) -> Result<Option<Wording>, Error> {
        Ok(read(&self.0.join(WORDING))?.as_deref().map(Wording::parse))
    }

    pub fn set_wording(&self, wording: &Wording) -> Result<(), Error> {
        write(&self.0.join(WORDING), &wording.text())
    }
}

impl Entry {
    pub fn fixture(&self) -> Result<Fixture, Error> {
        let name = self.fixture.display();
        let text =
            read(&self.fixture)?.ok_or_else(|| Error::Files(format!("{name} is not there")))?;
        text.parse().map_err(|cause| Error::Invalid(format!("{name}: {cause}")))
    }

    pub fn transcript(&self) -> Result<Option<Vec<String>>, Error> {
        Ok(read(&self.transcript)?.as_deref().map(transcript::parse))
    }

    pub fn set_fixture(&self, fixture: &Fixture) -> Result<(), Error> {
        let text = fixture.to_toml()?;
        if text.len() > MOST_BYTES {
            return Err(Error::Invalid(format!(
                "the golden would take {} MiB, and the limit is 16: commit the project's files, or leave them out with --files none",
                text.len() >> 20
            )));
        }
        write(&self.fixture, &text)
    }

    pub fn set_transcript(&self, lines: &[String]) -> Result<(), Error> {
        write(&self.transcript, &(lines.join("\n") + "\n"))
    }
}

fn read(path: &Path) -> Result<Option<String>, Error> {
    match File::open(path) {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(Error::Files(format!("cannot read {}: {cause}", path.display()))),
        // A link in someone's pull request could put any file's lines into CI's report.
        Ok(_) if path.is_symlink() => Err(Error::Invalid(format!("{} is a link", path.display()))),
        Ok(file) => {
            flynn_workspace::read_limited(file, &path.display().to_string(), 2 * MOST_BYTES)
                .map(Some)
                .map_err(Error::files)
        }
    }
}

/// The file appears whole, or stays as it was.
fn write(path: &Path, text: &str) -> Result<(), Error> {
    let folder = path.parent().unwrap_or(path);
    let replace = || -> std::io::Result<()> {
        fs::create_dir_all(folder)?;
        let usual = fs::Permissions::from_mode(0o666);
        let mut draft = tempfile::Builder::new().permissions(usual).tempfile_in(folder)?;
        draft.write_all(text.as_bytes())?;
        Ok(draft.persist(path).map(drop)?)
    };
    replace().map_err(|cause| Error::Files(format!("cannot write {}: {cause}", path.display())))
}

/// Whether a file in the folder is of a kind that goldens are kept in.
pub(crate) fn is_own_file(path: &Path) -> bool {
    path.ends_with(WORDING) || path.extension().is_some_and(|it| it == "toml" || it == "txt")
}
