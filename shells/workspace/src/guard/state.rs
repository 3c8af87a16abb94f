//! The baseline on disk, for after a crash.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::picture::Picture;
use super::revert::make_private;

const BASELINE: &str = "baseline";
/// One byte, since changing that costs far less than making and removing a file.
const ARMED: &str = "armed";

pub struct State {
    folder: PathBuf,
    armed: Option<File>,
}

impl State {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, armed: None }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The baseline, if it was left armed.
    pub fn load(&self) -> io::Result<Option<Picture>> {
        match fs::read(self.folder.join(ARMED)) {
            Ok(armed) if armed == b"1" => {}
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => return Ok(None),
        }
        let path = self.folder.join(BASELINE);
        postcard::from_bytes(&fs::read(&path)?).map(Some).map_err(|_| {
            let path = path.display();
            io::Error::other(format!("{path} is damaged; check git's hooks and config yourself"))
        })
    }

    pub fn save(&self, baseline: &Picture) -> io::Result<()> {
        make_private(&self.folder)?;
        let draft = self.folder.join("draft");
        fs::write(&draft, postcard::to_allocvec(baseline).map_err(io::Error::other)?)?;
        fs::rename(draft, self.folder.join(BASELINE))
    }

    pub fn set_armed(&mut self, is_armed: bool) -> io::Result<()> {
        let file = match self.armed.take() {
            Some(file) => file,
            None => File::options()
                .write(true)
                .create(true)
                .truncate(false)
                .open(self.folder.join(ARMED))?,
        };
        self.armed.insert(file).write_all_at(if is_armed { b"1" } else { b"0" }, 0)
    }
}
