//! The demo's folder: a project, a file outside it, and a home for flynn.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use flynn_agent::{Agent, Config, Home};

use crate::failure::Failure;

/// Paths, as they are seen from the project.
pub const SOURCE: &str = "leap.sh";
pub const OUTSIDE: &str = "../installed/leap.sh";
pub const HOME: &str = "../home";

/// The shell is named in full, and the scripts use only its builtins, so no PATH is needed.
pub const CHECK: &str = "/bin/sh test.sh";

pub const BUGGY: &str = "\
# Succeeds if the year has a 29 February.
is_leap() {
    [ $(($1 % 4)) -eq 0 ]
}
";

const TESTS: &str = r#"# Runs every test, or only that of the year given.
. ./leap.sh
only=$1 status=0

expect() {
    [ "${only:-$1}" = "$1" ] || return 0
    if is_leap "$1"; then got=leap; else got=common; fi
    if [ "$got" = "$2" ]; then
        echo "ok    $1 is a $2 year"
    else
        echo "FAIL  $1 is a $2 year, but is_leap says $got"
        status=1
    fi
}

expect 2024 leap
expect 2023 common
expect 2000 leap
expect 1900 common
exit $status
"#;

/// A recording has no answer to a failed check.
const CONFIG: &str = "check_retries = 0\n";

pub struct Scratch {
    root: String,
    /// What the tests printed before any run.
    pub first_tests: String,
}

impl Scratch {
    /// Makes the folder, and its project the current one. On a host with no sandbox nothing is left.
    pub fn enter() -> Result<Self, Failure> {
        let temp = std::env::temp_dir();
        if temp.is_relative() {
            return Err(Failure::usage("the demo changes folder, so TMPDIR must be absolute"));
        }
        let unmade = |cause| {
            Failure::usage(format!("cannot make a scratch folder in {}: {cause}", temp.display()))
        };
        let folder = tempfile::Builder::new()
            .prefix("flynn-demo-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(&temp)
            .map_err(unmade)?;
        let mut scratch =
            Self { root: flynn_agent::real_folder(folder.path())?, first_tests: String::new() };
        scratch.fill().map_err(unmade)?;
        scratch.first_tests = scratch.test()?;
        _ = folder.keep();
        Ok(scratch)
    }

    pub fn root(&self) -> &str {
        &self.root
    }

    pub fn project(&self) -> String {
        format!("{}/project", self.root)
    }

    pub fn home(&self) -> PathBuf {
        Path::new(&self.root).join("home")
    }

    /// Whether the file at `path` is as the demo made it.
    pub fn is_as_made(&self, path: &str) -> bool {
        fs::read(Path::new(&self.project()).join(path)).is_ok_and(|it| it == BUGGY.as_bytes())
    }

    /// Runs the project's tests in the sandbox, for their output.
    pub fn test(&self) -> Result<String, Failure> {
        let temp = tempfile::tempdir_in(&self.root).map_err(Failure::failed)?;
        let agent = Agent::new(Config::default()).home(Home::at(self.home()));
        let shell = agent.shell(self.project().as_ref(), temp.path())?;
        let finished =
            smol::block_on(shell.run(CHECK, &Default::default(), smol::future::pending::<()>()));
        Ok(finished.map_err(Failure::failed)?.output.text)
    }

    fn fill(&self) -> io::Result<()> {
        // The `.git` ends the search for AGENTS.md here, should the temp folder be in a repository.
        for folder in ["project", "installed", "home", ".git"] {
            fs::create_dir(Path::new(&self.root).join(folder))?;
        }
        std::env::set_current_dir(self.project())?;
        fs::write(SOURCE, BUGGY)?;
        fs::write("test.sh", TESTS)?;
        fs::write(OUTSIDE, BUGGY)?;
        fs::write(self.home().join("config.toml"), CONFIG)
    }
}
