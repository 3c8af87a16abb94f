//! A project's own config, and what the user has decided about that project.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use flynn_core::Capability;
use flynn_tree::ObjectId;
use serde::{Deserialize, Serialize};

use crate::narrowing::narrowing;
use crate::{Agent, Config, Error, Home, relative_rule, resolve_rule, setup};

const CONFIG: &str = ".flynn/config.toml";

/// A project, as one user has it.
#[derive(Clone, Debug)]
pub struct Project {
    /// Its config files, from the top of its repository down.
    pub files: Vec<ProjectFile>,
    /// What the user has approved for it.
    pub approved: Vec<Capability>,
    folder: String,
    home: Home,
}

/// One `.flynn/config.toml`.
#[derive(Clone, Debug)]
pub struct ProjectFile {
    /// Where it is.
    pub path: PathBuf,
    /// What it says.
    pub text: String,
    /// Whether the user has trusted it, as it is now.
    pub is_trusted: bool,
    /// The folder that it speaks for.
    holder: String,
    config: Config,
}

/// Kept among flynn's own data, where nothing in the project can reach it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Standing {
    folder: String,
    /// The digest of the config that is trusted.
    trusted: Option<String>,
    approved: Vec<Capability>,
}

impl Project {
    /// Reads the project in `folder`.
    pub fn open(home: &Home, folder: &Path) -> Result<Self, Error> {
        let folder = crate::real_folder(folder)?;
        let top = flynn_workspace::repository_top(folder.as_ref());
        let is_users_own = |path: &Path| {
            path.canonicalize().ok() == home.config.join("config.toml").canonicalize().ok()
        };
        let holders =
            Vec::from_iter(Path::new(&folder).ancestors().take_while(|it| it.starts_with(top)));
        let mut files = Vec::new();
        for holder in holders.into_iter().rev() {
            let path = holder.join(CONFIG);
            if path.symlink_metadata().is_err() || path.exists() && is_users_own(&path) {
                continue;
            }
            if !path.is_file() || path.canonicalize().is_ok_and(|real| !real.starts_with(top)) {
                return Err(Error::Config(format!(
                    "{} is not a file of the project",
                    path.display()
                )));
            }
            files.push(ProjectFile::read(home, holder, &folder)?);
        }
        Ok(Self {
            files,
            approved: Standing::read(home, &folder)?.approved,
            folder,
            home: home.clone(),
        })
    }

    /// The user's config with the project's over it, and each untrusted file's keys that were not used.
    /// Until it is trusted, a file can only narrow what a run may do.
    pub fn over(&self, user: Config) -> (Config, Vec<(&Path, Vec<&'static str>)>) {
        let (mut config, mut unused) =
            (Config { approved: self.approved.clone(), ..Config::default() }.or(user), Vec::new());
        for file in &self.files {
            let (own, ignored) = match file.is_trusted {
                true => (file.config.clone(), Vec::new()),
                false => narrowing(file.config.clone(), &config),
            };
            unused.extend((!ignored.is_empty()).then_some((&*file.path, ignored)));
            config = own.or(config);
        }
        (config, unused)
    }

    /// Trusts its config files as they are now. A change to one takes its trust away.
    pub fn trust(&self) -> Result<(), Error> {
        self.files.iter().try_for_each(|file| {
            Standing::change(&self.home, &file.holder, |it| it.trusted = Some(digest(&file.text)))
        })
    }

    /// Keeps rules for its runs, as an approval for the project does.
    pub fn approve(&self, rules: &[Capability]) -> Result<(), Error> {
        let rules = self.as_kept(rules);
        let agent = Agent::new(Config::default()).home(self.home.clone());
        let config = Config {
            allow: rules.clone(),
            cwd: Some(self.folder.clone().into()),
            ..Config::default()
        };
        // One that a run would refuse would stop them all.
        agent.configured(config.clone()).rehearse(Default::default(), Default::default())?;
        let bounds = setup::bounds(&agent, &config, self.folder.as_ref(), self.folder.as_ref());
        rules
            .iter()
            .filter(|rule| rule.path().is_some_and(|it| it.starts_with('/')))
            .try_for_each(|rule| bounds.check(rule))
            .map_err(Error::Config)?;
        approve(&self.home, &self.folder, rules)
    }

    /// Takes such rules away.
    pub fn disapprove(&self, rules: &[Capability]) -> Result<(), Error> {
        let gone = [rules.to_vec(), self.as_kept(rules)].concat();
        if !self.approved.iter().any(|rule| gone.contains(rule)) {
            return Err(Error::config("no such rule is approved for this project"));
        }
        Standing::change(&self.home, &self.folder, |it| {
            it.approved.retain(|rule| !gone.contains(rule))
        })
    }

    fn as_kept(&self, rules: &[Capability]) -> Vec<Capability> {
        rules
            .iter()
            .map(|rule| relative_rule(&resolve_rule(rule, self.folder.as_ref()), &self.folder))
            .collect()
    }

    /// Takes back the trust and every approval.
    pub fn forget(&self) -> Result<(), Error> {
        self.files.iter().try_for_each(|file| {
            Standing::change(&self.home, &file.holder, |it| it.trusted = None)
        })?;
        Standing::change(&self.home, &self.folder, |standing| *standing = Standing::default())
    }
}

impl ProjectFile {
    /// Its paths are made those of a run in `folder`.
    fn read(home: &Home, holder: &Path, folder: &str) -> Result<Self, Error> {
        let path = holder.join(CONFIG);
        let text = flynn_workspace::read_text(&path).map_err(Error::config)?;
        let mut config: Config =
            text.parse().map_err(|cause| Error::Config(format!("{}: {cause}", path.display())))?;
        let whole =
            |rule: &Capability| rule.with_path(|path| holder.join(path).to_string_lossy().into());
        for rule in config.allow.iter_mut().chain(&mut config.deny) {
            *rule = relative_rule(&whole(rule), folder);
        }
        for rule in &mut config.ask {
            let here =
                |path: &str| if Path::new(folder).starts_with(path) { folder } else { path }.into();
            *rule = relative_rule(&whole(rule).with_path(here), folder);
        }
        let holder = holder.to_string_lossy().into_owned();
        let is_trusted = Standing::read(home, &holder)?.trusted == Some(digest(&text));
        Ok(Self { path, text, is_trusted, holder, config })
    }
}

/// Keeps approvals for later runs in `folder`.
pub(crate) fn approve(home: &Home, folder: &str, rules: Vec<Capability>) -> Result<(), Error> {
    Standing::change(home, folder, |standing| {
        standing.approved.retain(|rule| !rules.contains(rule));
        standing.approved.extend(rules);
    })
}

impl Standing {
    fn path(home: &Home, folder: &str) -> PathBuf {
        home.data.join("projects").join(digest(folder) + ".json")
    }

    fn read(home: &Home, folder: &str) -> Result<Self, Error> {
        let path = Self::path(home, folder);
        match flynn_workspace::read_text(&path) {
            Err(error) if error.is_not_found() => Ok(Self::default()),
            text => serde_json::from_str(&text.map_err(Error::config)?)
                .map_err(|cause| Error::Config(format!("{}: {cause}", path.display()))),
        }
    }

    fn change(home: &Home, folder: &str, change: impl FnOnce(&mut Self)) -> Result<(), Error> {
        let (holder, path) = (home.data.join("projects"), Self::path(home, folder));
        let failed = |cause: std::io::Error| {
            Error::Host(format!("cannot write {}: {cause}", path.display()))
        };
        // Two runs can save an approval at once.
        let lock =
            fs::create_dir_all(&holder).and_then(|()| fs::File::open(&holder)).map_err(failed)?;
        lock.lock().map_err(failed)?;
        let mut standing = Self::read(home, folder)?;
        change(&mut standing);
        standing.folder = folder.into();
        let write = || {
            let mut draft = tempfile::NamedTempFile::new_in(&holder)?;
            draft.write_all(&serde_json::to_vec_pretty(&standing)?)?;
            draft.as_file().sync_all()?;
            Ok(draft.persist(&path).map(drop)?)
        };
        write().map_err(failed)
    }
}

fn digest(text: &str) -> String {
    ObjectId::of(text.as_bytes()).to_string()
}
